package value

import "strings"

// A Kind is the sort of thing a Value is.
type Kind uint8

// The JSON kinds, between the two non-values.
const (
	KindAbsent Kind = iota
	KindNull
	KindBool
	KindNumber
	KindString
	KindArray
	KindObject
	KindUnknown
)

var kindNames = [...]string{"absent", "null", "a boolean", "a number", "a string", "an array", "an object", "unknown"}

// String completes the sentence "the value is …".
func (k Kind) String() string { return kindNames[k] }

// Set is the set that holds only k.
func (k Kind) Set() Kinds { return 1 << k }

// Kinds is a set of kinds.
type Kinds uint8

// The sets of one kind each, and the set of all JSON kinds.
const (
	Absents Kinds = 1 << iota
	Nulls
	Bools
	Numbers
	Strings
	Arrays
	Objects
	Unknowns

	JSON = Nulls | Bools | Numbers | Strings | Arrays | Objects
)

// Has reports whether kind is in the set.
func (s Kinds) Has(kind Kind) bool { return s&(1<<kind) != 0 }

// String names the JSON kinds in the set: "a number or a string".
func (s Kinds) String() string {
	if s&JSON == JSON {
		return "any value"
	}
	var names []string
	for kind := KindNull; kind <= KindObject; kind++ {
		if s.Has(kind) {
			names = append(names, kind.String())
		}
	}
	return strings.Join(names, " or ")
}
