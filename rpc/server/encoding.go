package server

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"fmt"
	"io"
	"math"

	"connectrpc.com/connect/v2/connecthttp"
	"connectrpc.com/connect/v2/connectproto"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// encodingOptions say how messages are read and written.
func encodingOptions(maxBytes int) []connecthttp.Option {
	binary, text := connectproto.NewBinaryCodec(), connectproto.NewJSONCodec()
	return []connecthttp.Option{
		connecthttp.WithReadMaxBytes(maxBytes),
		connecthttp.WithCodecs(boundedBinary{binary}, strictJSON{text}),
		// Compressing a reply takes longer than deciding a check.
		connecthttp.WithCompressMinBytes(math.MaxInt),
	}
}

// contents gives a message's bytes, without a copy where Connect has already buffered them.
func contents(message io.Reader) ([]byte, error) {
	if buffer, ok := message.(*bytes.Buffer); ok {
		return buffer.Next(buffer.Len()), nil
	}
	return io.ReadAll(message)
}

// strictJSON refuses an unknown field, where Connect's own codec drops it. A misspelt "error" or "inputs"
// would otherwise turn a failure into evidence, or cut a message from its ancestry.
type strictJSON struct{ *connectproto.JSONCodec }

func (strictJSON) UnmarshalRead(_ context.Context, source io.Reader, message any) error {
	data, err := contents(source)
	if err != nil {
		return err
	}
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
type boundedBinary struct{ *connectproto.BinaryCodec }

func (boundedBinary) UnmarshalRead(_ context.Context, source io.Reader, message any) error {
	data, err := contents(source)
	if err != nil {
		return err
	}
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
