package datalog_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/forebear-dev/forebear/datalog"
	"github.com/forebear-dev/forebear/datalog/naive"
	"github.com/forebear-dev/forebear/datalog/syntax"
)

func TestCompileErrorHasPositionLineAndHint(t *testing.T) {
	_, err := datalog.Compile(parse(t, "approved(1).\nallow :- aproved(1)."), prelude, datalog.Options{})
	const want = "p.dl:2:10: unknown relation aproved\n    allow :- aproved(1).\n             ^\nhint: did you mean approved?"
	if err == nil || err.Error() != want {
		t.Errorf("got\n%v\nwant\n%s", err, want)
	}
}

func TestCompileErrors(t *testing.T) {
	for policy, want := range map[string]string{
		`allow :- call(_).`:                                     "call has 2 columns, not 1",
		`p(1). p(1, 2).`:                                        "p has 1 column, not 2",
		`deny :- call(_, _).`:                                   "write deny(reason)",
		`call("x", 1).`:                                         "call is supplied by the engine",
		`deny(x) :- call(_, _).`:                                "variable x is not bound",
		`deny(_) :- call(_, _).`:                                "_ has no value here",
		`allow :- call(_, args), arg.x > 1.`:                    "did you mean args?",
		`p(1). allow :- !p(x).`:                                 "a negation binds nothing",
		`allow :- x = y, y = x.`:                                "is not bound",
		`p(1). deny(x) :- (p(x) ; p(1)).`:                       "variable x is not bound",
		`p(1). deny(x) :- 1 = count : { p(x) }.`:                "variable x is not bound",
		`allow :- call(5, _).`:                                  "the tool of call is a string, but 5 is a number",
		`p(1). allow :- call(t, _), p(t).`:                      "types cannot match",
		`allow :- call(t, _), t.name = "x".`:                    "t is a string, but a field or an element needs",
		`allow :- call(t, _), t + 1 > 2.`:                       "t is a string, but + needs a number",
		`allow :- call(t, _), t in [1, 2].`:                     "types cannot match",
		`.decl p(n: number) p("x").`:                            "the .decl of p has a number",
		`allow :- call(t, _), lower(t).`:                        "lower gives a string, so it is not a condition",
		`allow :- call(t, _), lowr(t) = "x".`:                   "did you mean lower?",
		`allow :- call(t, _), contains(t).`:                     "contains takes 2 arguments, not 1",
		`a :- !b. b :- c. c :- a.`:                              "a -> !b -> c -> a",
		`p(n) :- n = count : { p(_) }.`:                         "p -> !p",
		`n(0). n(x + 1) :- n(x).`:                               "n has too many rows to derive",
		`n([]). n([x, x]) :- n(x).`:                             "n has too many rows to derive",
		"allow :- " + strings.Repeat("1 = 1, ", 300) + "1 = 1.": "more than 256 conditions",
		"p(1). allow :- " + repeated("(p(x%d) ; p(x%[1]d)), x%[1]d > 0, ", 11) + "p(1).": "more than 1024 alternatives",
		"r0. " + repeatedPairs("r%d :- r%d. ", 1100):                                     "more than 1000 relations",
	} {
		_, err := datalog.Compile(parse(t, policy), prelude, datalog.Options{Budget: 100_000})
		if fault := (*syntax.Error)(nil); !errors.As(err, &fault) || fault.Line != 1 || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s: got %v, want %q", policy, err, want)
		}
	}
}

func repeated(format string, times int) (text string) {
	for i := range times {
		text += fmt.Sprintf(format, i)
	}
	return text
}

func repeatedPairs(format string, times int) (text string) {
	for i := range times {
		text += fmt.Sprintf(format, i+1, i)
	}
	return text
}

const countsForEver = `allow. n(x) :- call(_, a), x = a.n. n(x + 1) :- n(x). deny("r") :- n(-1).`

func TestEndlessRuleSpendsTheBudget(t *testing.T) {
	h := &host{}
	state := compile(t, countsForEver).NewState(h)
	findings, err := state.Decide(t.Context(), request{host: h, call: naive.Call{Tool: "t", Args: `{"n":0}`}}, nil)
	if !errors.Is(err, datalog.ErrBudget) || !strings.Contains(err.Error(), "p.dl:1:") || len(findings) != 0 {
		t.Errorf("got %v, %v", findings, err)
	}
	if got := decide(t, state, request{host: h, call: naive.Call{Tool: "t", Args: `{}`}}); len(got) != 1 {
		t.Errorf("the next check got %v", got)
	}
}

func TestLargeValuesAreChargedForEachRow(t *testing.T) {
	h := &host{}
	state := compile(t, `item(a, x) :- call(_, a), x in a.l. deny("r") :- item(a, x), x > a.most.`).NewState(h)
	args := `{"most":1e9,"l":[` + repeated("%d,", 12_000) + `0]}`
	if _, err := state.Decide(t.Context(), request{host: h, call: naive.Call{Tool: "t", Args: args}}, nil); !errors.Is(err, datalog.ErrBudget) {
		t.Errorf("got %v", err)
	}
}

func TestCancelledCheckStops(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	h := &host{}
	_, err := compile(t, countsForEver).NewState(h).Decide(ctx, request{host: h, call: naive.Call{Tool: "t", Args: `{"n":0}`}}, nil)
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestCostlyMessageIsUnknownOnlyToItsDescendants(t *testing.T) {
	h, last := chain(`{"l":[]}`, `{"l":[`+strings.Repeat("1,", 200)+`1]}`)
	program, err := datalog.Compile(parse(t, `deny("r") :- result(_, _, a, _), x in a.l, y in a.l, x != y.`), prelude, datalog.Options{Budget: 5000})
	if err != nil {
		t.Fatal(err)
	}
	state, call := program.NewState(h), naive.Call{Tool: "t", Args: "{}"}
	if got := decide(t, state, request{host: h, call: call, inputs: last}); got[`deny["r"]`] != naive.Unknown {
		t.Errorf("after the message: %v", got)
	}
	if got := decide(t, state, request{host: h, call: call, inputs: []int{0}}); len(got) != 0 {
		t.Errorf("before the message: %v", got)
	}
}

// Whatever parses must compile or be refused, and whatever compiles must run.
func FuzzCompile(f *testing.F) {
	for seed := range uint64(30) {
		f.Add(naive.RandomPolicy(rand.New(rand.NewPCG(seed, 2))).Text(nil))
	}
	h := &host{granted: []naive.Call{{Tool: "a", Args: `{"x":1}`}}}
	h.append(naive.RandomHistory(rand.New(rand.NewPCG(1, 1)), 12, 0)...)
	f.Fuzz(func(t *testing.T, text string) {
		file, err := syntax.Parse(&syntax.Source{Text: text})
		if err != nil {
			return
		}
		program, err := datalog.Compile([]*syntax.File{file}, prelude, datalog.Options{Budget: 20_000})
		if err != nil {
			return
		}
		r := request{host: h, call: naive.Call{Tool: "a", Args: `{"x":1,"y":"s"}`}, inputs: []int{10, 11}}
		if _, err := program.NewState(h).Decide(t.Context(), r, nil); err != nil && !errors.Is(err, datalog.ErrBudget) {
			t.Fatal(err)
		}
	})
}
