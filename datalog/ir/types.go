package ir

import "github.com/forebear-dev/forebear/datalog/value"

// A Type is what analysis knows of the values in a column, variable or expression.
type Type struct {
	Kinds value.Kinds
	Constants
	Traced bool // Some values come from the history or the request.
	Past   bool // Some come from the history.
	Spread Spread
}

// Constants describes the policy's constants that can reach a place. A value of another kind compared
// with them is unknown, so that "4471" in a policy is not dodged by 4471 in a call.
type Constants struct {
	Written value.Kinds // The kinds of those that arrive as they were written.
	Derived bool        // Some are computed, taken from inside a constant, or of kinds that vary with a key. Each stands alone.
}

// A Spread is how much there is to store for a column.
type Spread uint8

// The spreads, from least to most.
const (
	Few   Spread = iota // The number of distinct values does not grow with history.
	Many                // It does.
	Bulky               // It does, and each value is large.
)

// ConstType is the type of a constant.
func ConstType(kind value.Kind) Type {
	return Type{Kinds: kind.Set(), Constants: Constants{Written: kind.Set()}}
}

// Join is the type of a place that holds values of either type.
func Join(a, b Type) Type {
	return Type{
		Kinds:     a.Kinds | b.Kinds,
		Constants: Constants{Written: a.Written | b.Written, Derived: a.Derived || b.Derived},
		Traced:    a.Traced || b.Traced,
		Past:      a.Past || b.Past,
		Spread:    max(a.Spread, b.Spread),
	}
}

// Meet is the type of a variable that two columns share.
func Meet(a, b Type) Type {
	met := Join(a, b)
	met.Kinds, met.Spread = a.Kinds&b.Kinds, min(a.Spread, b.Spread)
	return met
}

// Certain reports whether no value of the type is Unknown.
func (t Type) Certain() bool { return !t.Kinds.Has(value.KindUnknown) }

// An Equality is how `=` treats two values of different kinds. The zero Equality says false.
type Equality struct{ Left, Right Constants }

// EqualityOf is the Equality between two types. It is zero wherever their values cannot clash.
func EqualityOf(left, right Type) Equality {
	equality := Equality{Left: left.Constants, Right: right.Constants}
	if !left.Traced && !right.Traced {
		return Equality{}
	}
	for a := value.KindBool; a <= value.KindObject; a++ {
		for b := value.KindBool; b <= value.KindObject; b++ {
			if left.Kinds.Has(a) && right.Kinds.Has(b) && equality.Clash(a, b) {
				return equality
			}
		}
	}
	return Equality{}
}

// Plain reports whether no two kinds clash.
func (e Equality) Plain() bool { return e == Equality{} }

// Swapped is e with its sides exchanged.
func (e Equality) Swapped() Equality { return Equality{Left: e.Right, Right: e.Left} }

// Clash reports whether comparing values of two kinds is unknown, whatever the values are.
func (e Equality) Clash(left, right value.Kind) bool {
	switch {
	case left == value.KindAbsent || right == value.KindAbsent:
		return false
	case left == value.KindUnknown || right == value.KindUnknown:
		return true
	case left == right || left == value.KindNull || right == value.KindNull:
		return false
	}
	return e.Left.reject(left, right) || e.Right.reject(right, left)
}

func (c Constants) reject(own, other value.Kind) bool {
	return c.Derived || c.Written.Has(own) && !c.Written.Has(other)
}
