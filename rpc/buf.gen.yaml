version: v2
inputs:
  - directory: proto
plugins:
  - local: [go, run, google.golang.org/protobuf/cmd/protoc-gen-go]
    out: gen
    opt: paths=source_relative
  - local: [go, run, connectrpc.com/connect/v2/cmd/protoc-gen-connect-go]
    out: gen
    opt: paths=source_relative
