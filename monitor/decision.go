package monitor

import (
	"fmt"
	"strings"
)

// A Verdict is the answer to a Request. The zero Verdict is Deny, and a lower one is stricter.
type Verdict uint8

// The verdicts.
const (
	Deny Verdict = iota
	Ask
	Allow
)

var verdictNames = [...]string{"deny", "ask", "allow"}

// String is "deny", "ask" or "allow".
func (v Verdict) String() string { return verdictNames[v] }

// MarshalText implements encoding.TextMarshaler.
func (v Verdict) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// A Reason is the text of one finding, and the rule that gave it.
type Reason struct {
	Text string
	File string // Empty if no rule gave it.
	Line int
}

// String is the text, then the rule's place in brackets.
func (r Reason) String() string {
	if r.File == "" {
		return r.Text
	}
	return fmt.Sprintf("%s (%s:%d)", r.Text, r.File, r.Line)
}

// An Outcome is what policies say about a request.
type Outcome struct {
	Verdict     Verdict
	Reasons     []Reason // Why the verdict is Deny or Ask. Empty for Allow.
	Warnings    []Reason
	Suggestions []Reason
	Credentials []string // What the monitor's own policy adds to an allowed HTTP request.
}

// A Decision is the answer to a check. The zero Decision denies.
type Decision struct {
	Outcome

	// Seq is the decision's number in its session's log, from 1. It is 0 if the log is off.
	Seq uint64

	// Approval is the id of the approval that an Ask waits for, an Allow spent, or a Deny was refused.
	Approval string

	// Shadow is what the shadow policy said, if there is one.
	Shadow *Outcome
}

// Allowed reports whether the action may run.
func (o Outcome) Allowed() bool { return o.Verdict == Allow }

// Summary is the reasons and suggestions in one line, as a model whose call was stopped is told them.
func (o Outcome) Summary() string {
	var texts []string
	for _, reason := range o.Reasons {
		texts = append(texts, reason.Text)
	}
	for _, suggestion := range o.Suggestions {
		texts = append(texts, "suggestion: "+suggestion.Text)
	}
	return strings.Join(texts, "; ")
}

// An Entry is a stored decision, with all that is needed to derive it again.
type Entry struct {
	Decision

	// Request has its Time and default Inputs filled in, and no Events.
	Request Request

	// Nodes is the number of nodes that the session had. The grants that the decision saw are those
	// that follow from these nodes and the earlier entries.
	Nodes int

	// The hashes of the policies in force, for Monitor.StoredPolicy. Each is empty if there was none.
	Policy, SessionPolicy, ShadowPolicy string

	// Hash covers this entry and every earlier one of the session, in hexadecimal.
	Hash string
}
