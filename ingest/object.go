package ingest

import (
	"bytes"
	"encoding/json/jsontext"
	"fmt"
	"slices"
	"strings"
	"sync"
)

// The decoder lets repeated keys and half surrogate pairs through, since in a call's arguments they are
// the monitor's to deny. An object finds the repeated keys of the trace itself.
var lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

// An object is a JSON object whose values are still text. A null counts as left out. Its getters
// return a zero value for a wrongly typed field and keep the first such fault, which nested objects share.
type object struct {
	members []member
	path    string // Ends in a dot, unless it is empty.
	fault   *error
}

type member struct {
	key   string
	value jsontext.Value
}

func (o *object) failf(format string, args ...any) {
	if *o.fault == nil {
		*o.fault = fmt.Errorf(format, args...)
	}
}

// raw is the only way to a field, so no reader can take one of two values for a key.
func (o *object) raw(key string) (value jsontext.Value) {
	for _, m := range o.members {
		if m.key != key {
			continue
		}
		if value != nil {
			o.failf("the key %q is repeated", o.path+key)
		}
		value = m.value
	}
	return value
}

func (o *object) get(key string) jsontext.Value {
	if value := o.raw(key); value.Kind() != 'n' {
		return value
	}
	return nil
}

func (o *object) has(key string) bool { return o.get(key) != nil }

// first is the first of the keys that o has, or "".
func (o *object) first(keys ...string) string {
	for _, key := range keys {
		if o.has(key) {
			return key
		}
	}
	return ""
}

// name is a string, or a number taken as one: people number their ids.
func (o *object) name(key string) string { return o.asName(key, o.get(key)) }

func (o *object) asName(key string, value jsontext.Value) string {
	if kind := value.Kind(); value != nil && kind != '"' && kind != '0' {
		o.mistyped(key, "a string", value)
	}
	return asText(value)
}

// need is name for a field that may not be left out or empty.
func (o *object) need(key string) string {
	name := o.name(key)
	if name == "" {
		o.failf("%q is missing", o.path+key)
	}
	return name
}

// text is a string's content, or the JSON text of any other value.
func (o *object) text(key string) string { return asText(o.get(key)) }

func asText(value jsontext.Value) string {
	if value.Kind() != '"' {
		return string(value)
	}
	if bytes.IndexByte(value, '\\') < 0 {
		return string(value[1 : len(value)-1])
	}
	text, _ := jsontext.AppendUnquote(nil, value) // Its one error, half a surrogate pair, becomes U+FFFD.
	return string(text)
}

// arguments is a call's arguments as they were written, however malformed.
func (o *object) arguments(key string) string {
	value := o.raw(key)
	if string(value) == `""` {
		return " " // The monitor reads no text as {}, but an empty string is not JSON.
	}
	return asText(value)
}

func (o *object) flag(key string) bool {
	value := o.get(key)
	if kind := value.Kind(); value != nil && kind != 't' && kind != 'f' {
		o.mistyped(key, "true or false", value)
	}
	return value.Kind() == 't'
}

// names is nil if the field is left out, and empty but not nil if it is [].
func (o *object) names(key string) []string {
	if !o.has(key) {
		return nil
	}
	names := []string{}
	for _, element := range o.split(key, o.get(key), '[') {
		if element.value.Kind() == 'n' {
			o.mistyped(key+"[]", "a string", element.value)
		}
		names = append(names, o.asName(key+"[]", element.value))
	}
	return names
}

func (o *object) child(key string) *object { return o.asChild(key, o.get(key)) }

func (o *object) asChild(key string, value jsontext.Value) *object {
	return &object{members: o.split(key, value, '{'), path: o.path + key + ".", fault: o.fault}
}

func (o *object) children(key string) []*object {
	var children []*object
	for _, element := range o.split(key, o.get(key), '[') {
		children = append(children, o.asChild(key+"[]", element.value))
	}
	return children
}

func (o *object) split(key string, value jsontext.Value, want jsontext.Kind) []member {
	if value != nil && value.Kind() != want {
		o.mistyped(key, describe(want), value)
		return nil
	}
	members, err := split(value)
	if err != nil {
		o.failf("%q: %w", o.path+key, err)
	}
	return members
}

func (o *object) mistyped(key, want string, got jsontext.Value) {
	o.failf("%q must be %s, not %s", o.path+key, want, describe(got.Kind()))
}

func describe(kind jsontext.Kind) string {
	switch kind {
	case '{':
		return "an object"
	case '[':
		return "an array"
	case '"':
		return "a string"
	case '0':
		return "a number"
	default:
		return kind.String()
	}
}

// expect fails on a key that looks like a slip for a known one that is absent. Other keys are the
// writer's own, but a misspelt "inputs" or "error" would silently change verdicts.
func (o *object) expect(known ...string) {
	var present []string // Spares an object with a million slips as many searches.
	for _, m := range o.members {
		if meant := slipFor(m.key, known); meant != "" && !slices.Contains(present, meant) {
			if o.raw(meant) == nil {
				o.failf("unknown key %q: did you mean %q?", o.path+m.key, meant)
			}
			present = append(present, meant)
		}
	}
}

var synonyms = map[string]string{
	"parents": "inputs", "depends_on": "inputs", "is_error": "error", "failed": "error", "call_id": "call",
	"arguments": "args", "parameters": "args", "params": "args", "session_id": "session", "toolcalls": "tool_calls",
}

func slipFor(key string, known []string) (meant string) {
	if slices.Contains(known, key) {
		return ""
	}
	lower := strings.ToLower(strings.TrimSpace(key))
	synonym := synonyms[lower]
	for _, candidate := range known {
		if lower == candidate || meant == "" && (synonym == candidate || oneEditApart(lower, candidate)) {
			meant = candidate
		}
	}
	return meant
}

// oneEditApart is true if a letter was added, dropped or swapped with the next, in a word long enough to tell.
func oneEditApart(a, b string) bool {
	if len(b) < len("calls") {
		return false
	}
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	return a != "" && a[1:] == b || b != "" && b[1:] == a ||
		len(a) > 1 && len(b) > 1 && a[0] == b[1] && a[1] == b[0] && a[2:] == b[2:]
}

type splitter struct {
	input   bytes.Buffer
	decoder jsontext.Decoder
}

var splitters = sync.Pool{New: func() any { return new(splitter) }}

// split cuts an object into its members, or an array into its elements, without copying their text.
func split(value jsontext.Value) ([]member, error) {
	if value == nil {
		return nil, nil
	}
	s := splitters.Get().(*splitter)
	defer splitters.Put(s)
	s.input = *bytes.NewBuffer(value)
	s.decoder.Reset(&s.input, lenient...)
	if _, err := s.decoder.ReadToken(); err != nil {
		return nil, err
	}
	members := make([]member, 0, 4)
	for kind := s.decoder.PeekKind(); kind != '}' && kind != ']'; kind = s.decoder.PeekKind() {
		var m member
		if value.Kind() == '{' {
			key, err := s.decoder.ReadValue()
			if err != nil {
				return nil, err
			}
			m.key = asText(key)
		}
		element, err := s.decoder.ReadValue()
		if err != nil {
			return nil, err
		}
		end := int(s.decoder.InputOffset())
		m.value = value[end-len(element) : end : end]
		members = append(members, m)
	}
	return members, nil
}
