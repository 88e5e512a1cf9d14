package datalog_test

import (
	"strings"
	"testing"

	"github.com/forebear-dev/forebear/datalog"
	"github.com/forebear-dev/forebear/datalog/naive"
	"github.com/forebear-dev/forebear/datalog/value"
)

// chain is a conversation in which tool "a" returns once for each of some arguments.
func chain(args ...string) (h *host, last []int) {
	h = &host{}
	for i, each := range args {
		h.append(naive.Node{ID: "m" + value.Int(int64(i)).String(), Role: "tool", Tool: "a", Args: each, Text: "{}", Inputs: last})
		last = []int{i}
	}
	return h, last
}

func TestTruthOfOneCondition(t *testing.T) {
	const no, unknown, yes = naive.False, naive.Unknown, naive.True
	const facts = `frozen("4471"). mixed("a"). mixed(1). setting("n", 1). setting("s", "x").
		blocked("4471"). blocked(x) :- result(_, _, r, _), x = r.y.
		amount(x) :- result(_, _, r, _), x = r.x.
		seen("t") :- result(_, _, _, _).`
	h, last := chain(`{"x":2,"y":"s"}`, `{"x":2,"y":"t"}`, `{"x":0.1}`)
	for _, c := range []struct {
		condition, args string
		want            naive.Truth
	}{
		{`a.n = 1e2, a.n = 100.0`, `{"n":100}`, yes},
		{`0.1 + 0.2 = 0.3`, `{}`, yes},
		{`a.n = 12345678901234567891`, `{"n":12345678901234567890}`, no},
		{`1 / 3 = 0.3333333333333333333333333333333333`, `{}`, yes},
		{`1 / a.n > 0`, `{"n":0}`, unknown},
		{`"é" > "z", -a.n = 0 - 2, 7 % a.n = 1`, `{"n":2}`, yes},
		{`a["odd key"][1] = 2, k = "odd key", a[k][0] = 1`, `{"odd key":[1,2]}`, yes},

		{`a.n = 1`, `{}`, no},
		{`a.n != 1`, `{}`, yes},
		{`a.n = a.m`, `{}`, no},
		{`a.n.deep = 1`, `{"n":5}`, no},
		{`frozen(a.n)`, `{}`, no},
		{`x = a.n`, `{}`, yes},
		{`x = a.n, x != 1`, `{}`, yes},
		{`x = a.n, x > 1`, `{}`, unknown},
		{`[a.n] = [a.m]`, `{}`, unknown},

		{`x in a.l`, `{}`, no},
		{`"x" in a.l`, `{"l":null}`, no},
		{`"x" in a.l`, `{"l":"x"}`, unknown},
		{`x in a.l, x = "s"`, `{"l":[5,"s"]}`, yes},
		{`x in a.l, x = "s"`, `{"l":[5,"t"]}`, unknown},
		{`x in [a.to, a.cc], x = "s"`, `{"to":"t"}`, no},

		{`a.n > 1000`, `{"n":"5000"}`, unknown},
		{`a.n = true`, `{"n":"true"}`, unknown},
		{`a.n != "a"`, `{"n":["a"]}`, unknown},
		{`a.n = "a"`, `{"n":null}`, no},
		{`a.n != null`, `{"n":"a"}`, yes},
		{`a.n in ["a", 1]`, `{"n":2}`, no},
		{`a.n in ["a", 1]`, `{"n":true}`, unknown},
		{`a.n in ["a", "b", "c", "d", "e", "f", "g", "h"]`, `{"n":1}`, unknown},
		{`frozen(a.n)`, `{"n":4471}`, unknown},
		{`frozen(x), x = a.n`, `{"n":4471}`, unknown},
		{`mixed(a.n)`, `{"n":2}`, no},
		{`setting("n", a.n)`, `{"n":"1"}`, unknown},
		{`blocked(a.n)`, `{"n":4471}`, unknown},
		{`blocked(a.n)`, `{"n":"t"}`, yes},
		{`config("account", a.n)`, `{"n":4471}`, unknown},
		{`a.n = a.m`, `{"n":1,"m":"1"}`, no},
		{`amount(a.n)`, `{"n":"2"}`, no},

		{`call(t, _), seen(t)`, `{}`, yes},

		{`a.n > 1, a.m = 1`, `{"m":2}`, no},
		{`(a.n > 1 ; a.m = 2)`, `{"m":2}`, yes},
		{`!(a.n > 1)`, `{}`, unknown},
		{`(x = a.n ; x = a.m), x = 2`, `{"n":1,"m":2}`, yes},

		{`4.1 = sum r.x : { result(_, "a", r, _) }`, `{}`, yes},
		{`2.1 = sum x : { amount(x) }`, `{}`, yes},
		{`2 = count : { x in a.l }`, `{"l":[1,1]}`, yes},
		{`2 = count : { mixed(x) ; setting("n", x) }`, `{}`, yes},
		{`0 = sum r.x : { result(_, "b", r, _) }`, `{}`, yes},
		{`0 < sum r.z : { result(_, "a", r, _) }`, `{}`, unknown},
		{`0.1 = min r.x : { result(_, "a", r, _) }, "t" = max r.y : { result(_, "a", r, _), r.x = 2 }`, `{}`, yes},
		{`0 = max r.x : { result(_, "b", r, _) }`, `{}`, no},
		{`0 < max r.x : { result(_, "b", r, _) }`, `{}`, unknown},
		{`"m1" = latest m : { result(m, _, r, _), r.x = 2 }`, `{}`, yes},
		{`"m1" = latest m : { result(m, _, r, _), r.y > "a" }`, `{}`, unknown},
		{`"m2" = latest m : { result(m, _, r, _), (r.x < 1 ; r.z > 1) }`, `{}`, yes},
	} {
		program, err := datalog.Compile(parse(t, facts+`deny("r") :- call(_, a), `+c.condition+"."), prelude, datalog.Options{
			Config: map[string][][]value.Value{"config": {{value.String("account"), value.String("4471")}, {value.String("n"), value.Int(1)}}},
		})
		if err != nil {
			t.Errorf("%s: %v", c.condition, err)
		} else if got := decide(t, program.NewState(h), request{host: h, call: naive.Call{Tool: "t", Args: c.args}, inputs: last})[`deny["r"]`]; got != c.want {
			t.Errorf("%s on %s: got truth %d, want %d", c.condition, c.args, got, c.want)
		}
	}
}

