package value

import (
	"cmp"
	"hash/maphash"
	"math/bits"
	"slices"
	"strings"
)

// Equal reports whether a and b are stored alike. It is the identity that sets use, so Absent equals
// Absent and every Unknown equals every other; the dialect's `=` is built on top of it.
func Equal(a, b Value) bool {
	if a.kind != b.kind {
		return false
	}
	switch a.kind {
	case KindString:
		return a.bytes() == b.bytes()
	case KindNumber:
		if a.p == nil || b.p == nil {
			return a.p == b.p && a.n == b.n && a.aux == b.aux
		}
		return compareNumbers(a, b) == 0
	case KindArray:
		return a.n == b.n && (a.p == b.p || slices.EqualFunc(a.Elements(), b.Elements(), Equal))
	case KindObject:
		return a.n == b.n && (a.p == b.p || slices.EqualFunc(a.Members(), b.Members(), func(x, y Member) bool {
			return x.Key == y.Key && Equal(x.Value, y.Value)
		}))
	case KindBool:
		return a.n == b.n
	default:
		return true
	}
}

// Compare orders all values: by kind, then numbers by size and strings by code point.
func Compare(a, b Value) int {
	if a.kind != b.kind {
		return cmp.Compare(a.kind, b.kind)
	}
	switch a.kind {
	case KindString:
		return strings.Compare(a.bytes(), b.bytes())
	case KindNumber:
		return compareNumbers(a, b)
	case KindArray:
		return slices.CompareFunc(a.Elements(), b.Elements(), Compare)
	case KindObject:
		return slices.CompareFunc(a.Members(), b.Members(), func(x, y Member) int {
			return cmp.Or(strings.Compare(x.Key, y.Key), Compare(x.Value, y.Value))
		})
	case KindBool:
		return cmp.Compare(a.n, b.n)
	default:
		return 0
	}
}

// The seed is random because a model chooses the values that get hashed.
var seed = maphash.MakeSeed()

// Hash agrees with Equal. It differs from one process to the next.
func (v Value) Hash() uint64 {
	hash := uint64(v.kind)
	switch v.kind {
	case KindString:
		return maphash.String(seed, v.bytes())
	case KindNumber:
		if v.p != nil {
			return maphash.String(seed, v.decimal().String())
		}
		return Mix(maphash.Comparable(seed, v.n), uint64(v.aux))
	case KindArray:
		for _, element := range v.Elements() {
			hash = Mix(hash, element.Hash())
		}
	case KindObject:
		for _, member := range v.Members() {
			hash = Mix(Mix(hash, maphash.String(seed, member.Key)), member.Value.Hash())
		}
	case KindBool:
		return Mix(hash, uint64(v.n))
	default:
	}
	return hash
}

// Mix folds one more hash into a running one.
func Mix(running, next uint64) uint64 {
	return (bits.RotateLeft64(running, 29) ^ next) * 0x9e3779b97f4a7c15
}
