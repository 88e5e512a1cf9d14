package datalog_test

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/forebear-dev/forebear/datalog"
	"github.com/forebear-dev/forebear/datalog/naive"
	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
)

var (
	seeds     = flag.Uint64("seeds", 1000, "how many random policies to try")
	firstSeed = flag.Uint64("first-seed", 0, "the seed of the first")
)

// Each policy is evaluated by the oracle, by a state that has followed the history as it grew, and, with
// its conditions shuffled, by a new state.
func TestIncrementalEqualsNaive(t *testing.T) {
	var compiled, fired, doubted uint64
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		random := rand.New(rand.NewPCG(seed, 1))
		policy := naive.RandomPolicy(random, "earlier_result", "any_result")
		text, shuffledText := policy.Text(nil), policy.Text(random)
		program, err := datalog.Compile(parse(t, text), prelude, datalog.Options{})
		shuffled, shuffledErr := datalog.Compile(parse(t, shuffledText), prelude, datalog.Options{})
		if (err == nil) != (shuffledErr == nil) {
			t.Fatalf("seed %d: order decides whether it compiles: %v, %v\n%s", seed, err, shuffledErr, text)
		}
		if err != nil {
			continue
		}
		compiled++
		history, h := naive.RandomHistory(random, 4+random.IntN(22), 1<<random.IntN(9)), &host{}
		state := program.NewState(h)
		for len(h.nodes) < len(history) {
			h.append(history[len(h.nodes):min(len(h.nodes)+1+random.IntN(len(history)/2), len(history))]...)
			h.granted = append(h.granted, naive.RandomCall(random))
			r := request{host: h, call: naive.RandomCall(random), inputs: naive.RandomInputs(random, realPositions(h.nodes))}
			if cwd := random.IntN(4); cwd < 2 {
				r.cwd = value.String([]string{"/x", "/z"}[cwd])
				if len(h.nodes)%2 == 0 {
					r.past = naive.JSON(`[{"cwd":"/x"}]`)
				}
			}
			derived, err := naive.Evaluate(parse(t, text), *prelude, r.facts())
			if errors.Is(err, naive.ErrTooCostly) {
				break
			} else if err != nil {
				t.Fatal(err)
			}
			want := oracleRows(derived, "allow", "deny", "ask", "warn")
			expect := func(what string, got, want truths) {
				if !maps.Equal(got, want) {
					t.Fatalf("seed %d, %s:\n%s\n\ngot  %v\nwant %v", seed, what, text, got, want)
				}
			}
			expect("incremental", decide(t, state, r), want)
			expect("shuffled as\n"+shuffledText+"\nfrom", decide(t, shuffled.NewState(h), r), want)
			for _, relation := range program.Relations() {
				if relation.Source == nil && strings.HasPrefix(relation.Name, "r") {
					expect("query of "+relation.Name, queryAll(t, program, state, r, relation), oracleRows(derived, relation.Name))
				}
			}
			for _, truth := range want {
				if truth == naive.Unknown {
					doubted++
				}
			}
			fired += uint64(len(want) - 1)
		}
	}
	t.Logf("%d policies compiled; %d rows fired, %d of them unknown", compiled, fired, doubted)
	if *seeds >= 100 && (compiled < *seeds*3/4 || fired < compiled || doubted < compiled/10) {
		t.Error("the generator no longer exercises the evaluator")
	}
}

func oracleRows(derived map[string][]naive.Row, names ...string) truths {
	rows := truths{}
	for _, name := range names {
		for _, row := range derived[name] {
			rows.add(name, row.Values, row.Truth != naive.True)
		}
	}
	return rows
}

func queryAll(t *testing.T, program *datalog.Program, state *datalog.State, r request, relation datalog.Relation) truths {
	atom := &syntax.Atom{Name: relation.Name}
	for i := range relation.Arity {
		atom.Args = append(atom.Args, &syntax.Var{Name: fmt.Sprint("c", i)})
	}
	query, err := program.Prepare(datalog.Goal{Cond: atom})
	if err != nil {
		t.Fatal(err)
	}
	rows := truths{}
	if err := state.Query(t.Context(), query, r, nil, func(row []value.Value, doubt *datalog.Doubt) bool {
		rows.add(relation.Name, row, doubt != nil)
		return true
	}); err != nil {
		t.Fatal(err)
	}
	return rows
}
