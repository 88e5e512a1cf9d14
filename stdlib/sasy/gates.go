package sasy

import (
	"slices"

	"github.com/forebear-dev/forebear/datalog/syntax"
)

// A gate is a relation by which a SASY policy says when its ancestry is worth computing. Here gates save
// nothing, but they keep their meaning: while one is false, the relation that it guards is empty.
const (
	dependsGate   = "CurrentDependsPolicyRelevant"
	reachableGate = "ReachableFromPolicyRelevant"
)

// Gates names the gate of each relation that the policy's gate rules can empty.
func Gates(lowered []*syntax.File) map[string]string {
	defined, readsReachable := map[string]bool{}, false
	for _, file := range lowered {
		for _, rule := range file.Rules {
			if file.Source.Name != PreludeName {
				defined[rule.Head.Name], readsReachable = true, readsReachable || reads(rule.Body, reachableFrom)
			}
		}
	}
	gates := map[string]string{}
	if defined[reachableGate] {
		gates[reachableFrom] = reachableGate
	}
	// ReachableFrom's gate opens the other, and is itself open if the policy reads it with no gate rule.
	if defined[dependsGate] && (defined[reachableGate] || !readsReachable) {
		gates[currentDepends] = dependsGate
	}
	return gates
}

// applyGates puts each gate beside every use of the relation that it guards. The last file is the prelude.
func applyGates(lowered []*syntax.File) {
	// This one is gated where it is used, so that its own rule speaks of one node alone and can be indexed.
	const toolResultField = "ToolResultField"
	gates := Gates(lowered)
	if gate := gates[currentDepends]; gate != "" {
		gates[toolResultField] = gate
	}
	for _, file := range lowered {
		file.Rules = slices.Clone(file.Rules)
		for i, rule := range file.Rules {
			if len(gates) > 0 && rule.Body != nil && rule.Head.Name != toolResultField {
				file.Rules[i] = rule.With(rule.Head, gated(rule.Body, gates).(syntax.Cond))
			}
		}
	}
	prelude := lowered[len(lowered)-1]
	r := maker(prelude.Rules[0])
	if gates[currentDepends] == "" {
		prelude.Rules = append(prelude.Rules, r.With(r.Atom(dependsGate)))
	} else if gates[reachableFrom] != "" {
		prelude.Rules = append(prelude.Rules, r.With(r.Atom(dependsGate), r.Atom(reachableGate)))
	}
}

func gated(node syntax.Node, gates map[string]string) syntax.Node {
	if atom, ok := node.(*syntax.Atom); ok && gates[atom.Name] != "" {
		return syntax.AllOf(&syntax.Atom{Pos: atom.Pos, Name: gates[atom.Name]}, atom)
	}
	built := syntax.Rebuild(node, func(child syntax.Node) syntax.Node { return gated(child, gates) })
	if all, ok := built.(*syntax.And); ok {
		all.Conds = syntax.Conjuncts(all)
	}
	return built
}
