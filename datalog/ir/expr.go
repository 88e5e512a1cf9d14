package ir

import (
	"slices"
	"strings"
	"unicode"

	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
)

// A Var is a variable of one rule. Its identity is its address.
type Var struct {
	Name  string
	Type  Type
	Alias *Expr // What the variable was set to, for messages.
}

// Expr is v as an expression.
func (v *Var) Expr() *Expr { return &Expr{Op: OpVar, Var: v, Type: v.Type} }

// An Expr computes a value from variables. Operators are calls too.
type Expr struct {
	Op   Op
	Pos  syntax.Pos
	Type Type

	Var      *Var
	Value    value.Value
	Args     []*Expr
	Function *schema.Function
	Call     schema.Call // The function's body, as prepared for this place.
}

// An Op is a sort of Expr.
type Op uint8

// The sorts of Expr.
const (
	OpVar   Op = iota // Var
	OpConst           // Value
	OpIndex           // Args[0][Args[1]]
	OpCall            // Function(Args…)
)

// Const is a constant written in the policy.
func Const(v value.Value) *Expr { return &Expr{Op: OpConst, Value: v, Type: ConstType(v.Kind())} }

// Walk calls visit on e, which may be nil, and if that returns true walks its arguments.
func (e *Expr) Walk(visit func(*Expr) bool) {
	if e != nil && visit(e) {
		for _, arg := range e.Args {
			arg.Walk(visit)
		}
	}
}

// VarsOf lists the distinct variables of some expressions.
func VarsOf(exprs ...*Expr) []*Var {
	var vars []*Var
	for _, expr := range exprs {
		expr.Walk(func(e *Expr) bool {
			if e.Op == OpVar && !slices.Contains(vars, e.Var) {
				vars = append(vars, e.Var)
			}
			return true
		})
	}
	return vars
}

// Ambient lists the ambient values that e depends on.
func (e *Expr) Ambient() []string {
	var names []string
	e.Walk(func(e *Expr) bool {
		if e.Op == OpCall {
			names = append(names, e.Function.Ambient...)
		}
		return true
	})
	return names
}

// IsOperator reports whether e is a call that is not written as name(…).
func (e *Expr) IsOperator() bool {
	return e.Op == OpCall && !strings.ContainsFunc(e.Function.Name, unicode.IsLetter)
}

// Label names e in a message, by the field that it reads where there is one.
func (e *Expr) Label() string {
	switch e.Op {
	case OpVar:
		if e.Var.Alias != nil && e.Var.Alias.Op != OpCall {
			return e.Var.Alias.Label()
		}
		return e.Var.Name
	case OpConst:
		return e.Value.String()
	case OpIndex:
		of, key := e.Args[0].Label(), e.Args[1]
		if name := key.Value.Text(); name != "" && !strings.ContainsFunc(name, endsName) {
			return of + "." + name
		}
		if key.Op == OpVar {
			return of + "[" + key.Var.Name + "]"
		}
		return of + "[" + key.Label() + "]"
	default:
		if e.IsOperator() {
			return "the result of " + e.Function.Name
		}
		labels := make([]string, len(e.Args))
		for i, arg := range e.Args {
			labels[i] = arg.Label()
		}
		return e.Function.Name + "(" + strings.Join(labels, ", ") + ")"
	}
}

func endsName(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }
