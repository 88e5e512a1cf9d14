# `make test` runs the unmodified sasy package, and ADK through its adapter, against a real server.

include ../../sdk/python/python.mk

ENV    := $(TOOLS)/envs/sasy
ENGINE := $(TOOLS)/bin/forebear-for-sasy
BUF    ?= go run github.com/bufbuild/buf/cmd/buf@v1.76.0

.PHONY: test generate

test: $(ENV)/ready
	cd $(ROOT) && CGO_ENABLED=0 go build -o $(ENGINE) ./cmd/forebear
	FOREBEAR_ENGINE=$(ENGINE) $(ENV)/bin/pytest --timeout 120 clienttest

# The generated Go is committed, so only a change to proto/ needs this.
generate:
	$(BUF) format --write
	$(BUF) generate

$(ENV)/ready: Makefile | $(UV) $(PYTHON)
	$(UV) venv --quiet --allow-existing --python $(PYTHON) $(@D)
	$(UV) pip install --quiet --python $(@D) 'sasy[adk]==0.5.*' google-adk==2.9.1 pytest pytest-timeout
	touch $@
