package why

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/forebear-dev/forebear/datalog/proof"
	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/internal/term"
	"github.com/forebear-dev/forebear/stdlib/vocabulary"
)

const maxPaths = 6

// paths links each node that a proof names to the call. A path passes through the other nodes of the
// proof where it can, so that it follows a recursive rule's own chain and not a short cut that the rule refused.
func (e *explainer) paths(steps []*proof.Step) ([]Path, error) {
	cited := map[int]*proof.Step{}
	var waypoints []int
	ancestry := e.Facts.Scope(schema.Ancestry)
	position := func(id string) (int, bool) {
		at, found := e.History.Position(schema.NodeLog, id)
		return at, found && id != "" && ancestry.Has(at)
	}
	var visit func(step *proof.Step)
	visit = func(step *proof.Step) {
		if at, ok := position(nodeOf(step.Row)); ok && (cited[at] == nil || tellsMore(step, cited[at])) {
			cited[at], waypoints = step, append(waypoints, at)
		}
		for _, row := range step.Skipped {
			for _, column := range row {
				if at, ok := position(column.Text()); ok {
					waypoints = append(waypoints, at)
				}
			}
		}
		for _, inner := range step.Steps {
			visit(inner)
		}
	}
	for _, step := range steps {
		visit(step)
	}
	slices.Sort(waypoints)
	waypoints = slices.Compact(waypoints)

	var paths []Path
	covered := map[int]bool{}
	for _, start := range slices.Sorted(maps.Keys(cited)) {
		if covered[start] || len(paths) == maxPaths {
			continue
		}
		chain, err := e.chain(start, waypoints)
		if err != nil {
			return nil, err
		}
		path, err := e.abridge(chain, cited, covered)
		if err != nil {
			return nil, err
		}
		paths = append(paths, path)
	}
	return paths, nil
}

// tellsMore prefers a condition that holds, and one on a node's content to one on its place in the graph.
func tellsMore(step, other *proof.Step) bool {
	score := func(step *proof.Step) (score int) {
		if !negated(step) && step.Truth == proof.True {
			score += 2
		}
		if step.Row.Source.Shape == schema.Rows {
			score++
		}
		return score
	}
	return score(step) > score(other)
}

// chain is the ids along direct dependencies, from a node by way of the waypoints to an input of the call.
func (e *explainer) chain(from int, waypoints []int) ([]string, error) {
	chain := []string{e.History.ID(schema.NodeLog, from)}
	extend := func(to ...string) error {
		leg, err := e.Path(chain[len(chain)-1], to...)
		if len(leg) > 1 {
			chain = append(chain, leg[1:]...)
		}
		return err
	}
	for _, next := range waypoints {
		if next > from && e.History.Ancestors(next).Has(from) {
			if err := extend(e.History.ID(schema.NodeLog, next)); err != nil {
				return nil, err
			}
			from = next
		}
	}
	return chain, extend(e.inputs()...)
}

func (e *explainer) inputs() (inputs []string) {
	for _, input := range e.Facts.AppendRows(nil, vocabulary.Input) {
		inputs = append(inputs, input.Text())
	}
	return inputs
}

// abridge describes a chain's nodes: all of a short one, and of a long one its ends and those that are cited.
func (e *explainer) abridge(chain []string, cited map[int]*proof.Step, covered map[int]bool) (Path, error) {
	citedIDs := make(map[string]int, len(cited))
	for at := range cited {
		citedIDs[e.History.ID(schema.NodeLog, at)] = at
	}
	maxHops := cmp.Or(e.MaxHops, DefaultMaxHops)
	end := max(maxHops/3, 1)
	var path Path
	skipped := 0
	for i, id := range chain {
		at, isCited := citedIDs[id]
		if len(chain) > maxHops && i >= end && i < len(chain)-end && !isCited {
			skipped++
			continue
		}
		node, err := e.Node(id)
		if err != nil {
			return path, err
		}
		hop := Hop{Skipped: skipped, Node: id, Role: node.Role, Agent: node.Agent, Text: term.Clip(node.Text, maxValueWidth)}
		tools := []string{node.Tool}
		for _, call := range node.Calls {
			tools = append(tools, call.Tool)
		}
		hop.Tool = term.Clip(strings.Join(slices.DeleteFunc(tools, func(tool string) bool { return tool == "" }), ", "), maxValueWidth)
		if isCited {
			step := cited[at]
			hop.Condition, hop.Rule, hop.Place = textOf(step), textOf(&proof.Step{Rule: step.Rule}), e.placeOf(step)
			covered[at] = true
		}
		path.Hops, skipped = append(path.Hops, hop), 0
	}
	return path, nil
}
