BUF ?= go run github.com/bufbuild/buf/cmd/buf@v1.76.0

.PHONY: generate

# The generated Go is committed, so only a change to proto/ needs this.
generate:
	$(BUF) format --write
	$(BUF) lint
	$(BUF) generate
