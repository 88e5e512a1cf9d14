package proof_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/forebear-dev/forebear/datalog"
	"github.com/forebear-dev/forebear/datalog/proof"
	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/monitor"
)

// The links come from the call, and form cycles: most rows have witnesses that rest on the row itself.
const rules = `
allow.
link(l[0], l[1]) :- call(_, a), l in a.links.
left(x, y)  :- left(x, z), link(z, y).
left(x, y)  :- link(x, y).
twice(x, y) :- (twice(x, z), twice(z, y); link(x, y)).
odd(y)  :- even(x), link(x, y).
even(y) :- odd(x), link(x, y).
even(0).
steps(n + 1) :- steps(n), link(n, _).
steps(0).
rooted(x) :- link(x, _), rooted(_).
rooted(x) :- link(x, x).
stuck(x) :- link(_, x), !left(x, 0), !(link(x, _y), odd(_y)).
joined(x) :- link(x, _via), link(_via, 0).
degree(x, n) :- link(x, _), n = count : { link(x, _) }.
highest(x, top) :- link(x, _), top = max y : { link(x, y) }.

dirty(n) :- output(n, "a", _, _).
dirty(n) :- dirty(m), parent(n, m), !result(n, "b", _, _).
big(n) :- result(n, tool, args, _), size = args.size, (tool = "a", size > 1; tool = "c", size > 2; agent("x")).
last(n) :- n = latest m : { output(m, "a", _, _) }.
covered(n) :- result(n, "a", _, _), result(m, "b", _, _), precedes(n, m), !big(m).
total(t) :- t = sum args.size : { result(_, "c", args, _) }.
`

