package datalog_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/forebear-dev/forebear/datalog"
	"github.com/forebear-dev/forebear/datalog/naive"
	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/internal/posset"
)

// The prelude is a small twin of the real vocabulary, with `result` also in the two scopes that only other
// vocabularies use.
var prelude = func() *schema.Prelude {
	id := schema.Column{Name: "node", Kinds: value.Strings}
	tool := schema.Column{Name: "tool", Kinds: value.Strings, Selects: true}
	json := schema.Column{Name: "args", Kinds: value.JSON | value.Unknowns, Bulky: true}
	large := schema.Column{Name: "text", Kinds: value.Strings, Bulky: true}
	source := func(name string, scope schema.Scope, shape schema.Shape, columns ...schema.Column) schema.Source {
		return schema.Source{Name: name, Scope: scope, Shape: shape, Columns: columns}
	}
	reason := []schema.Column{{Name: "reason", Kinds: value.JSON}}
	two := []value.Kinds{value.Strings, value.Strings}
	return &schema.Prelude{
		Sources: []schema.Source{
			source("call", schema.Requested, schema.Rows, tool, json),
			source("input", schema.Requested, schema.Inputs, id),
			source("config", schema.Configured, schema.Rows, id, schema.Column{Name: "value", Kinds: value.JSON}),
			source("ancestor", schema.Ancestry, schema.Members, id),
			source("message", schema.Ancestry, schema.Rows, id, tool, id, large),
			source("author", schema.Ancestry, schema.Rows, id, id),
			source("result", schema.Ancestry, schema.Rows, id, tool, json, json),
			source("output", schema.Ancestry, schema.Rows, id, tool, json, json),
			source("earlier_result", schema.Earlier, schema.Rows, id, tool, json, json),
			source("any_result", schema.Session, schema.Rows, id, tool, json, json),
			source("parent", schema.Ancestry, schema.Edges, id, large),
			source("precedes", schema.Ancestry, schema.Precedes, id, id),
			source("granted", schema.Ledger, schema.Rows, id, tool, json),
		},
		Outputs: []schema.Output{{Name: "allow"}, {Name: "deny", Columns: reason}, {Name: "ask", Columns: reason}, {Name: "warn", Columns: reason}},
		Functions: []schema.Function{
			{Name: "lower", Params: two[:1], Result: value.Strings, Call: func(args []value.Value) value.Value {
				return value.String(strings.ToLower(args[0].Text()))
			}},
			{Name: "contains", Params: two, Result: value.Bools, Call: func(args []value.Value) value.Value {
				return value.Bool(strings.Contains(args[0].Text(), args[1].Text()))
			}},
			{Name: "path_within", Params: two, Result: value.Bools, Ambient: []string{"cwd"}, Call: func(args []value.Value) value.Value {
				path := args[0].Text()
				if !strings.HasPrefix(path, "/") {
					if path = args[2].Text(); path == "" {
						return value.Unknown("the path is relative")
					}
				}
				return value.Bool(strings.HasPrefix(path, args[1].Text()))
			}},
		},
	}
}()

// A host serves a naive.History, as much of it as has been appended.
type host struct {
	nodes     naive.History
	granted   []naive.Call
	ancestors []posset.Set
	positions map[string]int
	reads     int
}

func (h *host) append(nodes ...naive.Node) {
	for _, node := range nodes {
		if h.positions == nil {
			h.positions = map[string]int{}
		}
		h.positions[node.ID] = len(h.nodes)
		h.ancestors = append(h.ancestors, h.union(node.Inputs).With(len(h.nodes)))
		h.nodes = append(h.nodes, node)
	}
}

func (h *host) union(nodes []int) (set posset.Set) {
	for _, node := range nodes {
		set = posset.Union(set, h.ancestors[node])
	}
	return set
}

func (h *host) Len(log schema.Log) int {
	if log == schema.LedgerLog {
		return len(h.granted)
	}
	return len(h.nodes)
}

func (h *host) ID(log schema.Log, position int) string {
	if log == schema.LedgerLog {
		return fmt.Sprint("g", position)
	}
	return h.nodes[position].ID
}

