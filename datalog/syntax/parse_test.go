package syntax_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/forebear-dev/forebear/datalog/syntax"
)

func source(text string) *syntax.Source { return &syntax.Source{Name: "p.dl", Text: text} }

// shape spells out a tree with every grouping explicit, and without positions.
func shape(node syntax.Node) string {
	var parts []string
	syntax.Walk(node, func(child syntax.Node) bool {
		if child != node {
			parts = append(parts, shape(child))
		}
		return child == node
	})
	label := strings.TrimPrefix(fmt.Sprintf("%T", node), "*syntax.")
	switch node := node.(type) {
	case *syntax.Var:
		return node.Name
	case *syntax.Const:
		return node.Value.String()
	case *syntax.Atom:
		label = node.Name
	case *syntax.Call:
		label = "call:" + node.Name
	case *syntax.Compare:
		label = node.Op
	case *syntax.Binary:
		label = node.Op
	case *syntax.Aggregate:
		label = node.Op
	case *syntax.Object:
		label += fmt.Sprintf("%q", node.Keys)
	}
	return "(" + strings.Join(append([]string{label}, parts...), " ") + ")"
}

var goals = map[string]string{
	`a, b; !c, (d; e).`:                      `(Or (And (a) (b)) (And (Not (c)) (Or (d) (e))))`,
	`!x = 1, !(x in y), !!p()`:               `(And (Not (= x 1)) (Not (in x y)) (Not (Not (p))))`,
	`(a + b) * c - d - -1 < -e.f % 2`:        `(< (- (- (* (+ a b) c) d) -1) (% (Unary (Index e "f")) 2))`,
	`x = v.in.count["odd key"][0][k].`:       `(= x (Index (Index (Index (Index (Index v "in") "count") "odd key") 0) k))`,
	`x = [1e2, 0.10, true, null,]`:           `(= x (Array 100 0.1 true null))`,
	"x = {\"a\\n\": `\\d`, \"b\": {}}":       `(= x (Object["a\n" "b"] "\\d" (Object[])))`,
	`count = count : { p(count, min) }`:      `(= count (count (p count min)))`,
	`t = sum count : { p(count) } + sum`:     `(= t (+ (sum count (p count)) sum))`,
	`t = sum (a + b) * 2 : { p(a, b) }`:      `(= t (sum (* (+ a b) 2) (p a b)))`,
	`t = min - max(1, 2) + max -x : p(x)`:    `(= t (+ (- min (call:max 1 2)) (max (Unary x) (p x))))`,
	`n = latest m : { input(m) }, in in max`: `(And (= n (latest m (input m))) (in in max))`,
	`import = f(x).y, x = -(5)`:              `(And (= import (Index (call:f x) "y")) (= x (Unary 5)))`,
}

func TestGoals(t *testing.T) {
	for text, want := range goals {
		goal, err := syntax.ParseGoal(source(text))
		if err != nil {
			t.Errorf("%s: %v", text, err)
			continue
		}
		if got := shape(goal); got != want {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		}
		checkRoundTrip(t, goal)
	}
}

func checkRoundTrip(t *testing.T, goal syntax.Cond) {
	t.Helper()
	printed := syntax.Print(goal)
	again, err := syntax.ParseGoal(source(printed))
	if err != nil && strings.Contains(err.Error(), "deep") {
		return // The printer's parentheses can take a tree at the limit past it.
	}
	if err != nil || shape(again) != shape(goal) {
		t.Errorf("%s does not parse back to %s: %v", printed, shape(goal), err)
	}
}

const policy = `import "std/flow"
.decl limit(count: number, tool) // Per tool.
limit(1, "a").limit(2, "b").
allow.
/* Two
   lines. */ deny("é") :-
    call(_, p), p.amount > 1.
`

func TestFile(t *testing.T) {
	for _, text := range []string{policy, "\ufeff" + strings.ReplaceAll(policy, "\n", "\r\n")} {
		file, err := syntax.Parse(source(text))
		if err != nil {
			t.Fatal(err)
		}
		last := file.Rules[len(file.Rules)-1]
		got := fmt.Sprintln(file.Imports[0].Path, file.Decls[0].Columns[0].Type, file.Decls[0].Columns[1].Name, len(file.Rules),
			file.Comments[0].Text, file.Comments[1].Text, last.Where(), last.End.Where(), syntax.Print(last))
		want := "std/flow number tool 4 // Per tool. /* Two\n   lines. */ p.dl:6:14 p.dl:7:29 deny(\"é\") :- call(_, p), p.amount > 1.\n"
		if got != want {
			t.Errorf("got %q\nwant %q", got, want)
		}
	}
}

