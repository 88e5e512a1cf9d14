package monitor

import (
	"testing"
	"time"
)

const askFirst = allowAll + `ask("large") :- call("pay", p), p.amount > 100.
deny("frozen") :- call("pay", _), context("frozen", true).
`

func approvalSetup(t *testing.T) (*Session, Tenant, *clock, Request) {
	c := new(clock)
	m := open(t, "", Options{Policy: policyOf(askFirst), Now: c.now})
	s := must(m.Session("s"))
	noError(s.Record(ctx, said("m1", ""), said("m2", "")))
	request := pay("7", 500)
	request.Caller, request.Inputs = "agent", []string{"m1", "m2"}
	return s, m.Tenant(""), c, request
}

func TestAnApprovalIsBoundToTheExactCall(t *testing.T) {
	s, tenant, c, request := approvalSetup(t)
	asked := wantVerdict(t, s, request, Ask, "large")
	wantEqual(t, wantVerdict(t, s, request, Ask, "large").Approval, asked.Approval)
	request.Time = c.now()
	wantEqual(t, collect(tenant.Approvals(Pending, "")), []Approval{{
		ID: asked.Approval, Session: "s", State: Pending, Request: request, Reasons: asked.Reasons, Decision: asked.Seq,
		Created: c.now(), Expires: c.now().Add(DefaultApprovalTTL),
	}})

	wantError(t, failure(tenant.Approve(asked.Approval, "agent", "")), ErrSelfApproval)
	wantError(t, failure(tenant.Approve(asked.Approval, "", "")), ErrInvalid)
	wantError(t, failure(s.monitor.Tenant("other").Approve(asked.Approval, "boss", "")), ErrNotFound)
	wantEqual(t, must(tenant.Approve(asked.Approval, "boss", "fine")).State, Approved)
	wantError(t, failure(tenant.Reject(asked.Approval, "boss", "")), ErrConflict)

	for _, change := range []func(*Request){
		func(r *Request) { r.Args = pay("7", 501).Args },
		func(r *Request) { r.Inputs = []string{"m1"} },
		func(r *Request) { r.Caller = "boss" },
		func(r *Request) { r.Agent = "another" },
		func(r *Request) { r.Context = contextOf(`{"cwd":"/"}`) },
	} {
		changed := request
		change(&changed)
		wantVerdict(t, s, changed, Ask, "large")
	}
	elsewhere := request
	elsewhere.Events = []Event{said("m1", ""), said("m2", "")}
	wantVerdict(t, must(s.monitor.Session("other")), elsewhere, Ask, "large")

	frozen, dry := request, request
	frozen.Context, dry.DryRun = contextOf(`{"frozen":true}`), true
	wantVerdict(t, s, frozen, Deny, "frozen")
	wantVerdict(t, s, dry, Allow)
	wantEqual(t, countGrants(s), "0")

	request.Args, request.Inputs = `{"amount":5e2,"id":"7"}`, []string{"m2", "m1"}
	wantEqual(t, wantVerdict(t, s, request, Allow).Approval, asked.Approval)
	wantEqual(t, must(tenant.Approval(asked.Approval)).State, Used)
	wantEqual(t, countGrants(s), "1")
	if again := wantVerdict(t, s, request, Ask, "large"); again.Approval == asked.Approval {
		t.Error("a used approval is pending again")
	}
}

func TestApprovalsExpire(t *testing.T) {
	s, tenant, c, request := approvalSetup(t)
	unanswered := wantVerdict(t, s, request, Ask, "large").Approval
	c.advance(DefaultApprovalTTL)
	wantError(t, failure(tenant.Approve(unanswered, "boss", "")), ErrConflict)

	unused := must(tenant.Approve(wantVerdict(t, s, request, Ask, "large").Approval, "boss", "")).ID
	request.Time = c.now() // A request's own time cannot keep an approval alive.
	c.advance(DefaultApprovalTTL)
	rejected := wantVerdict(t, s, request, Ask, "large").Approval
	expired := collect(tenant.Approvals(Expired, ""))
	wantEqual(t, []string{expired[0].ID, expired[1].ID}, []string{unanswered, unused})

	must(tenant.Reject(rejected, "boss", "too much"))
	c.advance(time.Minute)
	wantVerdict(t, s, request, Deny, "boss rejected the request: too much", "large")
	c.advance(DefaultApprovalTTL)
	wantVerdict(t, s, request, Ask, "large")
}

func TestADryRunAsksNobody(t *testing.T) {
	s, tenant, _, request := approvalSetup(t)
	request.DryRun = true
	wantEqual(t, wantVerdict(t, s, request, Ask, "large").Approval, "")
	wantEqual(t, len(collect(tenant.Approvals("", ""))), 0)
}

func TestApprovalsNeedNoDecisionLog(t *testing.T) {
	m := open(t, "", Options{Policy: policyOf(askFirst), NoDecisionLog: true})
	s := must(m.Session("s"))
	must(m.Tenant("").Approve(wantVerdict(t, s, pay("7", 500), Ask, "large").Approval, "boss", ""))
	wantVerdict(t, s, pay("7", 500), Allow)
	wantVerdict(t, s, pay("7", 500), Ask, "large")
	wantEqual(t, countGrants(s), "1")
}
