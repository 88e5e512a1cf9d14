package souffle

import (
	"math"
	"strconv"
	"strings"

	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/value"
)

// maxRange bounds the numbers of one range, whose ends a model may have chosen.
const maxRange = 100_000

func numberFunctions() []schema.Function {
	const whole = value.Numbers
	return []schema.Function{
		conversion("to_float", func(v value.Value) value.Value { return v }),
		conversion("to_number", Truncate),
		conversion("to_unsigned", toUnsigned),
		arithmetic("quotient", quotient),
		arithmetic("power", power),
		arithmetic("float_power", floatPower),
		bitwise("band", 2, func(a, b uint64) uint64 { return a & b }),
		bitwise("bor", 2, func(a, b uint64) uint64 { return a | b }),
		bitwise("bxor", 2, func(a, b uint64) uint64 { return a ^ b }),
		bitwise("bshl", 2, func(a, b uint64) uint64 { return a << (b % 64) }),
		bitwise("bshr", 2, func(a, b uint64) uint64 { return uint64(int64(a) >> (b % 64)) }),
		bitwise("bshru", 2, func(a, b uint64) uint64 { return a >> (b % 64) }),
		bitwise("bnot", 1, func(a, _ uint64) uint64 { return ^a }),
		bitwise("land", 2, func(a, b uint64) uint64 { return min(a, b, 1) }),
		bitwise("lor", 2, func(a, b uint64) uint64 { return min(a|b, 1) }),
		bitwise("lxor", 2, func(a, b uint64) uint64 { return min(a, 1) ^ min(b, 1) }),
		bitwise("lnot", 1, func(a, _ uint64) uint64 { return 1 - min(a, 1) }),
		{Name: "range", Params: kinds{whole, whole}, Result: value.Arrays, Elements: whole, Call: func(args []value.Value) value.Value {
			return steps(args[0], args[1], value.Int(int64(value.Compare(args[1], args[0]))))
		}},
		{Name: "range", Params: kinds{whole, whole, whole}, Result: value.Arrays, Elements: whole, Call: func(args []value.Value) value.Value {
			return steps(args[0], args[1], args[2])
		}},
	}
}

// conversion takes a number, or text that is one number and nothing else. Soufflé would read "1,000" as 1.
func conversion(name string, convert func(value.Value) value.Value) schema.Function {
	return schema.Function{Name: name, Params: kinds{value.Strings | value.Numbers}, Result: value.Numbers, Call: func(args []value.Value) value.Value {
		if args[0].Kind() == value.KindNumber {
			return convert(args[0])
		}
		parsed, err := value.ParseNumber(strings.TrimSpace(args[0].Text()))
		if err != nil {
			return value.Unknown("the text given to " + name + " is not a number")
		}
		return convert(parsed)
	}}
}

func arithmetic(name string, operate func(a, b value.Value) value.Value) schema.Function {
	return schema.Function{Name: name, Params: kinds{value.Numbers, value.Numbers}, Result: value.Numbers, Call: func(args []value.Value) value.Value {
		return operate(args[0], args[1])
	}}
}

// bitwise works on 64 bits and gives a signed number, which the translation makes unsigned where due.
func bitwise(name string, arity int, operate func(a, b uint64) uint64) schema.Function {
	params := kinds{value.Numbers, value.Numbers}[:arity]
	return schema.Function{Name: name, Params: params, Result: value.Numbers, Call: func(args []value.Value) value.Value {
		return value.Int(int64(operate(bits(args[0]), bits(args[arity-1]))))
	}}
}

// Truncate drops a number's fraction.
func Truncate(v value.Value) value.Value {
	if _, whole := v.Int64(); whole {
		return v
	}
	return value.Subtract(v, value.Remainder(v, value.Int(1)))
}

func powerOfTwo(exponent int) value.Value {
	return value.Multiply(value.Int(1<<32), value.Int(1<<(exponent-32)))
}

func toUnsigned(v value.Value) value.Value {
	if small, fits := v.Int64(); fits && small >= 0 {
		return v
	}
	if v = value.Remainder(Truncate(v), powerOfTwo(64)); value.Compare(v, value.Int(0)) < 0 {
		return value.Add(v, powerOfTwo(64))
	}
	return v
}

func bits(v value.Value) uint64 {
	if small, fits := v.Int64(); fits {
		return uint64(small)
	}
	lowered, _ := value.Subtract(toUnsigned(v), powerOfTwo(63)).Int64()
	return uint64(lowered) + 1<<63
}

func quotient(a, b value.Value) value.Value {
	remainder := value.Remainder(a, b)
	if remainder.Kind() != value.KindNumber {
		return remainder
	}
	return value.Divide(value.Subtract(a, remainder), b)
}

func power(base, exponent value.Value) value.Value {
	remaining, fits := exponent.Int64()
	if !fits || remaining < 0 {
		if result := floatPower(base, exponent); result.Kind() == value.KindNumber {
			return Truncate(result)
		}
		return value.Unknown("a power is out of range")
	}
	result := value.Int(1)
	for ; remaining > 0 && result.Kind() == value.KindNumber; remaining /= 2 {
		if base.Kind() != value.KindNumber {
			return base
		}
		if remaining%2 == 1 {
			result = value.Multiply(result, base)
		}
		base = value.Multiply(base, base)
	}
	return result
}

func floatPower(base, exponent value.Value) value.Value {
	x, baseFits := base.Float64()
	y, exponentFits := exponent.Float64()
	result, err := value.ParseNumber(strconv.FormatFloat(math.Pow(x, y), 'g', -1, 64))
	if err != nil || !baseFits || !exponentFits {
		return value.Unknown("a power is out of range")
	}
	return result
}

// steps counts from first towards end, which it leaves out. A step of zero gives first alone.
func steps(first, end, step value.Value) value.Value {
	direction := value.Compare(step, value.Int(0))
	if direction == 0 && !value.Equal(first, end) {
		return value.Array(first)
	}
	var numbers []value.Value
	for next := first; direction != 0 && value.Compare(end, next) == direction; next = value.Add(next, step) {
		if len(numbers) == maxRange || next.Kind() != value.KindNumber {
			return value.Unknown("a range has more than " + strconv.Itoa(maxRange) + " numbers")
		}
		numbers = append(numbers, next)
	}
	return value.Array(numbers...)
}
