package server_test

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"connectrpc.com/connect/v2"

	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/rpc/auth"
	"github.com/forebear-dev/forebear/rpc/client"
	pb "github.com/forebear-dev/forebear/rpc/gen/forebear/v1"
	"github.com/forebear-dev/forebear/rpc/servertest"
)

func settle(t *testing.T, c *client.Client, id string, approve bool) error {
	return failure(c.SettleApproval(t.Context(), &pb.SettleApprovalRequest{Id: id, Approve: approve}))
}

const askAlways = `allow :- call(_, _). ask("a person decides") :- call("pay", _).`

// race makes 64 checks at once, and counts those that were allowed.
func race(t *testing.T, session *client.Session, request monitor.Request) (allowed int32) {
	var count atomic.Int32
	var checks sync.WaitGroup
	begin := make(chan struct{})
	for range 64 {
		checks.Go(func() {
			own := request
			own.RequestID = client.NewRequestID()
			<-begin
			if decision, err := session.Check(t.Context(), own); err != nil {
				t.Error(err)
			} else if decision.Allowed() {
				count.Add(1)
			}
		})
	}
	close(begin)
	checks.Wait()
	return count.Load()
}

func TestAnApprovalWorksOnceAmongManyAndAcrossRestarts(t *testing.T) {
	s := start(t, askAlways)
	restart := func() *client.Session {
		s.Stop()
		s = servertest.Start(t, servertest.Options{Policy: askAlways, Data: string(s.Data)})
		return s.Agent.Attach("s")
	}
	session := open(t, s.Agent, "s", hello)
	for _, restartFirst := range []bool{false, true} {
		ok(settle(t, s.Admin, expect(t, session, largePayment, monitor.Ask).Approval, true))
		if restartFirst {
			session = restart()
		}
		if allowed := race(t, session, largePayment); allowed != 1 {
			t.Errorf("%d checks were allowed, want 1", allowed)
		}
		session = restart()
		if allowed := race(t, session, largePayment); allowed != 0 {
			t.Errorf("after a restart, %d more were allowed", allowed)
		}
	}
}

func TestAGrantIsMadeOnceAmongMany(t *testing.T) {
	if allowed := race(t, open(t, start(t, payments).Agent, "s", hello), smallPayment); allowed != 1 {
		t.Errorf("%d checks were allowed, want 1", allowed)
	}
}

func TestAnApprovalIsBoundAndNeedsAnotherPrincipal(t *testing.T) {
	s := start(t, payments)
	both := s.As(tenant, "both", auth.Agent, auth.Approver)
	session := open(t, both, "s", hello, monitor.Event{ID: "m2", Role: "user"})
	id := expect(t, session, largePayment, monitor.Ask).Approval
	pending := must(s.Admin.ListApprovals(t.Context(), &pb.ListApprovalsRequest{})).Approvals
	if len(pending) != 1 || pending[0].Id != id || pending[0].Call.ArgsJson != largePayment.Args || pending[0].Requester != "both" || pending[0].Reasons[0].RuleId != "policy.dl:4" {
		t.Fatalf("pending: %v", pending)
	}
	expectCode(t, "its own approval", settle(t, both, id, true), connect.CodePermissionDenied)
	ok(settle(t, s.As(tenant, "person", auth.Approver), id, true))
	expectCode(t, "settling twice", settle(t, s.Admin, id, false), connect.CodeFailedPrecondition)

	otherArgs, otherInputs, dryRun, retried := largePayment, largePayment, largePayment, largePayment
	otherArgs.Args, otherInputs.Inputs, dryRun.DryRun, retried.RequestID = `{"id":"8","amount":501}`, []string{"m2"}, true, "r1"
	expect(t, session, otherArgs, monitor.Ask)
	expect(t, session, otherInputs, monitor.Ask)
	expect(t, open(t, both, "other", hello), largePayment, monitor.Ask)
	must(session.Check(t.Context(), dryRun))
	for range 2 {
		expect(t, session, retried, monitor.Allow)
	}
	expect(t, session, largePayment, monitor.Deny)
}

func TestAnApprovalNeverOverridesADenial(t *testing.T) {
	s := start(t, payments)
	session := open(t, s.Agent, "s", hello)
	ok(settle(t, s.Admin, expect(t, session, largePayment, monitor.Ask).Approval, true))
	expect(t, session, monitor.Request{Tool: "pay", Args: `{"id":"8","amount":1}`}, monitor.Allow)
	expect(t, session, largePayment, monitor.Deny)
}

func TestAnApprovalExpires(t *testing.T) {
	var later atomic.Int64
	s := servertest.Start(t, servertest.Options{Policy: askAlways, Monitor: monitor.Options{
		Now: func() time.Time { return time.Now().Add(time.Duration(later.Load())) },
	}})
	session := open(t, s.Agent, "s", hello)
	id := expect(t, session, largePayment, monitor.Ask).Approval
	ok(settle(t, s.Admin, id, true))
	later.Store(int64(monitor.DefaultApprovalTTL + time.Minute))
	if again := expect(t, session, largePayment, monitor.Ask).Approval; again == id {
		t.Error("the expired approval is pending again")
	}
}

func TestWaitingForAnApprover(t *testing.T) {
	ctx, s := t.Context(), start(t, askAlways)
	for approve, want := range map[bool]monitor.Verdict{true: monitor.Allow, false: monitor.Deny} {
		session := open(t, s.Agent, "", hello)
		decided := make(chan monitor.Decision)
		go func() { decided <- must(session.CheckAndWait(ctx, smallPayment, time.Minute)) }()
		var pending []*pb.Approval
		eventually(t, "the call is pending", func() bool {
			pending = must(s.Admin.ListApprovals(ctx, &pb.ListApprovalsRequest{Session: session.ID()})).Approvals
			return len(pending) > 0
		})
		ok(session.Record(ctx, monitor.Event{ID: "meanwhile", Role: "user"}))
		ok(settle(t, s.Admin, pending[0].Id, approve))
		if got := <-decided; got.Verdict != want {
			t.Errorf("got %+v, want %v", got, want)
		}
	}
	if decision := must(open(t, s.Agent, "", hello).CheckAndWait(ctx, smallPayment, 20*time.Millisecond)); decision.Verdict != monitor.Ask {
		t.Errorf("with no approver, got %+v", decision)
	}
}
