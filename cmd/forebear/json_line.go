package main

import (
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/forebear-dev/forebear/internal/term"
)

// printJSONLine prints a value as one line of JSON.
func printJSONLine(out io.Writer, record any) error {
	text, err := json.Marshal(record, jsontext.AllowInvalidUTF8(true))
	if err == nil {
		_, err = fmt.Fprintln(out, term.JSON(string(text)))
	}
	return err
}
