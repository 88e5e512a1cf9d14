package monitor

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/forebear-dev/forebear/datalog/naive"
)

// Random policies with shuffled conditions, on random graphs, in a real store whose cache holds one session
// and which is reopened now and then, must give the verdicts of the naive evaluator.
func TestVerdictsEqualTheNaiveEvaluators(t *testing.T) {
	dir, options := t.TempDir(), Options{CacheBytes: 1, NoSync: true, NoApprovals: true}
	m := must(Open(dir, options))
	defer func() { noError(m.Close()) }()
	var seen [3]int
	var evictions uint64
	for seed := range uint64(150) {
		random := rand.New(rand.NewPCG(seed, 4))
		written := naive.RandomPolicy(random)
		plain, err := ParsePolicy("p.dl", written.Text(nil))
		if err != nil {
			continue
		}
		id, history := fmt.Sprint(seed), naive.RandomHistory(random, 4+random.IntN(16), 40)
		noError(must(m.Session(id)).SetPolicy(must(ParsePolicy("p.dl", written.Text(random)))))
		var granted []naive.Call
		var real []int
		for position, node := range history {
			noError(must(m.Session(id)).Record(t.Context(), Event{
				ID: node.ID, Role: node.Role, Agent: node.Agent, Text: node.Text, Tool: node.Tool, Args: node.Args, Error: node.Failed,
				Inputs: namesOf(history, node.Inputs),
			}))
			if node.Tool != "" && !node.Failed {
				granted = append(granted, naive.Call{Tool: node.Tool, Args: node.Args})
			}
			if node.Filler {
				continue
			}
			if real = append(real, position); random.IntN(3) != 0 {
				continue
			}
			if random.IntN(30) == 0 {
				evictions += m.Stats().Evictions
				noError(m.Close())
				m = must(Open(dir, options))
			} else if random.IntN(2) == 0 {
				must(m.Session("another"))
			}
			call, inputs := naive.RandomCall(random), naive.RandomInputs(random, real)
			rows, err := naive.Evaluate(plain.Source().Files(), *plain.Prelude, history[:position+1].Facts(call, inputs, granted))
			if errors.Is(err, naive.ErrTooCostly) {
				break
			}
			noError(err)
			got := must(must(m.Session(id)).Check(t.Context(), Request{Tool: call.Tool, Args: call.Args, CallID: "c", Inputs: namesOf(history, inputs)}))
			if want := naiveVerdict(rows); got.Verdict != want {
				t.Fatalf("seed %d at %s: got %v %v, want %v\n%s", seed, node.ID, got.Verdict, got.Reasons, want, written.Text(nil))
			}
			if seen[got.Verdict]++; got.Allowed() {
				granted = append(granted, call)
			}
		}
	}
	if slices.Min(seen[:]) < 20 || evictions < 100 {
		t.Errorf("the test saw the verdicts %v and %d evictions", seen, evictions)
	}
}

func namesOf(history naive.History, positions []int) []string {
	ids := []string{}
	for _, position := range positions {
		ids = append(ids, history[position].ID)
	}
	return ids
}

// A random policy always allows, so its denials and asks decide.
func naiveVerdict(rows map[string][]naive.Row) Verdict {
	switch asked := slices.ContainsFunc(rows["ask"], func(r naive.Row) bool { return r.Truth == naive.True }); {
	case len(rows["deny"]) > 0 || !asked && len(rows["ask"]) > 0:
		return Deny
	case asked:
		return Ask
	}
	return Allow
}