func TestDoubtNamesTheFieldAndKindButNotTheValue(t *testing.T) {
	h, last := chain(`{"x":"hunter2"}`)
	for condition, want := range map[string]string{
		`n = a.amount, n > 1000`:                    "a.amount > 1000: a string cannot be ordered against a number",
		`a.amount + 1 > 5`:                          "a.amount is a string, but + needs a number",
		`contains(a.to.name, "x")`:                  "a.to.name is absent, but contains needs a string",
		`a.amount = true`:                           "a.amount is a string, but the policy compares it with a boolean",
		`limit(a.amount)`:                           "a.amount is a string, but the policy compares it with a number",
		`x in a.amount`:                             "a.amount is a string, but in needs an array",
		`1 < sum r.x : { result(_, "a", r, _) }`:    "r.x is a string, but the aggregate needs a number",
		`result(_, _, r, _), path_within(r.x, "/")`: `path_within(r.x, "/"): the path is relative`,
	} {
		state := compile(t, `limit(5). deny("r") :- call(_, a), `+condition+".").NewState(h)
		findings, err := state.Decide(t.Context(), request{host: h, call: naive.Call{Tool: "t", Args: `{"amount":"hunter2"}`}, inputs: last}, nil)
		if err != nil || len(findings) != 1 || findings[0].Doubt == nil {
			t.Fatalf("%s: got %v, %v", condition, findings, err)
		}
		if got := findings[0].Doubt.String(); !strings.HasPrefix(got, "p.dl:1:") || !strings.HasSuffix(got, want) {
			t.Errorf("%s: got %q, want %q", condition, got, want)
		}
	}
}
