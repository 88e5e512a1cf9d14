package souffle

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
)

// A slot is the type of some expressions, as a node of a union-find forest.
type slot struct {
	parent *slot
	name   string // A resolved type, numeric, or "" while nothing is known.
}

func (s *slot) root() *slot {
	for ; s.parent != nil; s = s.parent {
		s.parent = cmp.Or(s.parent.parent, s.parent)
	}
	return s
}

// unify gives two slots one type. It refuses text against a number, since such a test could never hold,
// and a deny rule with it would never fire. Different kinds of number may meet, and each keeps its own.
func unify(pos syntax.Pos, a, b *slot) {
	switch a, b = a.root(), b.root(); {
	case a == b:
	case b.name == "" || b.name == a.name || b.name == numeric && isNumeric(a.name):
		b.parent = a
	case a.name == "" || a.name == numeric && isNumeric(b.name):
		a.parent = b
	case !isNumeric(a.name) || !isNumeric(b.name):
		panic(syntax.Errorf(pos, "the types do not match: %s and %s", a.name, b.name).WithHint("convert one with to_number or to_string"))
	}
}

func (c *clause) typeOf(expr syntax.Expr) string { return c.exprTypes[expr].root().name }

func (c *clause) expect(expr syntax.Expr, typeName string) {
	unify(expr.Position(), &slot{name: cmp.Or(c.resolved[typeName], typeName)}, c.infer(expr))
}

func (c *clause) expectAll(pos syntax.Pos, name string, args []syntax.Expr, types []string) {
	if len(args) != len(types) {
		panic(syntax.Errorf(pos, "%s takes %d arguments, and is given %d", name, len(types), len(args)).
			WithHint("they are (%s)", strings.Join(types, ", ")))
	}
	for i, arg := range args {
		c.expect(arg, types[i])
	}
}

func columnTypes(columns []syntax.Column) []string {
	types := make([]string, len(columns))
	for i, column := range columns {
		types[i] = column.Type
	}
	return types
}

func (c *clause) inferCond(cond syntax.Cond) {
	syntax.Walk(cond, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Compare:
			unify(node.Pos, c.infer(node.Left), c.infer(node.Right))
		case *syntax.Atom:
			switch node.Name {
			case "true", "false":
				c.expectAll(node.Pos, node.Name, node.Args, nil)
			case "contains", "match":
				c.expectAll(node.Pos, node.Name, node.Args, []string{symbol, symbol})
			default:
				c.inferAtom(node)
			}
		default:
			return true
		}
		return false
	})
}

func (c *clause) inferAtom(atom *syntax.Atom) {
	decl := c.relations[atom.Name]
	if decl == nil {
		panic(unknown(atom.Pos, "relation", atom.Name, slices.Collect(maps.Keys(c.relations))))
	}
	c.expectAll(atom.Pos, atom.Name, atom.Args, columnTypes(decl.Columns))
}

func (c *clause) infer(expr syntax.Expr) *slot {
	if known := c.exprTypes[expr]; known != nil {
		return known
	}
	c.spend(1)
	result := new(slot)
	switch expr := expr.(type) {
	case *syntax.Var:
		if expr.Name != "_" && expr.Name != "nil" {
			result = cmp.Or(c.variableTypes[expr.Name], result)
			c.variableTypes[expr.Name] = result
		}
	case *syntax.Const:
		result.name = map[value.Kind]string{value.KindString: symbol, value.KindNumber: numeric}[expr.Value.Kind()]
		if result.name == "" {
			panic(syntax.Errorf(expr.Pos, "%s is a condition, not a value", expr.Value).WithHint("functors give 1 or 0"))
		}
	case *syntax.Array:
		c.inferEach(expr.Elements)
		c.waiting = append(c.waiting, expr)
	case *syntax.Index:
		c.infer(expr.Of)
		c.waiting = append(c.waiting, expr)
	case *syntax.Unary:
		c.expect(expr.Of, numeric)
		result = c.infer(expr.Of)
	case *syntax.Binary:
		if result = c.infer(expr.Left); expr.Op != "+" {
			c.expect(expr.Left, numeric)
		}
		unify(expr.Pos, result, c.infer(expr.Right))
	case *syntax.Aggregate:
		result = c.inferAggregate(expr)
	case *syntax.Call:
		result = c.inferCall(expr)
	default:
		panic(syntax.Errorf(expr.Position(), "Soufflé has no objects").WithHint("write JSON as a string, and a record in square brackets"))
	}
	c.exprTypes[expr] = result
	return result
}

func (c *clause) inferEach(exprs []syntax.Expr) {
	for _, expr := range exprs {
		c.infer(expr)
	}
}

