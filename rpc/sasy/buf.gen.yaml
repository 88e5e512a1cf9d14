version: v2
inputs:
  - directory: proto
plugins:
  - local: [go, run, google.golang.org/protobuf/cmd/protoc-gen-go]
    out: .
    opt: module=github.com/forebear-dev/forebear/rpc/sasy
  - local: [go, run, connectrpc.com/connect/v2/cmd/protoc-gen-connect-go]
    out: .
    opt: module=github.com/forebear-dev/forebear/rpc/sasy
