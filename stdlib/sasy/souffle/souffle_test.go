package souffle_test

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/forebear-dev/forebear/datalog"
	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/internal/posset"
	"github.com/forebear-dev/forebear/stdlib/sasy/souffle"
)

// A program is plain Soufflé, with no host.
type program struct {
	*datalog.Program
	declared *souffle.Program
	file     *syntax.File
}

func load(text string) (*program, error) {
	budget := 1 << 30
	if needsMagic(text) {
		budget = datalog.DefaultBudget
	}
	file, err := syntax.ParseSouffle(&syntax.Source{Name: "p.dl", Text: text})
	if err != nil {
		return nil, err
	}
	declared, err := souffle.Declare([]*syntax.File{file}, souffle.Environment{})
	if err != nil {
		return nil, err
	}
	native, err := declared.Translate(file)
	if err != nil {
		return nil, err
	}
	prelude := &schema.Prelude{Functions: souffle.Functions(), PlainEquality: true}
	compiled, err := datalog.Compile([]*syntax.File{native}, prelude, datalog.Options{Budget: budget})
	return &program{compiled, declared, file}, err
}

// needsMagic reports whether a program asks Soufflé to derive only the rows that its outputs need. Here a
// recursion is derived whole, which for some programs no memory would hold.
func needsMagic(text string) bool { return strings.Contains(text, `.pragma "magic-transform"`) }

// rows is a relation as Soufflé would write it, sorted. An unknown row starts with "?".
func (p *program) rows(t *testing.T, name string) (rows []string) {
	t.Helper()
	atom, columns := &syntax.Atom{Name: p.declared.Relation(name)}, columnsOf(p.file, name)
	for i := range columns {
		atom.Args = append(atom.Args, &syntax.Var{Name: "c" + strconv.Itoa(i)})
	}
	query, err := p.Prepare(datalog.Goal{Cond: atom, Budget: 1 << 30})
	if err != nil {
		t.Fatal(err)
	}
	err = p.NewState(noHistory{}).Query(t.Context(), query, noFacts{}, nil, func(row []value.Value, doubt *datalog.Doubt) bool {
		if doubt != nil {
			rows = append(rows, "?"+doubt.Cause)
		} else {
			rows = append(rows, cmp.Or(show(p.file, row, columns, "\t"), map[bool]string{true: "()"}[len(row) == 0]))
		}
		return true
	})
	if err != nil {
		t.Fatal(err)
	}
	slices.Sort(rows)
	return rows
}

type (
	noHistory struct{ schema.History }
	noFacts   struct{ schema.Facts }
)

func (noHistory) Len(schema.Log) int          { return 0 }
func (noFacts) Scope(schema.Scope) posset.Set { return posset.Set{} }

const common = `
.type Pair = [left: number, right: Pair]
.type Shape = Dot {} | Line {length: number} | Box {name: symbol, corner: Pair}
.decl price(item: symbol, amount: number)
price("tea", 3). price("jam", 7). price("pie", 7).
.decl pair(p: Pair)
pair(nil). pair([1, nil]). pair([2, [3, nil]]).
.decl shape(s: Shape)
shape($Dot). shape($Line(4)). shape($Box("b", [5, nil])).
.decl none(x: number)
`

