package server

import (
	"compress/gzip"
	"io"
	"math"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

// encodingOptions say how messages are read and written.
func encodingOptions(maxBytes int) []connect.HandlerOption {
	return []connect.HandlerOption{
		connect.WithReadMaxBytes(maxBytes),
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
	return protojson.Unmarshal(data, message.(proto.Message))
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
