package naive

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/forebear-dev/forebear/datalog/value"
)

// A Node is a message of a random history. A filler has no inputs and is no node's input: it only spreads
// the others over more positions.
type Node struct {
	ID, Role, Agent, Text string
	Inputs                []int
	Tool, Args            string // Empty unless Role is "tool".
	Failed, Filler        bool
}

// A History is a random graph of messages, inputs first.
type History []Node

// A Call is a tool's name and its arguments as JSON.
type Call struct{ Tool, Args string }

var (
	tools   = []string{"a", "a", "b", "c"}
	agents  = []string{"p", "q"}
	numbers = []string{"1", "2", "2.0", "3", "0.5"}
	texts   = []string{`"s"`, `"t"`, `"S"`, `"a"`, `"/x/y"`, `"y"`}
	oddOnes = []string{"null", "true", `"2"`, "7", `["s"]`, `{"x":1}`}
)

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

// object has a number x, a text y and a list l, each of which is missing or odd once in so many.
func object(random *rand.Rand, oddOnceIn int) string {
	var members []string
	for _, member := range [][2]string{
		{"x", pick(random, numbers)},
		{"y", pick(random, texts)},
		{"l", "[" + pick(random, texts) + "," + pick(random, texts) + "]"},
	} {
		if random.IntN(oddOnceIn) == 0 {
			member[1] = pick(random, oddOnes)
		}
		if random.IntN(oddOnceIn) != 0 {
			members = append(members, fmt.Sprintf("%q:%s", member[0], member[1]))
		}
	}
	return "{" + strings.Join(members, ",") + "}"
}

// RandomCall is a call whose arguments are sometimes odd.
func RandomCall(random *rand.Rand) Call { return Call{pick(random, tools), object(random, 10)} }

// RandomHistory has so many messages, with runs of up to gap fillers between them.
func RandomHistory(random *rand.Rand, messages, gap int) History {
	var history History
	var real []int
	oddOnceIn := pick(random, []int{6, 40, 1000})
	for range messages {
		if random.IntN(3) == 0 {
			for range random.IntN(gap + 1) {
				history = append(history, Node{ID: fmt.Sprint("f", len(history)), Role: "system", Filler: true})
			}
		}
		node := Node{ID: fmt.Sprint("m", len(real)), Role: "user", Agent: pick(random, agents), Text: pick(random, []string{"s", "t", "yes"})}
		if random.IntN(4) != 0 {
			node.Role, node.Failed = "tool", random.IntN(8) == 0
			node.Tool, node.Args, node.Text = pick(random, tools), object(random, oddOnceIn), object(random, oddOnceIn)
		}
		node.Inputs = RandomInputs(random, real)
		real, history = append(real, len(history)), append(history, node)
	}
	return history
}

// RandomInputs picks a few positions, mostly recent ones.
func RandomInputs(random *rand.Rand, from []int) (inputs []int) {
	for range pick(random, []int{0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 3}) {
		if len(from) > 0 {
			back := min(pick(random, []int{0, 0, 0, 0, 1, 2, random.IntN(len(from))}), len(from)-1)
			inputs = append(inputs, from[len(from)-1-back])
		}
	}
	slices.Sort(inputs)
	return slices.Compact(inputs)
}

// Ancestors marks the given nodes and all that they depend on.
func (h History) Ancestors(nodes ...int) map[int]bool {
	reached := map[int]bool{}
	for nodes = slices.Clone(nodes); len(nodes) > 0; nodes = nodes[1:] {
		if !reached[nodes[0]] {
			reached[nodes[0]], nodes = true, append(nodes, h[nodes[0]].Inputs...)
		}
	}
	return reached
}

// JSON is the value of a text that is known to be JSON.
func JSON(text string) value.Value {
	v, err := value.ParseString(text)
	if err != nil {
		panic(err)
	}
	return v
}

// Rows is what one node gives each source of the vocabulary.
func (h History) Rows(position int) map[string][][]value.Value {
	node, text := h[position], value.String
	id := text(node.ID)
	rows := map[string][][]value.Value{
		"ancestor": {{id}},
		"message":  {{id, text(node.Role), text(node.Agent), text(node.Text)}},
		"author":   {{id, text(node.Agent)}},
	}
	if node.Tool != "" {
		if rows["output"] = [][]value.Value{{id, text(node.Tool), JSON(node.Args), JSON(node.Text)}}; !node.Failed {
			rows["result"] = rows["output"]
		}
	}
	for _, input := range node.Inputs {
		rows["parent"] = append(rows["parent"], []value.Value{id, text(h[input].ID)})
	}
	return rows
}

// Facts is what a call with some inputs sees of the history, and of the calls granted before it.
func (h History) Facts(call Call, inputs []int, granted []Call) Facts {
	rows := map[string][][]value.Value{"call": {{value.String(call.Tool), JSON(call.Args)}}}
	for _, input := range inputs {
		rows["input"] = append(rows["input"], []value.Value{value.String(h[input].ID)})
	}
	for i, grant := range granted {
		rows["granted"] = append(rows["granted"], []value.Value{value.String(fmt.Sprint("g", i)), value.String(grant.Tool), JSON(grant.Args)})
	}
	for node := range h.Ancestors(inputs...) {
		for source, own := range h.Rows(node) {
			rows[source] = append(rows[source], own...)
		}
		for earlier := range h.Ancestors(h[node].Inputs...) {
			rows["precedes"] = append(rows["precedes"], []value.Value{value.String(h[earlier].ID), value.String(h[node].ID)})
		}
	}
	return Facts{Rows: rows, Ambient: map[string]value.Value{}}
}
