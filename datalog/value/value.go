// Package value holds the values that policies compute with: JSON values with exact numbers, and the
// two non-values that keep a policy from failing open, Absent and Unknown.
package value

import (
	"iter"
	"slices"
	"strings"
	"unsafe"
)

// A Value is immutable. The zero Value is Absent. Compare values with Equal, never with ==.
//
// Checks copy values far more often than they build them, so every kind is packed into three words. With a
// fifth field, even an empty one, the compiler would stop keeping them in registers.
type Value struct {
	kind Kind
	aux  int32          // Number: the exponent. String: a position hint, plus one.
	n    int64          // Bool: 0 or 1. Number: the coefficient. String, Array, Object: the length.
	p    unsafe.Pointer // The bytes, elements, members, big number or cause.
}

// A Member is one key of an object and its value.
type Member struct {
	Key   string
	Value Value
}

// Absent is what a missing field holds. It equals nothing.
func Absent() Value { return Value{} }

// Null is JSON's null.
func Null() Value { return Value{kind: KindNull} }

// Bool is JSON's true or false.
func Bool(b bool) Value {
	if b {
		return Value{kind: KindBool, n: 1}
	}
	return Value{kind: KindBool}
}

// String is a JSON string.
func String(s string) Value {
	return Value{kind: KindString, n: int64(len(s)), p: unsafe.Pointer(unsafe.StringData(s))}
}

// Entry is the id of the log entry at a position. It is an ordinary string that also remembers the
// position, which saves the evaluator a lookup.
func Entry(id string, position int) Value {
	v := String(id)
	v.aux = int32(position + 1)
	return v
}

// Array is a JSON array. It keeps the slice, which the caller must not change afterwards.
func Array(elements ...Value) Value {
	return Value{kind: KindArray, n: int64(len(elements)), p: unsafe.Pointer(unsafe.SliceData(elements))}
}

// Up to this many members, a plain loop sorts and searches faster than a general one.
const fewMembers = 8

// Object is a JSON object. It sorts and keeps the slice. An object that repeats a key is Unknown.
func Object(members ...Member) Value {
	if len(members) > fewMembers {
		slices.SortFunc(members, func(a, b Member) int { return strings.Compare(a.Key, b.Key) })
	} else {
		for i := range members {
			for ; i > 0 && members[i].Key < members[i-1].Key; i-- {
				members[i], members[i-1] = members[i-1], members[i]
			}
		}
	}
	for i := 1; i < len(members); i++ {
		if members[i].Key == members[i-1].Key {
			return Unknown("an object repeats a key")
		}
	}
	return Value{kind: KindObject, n: int64(len(members)), p: unsafe.Pointer(unsafe.SliceData(members))}
}

// ObjectOf is the JSON object with the fields of a map.
func ObjectOf(fields map[string]Value) Value {
	members := make([]Member, 0, len(fields))
	for key, field := range fields {
		members = append(members, Member{key, field})
	}
	return Object(members...)
}

// Unknown stands for a value that could not be computed. The cause ends up in a denial's reason, so it
// must never quote the data.
func Unknown(cause string) Value {
	return Value{kind: KindUnknown, n: int64(len(cause)), p: unsafe.Pointer(unsafe.StringData(cause))}
}

// Kind says which kind of value v is.
func (v Value) Kind() Kind { return v.kind }

// IsTrue reports whether v is JSON's true.
func (v Value) IsTrue() bool { return v.kind == KindBool && v.n == 1 }

// Text is a string's text, and "" for any other kind.
func (v Value) Text() string {
	if v.kind != KindString {
		return ""
	}
	return v.bytes()
}

// Cause says why v is Unknown, and is "" for any other kind.
func (v Value) Cause() string {
	if v.kind != KindUnknown {
		return ""
	}
	return v.bytes()
}

func (v Value) bytes() string { return unsafe.String((*byte)(v.p), v.n) }

// PositionHint is the position given to Entry, or -1.
func (v Value) PositionHint() int {
	if v.kind != KindString {
		return -1
	}
	return int(v.aux) - 1
}

// Elements is an array's elements, and nil for any other kind. The caller must not change them.
func (v Value) Elements() []Value {
	if v.kind != KindArray {
		return nil
	}
	return unsafe.Slice((*Value)(v.p), v.n)
}

// Members is an object's members in key order, and nil for any other kind. The caller must not change them.
func (v Value) Members() []Member {
	if v.kind != KindObject {
		return nil
	}
	return unsafe.Slice((*Member)(v.p), v.n)
}

// Field is the value under an object's key. It is Absent if there is none, and Unknown if v is.
func (v Value) Field(key string) Value {
	if v.kind == KindUnknown {
		return v
	}
	members := v.Members()
	for len(members) > fewMembers {
		if half := len(members) / 2; members[half].Key <= key {
			members = members[half:]
		} else {
			members = members[:half]
		}
	}
	for i := range members {
		if members[i].Key == key {
			return members[i].Value
		}
	}
	return Value{}
}

// Index is v[key]: an object's field or an array's element, or else Absent.
func (v Value) Index(key Value) Value {
	switch {
	case key.kind == KindString:
		return v.Field(key.bytes())
	case v.kind == KindUnknown:
		return v
	case key.kind == KindUnknown:
		return key
	}
	if i, ok := key.Int64(); ok && i >= 0 && i < int64(len(v.Elements())) {
		return v.Elements()[i]
	}
	return Value{}
}

// Walk yields v and every value nested in it, parents first.
func (v Value) Walk() iter.Seq[Value] {
	return func(yield func(Value) bool) { v.walk(yield) }
}

func (v Value) walk(yield func(Value) bool) bool {
	if !yield(v) {
		return false
	}
	for _, element := range v.Elements() {
		if !element.walk(yield) {
			return false
		}
	}
	for _, member := range v.Members() {
		if !member.Value.walk(yield) {
			return false
		}
	}
	return true
}

// Clone is v in memory of its own, so that keeping it does not keep the text that it was read from.
func (v Value) Clone() Value {
	switch v.kind {
	case KindString:
		v.p = unsafe.Pointer(unsafe.StringData(strings.Clone(v.bytes())))
	case KindArray:
		elements := slices.Clone(v.Elements())
		for i, element := range elements {
			elements[i] = element.Clone()
		}
		return Array(elements...)
	case KindObject:
		members := slices.Clone(v.Members())
		for i, member := range members {
			members[i] = Member{strings.Clone(member.Key), member.Value.Clone()}
		}
		v.p = unsafe.Pointer(unsafe.SliceData(members))
	default:
	}
	return v
}

// Size estimates the bytes that v keeps alive, itself included.
func (v Value) Size() int {
	const own, keyHeader, bigNumber = int(unsafe.Sizeof(v)), 16, 96
	size := own
	switch v.kind {
	case KindString, KindUnknown:
		size += int(v.n)
	case KindNumber:
		if v.p != nil {
			size += bigNumber
		}
	case KindArray:
		for _, element := range v.Elements() {
			size += element.Size()
		}
	case KindObject:
		for _, member := range v.Members() {
			size += keyHeader + len(member.Key) + member.Value.Size()
		}
	default:
	}
	return size
}