func TestErrors(t *testing.T) {
	const many = 500_000
	for _, test := range []struct{ text, want string }{
		{"allow :- a\nallow :- b.", `1:11: expected "." or ","`},
		{"allow :- a", `1:11: expected "." or ",", found end of text`},
		{"allow :- a, .", `1:13: expected a condition or a value after ","`},
		{"allow :- p(a b).", `1:14: expected "," or ")"`},
		{"allow :- p(a.", `1:11: this "(" is never closed`},
		{"allow :- p(a)).", `closes nothing`},
		{"allow :- x == 1.", `write = to compare`},
		{"allow :- not p(x).", `write ! for`},
		{"allow :- p('a').", `double quotes`},
		{`allow :- p("\d").`, `backticks`},
		{`allow :- p("a).`, `never closed`},
		{"allow :- p.force.", `expected a condition, found a value`},
		{"allow :- 1 < x < 3.", `cannot be chained`},
		{`allow :- x in ("a", "b").`, `square brackets`},
		{`allow :- x = {"a": 1, "a": 2}.`, `repeats the key`},
		{"allow :- x = sum : { p(_) }.", `an aggregate`},
		{"allow :- x > 10k.", `not a number`},
		{"a, b :- c.", `one head`},
		{"!a.", `must start with a relation`},
		{".type T = [a: number]", `Soufflé's`},
		{"allow :- @f(1) = 1.", `only in a SASY policy`},
		{".frob a", `no directive ".frob"`},
		{"/* allow.", `never closed`},
		{"// note\rdeny(1).", `carriage return`},
		{"p(\"\xe9\").", `not valid UTF-8`},
		{"\xff\xfea\x00", `UTF-16`},
		{"p(1e999999999).", `out of range`},
		{"a :- " + strings.Repeat("(", many), `deep`},
		{"a :- " + strings.Repeat("!", many) + "b.", `deep`},
		{"a :- x = 1" + strings.Repeat("+1", many) + ".", `deep`},
		{"a :- x = y" + strings.Repeat(".f", many) + ".", `deep`},
		{"a :- x = y" + strings.Repeat("[0]", many) + ".", `deep`},
		{"a :- x = " + strings.Repeat("sum ", many) + ".", `deep`},
		{"a :- x = " + strings.Repeat("(", 99) + "1" + strings.Repeat(strings.Repeat("+1", 99)+")", 99) + ".", `deep`},
		{strings.Repeat(" ", syntax.MaxSourceBytes+1), `larger than`},
	} {
		_, err := syntax.Parse(source(test.text))
		fault, ok := errors.AsType[*syntax.Error](err)
		if !ok || fault.Hint == "" || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%.40q: got %v, want %s", test.text, err, test.want)
		}
	}
}

func TestDeepNestingBelowTheLimit(t *testing.T) {
	const depth = 200
	if _, err := syntax.ParseGoal(source(strings.Repeat("(", depth) + "x" + strings.Repeat(")", depth) + " = 1")); err != nil {
		t.Fatal(err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(policy)
	f.Add(souffleProgram)
	for goal := range goals {
		f.Add(goal)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, fileErr := syntax.Parse(source(text))
		goal, goalErr := syntax.ParseGoal(source(text))
		_, souffleErr := syntax.ParseSouffle(source(text))
		for _, err := range []error{fileErr, goalErr, souffleErr} {
			if fault, ok := errors.AsType[*syntax.Error](err); err != nil && (!ok || fault.Line < 1 || fault.Hint == "") {
				t.Errorf("the error lacks a position or a hint: %v", err)
			}
		}
		if goalErr == nil {
			checkRoundTrip(t, goal)
		}
	})
}

func BenchmarkParse1000Lines(b *testing.B) {
	text := strings.Repeat(`deny("no matching approval") :- call("pay", p), !approved(p.id, p.amount), p.amount > 100.`+"\n", 1000)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := syntax.Parse(source(text)); err != nil {
			b.Fatal(err)
		}
	}
}

func TestLongPolicyReportsItsFirstFault(t *testing.T) {
	good := strings.Repeat("allow :- call(tool, _), tool = \"a\".\n", 500)
	if file, err := syntax.Parse(source(good)); err != nil || len(file.Rules) != 500 || file.Rules[499].Line != 500 {
		t.Fatalf("got %v", err)
	}
	_, err := syntax.Parse(source(good + "allow :- .\n" + good + "allow :- ,.\n"))
	if err == nil || !strings.HasPrefix(err.Error(), "p.dl:501:10:") {
		t.Errorf("got %v", err)
	}
}
