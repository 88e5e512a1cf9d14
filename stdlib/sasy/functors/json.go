package functors

import (
	"encoding/json/jsontext"
	"strconv"
	"strings"
	"sync"

	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/stdlib/sasy/souffle"
)

func jsonFunctors() []functor {
	field := func(args arguments) part { return whole(args[0].Text()).member(args[1].Text()) }
	at := func(args arguments) part { return whole(args[0].Text()).follow(args[1].Text()) }
	item := func(args arguments) part { return at(args).element(args[2].String()) }
	itemParams := []string{symbol, symbol, unsigned, symbol}
	return []functor{
		onText("json_get_str", 2, symbol, func(args arguments) value.Value { return field(args).asText() }),
		onText("json_get_int", 2, number, func(args arguments) value.Value { return field(args).asInteger() }),
		onText("json_has_field", 2, unsigned, func(args arguments) value.Value { return field(args).exists() }),
		onText("json_get_str_path", 2, symbol, func(args arguments) value.Value { return at(args).asText() }),
		onText("json_get_int_path", 2, number, func(args arguments) value.Value { return at(args).asInteger() }),
		onText("json_array_len", 2, unsigned, func(args arguments) value.Value {
			length, last := at(args).skipElements(-1)
			return last.unlessBroken(value.Int(int64(length)))
		}),
		{"json_array_get_str", souffle.Signature{Params: itemParams[:3], Result: symbol}, func(args arguments) value.Value {
			return item(args).asText()
		}},
		{"json_array_get_field_str", souffle.Signature{Params: itemParams, Result: symbol}, func(args arguments) value.Value {
			return item(args).member(args[3].Text()).asText()
		}},
		onText("json_object_has_key", 3, unsigned, func(args arguments) value.Value { return at(args).member(args[2].Text()).exists() }),
		onText("json_object_field_int", 4, number, func(args arguments) value.Value {
			return at(args).member(args[2].Text()).follow(args[3].Text()).asInteger()
		}),
	}
}

// StringField is what @json_get_str finds, or "".
func StringField(text, key string) string { return whole(text).member(key).asText().Text() }

// A part is a place in text that may be JSON only so far: tools cut long results short, and Python writes
// NaN. Nothing past the place is read. The zero part is a miss.
type part struct {
	rest   string // The text from the place on.
	broken bool   // What was sought may lie beyond a fault.
}

func whole(text string) part { return part{rest: strings.TrimLeft(text, " \t\r\n")} }

type reader struct {
	jsontext.Decoder
	text strings.Reader
}

var readers = sync.Pool{New: func() any { return new(reader) }}

// read is nil unless the part starts with that character.
func (p part) read(first byte) *reader {
	if p.rest == "" || p.rest[0] != first {
		return nil
	}
	r := readers.Get().(*reader)
	r.text.Reset(p.rest)
	r.Reset(&r.text, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	return r
}

// next is the part that the reader has come to.
func (p part) next(r *reader) part {
	return part{rest: strings.TrimLeft(p.rest[r.InputOffset():], " \t\r\n:,")}
}

func (p part) member(key string) part {
	r := p.read('{')
	if r == nil {
		return part{broken: p.broken}
	}
	defer readers.Put(r)
	_, err := r.ReadToken()
	for ; err == nil && r.PeekKind() != '}'; err = r.SkipValue() {
		var name jsontext.Token
		if name, err = r.ReadToken(); err != nil {
			break
		}
		if name.String() == key {
			return p.next(r)
		}
	}
	return part{broken: err != nil && strings.Contains(p.rest, `"`+key+`"`)}
}

// skipElements passes over n elements of an array, or all of them, and gives the part after those.
func (p part) skipElements(n int) (skipped int, after part) {
	r := p.read('[')
	if r == nil {
		return 0, part{broken: p.broken}
	}
	defer readers.Put(r)
	_, err := r.ReadToken()
	for ; err == nil && r.PeekKind() != ']'; skipped, err = skipped+1, r.SkipValue() {
		if skipped == n {
			return skipped, p.next(r)
		}
	}
	// Text such as "[BLOCKED] …" was never an array.
	if err != nil && skipped == 1 && !strings.ContainsAny(p.rest, `{"`) {
		return 0, part{}
	}
	return skipped, part{broken: err != nil}
}

func (p part) element(index string) part {
	n, err := strconv.Atoi(index)
	if err != nil || n < 0 {
		return part{}
	}
	_, found := p.skipElements(n)
	return found
}

// follow walks a path such as items[0].name.
func (p part) follow(path string) part {
	for path = strings.TrimLeft(path, "."); path != "" && p.rest != ""; path = strings.TrimLeft(path, ".") {
		if path[0] == '[' {
			index, rest, closed := strings.Cut(path[1:], "]")
			if !closed {
				return part{}
			}
			p, path = p.element(index), rest
			continue
		}
		end := strings.IndexAny(path, ".[")
		if end < 0 {
			end = len(path)
		}
		p, path = p.member(path[:end]), path[end:]
	}
	return p
}

func (p part) unlessBroken(result value.Value) value.Value {
	if p.broken {
		return value.Unknown("the JSON is malformed before the part that a rule reads")
	}
	return result
}

func (p part) exists() value.Value { return p.unlessBroken(flag(p.rest != "")) }

func (p part) asText() value.Value {
	r := p.read('"')
	if r == nil {
		return p.unlessBroken(value.String(""))
	}
	defer readers.Put(r)
	text, err := r.ReadToken()
	return part{broken: err != nil}.unlessBroken(value.String(text.String()))
}

// asInteger reads 1e9 as a thousand million, where SASY would stop at the 1.
func (p part) asInteger() value.Value {
	digits := p.rest[:len(p.rest)-len(strings.TrimLeft(p.rest, "0123456789+-.eE"))]
	if digits == "" {
		return p.unlessBroken(value.Int(-1))
	}
	parsed, err := value.ParseNumber(digits)
	if err != nil {
		return value.Unknown("a number in the JSON is malformed or out of range")
	}
	return souffle.Truncate(parsed)
}
