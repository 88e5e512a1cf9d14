package value

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unsafe"

	"github.com/cockroachdb/apd/v3"
)

// Each number has one form, so that Equal and Hash can read it directly: an integer that fits is
// (n, exponent 0), a short fraction is (n without trailing zeros, a negative exponent), and any other
// is a reduced apd.Decimal.

const (
	// MaxDigits bounds a number's significant digits and the size of its exponent.
	MaxDigits = 1000

	quotientDigits = 34
)

// ErrNumberRange is the error for a number past MaxDigits.
var ErrNumberRange = fmt.Errorf("a number is out of range (the limit is %d digits, between 1e-%[1]d and 1e%[1]d)", MaxDigits)

var (
	exact    = &apd.BaseContext
	dividing = func() *apd.Context {
		context := apd.BaseContext.WithPrecision(quotientDigits)
		context.Rounding = apd.RoundHalfEven
		return context
	}()
	// Wide enough for the whole quotient of any two numbers in range.
	remaindering = apd.BaseContext.WithPrecision(4 * MaxDigits)
)

// Int is a whole number.
func Int(n int64) Value { return Value{kind: KindNumber, n: n} }

// ParseNumber reads a decimal number such as 12, -0.5 or 1e9.
func ParseNumber(text string) (Value, error) {
	if len(text) <= 19 {
		if v, ok := parseShort(text); ok {
			return v, nil
		}
	}
	if text == "" || strings.Trim(text, "0123456789+-.eE") != "" {
		return Value{}, errors.New("not a number")
	}
	if len(text) > 3*MaxDigits {
		return Value{}, ErrNumberRange
	}
	d, _, err := apd.NewFromString(text)
	if err != nil {
		return Value{}, ErrNumberRange
	}
	if v := fromDecimal(d); v.kind == KindNumber {
		return v, nil
	}
	return Value{}, ErrNumberRange
}

// parseShort reads the amounts that fill real arguments without allocating.
func parseShort(text string) (Value, bool) {
	point := strings.IndexByte(text, '.')
	if point < 0 {
		n, err := strconv.Atoi(text)
		return Int(int64(n)), err == nil
	}
	whole, fraction := text[:point], text[point+1:]
	n, err := strconv.ParseInt(whole+fraction, 10, 64)
	return short(n, -int32(len(fraction))), err == nil && !strings.ContainsAny(fraction, "+-")
}

// FixedPoint is the number n / 10^places, such as a count of microseconds read as seconds.
func FixedPoint(n int64, places uint8) Value { return short(n, -int32(places)) }

// short is n × 10^exponent, for an exponent that is not positive.
func short(n int64, exponent int32) Value {
	for exponent < 0 && n%10 == 0 {
		n, exponent = n/10, exponent+1
	}
	return Value{kind: KindNumber, n: n, aux: exponent}
}

func fromDecimal(d *apd.Decimal) Value {
	d.Reduce(d)
	digits := d.NumDigits()
	if magnitude := int64(d.Exponent) + digits - 1; digits > MaxDigits || magnitude > MaxDigits || magnitude < -MaxDigits {
		return Unknown(ErrNumberRange.Error())
	}
	exponent := min(d.Exponent, 0)
	if digits+int64(d.Exponent-exponent) <= 19 {
		var coefficient apd.Decimal
		coefficient.Set(d).Exponent -= exponent
		if n, err := coefficient.Int64(); err == nil {
			return Value{kind: KindNumber, n: n, aux: exponent}
		}
	}
	return Value{kind: KindNumber, p: unsafe.Pointer(d)}
}

func (v Value) decimal() *apd.Decimal {
	if v.p != nil {
		return (*apd.Decimal)(v.p)
	}
	return apd.New(v.n, v.aux)
}

// Int64 is v, if v is a whole number that fits.
func (v Value) Int64() (int64, bool) {
	return v.n, v.kind == KindNumber && v.p == nil && v.aux == 0
}

// Float64 is the float nearest to v, if v is a number in a float's range.
func (v Value) Float64() (float64, bool) {
	if v.kind != KindNumber {
		return 0, false
	}
	f, err := v.decimal().Float64()
	return f, err == nil
}

// aligned gives two short numbers one exponent, with room left to add them.
func aligned(a, b Value) (x, y int64, exponent int32, ok bool) {
	if a.p != nil || b.p != nil {
		return 0, 0, 0, false
	}
	exponent = min(a.aux, b.aux)
	x, xFits := scaled(a.n, a.aux-exponent)
	y, yFits := scaled(b.n, b.aux-exponent)
	return x, y, exponent, xFits && yFits
}

func scaled(n int64, zeros int32) (int64, bool) {
	const limit = math.MaxInt64 / 20
	for ; -limit < n && n < limit; n, zeros = n*10, zeros-1 {
		if zeros == 0 {
			return n, true
		}
	}
	return 0, false
}

func compareNumbers(a, b Value) int {
	if a.aux == b.aux && a.p == nil && b.p == nil {
		return cmp.Compare(a.n, b.n)
	}
	if x, y, _, ok := aligned(a, b); ok {
		return cmp.Compare(x, y)
	}
	return a.decimal().Cmp(b.decimal())
}

// Add is a + b. Like the other operators it takes two numbers, and gives Unknown out of range.
func Add(a, b Value) Value {
	if x, y, exponent, ok := aligned(a, b); ok {
		return shortInRange(x+y, exponent)
	}
	return calculate(exact.Add, a, b)
}

// Subtract is a - b.
func Subtract(a, b Value) Value {
	if x, y, exponent, ok := aligned(a, b); ok {
		return shortInRange(x-y, exponent)
	}
	return calculate(exact.Sub, a, b)
}

func shortInRange(n int64, exponent int32) Value {
	if exponent < -MaxDigits {
		return fromDecimal(apd.New(n, exponent))
	}
	return short(n, exponent)
}

// Multiply is a × b.
func Multiply(a, b Value) Value {
	x, xWhole := a.Int64()
	y, yWhole := b.Int64()
	if xWhole && yWhole && x == int64(int32(x)) && y == int64(int32(y)) {
		return Int(x * y)
	}
	return calculate(exact.Mul, a, b)
}

// Divide is a / b, to 34 significant digits.
func Divide(a, b Value) Value { return divide(dividing.Quo, a, b) }

// Remainder is a % b, with the sign of a.
func Remainder(a, b Value) Value { return divide(remaindering.Rem, a, b) }

type operator func(result, x, y *apd.Decimal) (apd.Condition, error)

func divide(apply operator, a, b Value) Value {
	if Equal(b, Int(0)) {
		return Unknown("division by zero")
	}
	return calculate(apply, a, b)
}

func calculate(apply operator, a, b Value) Value {
	result := new(apd.Decimal)
	if _, err := apply(result, a.decimal(), b.decimal()); err != nil {
		return Unknown(ErrNumberRange.Error())
	}
	return fromDecimal(result)
}

func appendNumber(dst []byte, v Value) []byte {
	if n, ok := v.Int64(); ok {
		return strconv.AppendInt(dst, n, 10)
	}
	const longestRunOfZeros = 40
	d := v.decimal()
	if d.Exponent > longestRunOfZeros || int64(d.Exponent)+d.NumDigits() < -longestRunOfZeros {
		return d.Append(dst, 'e')
	}
	return d.Append(dst, 'f')
}