func TestTranslation(t *testing.T) {
	for _, test := range []struct{ columns, rules, want string }{
		{"x: number", "r(7 / 2). r(-7 / 2). r(-7 % 4 * 10). r(-2 ^ 2). r(2 ^ -1).", "-3|-30|-4|0|3"},
		{"x: float", "r(7 / 2). r(x) :- x = mean a : { price(_, n), a = to_float(n), n > 5 }.", "3.5|7"},
		{"x: unsigned", "r(0 - 1). r(0xF0 bshr 4 bor 0b10000). r(to_unsigned(\"12\")).", "12|18446744073709551615|31"},
		{"x: number", "r(bnot 5). r(-8 bshr 1). r(2 land 3). r(max(1, 9, 4)). r(range(20, 17)).", "-4|-6|1|18|19|20|9"},
		{"x: symbol", `r(cat(i, "=", to_string(a)) + substr("x!y", 1, 1)) :- price(i, a), contains("e", i), match(".i.", i).`, "pie=7!"},
		{"x: number", `r(to_number("1,000")).`, "?"},
		{"x: number", "r(x) :- pair([x, _]).", "1|2"},
		{"x: number", "r(p.right.left) :- pair(p).", "3"},
		{"x: Pair", "r(p) :- pair(p), p.left != 1.", "[2, [3, nil]]"},
		{"x: Pair", "r(p) :- pair(p), p != [_, nil].", "[2, [3, nil]]|nil"},
		{"x: number", "r(x) :- x = range(0, 4), !pair([x, _]).", "0|3"},
		{"x: number", "r(x) :- shape(s), (s = $Line(x); s = $Box(_, [x, nil])).", "4|5"},
		{"x: Shape", "r(s) :- price(_, a), s = $Line(a).", "$Line(3)|$Line(7)"},
		{"x: symbol, y: number", "r(item, most) :- most = max a : price(item, a).", "jam\t7|pie\t7"},
		{"x: number, y: number", "r(a, t) :- price(_, a), t = sum a : price(_, a).", "3\t17|7\t17"},
		{"x: number, y: number", "r(a, count : price(_, a)) :- price(_, a).", "3\t1|7\t2"},
		{"x: number", "r(a) :- a = max a + 1 : price(_, a).", "8"},
		{"x: number", "r(x) :- pair([x, y]), pair([x, y]).", "1|2"},
		{"x: number", "r(1) :- 5 != min x : none(x). r(2) :- 0 = sum x : none(x).", "2"},
		{"x: number", `r(1), r(2) :- !(price("tea", 4), true). r(3) :- !(false; price("tea", _)).`, "1|2"},
		{"x: number", ".decl same(a: number, b: number) eqrel same(1, 2). same(3, 2). r(x) :- same(1, x).", "1|2|3"},
		{"x: number", ".decl present(x: number) present(1). r(x) :- present(x), 3 = min a : price(_, a).", "1"},
	} {
		program, err := load(common + ".decl r(" + test.columns + ")\n" + test.rules)
		if err != nil {
			t.Errorf("%s: %v", test.rules, err)
		} else if got := strings.Join(program.rows(t, "r"), "|"); got != test.want && (test.want != "?" || !strings.HasPrefix(got, "?")) {
			t.Errorf("%s\n got %q\nwant %q", test.rules, got, test.want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for rules, want := range map[string]string{
		`none(x) :- prices(_, x).`:                    "did you mean price?",
		`none(x) :- price(x, _).`:                     "the types do not match",
		`none(p.middle) :- pair(p).`:                  "it has left, right",
		`none(x) :- pair([x]).`:                       "takes 2 arguments",
		`none(x) :- shape($Circle(x)).`:               "the branch Circle is not declared",
		`none(ord("a")).`:                             "the function ord is not supported",
		`none(@mine(1)).`:                             "the C++ functor @mine is not supported",
		`none(a) :- 1 < count : price(_, a).`:         "a witness of count (the variable a) is not supported",
		`none(1) :- price(i, _), match("(a)\\1", i).`: "regular expression is not supported",
		`none(as(i, number)) :- price(i, _).`:         "a cast from symbol to number is not supported",
		`.decl price(x: number)`:                      "already declared",
		".type A = B\n.type B = A":                    "in terms of itself",
		`.pragma "legacy"`:                            `the pragma "legacy" is not supported`,
		"none(x) :- x = " + strings.Repeat("mean 1.0 : { 1.0 = ", 40) + "1.0" + strings.Repeat("}", 40) + ".": "too intricate",
	} {
		if _, err := load(common + rules); err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), "p.dl:1") {
			t.Errorf("%.60s: got %v, want %s", rules, err, want)
		}
	}
}

func FuzzTranslate(f *testing.F) {
	f.Add(`none(n) :- shape(s), (s = $Line(x); s = $Box(_, [x, _])), !pair([x, _]), n = max a + x : { price(i, a), i != "" }.`)
	f.Add(`none(p.left / as(2, number)) :- pair(p), [_, q] = p, q != [_, _], 1.0 < mean to_float(y) : { y = range(1, 3) }.`)
	f.Fuzz(func(t *testing.T, rules string) {
		file, err := syntax.ParseSouffle(&syntax.Source{Text: common + rules})
		var declared *souffle.Program
		if err == nil {
			declared, err = souffle.Declare([]*syntax.File{file}, souffle.Environment{})
		}
		if err == nil {
			_, err = declared.Translate(file)
		}
		if fault, ok := errors.AsType[*syntax.Error](err); err != nil && (!ok || fault.Line < 1) {
			t.Errorf("the error has no position: %v", err)
		}
	})
}
