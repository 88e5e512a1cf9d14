package analysis

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/forebear-dev/forebear/datalog/ir"
	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
)

// MaxColumns bounds the columns of a relation.
const MaxColumns = 60

// A type name that is not here means any value.
var declaredKinds = map[string]value.Kinds{
	"symbol": value.Strings, "string": value.Strings,
	"number": value.Numbers, "unsigned": value.Numbers, "float": value.Numbers,
	"bool": value.Bools, "array": value.Arrays, "object": value.Objects,
}

func (a *Analysis) declare(files []*syntax.File) {
	a.declarePrelude()
	for _, file := range files {
		for _, decl := range file.Decls {
			relation := a.relationNamed(decl.Pos, decl.Name, len(decl.Columns))
			if relation.Source != nil || a.declared[relation] != nil {
				continue
			}
			for i, column := range decl.Columns {
				kinds, known := declaredKinds[column.Type]
				if !known {
					kinds = value.JSON
				}
				a.declared[relation] = append(a.declared[relation], kinds)
				relation.Columns[i].Kinds = kinds
			}
		}
	}
	for _, file := range files {
		for _, rule := range file.Rules {
			if relation := a.Relations[rule.Head.Name]; relation != nil && relation.Source != nil {
				fail(syntax.Errorf(rule.Head.Pos, "%s is supplied by the engine, so a policy cannot define it", relation.Name).
					WithHint("give your relation another name"))
			}
			relation := a.relationNamed(rule.Head.Pos, rule.Head.Name, len(rule.Head.Args))
			relation.Written = append(relation.Written, rule)
		}
	}
}

func (a *Analysis) declarePrelude() {
	for i := range a.Prelude.Functions {
		function := &a.Prelude.Functions[i]
		a.functions[function.Name] = append(a.functions[function.Name], function)
	}
	for i := range a.Prelude.Sources {
		source := &a.Prelude.Sources[i]
		relation := &ir.Relation{Name: source.Name, Source: source, SourceIndex: i}
		switch {
		case source.Scope.Logged():
			relation.Reads = ir.ReadsHistory
		case source.Scope == schema.Requested:
			relation.Reads = ir.ReadsRequest
		}
		for _, column := range source.Columns {
			relation.Columns = append(relation.Columns, sourceType(source, column))
		}
		a.Relations[source.Name] = relation
	}
	for _, output := range a.Prelude.Outputs {
		a.Outputs = append(a.Outputs, a.relationNamed(syntax.Pos{}, output.Name, len(output.Columns)))
	}
}

func sourceType(source *schema.Source, column schema.Column) ir.Type {
	t := ir.Type{Kinds: column.Kinds, Traced: true, Past: source.Scope.Logged()}
	switch {
	case source.Scope == schema.Configured:
		t.Traced, t.Derived = false, true
	case column.Bulky:
		t.Spread = ir.Bulky
	case !column.Selects:
		t.Spread = ir.Many
	}
	return t
}

// relationNamed finds or adds a relation.
func (a *Analysis) relationNamed(pos syntax.Pos, name string, arity int) *ir.Relation {
	relation := a.Relations[name]
	if relation == nil {
		checkWidth(pos, arity)
		relation = &ir.Relation{Name: name, Columns: make([]ir.Type, arity)}
		a.Relations[name], a.derived = relation, append(a.derived, relation)
	}
	a.checkArity(pos, relation, arity)
	return relation
}

func checkWidth(pos syntax.Pos, columns int) {
	if columns > MaxColumns {
		fail(syntax.Errorf(pos, "more than %d columns", MaxColumns).WithHint("keep related values in an object"))
	}
}

func (a *Analysis) checkArity(pos syntax.Pos, relation *ir.Relation, arity int) {
	if arity == len(relation.Columns) {
		return
	}
	fault := syntax.Errorf(pos, "%s has %s, not %d", relation.Name, plural(len(relation.Columns), "column"), arity)
	switch output := slices.Index(a.Outputs, relation); {
	case relation.Source != nil:
		fail(fault.WithHint("write %s, with _ for a column that you do not need", signature(relation.Name, relation.Source.Columns)))
	case output >= 0:
		fail(fault.WithHint("write %s", signature(relation.Name, a.Prelude.Outputs[output].Columns)))
	case len(relation.Written) > 0:
		fail(fault.WithHint("%s is defined at %s", relation.Name, relation.Written[0].Where()))
	}
	fail(fault.WithHint("see the .decl of %s", relation.Name))
}

func signature(name string, columns []schema.Column) string {
	if len(columns) == 0 {
		return name
	}
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = column.Name
	}
	return name + "(" + strings.Join(names, ", ") + ")"
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// references calls visit for each relation that node uses, saying whether it is under `!` or an
// aggregate. It fails on an atom that names nothing or has the wrong number of columns.
func (a *Analysis) references(node syntax.Node, negative bool, visit func(*ir.Relation, *syntax.Atom, bool)) {
	syntax.Walk(node, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Not, *syntax.Aggregate:
			if !negative {
				a.references(node, true, visit)
				return false
			}
		case *syntax.Atom:
			if relation := a.Relations[node.Name]; relation != nil {
				a.checkArity(node.Pos, relation, len(node.Args))
				visit(relation, node, negative)
			} else if a.functions[node.Name] == nil {
				fail(a.unknownRelation(node))
			}
		}
		return true
	})
}

func (a *Analysis) unknownRelation(atom *syntax.Atom) *syntax.Error {
	fault := syntax.Errorf(atom.Pos, "unknown relation %s", atom.Name)
	if name := syntax.Nearest(atom.Name, maps.Keys(a.Relations), maps.Keys(a.functions)); name != "" {
		return fault.WithHint("did you mean %s?", name)
	}
	return fault.WithHint("define it with a rule or a fact, or declare it with .decl if it may be empty")
}
