// Package why explains a verdict: the rules behind it, the facts behind those, and the messages that
// lead from each fact to the call. An explanation is rebuilt on request, so it costs a check nothing.
package why

// An Explanation says why one check got its verdict. Its strings quote messages and arguments, so
// whoever shows them must escape them, as Write does.
type Explanation struct {
	Verdict  string   `json:"verdict"`
	Session  string   `json:"session,omitempty"`
	Decision uint64   `json:"decision,omitzero"` // Zero for a hypothetical call.
	Action   string   `json:"action"`            // The tool and its arguments, or the method and URL.
	Inputs   []string `json:"inputs"`            // The last hundred, if it has more.
	Causes   []Cause  `json:"causes"`            // Those that decided the verdict come first.
}

// A Cause is one row of deny, ask, allow, warn or suggest, or the lack of an allow.
type Cause struct {
	Effect string `json:"effect"` // The relation's name. The lack of an allow is a deny.
	Reason string `json:"reason"`

	// Summary has a sentence for each near miss: "a.amount is 120 in m3; p.amount is 121 in this call".
	Summary []string `json:"summary,omitempty"`

	// Proof is the rule that fired, or the allow rules that came nearest to it. It is empty where no
	// rule decided, as for arguments that are not JSON.
	Proof []Step `json:"proof,omitempty"`

	// Paths lead from the nodes that the proof rests on to the call.
	Paths []Path `json:"paths,omitempty"`
}

// A Step is a rule, with its conditions under Steps, or a condition, with the rules that settle it.
type Step struct {
	Truth  string  `json:"truth"` // "true", "false", "unknown" or "untried".
	IsRule bool    `json:"is_rule,omitzero"`
	Text   string  `json:"text"`           // The condition, or the rule's head.
	Place  Place   `json:"place,omitzero"` // Where it is written.
	Node   string  `json:"node,omitempty"` // The node that supplies the fact.
	Values []Value `json:"values,omitempty"`
	Note   string  `json:"note,omitempty"`
	Steps  []Step  `json:"steps,omitempty"`
}

// A Place is a line of a policy.
type Place struct {
	File string `json:"file"`
	Line int    `json:"line"`
}

// A Value is what one expression of a condition stood for.
type Value struct {
	Name string `json:"name"`
	Text string `json:"text"` // As a policy would write it, and cut short if it is long.
}

// A Path is a chain of dependencies. It starts at a node that a proof rests on and ends at an input of
// the call.
type Path struct {
	Hops []Hop `json:"hops"`
}

// A Hop is one node of a Path.
type Hop struct {
	// Skipped counts the nodes left out before this one. If it is zero, the hop before is a direct input.
	Skipped int `json:"skipped,omitzero"`

	Node  string `json:"node"`
	Role  string `json:"role"`
	Agent string `json:"agent,omitempty"`
	Tool  string `json:"tool,omitempty"` // The tool that it calls or answers.
	Text  string `json:"text,omitempty"` // The start of the message.

	// Condition is what the node satisfies in the proof, and Rule is the head of the rule that has that
	// condition, at Place. All three are empty for a node that only passes the dependency on.
	Condition string `json:"condition,omitempty"`
	Rule      string `json:"rule,omitempty"`
	Place     Place  `json:"place,omitzero"`
}
