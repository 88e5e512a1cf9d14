package syntax_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/forebear-dev/forebear/datalog/syntax"
)

const souffleProgram = `#include "other.dl"
.pragma "magic-transform" "*"
.type Id <: symbol
.type Pair = [left: number, right: Pair]
.type Shape = Dot {} | Line {length: float}
.decl a, b?(x: Id) inline no_magic
.functor f(s: symbol): unsigned stateful
.input a(IO=file, delimiter=",")
.output a, b?
a("x\t").a(in), b?(?v) :- true, null = $Line(1.0), @f(m.type) == 0xFu, n = mean y : c(y, $Dot),
    z = -2 ^ 3 ^ 4 * 5 band bnot 1 lor 0.
.plan 0: (2, 1), 1: (1, 2)
`

func TestSouffle(t *testing.T) {
	file, err := syntax.ParseSouffle(source(souffleProgram))
	if err != nil {
		t.Fatal(err)
	}
	got := fmt.Sprintln(file.Imports[0].Path, file.Types[0].Bases, file.Types[1].Fields[1].Type, file.Types[2].Branches[1].Name,
		file.Decls[1].Name, file.Decls[1].Qualifiers, len(file.Directives), len(file.Rules), shape(file.Rules[0].Head), shape(file.Rules[2].Body))
	want := `other.dl [symbol] Pair Line b? [inline no_magic] 5 3 (a "x\t") (And (true) (= null (call:$Line (call:to_float 1)))` +
		` (= (call:@f (Index m "type")) (call:to_unsigned 15)) (= n (mean y (c y (call:$Dot))))` +
		` (= z (lor (band (* (Unary (^ 2 (^ 3 4))) 5) (Unary 1)) 0)))` + "\n"
	if got != want {
		t.Errorf("got  %swant %s", got, want)
	}
}

func TestSouffleRefusals(t *testing.T) {
	for text, want := range map[string]string{
		".comp C { .decl a(x: number) }":         "a component (.comp)",
		".decl a(x: number) choice-domain x":     "choice (choice-domain)",
		"a(x) <= a(y) :- x < y.":                 "subsumption (<=)",
		"#define N 3":                            "the preprocessor's #define",
		"#ifdef X\nIsAuthorized(0).\n#endif":     "the preprocessor's #ifdef",
		".decl a(x: number)\n.limitsize a(n=10)": "the directive .limitsize",
	} {
		if _, err := syntax.ParseSouffle(source(text)); err == nil || !strings.Contains(err.Error(), want+" is not supported") {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
