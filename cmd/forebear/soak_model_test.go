//go:build unix

package main

import (
	"fmt"

	"github.com/forebear-dev/forebear/monitor"
)

const (
	soakBudget      = 1000
	soakSmallRefund = 2
)

// soakPolicy names its version in a warning, so that a check which races a reload still has one right answer.
func soakPolicy(version int64) string {
	return fmt.Sprintf(`allow :- call(tool, _), tool in ["send_email", "pay", "buy", "refund"].
warn("%d") :- call(_, _).

untrusted :- output(_, "fetch_page", _, _).
secret    :- output(_, "read_file", file, _), path_within(file.path, %q).
deny("toxic flow") :-
    call("send_email", mail), untrusted, secret, address in addresses(mail.to), !ends_with(address, "@acme.example").

approved(id) :- result(_, "approve", a, _), id = a.id.
deny("not approved") :- call("pay", p), !approved(p.id).
deny("already paid") :- call("pay", p), granted(_, "pay", earlier), earlier.id = p.id.

deny("over budget") :- call("buy", b), spent = sum g.amount : { granted(_, "buy", g) }, spent + b.amount > %d.
ask("a person decides") :- call("refund", r), r.amount > %d.
`, version, soakSecretFolder(version), soakBudget, soakSmallRefund)
}

// soakSecretFolder changes with each reload, and so does the meaning of all the history before it.
func soakSecretFolder(version int64) string { return fmt.Sprint("/srv/", version%2) }

// A soakModel is soakPolicy over one session in plain Go. It shares no logic with the engine, and holds only
// what the server acknowledged.
type soakModel struct {
	id        string
	nodes     []soakNode
	paid      map[int]bool
	spent     int
	approvals map[soakCall]soakApproval
	decisions []soakDecision
}

type soakNode struct {
	parents []int
	tool    string // Empty for a message.
	failed  bool
	folder  string // Of read_file.
	invoice int    // Of approve.
	size    int    // Of its text.
}

type soakCall struct {
	tool    string
	input   int
	number  int  // The invoice or the amount.
	outside bool // Of send_email.
}

type soakApproval struct{ id, state string }

// A soakDecision must be in the log if it is durable. Any other may be lost to a kill.
type soakDecision struct {
	request string
	verdict monitor.Verdict
	kills   int64 // The count before it was asked for.
	durable bool
}

// inAncestry reports whether a node, or anything that it depends on, matches.
func (m *soakModel) inAncestry(from int, matches func(soakNode) bool) bool {
	reached := make([]bool, from+1)
	reached[from] = true
	for at := from; at >= 0; at-- {
		if !reached[at] {
			continue
		}
		if matches(m.nodes[at]) {
			return true
		}
		for _, parent := range m.nodes[at].parents {
			reached[parent] = true
		}
	}
	return false
}

// decide gives a call's verdict and its cause, and makes the grant.
func (m *soakModel) decide(call soakCall, version int64) (monitor.Verdict, string) {
	switch call.tool {
	case "send_email":
		untrusted := m.inAncestry(call.input, func(n soakNode) bool { return n.tool == "fetch_page" })
		secret := m.inAncestry(call.input, func(n soakNode) bool { return n.tool == "read_file" && n.folder == soakSecretFolder(version) })
		if untrusted && secret && call.outside {
			return monitor.Deny, "toxic flow"
		}
	case "pay":
		if !m.inAncestry(call.input, func(n soakNode) bool { return n.tool == "approve" && !n.failed && n.invoice == call.number }) {
			return monitor.Deny, "not approved"
		}
		if m.paid[call.number] {
			return monitor.Deny, "already paid"
		}
		m.paid[call.number] = true
	case "buy":
		if m.spent+call.number > soakBudget {
			return monitor.Deny, "over budget"
		}
		m.spent += call.number
	case "refund":
		switch state := m.approvals[call].state; {
		case call.number <= soakSmallRefund:
		case state == "approved":
			delete(m.approvals, call)
			return monitor.Allow, "approved refund"
		case state == "rejected":
			return monitor.Deny, "rejected the request"
		default:
			return monitor.Ask, "a person decides"
		}
	}
	return monitor.Allow, call.tool
}

// settleLog notes that a write was acknowledged, which puts the decisions before it on disk unless a kill came between.
func (m *soakModel) settleLog(kills int64) {
	for at := len(m.decisions) - 1; at >= 0 && m.decisions[at].kills == kills && kills%2 == 0; at-- {
		m.decisions[at].durable = true
	}
}

// soakMustSee are the counts without which a run has not tested what it claims to.
var soakMustSee = []string{
	"allow: send_email", "allow: pay", "allow: buy", "allow: approved refund", "ask: a person decides",
	"deny: toxic flow", "deny: not approved", "deny: already paid", "deny: over budget", "deny: rejected the request",
	"calls retried after a restart", "grants repeated under one request id", "evictions since the last restart",
	"canaries in their own tenant's answers", "log lines searched", "queries", "reads refused to outsiders",
}
