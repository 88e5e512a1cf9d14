package datalog_test

import (
	"fmt"
	"testing"

	"github.com/forebear-dev/forebear/datalog"
	"github.com/forebear-dev/forebear/datalog/naive"
)

// Each of these must be decided on a long history with a budget that would not cover a walk of it, and
// without reading more than a few entries again.
func TestOrdinaryRulesDoNotWalkTheHistory(t *testing.T) {
	const helpers = `
		amount(x) :- result(_, "a", r, _), x = r.x.
		spent(n, x) :- result(n, "a", r, _), x = r.x.
		level("a", 1). level("b", 2).
		dirty(n) :- output(n, "c", _, _).
		dirty(n) :- dirty(m), parent(n, m), !result(n, "b", _, _).
		reach(x, y) :- parent(x, y).
		reach(x, z) :- reach(x, y), parent(y, z).
		seen(n) :- input(n).
		seen(p) :- seen(n), parent(n, p).
		last(n) :- n = latest m : { result(m, "a", _, _) }.
		fields(["x", "y"]).`
	h := &host{}
	var last []int
	for i := range 3000 {
		node := naive.Node{ID: fmt.Sprint("m", i), Role: "tool", Tool: "a", Args: fmt.Sprintf(`{"x":%d,"y":"s%[1]d"}`, i), Text: "{}", Inputs: last}
		if h.append(node); i%3 != 1 { // Every third node is abandoned.
			last = []int{i}
		}
		h.granted = append(h.granted, naive.Call{Tool: "a", Args: node.Args})
	}
	for _, condition := range []string{
		`output(_, "a", r, _), contains(r.y, "never")`,
		`!output(_, "a", _, _)`,
		`amount(a.x)`,
		`amount(x), x < 0`,
		`x in a.l, amount(x)`,
		`result(_, "a", r, _), k in ["x", "y"], r[k] = a.x`,
		`result(_, "a", r, _), fields(all), k in all, r[k] = a.x`,
		`output(_, t, _, _), level(t, l), l < a.x`,
		`a.x > sum r.x : { result(_, "a", r, _) }`,
		`a.x > sum x : { spent(_, x) }`,
		`a.x > sum r.x : { granted(_, "a", r) }`,
		`a.x > count : { result(_, "a", _, _) ; output(_, "b", _, _) }`,
		`a.x > max r.x : { result(_, "a", r, _) }`,
		`granted(_, "a", r), r.x = a.x`,
		`n = latest m : { result(m, "a", _, _) }, result(n, _, r, _), r.x = a.x`,
		`last(n), result(n, _, r, _), contains(r.y, a.y)`,
		`last(n), result(m, "a", r, _), r.x < 0, precedes(m, n)`,
		`last(n), result(m, "a", _, _), precedes(n, m)`,
		`result(x, "b", _, _), precedes(x, y), result(y, "a", _, _)`,
		`result(x, "a", _, _), reach(y, x), earlier_result(y, "b", _, _)`,
		`result(y, "a", r, _), r.x > 9, !(result(x, "a", _, _), precedes(x, y))`,
		`input(n), result(m, "a", r, _), r.x < 0, reach(n, m)`,
		`input(n), dirty(n)`,
		`dirty(_)`,
		`input(n), reach(n, "m1")`,
		`seen(n), result(n, "b", _, _)`,
		`ancestor(n), any_result(n, _, r, _), r.x = a.x`,
		`result(n, "a", _, _), parent(n, m), output(m, "c", _, _), amount(a.x)`,
	} {
		program, err := datalog.Compile(parse(t, helpers+`deny("r") :- call(_, a), `+condition+"."), prelude, datalog.Options{Budget: 100})
		if err != nil {
			t.Fatal(err)
		}
		state := program.NewState(h)
		if err := state.Index(t.Context()); err != nil {
			t.Fatal(err)
		}
		h.reads = 0
		findings, err := state.Decide(t.Context(), request{host: h, call: naive.Call{Tool: "t", Args: `{"x":-1,"y":"z","l":[-1,-2]}`}, inputs: last}, nil)
		if err != nil || len(findings) != 0 || h.reads > 2 || len(program.Scans()) != 0 {
			t.Errorf("%s: findings %v, error %v, %d reads, scans %v", condition, findings, err, h.reads, program.Scans())
		}
	}
}

func TestScansNameWhatGrows(t *testing.T) {
	for _, policy := range []string{
		`deny("r") :- call(_, a), result(_, "a", r, _), r.x < a.x.`,
		`deny("r") :- call(_, a), message(_, _, _, text), contains(text, a.y).`,
		`up(n) :- input(n). up(p) :- up(n), parent(n, p), !result(n, "b", _, _). deny("r") :- up("m1").`,
	} {
		if scans := compile(t, policy).Scans(); len(scans) == 0 {
			t.Errorf("no scan is reported for %s", policy)
		}
	}
}
