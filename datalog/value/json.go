package value

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unsafe"
)

// MaxDepth bounds how deeply JSON text may nest.
const MaxDepth = 200

// The ways in which Parse fails, with ErrNumberRange. None of them quotes the text.
var (
	ErrSyntax       = errors.New("the text is not valid JSON")
	ErrDuplicateKey = errors.New("an object repeats a key")
	ErrDepth        = fmt.Errorf("JSON nests more than %d deep", MaxDepth)
)

// A Parser gathers the children of every open array and object on two shared stacks, so that each
// one is allocated once, at its final size. The outermost one's stay there.
type Parser struct {
	text     string
	input    bytes.Buffer
	decoder  jsontext.Decoder
	elements []Value
	members  []Member
}

var parsers = sync.Pool{New: func() any { return new(Parser) }}

// Object finds repeated keys as it sorts them, which is cheaper than the decoder's own check.
var decoding = jsontext.AllowDuplicateNames(true)

// Parse reads one JSON value. The result shares no memory with text.
func Parse(text []byte) (Value, error) { return ParseString(string(text)) }

// ParseString is Parse without the copy: the result's strings are slices of text, and keep it alive.
func ParseString(text string) (Value, error) {
	p := parsers.Get().(*Parser)
	v, err := p.Borrow(text)
	switch v.kind {
	case KindArray:
		v = Array(slices.Clone(v.Elements())...)
	case KindObject:
		v.p = unsafe.Pointer(unsafe.SliceData(slices.Clone(v.Members())))
	default:
	}
	p.Release()
	parsers.Put(p)
	return v, err
}

// Borrow is ParseString for a value that is valid only until the next Borrow. A flat one allocates nothing.
func (p *Parser) Borrow(text string) (Value, error) {
	p.elements, p.members = p.elements[:0], p.members[:0]
	p.text, p.input = text, *bytes.NewBuffer(unsafe.Slice(unsafe.StringData(text), len(text))) // The decoder only reads it.
	p.decoder.Reset(&p.input, decoding)
	v, err := p.value(0)
	if rest := text[p.decoder.InputOffset():]; err == nil && rest != "" && strings.TrimLeft(rest, " \t\r\n") != "" {
		return Value{}, ErrSyntax
	}
	return v, err
}

// Release lets go of a large text, and of the memory that it took.
func (p *Parser) Release() {
	const small = 1 << 10
	if len(p.text) > small {
		*p = Parser{}
	}
}

// value reads the next key or value. It is Absent at the end of an array or object.
func (p *Parser) value(depth int) (Value, error) {
	start := p.decoder.InputOffset()
	token, err := p.decoder.ReadToken()
	if err != nil {
		return Value{}, ErrSyntax
	}
	source := p.text[start:p.decoder.InputOffset()]
	for source[0] <= ' ' || source[0] == ',' || source[0] == ':' {
		source = source[1:]
	}
	switch source[0] {
	case '"':
		if strings.IndexByte(source, '\\') >= 0 {
			return String(token.String()), nil
		}
		return String(source[1 : len(source)-1]), nil
	case 't', 'f':
		return Bool(source[0] == 't'), nil
	case 'n':
		return Null(), nil
	case ']', '}':
		return Value{}, nil
	case '[', '{':
		if depth == MaxDepth {
			return Value{}, ErrDepth
		}
		if source[0] == '[' {
			return p.array(depth + 1)
		}
		return p.object(depth + 1)
	default:
		return ParseNumber(source)
	}
}

func (p *Parser) array(depth int) (Value, error) {
	for start := len(p.elements); ; {
		element, err := p.value(depth)
		if err != nil {
			return Value{}, err
		}
		if element.kind == KindAbsent {
			return Array(pop(&p.elements, start, depth)...), nil
		}
		p.elements = append(p.elements, element)
	}
}

func (p *Parser) object(depth int) (Value, error) {
	start := len(p.members)
	for {
		key, err := p.value(depth)
		if err != nil {
			return Value{}, err
		}
		if key.kind == KindAbsent {
			break
		}
		field, err := p.value(depth)
		if err != nil {
			return Value{}, err
		}
		p.members = append(p.members, Member{key.bytes(), field})
	}
	if object := Object(pop(&p.members, start, depth)...); object.kind == KindObject {
		return object, nil
	}
	return Value{}, ErrDuplicateKey
}

func pop[T any](stack *[]T, start, depth int) []T {
	if depth == 1 {
		return *stack
	}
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
