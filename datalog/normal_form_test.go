package datalog_test

import (
	"strings"
	"testing"

	"github.com/forebear-dev/forebear/datalog"
	"github.com/forebear-dev/forebear/datalog/naive"
)

// The naive evaluator shares package analysis with the real one, so what that decides is pinned here.

func expectTruth(t *testing.T, facts, condition, args string, want naive.Truth) {
	t.Helper()
	h, last := chain(`{"to":["a","b"],"cc":["c"]}`)
	state := compile(t, facts+`deny("r") :- call(_, a), `+condition+".").NewState(h)
	if got := decide(t, state, request{host: h, call: naive.Call{Tool: "t", Args: args}, inputs: last})[`deny["r"]`]; got != want {
		t.Errorf("%s on %s: got truth %d, want %d", condition, args, got, want)
	}
}

func TestRowsOfAChoiceCountAlikeWhereverItStands(t *testing.T) {
	for _, condition := range []string{
		`3 = count : { x in a.to ; x in a.cc }`,
		`3 = count : { call(t, b), (x in b.to ; x in b.cc) }`,
		`3 = count : { call(_, b), (x in b.to ; x in b.cc) }`,
		`3 = count : { call(_, b), (x in b.to ; x in b.cc), x != "" }`,
		`3 = count : { result(_, _, r, _), (x in r.to ; (x in r.cc ; x in r.bcc)) }`,
		`3 = sum 1 : { result(n, _, r, _), (x in r.to ; x in r.cc) }`,
		`1 = count : { result(_, _, r, _), ("b" in r.to ; "b" in r.cc) }`,
		`1 = count : { result(_, _, _, _) ; result(_, _, _, _) }`,
		`1 = count : { result(_, _, r, _), "a" in r.to ; result(_, _, r, _), "c" in r.cc }`,
		`1 = count : { result(n, _, r, _), "a" in r.to ; output(n, "a", r, _) }`,
		`1 = count : { result(n, _, r, _), to = r.to, "a" in to ; result(n, _, r, _), "c" in r.cc }`,
		`1 = count : { result(n, _, r, _), x = r.no, x != 1 ; result(n, _, r, _), x = r.no, x != 2 }`,
		`2 = count : { result(_, _, r, _), (x in r.to ; x in ["a"]) }`,
		`2 = count : { result(n, _, r, _), (x in r.to ; x in ["a"]) }`,
		`1 = count : { !(result(_, _, r, _), x in r.to) ; x = a.cc }`,
		`2 = count : { result(_, "a", r, _) ; output(_, "a", r, _) }`,
	} {
		expectTruth(t, "", condition, `{"to":["a","b"],"cc":["c"]}`, naive.True)
	}
}

func TestAJoinOfFactsKeepsOnlyTheirCommonKinds(t *testing.T) {
	expectTruth(t, `id(1). mixed(1). mixed("a").`, `id(x), mixed(x), a.n = x`, `{"n":"1"}`, naive.Unknown)
}

func TestConstantsThatAValueNeverMeetsDoNotExcuseItsKind(t *testing.T) {
	const keyed = `b("t", 4471). b("u", "x"). `
	for _, c := range []struct {
		facts, condition string
		want             naive.Truth
	}{
		{keyed, `call(t, _), b(t, a.id)`, naive.Unknown},
		{keyed, `call(t, _), b(t, x), x = a.id`, naive.Unknown},
		{keyed + `p(x) :- call(t, _), b(t, x). `, `p(a.id)`, naive.Unknown},
		{keyed + `b("v", 1). b("w", 2). b(t, r.x) :- result(_, t, r, _). `, `b("t", a.id)`, naive.Unknown},
		{`b("t", x) :- x in [4471]. b("u", "x"). `, `b("t", a.id)`, naive.Unknown},
		{`b(4471). b("x") :- call("u", _). `, `b(a.id)`, naive.Unknown},
		{`b(4471). b("x") :- b(1). `, `b(a.id)`, naive.Unknown},
		{``, `call(t, _), {"t": 4471}[t] + 0 = a.id`, naive.Unknown},
		{keyed, `b(_, a.id)`, naive.False},
		{keyed, `t = "u", b(t, a.id)`, naive.False},
		{keyed + `b("t", "y"). b("u", 1). `, `call(t, _), b(t, a.id)`, naive.False},
		{`b(x) :- x in [1, 2]. b("x"). b("y") :- call("u", _). `, `b(a.id)`, naive.False},
	} {
		expectTruth(t, c.facts, c.condition, `{"id":"4471"}`, c.want)
	}
}

func TestDiffersIsTheNegationOfEquals(t *testing.T) {
	expectTruth(t, "", `"m0" != latest m : { result(m, "other", _, _) }`, `{}`, naive.True)
	expectTruth(t, "", `"m0" != latest m : { result(m, "a", _, _) }`, `{}`, naive.False)
	expectTruth(t, "", `count : { x in a.l } != 2`, `{"l":[1,2]}`, naive.False)
	expectTruth(t, "", `count : { x in a.l } != 1`, `{"l":[1,2]}`, naive.True)
}

func TestANameForAFieldStaysShort(t *testing.T) {
	expectTruth(t, "", `x0 = a, `+repeatedPairs("x%d = x%d[x%[2]d.k], ", 100)+`x100 > 1`, `{}`, naive.Unknown)
}

func TestALongCycleOfRelationsCompiles(t *testing.T) {
	expectTruth(t, `r0(x) :- call(_, x) ; r998(x). `+repeatedPairs("r%d(x) :- r%d(x). ", 998), `r5(a)`, `{}`, naive.True)
}

func TestAPolicyThatMultipliesOutTooFarIsRefused(t *testing.T) {
	rule := `deny("r") :- ` + repeated("(x%d = a.p ; x%[1]d = a.q), x%[1]d > 1, ", 10) + "call(_, a). "
	compile(t, rule)
	if _, err := datalog.Compile(parse(t, strings.Repeat(rule, 500)), prelude, datalog.Options{}); err == nil || !strings.Contains(err.Error(), "multiply out") {
		t.Errorf("got %v", err)
	}
}
