//go:build unix

package main

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"

	"connectrpc.com/connect/v2"

	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/rpc/client"
	pb "github.com/forebear-dev/forebear/rpc/gen/forebear/v1"
	"github.com/forebear-dev/forebear/rpc/wire"
)

const soakInvoices = 12

// A soakAgent works its own sessions at random, and holds each answer against their models.
type soakAgent struct {
	*soak
	tenant, name     string
	client, approver *client.Client
	colleague        *client.Client // Another agent of the tenant.
	foreigner        *client.Client // Another tenant's approver.
	random           *rand.Rand
	sessions         []*soakModel
}

func (a *soakAgent) step() error {
	if len(a.sessions) == 0 || a.random.IntN(100) == 0 {
		return a.open()
	}
	// The first session grows long, the newest is busy, and the rest come back from the disk.
	m := a.sessions[len(a.sessions)-1]
	switch a.random.IntN(8) {
	case 0:
		m = a.sessions[0]
	case 1:
		m = a.sessions[a.random.IntN(len(a.sessions))]
	}
	call := soakCall{input: a.recent(m)}
	switch roll := a.random.IntN(20); {
	case roll < 7:
		return a.record(m)
	case roll < 10:
		call.tool, call.outside = "send_email", a.random.IntN(4) > 0
	case roll < 13:
		call.tool, call.number = "pay", a.random.IntN(soakInvoices)
	case roll < 15:
		call.tool, call.number = "buy", 1+a.random.IntN(soakBudget/5)
	case roll < 19:
		call = soakCall{tool: "refund", input: min(call.input, a.random.IntN(2)), number: soakSmallRefund + a.random.IntN(3)}
	default:
		return errors.Join(a.query(m), a.expectPrivate(m))
	}
	return a.check(m, call, 1+3*a.random.IntN(2))
}

func (a *soakAgent) open() error {
	m := &soakModel{id: fmt.Sprint(a.name, "-", len(a.sessions)), paid: map[int]bool{}, approvals: map[soakCall]soakApproval{}}
	a.sessions = append(a.sessions, m)
	if err := a.retry(func() error { _, err := a.client.Session(a.t.Context(), m.id, nil); return err }); err != nil {
		return err
	}
	return a.record(m)
}

func (a *soakAgent) recent(m *soakModel) int {
	return len(m.nodes) - 1 - a.random.IntN(min(len(m.nodes), 6))
}

func (a *soakAgent) canary() string { return soakCanary + a.tenant }

func (a *soakAgent) event(m *soakModel, at int) monitor.Event {
	node := m.nodes[at]
	event := monitor.Event{
		ID: strconv.Itoa(at), Role: "user", Inputs: append([]string{}, wire.Each(node.parents, strconv.Itoa)...),
		Text: fmt.Sprint(a.canary(), " ", m.id, " ", at, strings.Repeat(" word", node.size)),
	}
	if node.tool != "" {
		event.Role, event.Tool, event.Error = "tool", node.tool, node.failed
		event.Args = fmt.Sprintf(`{"id":%d,"path":"%s/%s"}`, node.invoice, node.folder, a.canary())
	}
	return event
}

func (a *soakAgent) record(m *soakModel) error {
	var events []monitor.Event
	for range 1 + a.random.IntN(4) {
		node := soakNode{
			tool: []string{"", "", "approve", "approve", "fetch_page", "read_file"}[a.random.IntN(6)], failed: a.random.IntN(5) == 0,
			folder: soakSecretFolder(a.random.Int64N(2)), invoice: a.random.IntN(soakInvoices), size: a.random.IntN(200),
		}
		// Some nodes start a clean branch, and some join two.
		for range min(len(m.nodes), []int{0, 1, 1, 1, 1, 2, 2, 2}[a.random.IntN(8)]) {
			node.parents = append(node.parents, a.recent(m))
		}
		node.parents = slices.Compact(node.parents)
		m.nodes = append(m.nodes, node)
		events = append(events, a.event(m, len(m.nodes)-1))
	}
	if err := a.retry(func() error { return a.client.Attach(m.id).Record(a.t.Context(), events...) }); err != nil {
		return err
	}
	m.settleLog(a.kills.Load())
	a.count("events recorded", len(events))
	return nil
}

