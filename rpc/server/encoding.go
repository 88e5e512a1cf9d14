package server

import (
	"bytes"
	"compress/gzip"
	"encoding/json/jsontext"
	"fmt"
	"io"
	"math"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// encodingOptions say how messages are read and written.
func encodingOptions(maxBytes int) []connect.HandlerOption {
	return []connect.HandlerOption{
		connect.WithReadMaxBytes(maxBytes),
		connect.WithCodec(boundedBinary{}),
		connect.WithCodec(strictJSON("json")),
		connect.WithCodec(strictJSON("json; charset=utf-8")),
		connect.WithCompression("gzip",
			func() connect.Decompressor { return &boundedGzip{limit: int64(maxBytes)} },
			func() connect.Compressor { return gzip.NewWriter(io.Discard) }),
		// Compressing a reply takes longer than deciding a check.
		connect.WithCompressMinBytes(math.MaxInt),
	}
}

// strictJSON refuses an unknown field, where Connect's own codec drops it. A misspelt "error" or "inputs"
// would otherwise turn a failure into evidence, or cut a message from its ancestry.
type strictJSON string

func (c strictJSON) Name() string { return string(c) }

func (strictJSON) Marshal(message any) ([]byte, error) {
	return protojson.Marshal(message.(proto.Message))
}

func (strictJSON) Unmarshal(data []byte, message any) error {
	if bytes.Count(data, []byte("{")) > maxMessages && countObjects(data) > maxMessages {
		return errTooManyMessages
	}
	return protojson.Unmarshal(data, message.(proto.Message))
}

// maxMessages bounds the messages nested in a request. An empty one takes two bytes on the wire and a
// hundred times that in memory, so they are counted before any is made.
const maxMessages = 250_000

var errTooManyMessages = fmt.Errorf("a request may hold at most %d events, calls and other messages", maxMessages)

// countObjects stops at a fault in the text, which the real decoder then reports.
func countObjects(data []byte) (count int) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for token, err := decoder.ReadToken(); err == nil && count <= maxMessages; token, err = decoder.ReadToken() {
		if token.Kind() == '{' {
			count++
		}
	}
	return count
}

// boundedBinary is the binary format, within maxMessages.
type boundedBinary struct{}

func (boundedBinary) Name() string { return "proto" }

func (b boundedBinary) Marshal(message any) ([]byte, error) { return b.MarshalAppend(nil, message) }

// MarshalAppend lets Connect reuse its buffers.
func (boundedBinary) MarshalAppend(dst []byte, message any) ([]byte, error) {
	return proto.MarshalOptions{}.MarshalAppend(dst, message.(proto.Message))
}

func (boundedBinary) Unmarshal(data []byte, message any) error {
	decoded := message.(proto.Message)
	if len(data) > 2*maxMessages && countMessages(data, decoded.ProtoReflect().Descriptor(), maxDepth) > maxMessages {
		return errTooManyMessages
	}
	return proto.UnmarshalOptions{RecursionLimit: maxDepth}.Unmarshal(data, decoded)
}

const maxDepth = 100

// countMessages stops at a fault in the data, or below depth, which the real decoder then reports.
func countMessages(data []byte, message protoreflect.MessageDescriptor, depth int) (count int) {
	for len(data) > 0 && count <= maxMessages && depth > 0 {
		number, kind, size := protowire.ConsumeField(data)
		if size < 0 {
			break
		}
		if field := message.Fields().ByNumber(number); field != nil && field.Message() != nil && kind == protowire.BytesType {
			_, _, tagSize := protowire.ConsumeTag(data)
			nested, _ := protowire.ConsumeBytes(data[tagSize:])
			count += 1 + countMessages(nested, field.Message(), depth-1)
		}
		data = data[size:]
	}
	return count
}

// boundedGzip stops one byte past the limit. Connect reads on to report the full size of a message that
// it refuses, which for a small request could take minutes.
type boundedGzip struct {
	gzip      gzip.Reader
	limit     int64
	remaining io.LimitedReader
}

func (b *boundedGzip) Reset(compressed io.Reader) error {
	b.remaining = io.LimitedReader{R: &b.gzip, N: b.limit + 1}
	return b.gzip.Reset(compressed)
}

func (b *boundedGzip) Read(p []byte) (int, error) { return b.remaining.Read(p) }

func (b *boundedGzip) Close() error { return b.gzip.Close() }
