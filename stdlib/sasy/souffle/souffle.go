// Package souffle translates Soufflé's core into the native tree, keeping every source position.
//
// A record becomes an array of its fields, nil becomes null, and a branch becomes an array that starts
// with its name. Each rule goes through four steps:
//
//	scope.go      gives the local variables of each aggregate names of their own;
//	infer.go      finds the type of each expression, which `/`, `+` and record.field depend on;
//	translate.go  replaces operators and constructors, and lifts out aggregates and ranges;
//	ground.go     turns patterns into index expressions, and spells out witnesses and means.
//
// Arithmetic is exact, so a signed number never wraps around. An unsigned one wraps at 64 bits.
package souffle

import (
	"slices"
	"strconv"
	"strings"

	"github.com/forebear-dev/forebear/datalog/syntax"
)

// A Signature has the types of a functor, such as "symbol" and "unsigned".
type Signature struct {
	Params []string
	Result string
}

// An Environment is what the host adds to the language.
type Environment struct {
	// Declarations has the types and relations that a program may use without declaring them. A program
	// may repeat one, unchanged.
	Declarations *syntax.File
	// Functors are called as @name and become the function of that name.
	Functors map[string]Signature
	// Reserved are names that the host has other uses for. A program's relation of such a name is renamed.
	Reserved map[string]bool
}

// A Program is the declarations of all of a program's files. It is safe for concurrent use.
type Program struct {
	Environment
	types     map[string]*syntax.Type
	branches  map[string]branch
	relations map[string]*syntax.Decl
	resolved  map[string]string // Each type's primitive, or the record or set of branches that it names.
}

// Declare reads the declarations of files from syntax.ParseSouffle. Its error is a *syntax.Error.
func Declare(files []*syntax.File, environment Environment) (program *Program, err error) {
	defer syntax.Catch(&err)
	p := &Program{
		Environment: environment, types: map[string]*syntax.Type{}, branches: map[string]branch{}, relations: map[string]*syntax.Decl{},
		resolved: map[string]string{symbol: symbol, number: number, unsigned: unsigned, float: float},
	}
	if environment.Declarations != nil {
		files = append([]*syntax.File{environment.Declarations}, files...)
	}
	for _, file := range files {
		p.declare(file)
	}
	for _, file := range files {
		p.checkTypes(file)
	}
	return p, nil
}

// Translate gives the native form of one of the files. It leaves Directives to the caller. Its error is
// a *syntax.Error.
func (p *Program) Translate(file *syntax.File) (native *syntax.File, err error) {
	defer syntax.Catch(&err)
	native = &syntax.File{Source: file.Source, Comments: file.Comments}
	for _, directive := range file.Directives {
		if subject := directive.Subject; directive.Name == "pragma" && !strings.HasPrefix(subject, "magic-transform") && subject != "suppress-warnings" {
			return nil, syntax.Unsupported(directive.Pos, "the pragma "+strconv.Quote(subject), "remove it")
		}
	}
	work := new(effort)
	for _, written := range file.Rules {
		native.Rules = append(native.Rules, newClause(p, work, written).rule(written))
	}
	for _, decl := range file.Decls {
		if p.relations[decl.Name] != decl {
			continue // It repeats the host's.
		}
		native.Decls = append(native.Decls, p.nativeDecl(decl))
		if slices.Contains(decl.Qualifiers, "eqrel") {
			native.Rules = append(native.Rules, equivalence(decl, p.Relation(decl.Name))...)
		}
	}
	return native, nil
}

// TranslateGoal gives the native form of a goal from syntax.ParseSouffleGoal.
func (p *Program) TranslateGoal(goal syntax.Cond) (native syntax.Cond, err error) {
	defer syntax.Catch(&err)
	return newClause(p, new(effort), &syntax.Rule{Pos: goal.Position(), Body: goal}).body(nil, goal), nil
}

// ReadsField reports whether a native goal takes a named field of a variable from one of the program's relations.
func (p *Program) ReadsField(goal syntax.Cond) bool {
	declared, opened := map[string]bool{}, []string{}
	syntax.Walk(goal, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Atom:
			for _, arg := range node.Args {
				if named, ok := arg.(*syntax.Var); ok && p.relations[node.Name] != nil {
					declared[named.Name] = true
				}
			}
		case *syntax.Index:
			named, _ := node.Of.(*syntax.Var)
			if key, _ := node.Key.(*syntax.Const); named != nil && key != nil && key.Value.Text() != "" {
				opened = append(opened, named.Name)
			}
		}
		return true
	})
	return slices.ContainsFunc(opened, func(name string) bool { return declared[name] })
}

// Relation is the native name of one of the program's relations.
func (p *Program) Relation(name string) string {
	if p.Reserved[name] || isCondition(name) {
		for name += "_"; p.relations[name] != nil; {
			name += "_"
		}
	}
	return name
}

func (p *Program) nativeDecl(decl *syntax.Decl) *syntax.Decl {
	native := &syntax.Decl{Pos: decl.Pos, Name: p.Relation(decl.Name), Columns: slices.Clone(decl.Columns)}
	for i, column := range native.Columns {
		switch resolved := p.resolved[column.Type]; {
		case resolved == symbol:
			native.Columns[i].Type = symbol
		case isNumeric(resolved):
			native.Columns[i].Type = number
		default:
			native.Columns[i].Type = ""
		}
	}
	return native
}

// equivalence is the rules that make a relation symmetric and transitive, and so reflexive.
func equivalence(decl *syntax.Decl, name string) []*syntax.Rule {
	if len(decl.Columns) != 2 {
		panic(syntax.Errorf(decl.Pos, "an eqrel must have two columns"))
	}
	pair := func(a, b string) *syntax.Atom {
		return &syntax.Atom{Pos: decl.Pos, Name: name, Args: []syntax.Expr{variable(decl.Pos, a), variable(decl.Pos, b)}}
	}
	return []*syntax.Rule{
		{Pos: decl.Pos, End: decl.Pos, Head: pair("y", "x"), Body: pair("x", "y")},
		{Pos: decl.Pos, End: decl.Pos, Head: pair("x", "z"), Body: syntax.AllOf(pair("x", "y"), pair("y", "z"))},
	}
}
