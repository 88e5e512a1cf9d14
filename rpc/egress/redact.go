package egress

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

const redacted = "[REDACTED]"

// A redactor takes secrets out of what a target says, since many repeat a bad key in their error text.
// It has each secret as it was sent, and as a URL or JSON text would spell it.
type redactor struct {
	spellings [][]byte
}

func (r *redactor) add(secret string) {
	quoted, _ := jsontext.AppendQuote(nil, secret) // Its one error, invalid UTF-8, still gives a spelling.
	inJSON := string(quoted[1 : len(quoted)-1])
	for _, spelling := range []string{secret, url.QueryEscape(secret), url.PathEscape(secret), inJSON, strings.ReplaceAll(inJSON, "/", `\/`)} {
		if !slices.ContainsFunc(r.spellings, func(other []byte) bool { return string(other) == spelling }) {
			r.spellings = append(r.spellings, []byte(spelling))
		}
	}
	// One secret may hold another, so the longer must go first.
	slices.SortFunc(r.spellings, func(a, b []byte) int { return len(b) - len(a) })
}

func (r *redactor) text(text string) string {
	for _, spelling := range r.spellings {
		text = strings.ReplaceAll(text, string(spelling), redacted)
	}
	return text
}

// failure keeps the kind of an error, but none of the target's words that it may quote.
func (r *redactor) failure(err error) error {
	if errors.Is(err, ErrRefused) || errors.Is(err, context.Canceled) {
		return err
	}
	return fmt.Errorf("%w: %s", ErrUnreachable, r.text(err.Error()))
}

func (r *redactor) reply(from string, response *http.Response) (*Reply, error) {
	if encoding := response.Header.Get("Content-Encoding"); len(r.spellings) > 0 && encoding != "" && encoding != "identity" && response.ContentLength != 0 && response.Request.Method != http.MethodHead {
		response.Body.Close()
		return nil, fmt.Errorf("%w: the reply has an encoding that was not asked for, which could hide a credential", ErrRefused)
	}
	reply := &Reply{URL: from, Status: response.StatusCode, Header: http.Header{}, Body: &redactedBody{redactor: r, body: response.Body}}
	for name, values := range response.Header {
		// Redaction can change the length of a body.
		if isTransportHeader(name) && (name != "Content-Length" || len(r.spellings) > 0) {
			continue
		}
		for _, value := range values {
			reply.Header.Add(name, strings.ToValidUTF8(r.text(value), "\uFFFD"))
		}
	}
	return reply, nil
}

// A redactedBody holds back only bytes that may be the start of a secret, so that events stream as they come.
type redactedBody struct {
	*redactor
	body        io.ReadCloser
	ready, held []byte
	err         error
}

func (b *redactedBody) Read(p []byte) (int, error) {
	for len(b.ready) == 0 && b.err == nil && len(p) > 0 {
		var n int
		n, b.err = b.body.Read(p)
		data := append(b.held, p[:n]...)
		cut := b.undecided(data)
		if b.err == io.EOF { //nolint:errorlint // Readers never wrap the end of their input.
			cut = len(data)
		} else if b.err != nil {
			b.err = b.failure(b.err)
		}
		b.ready, b.held = []byte(b.text(string(data[:cut]))), data[cut:]
	}
	n := copy(p, b.ready)
	if b.ready = b.ready[n:]; len(b.ready) > 0 {
		return n, nil
	}
	return n, b.err
}

// undecided is where the end of data begins to depend on what follows: a cut there splits no secret.
func (r *redactor) undecided(data []byte) int {
	cut := len(data)
	for moved := true; moved; {
		moved = false
		for _, spelling := range r.spellings {
			for start := max(cut-len(spelling)+1, 0); start < cut; start++ {
				if rest := data[start:]; bytes.HasPrefix(spelling, rest) || bytes.HasPrefix(rest, spelling) {
					cut, moved = start, true
				}
			}
		}
	}
	return cut
}

func (b *redactedBody) Close() error { return b.body.Close() }
