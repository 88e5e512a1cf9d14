package eval

import (
	"fmt"

	"github.com/forebear-dev/forebear/datalog/ir"
	"github.com/forebear-dev/forebear/datalog/value"
)

// A step of the budget pays for reading this many bytes of text, or for building this many.
const bytesReadPerStep, bytesBuiltPerStep = 128, 32

// spendOn pays for hashing or comparing a row.
func (m *machine) spendOn(row []value.Value) {
	size := 0
	for _, cell := range row {
		size += cell.Size()
	}
	m.spend(1 + size/bytesReadPerStep)
}

func (f *frame) expr(e *ir.Expr) expr {
	if register, held := f.holder(e); held {
		return func(m *machine) value.Value { return m.registers[register] }
	}
	switch e.Op {
	case ir.OpConst:
		constant := e.Value
		return func(*machine) value.Value { return constant }
	case ir.OpIndex:
		return f.index(e.Args[0], e.Args[1])
	default:
		return f.apply(e)
	}
}

// holder is the register that already has an expression's value, if any.
func (f *frame) holder(e *ir.Expr) (register int, held bool) {
	if e.Op == ir.OpVar {
		return f.register(e.Var), true
	}
	register, held = f.computed[e]
	return register, held
}

func (f *frame) index(of, key *ir.Expr) expr {
	if register, held := f.holder(of); held && key.Value.Kind() == value.KindString {
		field := key.Value.Text()
		return func(m *machine) value.Value { return m.registers[register].Field(field) }
	}
	whole, part := f.expr(of), f.expr(key)
	return func(m *machine) value.Value { return whole(m).Index(part(m)) }
}

// A tuple is some expressions, and the registers that their values are gathered in.
type tuple struct {
	exprs []expr
	first int
}

func (f *frame) tuple(exprs []*ir.Expr) tuple {
	t := tuple{first: reserve(&f.registers, len(exprs))}
	for _, e := range exprs {
		t.exprs = append(t.exprs, f.expr(e))
	}
	return t
}

// values is valid until the tuple is next evaluated.
func (t tuple) values(m *machine) []value.Value {
	values := m.registers[t.first : t.first+len(t.exprs)]
	for i, e := range t.exprs {
		values[i] = e(m)
	}
	return values
}

func (f *frame) apply(e *ir.Expr) expr {
	function, call := e.Function, e.Call
	args := f.tuple(e.Args)
	for _, name := range function.Ambient {
		args.exprs = append(args.exprs, func(m *machine) value.Value { return m.ambient(name) })
	}
	if len(function.Ambient) > 0 {
		args.first = reserve(&f.registers, len(args.exprs))
	}
	accepted := make([]value.Kinds, len(e.Args))
	for i := range accepted {
		accepted[i] = function.Param(i)
	}
	builds := function.Result&(value.Strings|value.Arrays|value.Objects) != 0
	return func(m *machine) value.Value {
		values, read := args.values(m), 0
		for i, kinds := range accepted {
			if !kinds.Has(values[i].Kind()) {
				return refusal(e, i, values[i])
			}
			if read += len(values[i].Text()); builds {
				read += bytesBuiltPerStep * (len(values[i].Elements()) + len(values[i].Members()))
			}
		}
		m.spend(1 + read/bytesReadPerStep)
		result := call(values)
		if result.Kind() == value.KindUnknown {
			return value.Unknown(describe(e) + ": " + result.Cause())
		}
		if builds {
			m.spend(result.Size() / bytesBuiltPerStep)
		}
		return result
	}
}

// refusal is the result of a call whose i-th argument is of a kind that the function does not take.
func refusal(call *ir.Expr, i int, arg value.Value) value.Value {
	if arg.Kind() == value.KindUnknown {
		return arg
	}
	return value.Unknown(fmt.Sprintf("%s is %s, but %s needs %s", call.Args[i].Label(), arg.Kind(), call.Function.Name, call.Function.Param(i)))
}

func describe(call *ir.Expr) string {
	if call.IsOperator() && len(call.Args) == 2 {
		return call.Args[0].Label() + " " + call.Function.Name + " " + call.Args[1].Label()
	}
	return call.Label()
}