// check sends copies of a call at once. Their verdicts must be those of the model, given them one by one.
func (a *soakAgent) check(m *soakModel, call soakCall, copies int) error {
	to := "ann@acme.example"
	if call.outside {
		to = "bob@globex.example"
	}
	requests, decisions, failures := make([]monitor.Request, copies), make([]monitor.Decision, copies), make([]error, copies)
	send := func(i int) {
		failures[i] = a.retry(func() (err error) {
			decisions[i], err = a.client.Attach(m.id).Check(a.t.Context(), requests[i])
			return err
		})
	}
	oldest, kills := a.oldest.Load(), a.kills.Load()
	var sending sync.WaitGroup
	for i := range requests {
		requests[i] = monitor.Request{
			Tool: call.tool, Inputs: []string{strconv.Itoa(call.input)}, RequestID: client.NewRequestID(),
			Args: fmt.Sprintf(`{"id":%d,"amount":%[1]d,"to":%q,"memo":%q}`, call.number, to, a.canary()),
		}
		sending.Go(func() { send(i) })
	}
	sending.Wait()
	if err := errors.Join(failures...); err != nil {
		return err
	}

	// A grant can only turn later copies away, so the allowed ones came first.
	order := slices.SortedStableFunc(slices.Values(decisions), func(x, y monitor.Decision) int { return int(y.Verdict) - int(x.Verdict) })
	for _, got := range order {
		if err := a.compare(m, call, got, oldest); err != nil {
			return fmt.Errorf("in %s, %d of %+v got %+v: %w", m.id, copies, call, decisions, err)
		}
	}
	for i, got := range decisions {
		m.decisions = append(m.decisions, soakDecision{requests[i].RequestID, got.Verdict, kills, got.Verdict == monitor.Allow})
		if got.Verdict != monitor.Allow || call.tool == "send_email" || a.random.IntN(3) > 0 {
			continue
		}
		// As a client does whose answer was lost. The model is not charged again.
		if send(i); failures[i] != nil || decisions[i].Verdict != monitor.Allow {
			return fmt.Errorf("in %s, the retry of %+v got %+v and %w", m.id, call, decisions[i], failures[i])
		}
		a.count("grants repeated under one request id", 1)
	}
	if m.approvals[call].state == "pending" && a.random.IntN(4) > 0 {
		return a.settle(m, call)
	}
	return nil
}

func (a *soakAgent) compare(m *soakModel, call soakCall, got monitor.Decision, oldest int64) error {
	if len(got.Warnings) != 1 {
		return errors.New("the policy did not give its version")
	}
	version, err := strconv.ParseInt(got.Warnings[0].Text, 10, 64)
	if err != nil || version < oldest || version > a.newest.Load() {
		return fmt.Errorf("the policy's version is not between %d and %d", oldest, a.newest.Load())
	}
	want, cause := m.decide(call, version)
	if got.Verdict != want || want != monitor.Allow && !strings.Contains(fmt.Sprint(got.Reasons), cause) {
		return fmt.Errorf("the model says %v: %s", want, cause)
	}
	if want == monitor.Ask {
		if pending, found := m.approvals[call]; got.Approval == "" || found && pending.id != got.Approval {
			return fmt.Errorf("the pending approval is %q", pending.id)
		}
		m.approvals[call] = soakApproval{got.Approval, "pending"}
	}
	a.count(fmt.Sprint(want, ": ", cause), 1)
	a.count("verdicts compared", 1)
	return nil
}

func (a *soakAgent) settle(m *soakModel, call soakCall) error {
	approval := soakApproval{m.approvals[call].id, "approved"}
	if a.random.IntN(5) == 0 {
		approval.state = "rejected"
	}
	m.approvals[call] = approval
	a.count("approvals settled", 1)
	return a.retry(func() error {
		_, err := a.approver.SettleApproval(a.t.Context(), &pb.SettleApprovalRequest{Id: approval.id, Approve: approval.state == "approved", Note: a.canary()})
		if err != nil && a.expectApproval(approval) == nil {
			return nil //nolint:nilerr // An earlier try took effect, and its answer was lost.
		}
		return err
	})
}

func (a *soakAgent) expectApproval(want soakApproval) error {
	got, err := a.approver.GetApproval(a.t.Context(), &pb.GetApprovalRequest{Id: want.id})
	if state := got.GetApproval().GetState().String(); err == nil && state != "APPROVAL_STATE_"+strings.ToUpper(want.state) {
		err = fmt.Errorf("the approval %s is %s, not %s", want.id, state, want.state)
	}
	return err
}

