// Package ingest turns transcripts into events, and replays them through a monitor.
//
// A trace is a sequence of JSON values, usually one a line. Each is an event in Forebear's own format, a
// chat message, or a whole conversation: an array of messages, or an object with "messages". Reading
// streams, so a trace or a single conversation can be of any length.
package ingest

import (
	"cmp"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"

	"golang.org/x/text/encoding"

	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/monitor"
)

// An Entry is one event of a trace.
type Entry struct {
	monitor.Event
	Place
	Session string
	// Context is sent with the check of each of the event's calls.
	Context map[string]value.Value
	// Opens marks the first event of a conversation or unnamed trace, which never continues an earlier
	// session of the same name.
	Opens bool
}

// A Place is a line of a trace.
type Place struct {
	File string
	Line int
}

func (p Place) String() string { return fmt.Sprintf("%s:%d", p.File, p.Line) }

// An Error is a fault in a trace.
type Error struct {
	Place
	Err error
}

func (e *Error) Error() string { return fmt.Sprintf("%s: %v", e.Place, e.Err) }
func (e *Error) Unwrap() error { return e.Err }

// Read yields the events of a trace, and ends at the first fault, which is an *Error. The name is for
// messages, and names the sessions that the trace does not.
func Read(trace io.Reader, name string) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		r := &reader{source: newSource(trace), name: name, yield: yield}
		r.decoder = jsontext.NewDecoder(r.source, lenient...)
		if err := r.all(); err != nil && !errors.Is(err, errStopped) {
			yield(Entry{}, err)
		}
	}
}

var errStopped = errors.New("the caller wants no more entries")

type reader struct {
	source        *source
	decoder       *jsontext.Decoder
	name          string
	conversations int
	scratch       []byte
	yield         func(Entry, error) bool
}

func (r *reader) all() error {
	file := &conversation{name: r.name, isFile: true}
	for r.decoder.PeekKind() != 0 {
		if err := r.value(file); err != nil {
			return err
		}
	}
	if _, err := r.decoder.ReadToken(); err != io.EOF { //nolint:errorlint // A wrapped EOF is a value cut short.
		return r.syntaxError(0, err)
	}
	return nil
}

// value reads a message of the enclosing conversation, or a conversation of its own.
func (r *reader) value(within *conversation) error {
	token, err := r.decoder.ReadToken()
	if err != nil {
		return r.syntaxError(0, err)
	}
	line := r.advance()
	const maxDepth = 4 // A list of conversations, a conversation, its messages, a message.
	switch kind := token.Kind(); {
	case r.decoder.StackDepth() > maxDepth:
		return r.errorAt(line, errors.New("conversations are nested too deeply"))
	case kind == '[':
		return r.elements(&conversation{})
	case kind == '{':
		return r.object(within, line)
	default:
		return r.errorAt(line, fmt.Errorf("found %s where an event, a message or a conversation should be", describe(kind)))
	}
}

func (r *reader) elements(of *conversation) error {
	for r.decoder.PeekKind() != ']' {
		if err := r.value(of); err != nil {
			return err
		}
	}
	_, err := r.decoder.ReadToken()
	return err
}

// object reads key by key, because one that turns out to have "messages" may not fit in memory.
func (r *reader) object(within *conversation, line int) error {
	record := record{fault: new(error), members: make([]member, 0, 6), line: line}
	var own *conversation
	start := r.decoder.InputOffset()
	for {
		token, err := r.decoder.ReadToken()
		if err != nil {
			return r.syntaxError(line, err)
		}
		if token.Kind() == '}' {
			break
		}
		key := token.String()
		if key == "messages" && own == nil && r.decoder.PeekKind() == '[' {
			own = &conversation{header: &record, holding: true}
			record.members = append(record.members, member{key, jsontext.Value("[]")})
			if _, err := r.decoder.ReadToken(); err != nil {
				return r.syntaxError(line, err)
			}
			if err := r.elements(own); err != nil {
				return err
			}
			continue
		}
		text, err := r.decoder.ReadValue()
		if err != nil {
			return r.syntaxError(line, err)
		}
		if own != nil && !own.holding && slices.Contains(headerKeys, key) {
			return r.errorAt(line, fmt.Errorf(`put %q before "messages" in a conversation this long`, key))
		}
		record.members = append(record.members, member{key, r.keep(text)})
	}
	record.size = r.decoder.InputOffset() - start
	r.advance()
	if own != nil {
		return r.finish(own)
	}
	return r.take(within, &record)
}

// keep copies a value out of the decoder's buffer, many to an allocation.
func (r *reader) keep(text jsontext.Value) jsontext.Value {
	if len(text) > cap(r.scratch)-len(r.scratch) {
		r.scratch = make([]byte, 0, max(len(text), 32<<10))
	}
	r.scratch = append(r.scratch, text...)
	return slices.Clip(r.scratch[len(r.scratch)-len(text):])
}

func (r *reader) advance() (line int) { return r.source.advance(r.decoder.InputOffset()) }

func (r *reader) errorAt(line int, err error) error { return &Error{Place{r.name, line}, err} }

// syntaxError blames the line on which the broken value began, if that is known: the fault in a line that
// was cut short is only found on the next.
func (r *reader) syntaxError(began int, err error) error {
	var syntax *jsontext.SyntacticError
	switch {
	case errors.Is(err, encoding.ErrInvalidUTF8):
		return r.errorAt(r.source.advance(1<<62), errors.New("the text is not UTF-8: save the file as UTF-8"))
	case errors.Is(err, errTooLarge):
		return r.errorAt(cmp.Or(began, r.advance()), errTooLarge)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return r.errorAt(cmp.Or(began, r.advance()), errors.New("not valid JSON: the file ends in the middle of a value"))
	case errors.As(err, &syntax):
		found := r.source.advance(syntax.ByteOffset)
		if began == 0 || began == found {
			return r.errorAt(found, fmt.Errorf("not valid JSON: %w", syntax.Err))
		}
		return r.errorAt(began, fmt.Errorf("not valid JSON: %w, on line %d", syntax.Err, found))
	default:
		return r.errorAt(r.advance(), cmp.Or(errors.Unwrap(err), err))
	}
}