func (c *clause) inferAggregate(aggregate *syntax.Aggregate) *slot {
	c.inferCond(aggregate.Body)
	switch aggregate.Op {
	case "latest":
		panic(syntax.Errorf(aggregate.Pos, "Soufflé has no aggregate latest").WithHint("order nodes with ReachableFrom"))
	case "count":
		return &slot{name: number}
	}
	if c.expect(aggregate.Of, numeric); aggregate.Op == "mean" {
		return &slot{name: float}
	}
	return c.infer(aggregate.Of)
}

func (c *clause) inferCall(called *syntax.Call) *slot {
	name, args := called.Name, called.Args
	switch {
	case name[0] == '$':
		alternative, found := c.branches[name[1:]]
		if !found {
			panic(unknown(called.Pos, "branch", name[1:], slices.Collect(maps.Keys(c.branches))))
		}
		c.expectAll(called.Pos, name, args, columnTypes(alternative.fields))
		return &slot{name: alternative.of}
	case name == "as" && len(args) == 2:
		target, _ := args[1].(*syntax.Var)
		if target == nil || c.resolved[target.Name] == "" {
			panic(syntax.Errorf(args[1].Position(), "expected a declared type").WithHint("write as(value, Type)"))
		}
		c.infer(args[0])
		return &slot{name: c.resolved[target.Name]}
	case (name == "min" || name == "max") && len(args) >= 2, name == "range" && (len(args) == 2 || len(args) == 3):
		for _, arg := range args[1:] {
			unify(called.Pos, c.infer(args[0]), c.infer(arg))
		}
		return c.infer(args[0])
	case name == "cat" && len(args) > 0:
		c.expectAll(called.Pos, name, args, slices.Repeat([]string{symbol}, len(args)))
		return &slot{name: symbol}
	}
	signature := c.signature(called)
	c.expectAll(called.Pos, name, args, signature.Params)
	return &slot{name: signature.Result}
}

func (c *clause) signature(called *syntax.Call) Signature {
	switch name := called.Name; name {
	case "strlen":
		return Signature{[]string{symbol}, number}
	case "substr":
		return Signature{[]string{symbol, number, number}, symbol}
	case "to_string":
		return Signature{[]string{""}, symbol}
	case "to_number", "to_unsigned", "to_float":
		return Signature{[]string{""}, strings.TrimPrefix(name, "to_")}
	case "ord", "autoinc", "recursive_iteration_cnt":
		panic(syntax.Unsupported(called.Pos, "the function "+name, "its result depends on the order of evaluation; symbols can be compared with <"))
	}
	name, functor := strings.CutPrefix(called.Name, "@")
	signature, found := c.Functors[name]
	switch {
	case found && !functor:
		panic(syntax.Errorf(called.Pos, "%s is a functor", name).WithHint("write @%s", name))
	case !functor:
		panic(syntax.Unsupported(called.Pos, "the function "+name, "check its name and its number of arguments"))
	case !found:
		panic(syntax.Unsupported(called.Pos, "the C++ functor @"+name, "compute the value in the application and send it with the check"))
	}
	return signature
}

// inferRecords passes types into records and out of their fields, until no more are learnt.
func (c *clause) inferRecords() {
	for before := 0; before != len(c.waiting); {
		before = len(c.waiting)
		c.spend(before)
		c.waiting = slices.DeleteFunc(c.waiting, c.inferRecord)
	}
	for _, expr := range c.waiting {
		if _, field := expr.(*syntax.Index); field {
			panic(syntax.Errorf(expr.Position(), "the type of this record is not known").WithHint("bind it in a relation that declares its type"))
		}
	}
}

func (c *clause) inferRecord(expr syntax.Expr) (done bool) {
	record := expr
	if field, ok := expr.(*syntax.Index); ok {
		record = field.Of
	}
	name := c.typeOf(record)
	if name == "" {
		return false
	}
	declared := c.types[name]
	if declared == nil || !declared.Record {
		panic(syntax.Errorf(expr.Position(), "this is used as a record, but its type is %s", name).
			WithHint("match a branch as in a = $CallTool(name, args), and read JSON with @json_get_str"))
	}
	switch expr := expr.(type) {
	case *syntax.Array:
		c.expectAll(expr.Pos, "the record "+name, expr.Elements, columnTypes(declared.Fields))
	case *syntax.Index:
		c.expect(expr, declared.Fields[c.fieldNumber(expr)].Type)
	}
	return true
}

func (c *clause) fieldNumber(field *syntax.Index) int {
	record := c.types[c.typeOf(field.Of)]
	var fields []string
	for i, column := range record.Fields {
		if key, ok := field.Key.(*syntax.Const); ok && key.Value.Text() == column.Name {
			return i
		}
		fields = append(fields, column.Name)
	}
	panic(syntax.Errorf(field.Key.Position(), "the record %s has no such field", record.Name).WithHint("it has %s", strings.Join(fields, ", ")))
}