func (h *host) Position(log schema.Log, id string) (int, bool) {
	if log == schema.LedgerLog {
		position, err := strconv.Atoi(strings.TrimPrefix(id, "g"))
		return position, err == nil && id[0] == 'g' && position < len(h.granted)
	}
	position, found := h.positions[id]
	return position, found
}

func (h *host) Ancestors(position int) posset.Set { return h.ancestors[position] }

func (h *host) AppendRows(dst []value.Value, source, position int, wanted schema.Columns) ([]value.Value, error) {
	h.reads++
	var rows [][]value.Value
	switch name := prelude.Sources[source].Name; {
	case name == "granted":
		grant := h.granted[position]
		rows = [][]value.Value{{value.Entry(h.ID(schema.LedgerLog, position), position), value.String(grant.Tool), naive.JSON(grant.Args)}}
	case h.nodes[position].Filler:
	case strings.HasSuffix(name, "_result"):
		rows = h.nodes.Rows(position)["result"]
	default:
		rows = h.nodes.Rows(position)[name]
	}
	for _, row := range rows {
		for i, cell := range row {
			if !wanted.Has(i) {
				cell = value.Absent()
			}
			dst = append(dst, cell)
		}
	}
	return dst, nil
}

type request struct {
	*host
	call      naive.Call
	inputs    []int
	cwd, past value.Value
}

func (r request) AppendRows(dst []value.Value, source int) []value.Value {
	if prelude.Sources[source].Name == "call" {
		return append(dst, value.String(r.call.Tool), naive.JSON(r.call.Args))
	}
	for _, input := range r.inputs {
		dst = append(dst, value.Entry(r.nodes[input].ID, input))
	}
	return dst
}

func (r request) Ambient(name string) value.Value {
	if name == schema.PastAmbient {
		return r.past
	}
	return r.cwd
}

func (r request) Scope(scope schema.Scope) posset.Set {
	switch scope {
	case schema.Ancestry:
		return r.union(r.inputs)
	case schema.Earlier:
		return r.union(r.parents())
	default:
		var all posset.Set
		for position := range r.Len(scope.Log()) {
			all = all.With(position)
		}
		return all
	}
}

func (r request) parents() (parents []int) {
	for _, input := range r.inputs {
		parents = append(parents, r.nodes[input].Inputs...)
	}
	return parents
}

func (r request) facts() naive.Facts {
	facts := r.nodes.Facts(r.call, r.inputs, r.granted)
	facts.Ambient["cwd"], facts.Ambient[schema.PastAmbient] = r.cwd, r.past
	earlier := r.nodes.Ancestors(r.parents()...)
	for position, node := range r.nodes {
		if node.Filler {
			continue
		}
		rows := r.nodes.Rows(position)["result"]
		if facts.Rows["any_result"] = append(facts.Rows["any_result"], rows...); earlier[position] {
			facts.Rows["earlier_result"] = append(facts.Rows["earlier_result"], rows...)
		}
	}
	return facts
}

func parse(t testing.TB, text string) []*syntax.File {
	t.Helper()
	file, err := syntax.Parse(&syntax.Source{Name: "p.dl", Text: text})
	if err != nil {
		t.Fatal(err)
	}
	return []*syntax.File{file}
}

func compile(t testing.TB, text string) *datalog.Program {
	t.Helper()
	program, err := datalog.Compile(parse(t, text), prelude, datalog.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return program
}

// truths maps the text of each row to whether it is true or unknown.
type truths map[string]naive.Truth

func (all truths) add(name string, row []value.Value, doubtful bool) {
	truth := naive.True
	if doubtful {
		truth = naive.Unknown
	}
	key := fmt.Sprint(name, row)
	all[key] = max(all[key], truth)
}

func decide(t testing.TB, state *datalog.State, r request) truths {
	t.Helper()
	findings, err := state.Decide(t.Context(), r, nil)
	if err != nil {
		t.Fatal(err)
	}
	found := truths{}
	for _, finding := range findings {
		found.add(prelude.Outputs[finding.Output].Name, finding.Values, finding.Doubt != nil)
	}
	return found
}

func realPositions(history naive.History) []int {
	var positions []int
	for position, node := range slices.All(history) {
		if !node.Filler {
			positions = append(positions, position)
		}
	}
	return positions
}
