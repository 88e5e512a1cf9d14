GOLANGCI_LINT := go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0

.PHONY: test lint test-go test-python build

test: lint test-go test-python

lint:
	$(GOLANGCI_LINT) run ./...

test-go:
	go test ./...

test-python:
	$(MAKE) -C sdk/python test

build:
	CGO_ENABLED=0 go build -o bin/forebear ./cmd/forebear
