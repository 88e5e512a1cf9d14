// Package syntax reads policy text into a tree. It knows the grammar and nothing of what names mean.
package syntax

import "github.com/forebear-dev/forebear/datalog/value"

// A File is one parsed source.
type File struct {
	Source   *Source
	Imports  []*Import
	Decls    []*Decl
	Rules    []*Rule
	Comments []Comment

	// Only ParseSouffle gives these.
	Types      []*Type
	Directives []*Directive
}

// A Comment is a `//` or `/* */` comment, with its markers.
type Comment struct {
	Pos
	Text string
}

// An Import is `import "path"`.
type Import struct {
	Pos
	Path string
}

// A Decl is `.decl name(column: type, …)`.
type Decl struct {
	Pos
	Name    string
	Columns []Column

	Qualifiers []string // Only ParseSouffle gives these: eqrel, inline and the like.
}

// A Column is one column of a Decl. Type is "" where it is left out.
type Column struct {
	Pos
	Name, Type string
}

// A Rule is `head :- body.`, or a fact if Body is nil. End is the position of the final dot.
type Rule struct {
	Pos
	End  Pos
	Head *Atom
	Body Cond
}

// A Cond is a condition: *And, *Or, *Not, *Atom or *Compare.
type Cond interface {
	Position() Pos
	cond()
}

// And is `a, b, …`.
type And struct {
	Pos
	Conds []Cond
}

// Or is `a ; b ; …`. It binds less tightly than And.
type Or struct {
	Pos
	Conds []Cond
}

// Not is `!cond`.
type Not struct {
	Pos
	Cond Cond
}

// An Atom is `name(args…)` or a bare `name`: a relation, or a function that gives true or false.
type Atom struct {
	Pos
	Name string
	Args []Expr
}

// Compare is `left op right`, where Op is one of = != < <= > >= in.
type Compare struct {
	Pos
	Op          string
	Left, Right Expr
}

// An Expr gives a value: *Var, *Const, *Array, *Object, *Index, *Call, *Unary, *Binary or *Aggregate.
type Expr interface {
	Position() Pos
	expr()
}

// A Var is a variable. Each "_" is a new one.
type Var struct {
	Pos
	Name string
}

// A Const is a string, a number (negative ones too), true, false or null.
type Const struct {
	Pos
	Value value.Value
}

// An Array is `[a, b, …]`.
type Array struct {
	Pos
	Elements []Expr
}

// An Object is `{"key": value, …}`.
type Object struct {
	Pos
	Keys   []string
	Values []Expr
}

// Index is `of[key]`. `of.name` is an Index whose Key is the string constant "name".
type Index struct {
	Pos
	Of, Key Expr
}

// A Call is `name(args…)` where a value is expected.
type Call struct {
	Pos
	Name string
	Args []Expr
}

// Unary is `op of`. The dialect has one: -.
type Unary struct {
	Pos
	Op string
	Of Expr
}

// Binary is `left op right`. The dialect has + - * / %.
type Binary struct {
	Pos
	Op          string
	Left, Right Expr
}

// An Aggregate is `op of : { body }`, where Op is count (Of is nil), sum, min, max or latest.
type Aggregate struct {
	Pos
	Op   string
	Of   Expr
	Body Cond
}

func (*And) cond()     {}
func (*Or) cond()      {}
func (*Not) cond()     {}
func (*Atom) cond()    {}
func (*Compare) cond() {}

func (*Var) expr()       {}
func (*Const) expr()     {}
func (*Array) expr()     {}
func (*Object) expr()    {}
func (*Index) expr()     {}
func (*Call) expr()      {}
func (*Unary) expr()     {}
func (*Binary) expr()    {}
func (*Aggregate) expr() {}
