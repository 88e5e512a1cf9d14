package value

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// MaxDepth bounds how deeply JSON text may nest.
const MaxDepth = 200

// The ways in which Parse fails, with ErrNumberRange. None of them quotes the text.
var (
	ErrSyntax       = errors.New("the text is not valid JSON")
	ErrDuplicateKey = errors.New("an object repeats a key")
	ErrDepth        = fmt.Errorf("JSON nests more than %d deep", MaxDepth)
)

// A parser gathers the children of every open array and object on two shared stacks, so that each
// one is allocated once, at its final size.
type parser struct {
	input    bytes.Buffer
	decoder  jsontext.Decoder
	elements []Value
	members  []Member
	keys     [64]string // Recent ones, since the same few come again and again.
}

var parsers = sync.Pool{New: func() any { return new(parser) }}

// Object finds repeated keys as it sorts them, which is cheaper than the decoder's own check.
var decoding = jsontext.AllowDuplicateNames(true)

// Parse reads one JSON value. The result shares no memory with text.
func Parse(text []byte) (Value, error) {
	p := parsers.Get().(*parser)
	p.input = *bytes.NewBuffer(text)
	p.decoder.Reset(&p.input, decoding)
	v, err := p.value(0)
	if err != nil {
		return Value{}, err // The parser's stacks are left dirty, so it is not reused.
	}
	rest := text[p.decoder.InputOffset():]
	parsers.Put(p)
	if len(rest) > 0 && len(bytes.TrimLeft(rest, " \t\r\n")) > 0 {
		return Value{}, ErrSyntax
	}
	return v, nil
}

func (p *parser) value(depth int) (Value, error) {
	token, err := p.decoder.ReadToken()
	if err != nil {
		return Value{}, ErrSyntax
	}
	switch kind := token.Kind(); kind {
	case '"':
		return String(token.String()), nil
	case '0':
		return ParseNumber(token.String())
	case 't', 'f':
		return Bool(kind == 't'), nil
	case 'n':
		return Null(), nil
	default:
		if depth == MaxDepth {
			return Value{}, ErrDepth
		}
		if kind == '[' {
			return p.array(depth + 1)
		}
		return p.object(depth + 1)
	}
}

func (p *parser) array(depth int) (Value, error) {
	start := len(p.elements)
	for p.decoder.PeekKind() != ']' {
		element, err := p.value(depth)
		if err != nil {
			return Value{}, err
		}
		p.elements = append(p.elements, element)
	}
	if _, err := p.decoder.ReadToken(); err != nil {
		return Value{}, ErrSyntax
	}
	return Array(pop(&p.elements, start)...), nil
}

func (p *parser) object(depth int) (Value, error) {
	start := len(p.members)
	for {
		token, err := p.decoder.ReadToken()
		if err != nil {
			return Value{}, ErrSyntax
		}
		if token.Kind() == '}' {
			break
		}
		member := Member{Key: p.key(token.String())}
		if member.Value, err = p.value(depth); err != nil {
			return Value{}, err
		}
		p.members = append(p.members, member)
	}
	if object := Object(pop(&p.members, start)...); object.kind == KindObject {
		return object, nil
	}
	return Value{}, ErrDuplicateKey
}

// key does not keep text, which can then stay on the stack.
func (p *parser) key(text string) string {
	const longest = 32
	if text == "" || len(text) > longest {
		return strings.Clone(text)
	}
	recent := &p.keys[(int(text[0])+7*int(text[len(text)-1])+13*len(text))%len(p.keys)]
	if *recent != text {
		*recent = strings.Clone(text)
	}
	return *recent
}

func pop[T any](stack *[]T, start int) []T {
	top := make([]T, len(*stack)-start)
	copy(top, (*stack)[start:])
	clear((*stack)[start:])
	*stack = (*stack)[:start]
	return top
}

// AppendJSON appends v's canonical JSON: equal values give equal bytes. Absent and Unknown, which JSON
// lacks, are written as null.
func (v Value) AppendJSON(dst []byte) []byte {
	switch v.kind {
	case KindBool:
		return strconv.AppendBool(dst, v.IsTrue())
	case KindNumber:
		return appendNumber(dst, v)
	case KindString:
		return appendString(dst, v.bytes())
	case KindArray:
		dst = append(dst, '[')
		for i, element := range v.Elements() {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = element.AppendJSON(dst)
		}
		return append(dst, ']')
	case KindObject:
		dst = append(dst, '{')
		for i, member := range v.Members() {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = member.Value.AppendJSON(append(appendString(dst, member.Key), ':'))
		}
		return append(dst, '}')
	default:
		return append(dst, "null"...)
	}
}

func appendString(dst []byte, s string) []byte {
	dst, _ = jsontext.AppendQuote(dst, s) // Its one error, invalid UTF-8, is written as U+FFFD.
	return dst
}

// String is v as a policy would write it.
func (v Value) String() string {
	if v.kind == KindAbsent || v.kind == KindUnknown {
		return v.kind.String()
	}
	return string(v.AppendJSON(nil))
}

// MarshalJSON implements json.Marshaler.
func (v Value) MarshalJSON() ([]byte, error) { return v.AppendJSON(nil), nil }

// UnmarshalJSON implements json.Unmarshaler.
func (v *Value) UnmarshalJSON(text []byte) (err error) {
	*v, err = Parse(text)
	return err
}
