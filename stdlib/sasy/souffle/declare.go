package souffle

import (
	"maps"
	"slices"

	"github.com/forebear-dev/forebear/datalog/syntax"
)

// The primitive types.
const (
	symbol   = "symbol"
	number   = "number"
	unsigned = "unsigned"
	float    = "float"

	numeric = "a number" // Any of the last three, as a literal such as 1 may be.
)

func isNumeric(name string) bool {
	return name == number || name == unsigned || name == float || name == numeric
}

// A branch is one alternative of an algebraic data type.
type branch struct {
	of     string
	fields []syntax.Column
}

func (p *Program) declare(file *syntax.File) {
	for _, declared := range file.Types {
		if earlier := p.types[declared.Name]; earlier != nil || p.resolved[declared.Name] != "" {
			if earlier == nil || !p.isHosts(earlier.Pos) || !sameType(earlier, declared) {
				panic(syntax.Errorf(declared.Pos, "the type %s is already declared", declared.Name).WithHint("rename or remove this one"))
			}
			continue
		}
		p.types[declared.Name] = declared
		for _, alternative := range declared.Branches {
			if _, taken := p.branches[alternative.Name]; taken {
				panic(syntax.Errorf(alternative.Pos, "the branch %s is already declared", alternative.Name).WithHint("rename this one"))
			}
			p.branches[alternative.Name] = branch{declared.Name, alternative.Columns}
		}
	}
	for _, decl := range file.Decls {
		if earlier := p.relations[decl.Name]; earlier == nil {
			p.relations[decl.Name] = decl
		} else if !p.isHosts(earlier.Pos) || !sameDecl(earlier, decl) {
			panic(syntax.Errorf(decl.Pos, "the relation %s is already declared, at %s", decl.Name, earlier.Where()).
				WithHint("rename or remove this one"))
		}
	}
}

func (p *Program) isHosts(pos syntax.Pos) bool {
	return p.Declarations != nil && pos.Source == p.Declarations.Source
}

func sameType(a, b *syntax.Type) bool {
	sameField := func(a, b syntax.Column) bool { return a.Name == b.Name && a.Type == b.Type }
	return slices.EqualFunc(a.Fields, b.Fields, sameField) && slices.EqualFunc(a.Branches, b.Branches, sameDecl) && slices.Equal(a.Bases, b.Bases)
}

func sameDecl(a, b *syntax.Decl) bool {
	return a.Name == b.Name && !slices.Contains(b.Qualifiers, "eqrel") &&
		slices.EqualFunc(a.Columns, b.Columns, func(a, b syntax.Column) bool { return a.Type == b.Type })
}

// checkTypes resolves every type that a file declares or mentions.
func (p *Program) checkTypes(file *syntax.File) {
	decls := slices.Clone(file.Decls)
	for _, declared := range file.Types {
		p.resolve(declared.Pos, declared.Name, 0)
		decls = append(append(decls, declared.Branches...), &syntax.Decl{Columns: declared.Fields})
	}
	for _, decl := range decls {
		for _, column := range decl.Columns {
			if column.Type == "" {
				panic(syntax.Errorf(column.Pos, "%s has no type", column.Name).WithHint("write %s: symbol, or another type", column.Name))
			}
			p.resolve(column.Pos, column.Type, 0)
		}
	}
}

func (p *Program) resolve(pos syntax.Pos, name string, depth int) string {
	declared := p.types[name]
	switch {
	case p.resolved[name] != "":
	case declared == nil:
		panic(unknown(pos, "type", name, slices.AppendSeq([]string{symbol, number, unsigned, float}, maps.Keys(p.types))))
	case depth > syntax.MaxDepth:
		panic(syntax.Errorf(declared.Pos, "the type %s is defined in terms of itself, or of too long a chain of others", name))
	case declared.Bases == nil:
		p.resolved[name] = name
	default:
		resolved := p.resolve(declared.Pos, declared.Bases[0], depth+1)
		for _, base := range declared.Bases[1:] {
			if p.resolve(declared.Pos, base, depth+1) != resolved {
				panic(syntax.Errorf(declared.Pos, "the union %s mixes different primitive types", name))
			}
		}
		p.resolved[name] = resolved
	}
	return p.resolved[name]
}

func unknown(pos syntax.Pos, kind, name string, known []string) *syntax.Error {
	fault := syntax.Errorf(pos, "the %s %s is not declared", kind, name)
	if nearest := syntax.Nearest(name, slices.Values(known)); nearest != "" {
		return fault.WithHint("did you mean %s?", nearest)
	}
	return fault.WithHint("declare a relation with .decl, and a type with .type")
}