func TestProofsAgreeWithTheEvaluator(t *testing.T) {
	policy, err := monitor.ParsePolicy("p.dl", rules)
	if err != nil {
		t.Fatal(err)
	}
	m, err := monitor.Open("", monitor.Options{Policy: policy})
	if err != nil {
		t.Fatal(err)
	}
	defer m.Close()
	seen := map[proof.Truth]int{}
	for seed := range uint64(25) {
		session, request, values := randomSession(t, m, seed)
		err := session.Inspect(t.Context(), monitor.Viewpoint{Request: &request}, func(view monitor.Evaluation) error {
			prover := proof.New(t.Context(), policy.Program.Program, view.State, view.Facts)
			for _, relation := range policy.Relations() {
				for _, row := range rowsOf(relation, values) {
					steps, err := prover.Relation(relation.Name, row)
					if err != nil {
						return err
					}
					want := truthOf(t, view, relation.Name, row)
					seen[want]++
					if fault := faultIn(steps, want, nil); fault != "" {
						t.Fatalf("seed %d: %s%v is %s, but %s in\n%s", seed, relation.Name, row, want, fault, outline(steps, ""))
					}
				}
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	if seen[proof.True] == 0 || seen[proof.False] == 0 || seen[proof.Unknown] == 0 {
		t.Errorf("some truth was never tried: %v", seen)
	}
}

// randomSession gives a graph of tool results, a call on it, and values worth asking about.
func randomSession(t *testing.T, m *monitor.Monitor, seed uint64) (*monitor.Session, monitor.Request, []value.Value) {
	random := rand.New(rand.NewPCG(seed, 1))
	session, err := m.Session(fmt.Sprint(seed))
	if err != nil {
		t.Fatal(err)
	}
	var ids, links []string
	var values []value.Value
	for i := range 8 {
		event := monitor.Event{
			ID: fmt.Sprint("n", i), Role: "tool", Inputs: []string{}, Tool: string("abc"[random.IntN(3)]), Error: random.IntN(6) == 0,
			Args: []string{`{"size":1}`, `{"size":2}`, `{"size":3}`, `{"size":"3"}`, `{}`}[random.IntN(5)],
		}
		for _, id := range ids[max(i-3, 0):] {
			if random.IntN(2) == 0 {
				event.Inputs = append(event.Inputs, id)
			}
		}
		if err := session.Record(t.Context(), event); err != nil {
			t.Fatal(err)
		}
		ids, links = append(ids, event.ID), append(links, fmt.Sprintf("[%d,%d]", random.IntN(6), random.IntN(6)))
		values = append(values, value.String(event.ID), value.Int(int64(i)))
	}
	return session, monitor.Request{Tool: "t", Args: `{"links":[` + strings.Join(links, ",") + `]}`, Inputs: ids[6:]}, values
}

func rowsOf(relation datalog.Relation, values []value.Value) (rows [][]value.Value) {
	if len(relation.Rules) == 0 || relation.Arity == 0 {
		return nil
	}
	for _, first := range append(slices.Clip(values), value.Absent()) {
		if relation.Arity == 1 {
			rows = append(rows, []value.Value{first})
		} else if first.Kind() != value.KindString {
			rows = append(rows, []value.Value{first, value.Int(1)}, []value.Value{first, value.Int(3)}, []value.Value{first, value.Absent()})
		}
	}
	return rows
}

func truthOf(t *testing.T, view monitor.Evaluation, relation string, row []value.Value) proof.Truth {
	atom := &syntax.Atom{Name: relation}
	var goal datalog.Goal
	var params []value.Value
	for i, column := range row {
		atom.Args = append(atom.Args, &syntax.Var{Name: fmt.Sprint("c", i)})
		if column.Kind() != value.KindAbsent {
			goal.Params, params = append(goal.Params, fmt.Sprint("c", i)), append(params, column)
		}
	}
	goal.Cond = atom
	query, err := view.Policy.Prepare(goal)
	truth := proof.False
	if err == nil {
		err = view.State.Query(t.Context(), query, view.Facts, params, func(_ []value.Value, doubt *datalog.Doubt) bool {
			if truth = proof.True; doubt != nil {
				truth = proof.Unknown
			}
			return false
		})
	}
	if err != nil {
		t.Fatal(err)
	}
	return truth
}

// faultIn checks the rules that are given for a row: each has the row's truth, which is that of its
// weakest condition, and none rests on a row that it is there to prove.
func faultIn(rules []*proof.Step, want proof.Truth, proving []string) string {
	// A value of the wrong kind makes a row unknown with no rule to show for it.
	if want == proof.True && len(rules) != 1 {
		return fmt.Sprint(len(rules), " rules derive it")
	}
	for _, rule := range rules {
		row := fmt.Sprint(rule.Rule.Head.Name, valuesOf(rule))
		weakest := proof.True
		for _, cond := range rule.Steps {
			weakest = min(weakest, max(cond.Truth, proof.False))
		}
		switch {
		case rule.Truth != want:
			return "a rule is " + rule.Truth.String()
		case want == proof.True && slices.Contains(proving, row):
			return row + " rests on itself"
		case want == proof.True && weakest != want, want == proof.False && weakest != want && rule.Note == "", weakest < want:
			return "the weakest condition is " + weakest.String()
		}
		for _, cond := range rule.Steps {
			atom, isAtom := cond.Cond.(*syntax.Atom)
			if !isAtom || cond.Truth == proof.Untried || cond.Row.Source != nil {
				continue
			}
			if cond.Truth == proof.True && len(cond.Values) < len(slices.CompactFunc(named(atom), sameText)) {
				return syntax.Print(atom) + " lacks a value"
			}
			if cond.Note != "explained elsewhere" && (cond.Truth == proof.True || len(cond.Steps) > 0) {
				if fault := faultIn(cond.Steps, cond.Truth, append(slices.Clip(proving), row)); fault != "" {
					return fault
				}
			}
		}
	}
	return ""
}

func named(atom *syntax.Atom) []syntax.Expr {
	return slices.DeleteFunc(slices.Clone(atom.Args), func(arg syntax.Expr) bool {
		variable, ok := arg.(*syntax.Var)
		return !ok || variable.Name == "_"
	})
}

func sameText(a, b syntax.Expr) bool { return syntax.Print(a) == syntax.Print(b) }

func valuesOf(step *proof.Step) (values []value.Value) {
	for _, arg := range step.Rule.Head.Args {
		if constant, ok := arg.(*syntax.Const); ok && step.Cond == nil {
			values = append(values, constant.Value)
		}
	}
	for _, binding := range step.Values {
		values = append(values, binding.Value)
	}
	if len(values) < len(step.Rule.Head.Args) || step.Cond == nil && strings.Contains(syntax.Print(step.Rule.Head), "+") {
		values = append(values, value.String(step.Rule.Where()))
	}
	return values
}

func outline(steps []*proof.Step, indent string) (text string) {
	for _, step := range steps {
		var node syntax.Node = step.Rule.Head
		if step.Cond != nil {
			node = step.Cond
		}
		text += fmt.Sprintln(indent, step.Truth, syntax.Print(node), step.Values, step.Note) + outline(step.Steps, indent+"  ")
	}
	return text
}
