package syntax

import (
	"sync"

	"github.com/alecthomas/participle/v2"
	"github.com/alecthomas/participle/v2/lexer"
)

// The grammar does not tell conditions from expressions, since both can begin with "(" and trying one
// and then the other would double the time at each level. It reads both as terms, with their operators
// in a flat list; build.go applies precedence and sorts them out.

type fileSyntax struct {
	Statements []*statementSyntax `parser:"@@*"`
}

type goalSyntax struct {
	Body *bodySyntax `parser:"@@ '.'?"`
}

type statementSyntax struct {
	Pos     lexer.Position
	Import  *lexer.Token   `parser:"  ( 'import':Directive | '.include' ) @Literal '.'?"`
	Decl    *declSyntax    `parser:"| '.decl' @@"`
	Souffle *souffleSyntax `parser:"| @@"`
	Rule    *ruleSyntax    `parser:"| @@"`
}

type declSyntax struct {
	Names      []string        `parser:"@( Name | Callee ) ( ',' @( Name | Callee ) )*"`
	Columns    []*columnSyntax `parser:"( '(' ( @@ ( ',' @@ )* )? ')' )?"`
	Qualifiers []string        `parser:"@Qualifier* '.'?"`
}

// souffleSyntax is the statements whose directives only Soufflé's words include. What changes no result,
// such as a plan or where output goes, is matched and dropped.
type souffleSyntax struct {
	Type      *typeSyntax  `parser:"  '.type' @@"`
	Pragma    *lexer.Token `parser:"| '.pragma' @Literal Literal?"`
	Plan      bool         `parser:"| @'.plan' ( Literal ':' '(' ( Literal ','? )* ')' ','? )+"`
	Directive string       `parser:"| @Directive"`
	Subjects  []string     `parser:"  @( Name | Callee ) ( ',' @( Name | Callee ) )* ( '(' ( ~')' )* ')' )? ( ':' Name Qualifier? )?"`
}

type typeSyntax struct {
	Name     string          `parser:"@Name ( '<:' | '=' )"`
	Record   bool            `parser:"( @'['"`
	Fields   []*columnSyntax `parser:"  ( @@ ( ',' @@ )* )? ']'"`
	Branches []*branchSyntax `parser:"| @@ ( '|' @@ )* )"`
}

type branchSyntax struct {
	Pos    lexer.Position
	Name   string          `parser:"@Name"`
	Braces bool            `parser:"( @'{'"`
	Fields []*columnSyntax `parser:"  ( @@ ( ',' @@ )* )? '}' )?"`
}

type columnSyntax struct {
	Pos  lexer.Position
	Name string `parser:"@Name"`
	Type string `parser:"( ':' @Name )?"`
}

type ruleSyntax struct {
	Head *bodySyntax `parser:"@@"`
	Body *bodySyntax `parser:"( ':-' @@ )?"`
	End  lexer.Token `parser:"@'.'"`
}

type bodySyntax struct {
	First      *termSyntax   `parser:"@@"`
	Connectors []string      `parser:"( @Connector"`
	Rest       []*termSyntax `parser:"  @@ )*"`
}

type termSyntax struct {
	Plain     *plainTerm       `parser:"  @@"`
	First     *operandSyntax   `parser:"| @@"`
	Operators []string         `parser:"  ( @Operator"`
	Rest      []*operandSyntax `parser:"    @@ )*"`
}

type operandSyntax struct {
	Pos       lexer.Position
	Name      string            `parser:"( @Name"`
	Literal   string            `parser:"| @Literal"`
	Callee    string            `parser:"| @Callee '('"`
	Args      []*termSyntax     `parser:"  ( @@ ( ',' @@ )* )? ')'"`
	Prefix    string            `parser:"| @( '!' | '-' | Prefix )"`
	Operand   *operandSyntax    `parser:"  @@"`
	Group     *bodySyntax       `parser:"| '(' @@ ')'"`
	Array     *arraySyntax      `parser:"| @@"`
	Object    *objectSyntax     `parser:"| @@"`
	Aggregate *aggregateSyntax  `parser:"| @@ )"`
	Selectors []*selectorSyntax `parser:"( Selector @@ )*"`
}

type arraySyntax struct {
	Elements []*termSyntax `parser:"'[' ( @@ ( ',' @@ )* )? ']'"`
}

type objectSyntax struct {
	Members []*memberSyntax `parser:"'{' ( @@ ( ',' @@ )* )? '}'"`
}

type memberSyntax struct {
	Key   lexer.Token `parser:"@Literal ':'"`
	Value *termSyntax `parser:"@@"`
}

type aggregateSyntax struct {
	Op   string         `parser:"@Aggregate"`
	Of   *termSyntax    `parser:"@@? ':'"`
	Body *bodySyntax    `parser:"( '{' @@ '}'"`
	Atom *operandSyntax `parser:"| @@ )"`
}

type selectorSyntax struct {
	Pos   lexer.Position
	Field string      `parser:"  @Field"`
	Key   *termSyntax `parser:"| @@ ']'"`
}

var (
	fileParser = sync.OnceValue(buildParser[fileSyntax])
	goalParser = sync.OnceValue(buildParser[goalSyntax])
)

func buildParser[Grammar any]() *participle.Parser[Grammar] {
	return participle.MustBuild[Grammar](participle.Lexer(tokenTypes{}), participle.UseLookahead(0))
}