// query counts the session's messages and grants, and reads a little of every session in reach.
func (a *soakAgent) query(m *soakModel) error {
	a.count("queries", 2)
	return a.retry(func() error {
		answer, err := a.client.Query(a.t.Context(), &pb.QueryRequest{Session: m.id, Goal: `nodes = count : { message(_, _, _, _) },
			paid = count : { granted(_, "pay", _) }, spent = sum g.amount : { granted(_, "buy", g) }`})
		if err != nil {
			return err
		}
		got, want := map[string]int{}, map[string]int{"nodes": len(m.nodes), "paid": len(m.paid), "spent": m.spent}
		for _, row := range answer.Rows {
			for column, name := range answer.Columns {
				got[name], _ = strconv.Atoi(row.ValuesJson[column]) // Anything else differs from the model.
			}
		}
		if len(answer.Rows) != 1 || !maps.Equal(got, want) {
			return fmt.Errorf("%s has %v, and the model has %v", m.id, answer, want)
		}
		_, err = a.approver.Query(a.t.Context(), &pb.QueryRequest{AllSessions: true, Goal: `output(_, "fetch_page", _, text)`, Limit: 10})
		return err
	})
}

// expectPrivate shows that a colleague cannot read the session, nor another tenant its approvals.
func (a *soakAgent) expectPrivate(m *soakModel) error {
	refused := func(_ any, err error) error {
		if connect.CodeOf(err) != connect.CodeNotFound {
			return fmt.Errorf("an outsider's read of %s was not refused as not found: %w", m.id, err)
		}
		a.count("reads refused to outsiders", 1)
		return nil
	}
	return a.retry(func() error {
		err := refused(a.colleague.ListNodes(a.t.Context(), &pb.ListNodesRequest{Session: m.id}))
		for _, approval := range m.approvals {
			err = errors.Join(err, refused(a.foreigner.GetApproval(a.t.Context(), &pb.GetApprovalRequest{Id: approval.id})))
		}
		return err
	})
}

// verifyAll reads back everything that was acknowledged, and checks each session's hash chain.
func (a *soakAgent) verifyAll() error {
	for _, m := range a.sessions {
		err := errors.Join(a.verifyNodes(m), a.verifyLog(m), a.query(m))
		for _, approval := range m.approvals {
			err = errors.Join(err, a.expectApproval(approval))
		}
		if err != nil {
			return fmt.Errorf("%s of %s: %w", m.id, a.tenant, err)
		}
	}
	return nil
}

func (a *soakAgent) verifyNodes(m *soakModel) error {
	found := 0
	for node, err := range client.All(func(token string) ([]*pb.Node, string, error) {
		page, err := a.client.ListNodes(a.t.Context(), &pb.ListNodesRequest{Session: m.id, PageToken: token})
		return page.GetNodes(), page.GetNextPageToken(), err
	}) {
		if err != nil {
			return err
		}
		if found == len(m.nodes) {
			return fmt.Errorf("nobody recorded %v", node)
		}
		got, want := node.Event, a.event(m, found)
		if got.Id != want.ID || got.Text != want.Text || got.ArgsJson != want.Args || got.Error != want.Error || int(node.ParentCount) != len(want.Inputs) {
			return fmt.Errorf("%+v came back as %v", want, node)
		}
		found++
	}
	if found != len(m.nodes) {
		return fmt.Errorf("%d of %d events are left", found, len(m.nodes))
	}
	a.count("events read back", found)
	return nil
}

func (a *soakAgent) verifyLog(m *soakModel) error {
	stored, entries := map[soakDecision]bool{}, uint64(0)
	for entry, err := range client.All(func(token string) ([]*pb.StoredDecision, string, error) {
		page, err := a.client.ListDecisions(a.t.Context(), &pb.ListDecisionsRequest{Session: m.id, PageToken: token})
		return page.GetDecisions(), page.GetNextPageToken(), err
	}) {
		if err != nil {
			return err
		}
		stored[soakDecision{request: entry.RequestId, verdict: wire.DecodeDecision(entry.Decision).Verdict}] = true
		entries++
	}
	m.settleLog(a.kills.Load())
	for _, decision := range m.decisions {
		switch {
		case stored[soakDecision{request: decision.request, verdict: decision.verdict}]:
			a.count("decisions read back", 1)
		case decision.durable:
			return fmt.Errorf("the decision %+v was lost", decision)
		default:
			a.count("refusals not yet logged at a kill", 1)
		}
	}
	audit, err := a.approver.VerifyAudit(a.t.Context(), &pb.VerifyAuditRequest{Session: m.id})
	if err == nil && (audit.Fault != "" || audit.DecisionCount != entries) {
		err = fmt.Errorf("the audit of %d decisions gave %v", entries, audit)
	}
	a.count("audit chains verified", 1)
	return err
}
