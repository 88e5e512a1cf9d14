# Regenerates src/forebear/_gen from the engine's schema:
#   uv run --no-project --with buf-bin --with protoc-gen-py buf generate
version: v2
clean: true
inputs:
  - directory: ../../rpc/proto
    paths:
      - ../../rpc/proto/forebear/v1/approval.proto
      - ../../rpc/proto/forebear/v1/egress.proto
      - ../../rpc/proto/forebear/v1/monitor.proto
plugins:
  - local: protoc-gen-py
    out: src/forebear/_gen
    include_imports: true
