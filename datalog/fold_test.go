package datalog_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/forebear-dev/forebear/datalog/naive"
	"github.com/forebear-dev/forebear/datalog/value"
)

// The oracle cannot afford histories long enough to fill a trie, so the remembered folds are checked here
// against plain loops, on branches that interleave, merge and are abandoned.
func TestFoldsOnLongHistories(t *testing.T) {
	program := compile(t, `
		warn(["sum", n]) :- n = sum r.x : { result(_, "a", r, _) }.
		warn(["max", n]) :- n = max r.x : { result(_, "a", r, _) }, n >= 0.
		warn(["latest", n]) :- n = latest m : { result(m, "a", _, _) }.
		warn(["any"]) :- result(_, "b", _, _).`)
	for seed := range uint64(4) {
		random, h := rand.New(rand.NewPCG(seed, 3)), &host{}
		state, lanes := program.NewState(h), make([][]int, 1+seed*2)
		amounts := map[int]int64{}
		for position := range 5000 {
			lane := random.IntN(len(lanes))
			node := naive.Node{ID: fmt.Sprint("m", position), Role: "user", Inputs: slices.Clone(lanes[lane])}
			if other := random.IntN(len(lanes)); random.IntN(150) == 0 && other != lane {
				node.Inputs = slices.Compact(append(node.Inputs, lanes[other]...))
			}
			if kind := random.IntN(8); kind < 2 || kind == 2 && lane == 1 {
				node.Role, node.Tool, node.Args, node.Text = "tool", string("aab"[kind]), fmt.Sprintf(`{"x":%d}`, random.IntN(1e6)), "{}"
				if kind < 2 {
					amounts[position], _ = naive.JSON(node.Args).Field("x").Int64()
				}
			}
			if h.append(node); random.IntN(5) != 0 {
				lanes[lane] = []int{position}
			}
			if random.IntN(60) != 0 {
				continue
			}
			inputs := slices.Compact([]int{position, max(position, random.IntN(position*3+1)) % (position + 1)})
			got := decide(t, state, request{host: h, call: naive.Call{Tool: "t", Args: "{}"}, inputs: inputs})
			if want := foldPlainly(h.nodes, inputs, amounts); !maps.Equal(got, want) {
				t.Fatalf("seed %d at %d:\ngot  %v\nwant %v", seed, position, got, want)
			}
		}
	}
}

func foldPlainly(history naive.History, inputs []int, amounts map[int]int64) truths {
	want := truths{}
	warn := func(row ...value.Value) { want.add("warn", []value.Value{value.Array(row...)}, false) }
	var matches, earlier []int
	var sum, most int64
	for node := range history.Ancestors(inputs...) {
		if amount, matched := amounts[node]; matched {
			matches, earlier = append(matches, node), append(earlier, history[node].Inputs...)
			sum, most = sum+amount, max(most, amount)
		} else if history[node].Tool == "b" {
			warn(value.String("any"))
		}
	}
	if warn(value.String("sum"), value.Int(sum)); len(matches) > 0 {
		warn(value.String("max"), value.Int(most))
	} else {
		want.add("warn", []value.Value{value.Unknown("")}, true)
	}
	superseded := history.Ancestors(earlier...)
	for _, node := range matches {
		if !superseded[node] {
			warn(value.String("latest"), value.String(history[node].ID))
		}
	}
	return want
}
