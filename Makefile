include sdk/python/python.mk

GOLANGCI_LINT := go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.16.0
BENCH         := CGO_ENABLED=0 go test -run '^$$' -timeout 30m
SASY_GUARD    := $(TOOLS)/sasy-guard/sasy_guard

.PHONY: test lint test-go test-race test-python test-sasy build bench bench-all fuzz

test: lint test-go test-race test-python test-sasy

lint:
	$(GOLANGCI_LINT) run ./...
	cd bench/peers && $(GOLANGCI_LINT) run ./...

test-go:
	go test ./...
	cd bench/peers && go run . -messages 100 -time 50ms >/dev/null

# The packages in which goroutines share state.
test-race:
	go test -race -short ./monitor ./graph ./rpc/server ./rpc/mcpproxy

test-python:
	$(MAKE) -C sdk/python test

test-sasy:
	$(MAKE) -C rpc/sasy test

build:
	CGO_ENABLED=0 go build -buildvcs=auto -o bin/forebear ./cmd/forebear

# Forebear beside its peers. `make bench PEERS='-chart ../../docs/images/history.svg'` redraws the chart.
bench: build $(SASY_GUARD)
	cd bench/peers && go run . -forebear $(CURDIR)/bin/forebear -sasy-guard $(SASY_GUARD) $(PEERS)
	$(BENCH) ./stdlib/constitution -bench AgainstACGS

$(SASY_GUARD): | $(UV) $(PYTHON)
	$(UV) pip install --quiet --python $(PYTHON) --no-deps --target $(@D) sasy-guard==0.5.2

bench-all: bench
	$(BENCH) -p 1 ./... -bench .

# Each fuzz test in turn, for FUZZTIME.
FUZZTIME ?= 30s
fuzz:
	@grep -rE --include='*_test.go' -o '^func Fuzz\w+' . | while IFS=: read -r file test; do \
	  go test "$$(dirname "$$file")" -run '^$$' -fuzz "^$${test#func }$$" -fuzztime $(FUZZTIME) || exit 1; \
	done
