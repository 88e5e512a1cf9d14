package main

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"io"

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
