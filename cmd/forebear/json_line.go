package main

import (
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/forebear-dev/forebear/internal/term"
)

// printJSONLine prints a value as one line of JSON.
func printJSONLine(console *console, record any) error {
	text, err := json.Marshal(record, jsontext.AllowInvalidUTF8(true))
	if err == nil {
		_, err = fmt.Fprintln(console.out, term.JSON(string(text)))
	}
	return err
}
