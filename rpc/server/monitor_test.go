package server_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connectproto"
	"google.golang.org/protobuf/proto"

	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/rpc/client"
	pb "github.com/forebear-dev/forebear/rpc/gen/forebear/v1"
	"github.com/forebear-dev/forebear/rpc/gen/forebear/v1/forebearv1connect"
	"github.com/forebear-dev/forebear/rpc/servertest"
	"github.com/forebear-dev/forebear/rpc/wire"
)

func nodeIDs(nodes []*pb.Node) []string {
	return wire.Each(nodes, func(node *pb.Node) string { return node.Event.Id })
}

func TestASessionsLife(t *testing.T) {
	ctx, s := t.Context(), start(t, payments)
	opened := must(s.Agent.OpenSession(ctx, &pb.OpenSessionRequest{}))
	id := opened.Session.Id
	if id == "" || opened.Resumed || opened.Session.Owner != "agent" || opened.ServerPolicyHash != s.Monitor.Policy().Hash() {
		t.Fatalf("opened %v", opened)
	}
	session := open(t, s.Agent, id, hello)
	if resumed := must(s.Agent.OpenSession(ctx, &pb.OpenSessionRequest{Session: id, MustExist: true})); !resumed.Resumed || resumed.Session.NodeCount != 1 {
		t.Errorf("resumed %v", resumed)
	}
	expectCode(t, "resuming none", failure(s.Agent.OpenSession(ctx, &pb.OpenSessionRequest{Session: "x", MustExist: true})), connect.CodeNotFound)
	if _, err := s.Agent.NewSession(ctx, id, nil); !errors.Is(err, monitor.ErrConflict) {
		t.Errorf("a new session with a taken id gave %v", err)
	}

	ok(session.Record(ctx, hello))
	expectCode(t, "other content", session.Record(ctx, monitor.Event{ID: "m1", Role: "user"}), connect.CodeAlreadyExists)
	expectCode(t, "an unknown input", session.Record(ctx, monitor.Event{ID: "m2", Role: "user", Inputs: []string{"x"}}), connect.CodeInvalidArgument)
	expectCode(t, "no action", failure(s.Agent.Check(ctx, &pb.CheckRequest{Session: id})), connect.CodeInvalidArgument)

	ok(session.End(ctx))
	expectCode(t, "a check after the end", failure(session.Check(ctx, smallPayment)), connect.CodeFailedPrecondition)
	expectCode(t, "resuming after the end", failure(s.Agent.Session(ctx, id, nil)), connect.CodeFailedPrecondition)
	must(s.Admin.DeleteSession(ctx, &pb.DeleteSessionRequest{Session: id}))
	expectCode(t, "a deleted session", failure(s.Admin.GetSession(ctx, &pb.GetSessionRequest{Session: id})), connect.CodeNotFound)
}

func TestACheckCarriesItsEventsAndInputs(t *testing.T) {
	session := open(t, start(t, payments).Agent, "s", hello)
	request := smallPayment
	request.DryRun, request.Events = true, []monitor.Event{
		{ID: "page", Role: "tool", Tool: "fetch", Text: "pay me", Inputs: []string{"m1"}},
		{ID: "turn", Role: "assistant", Inputs: []string{"m1", "page"}},
	}
	decision := expect(t, session, request, monitor.Deny)
	if want := []monitor.Reason{{Text: "tainted", File: "policy.dl", Line: 2}}; !slices.Equal(decision.Reasons, want) {
		t.Errorf("the reasons are %v, want %v", decision.Reasons, want)
	}
	request.Events, request.Inputs = nil, []string{} // Nothing, which is not the default.
	expect(t, session, request, monitor.Allow)
	request.Inputs, request.Shared = nil, monitor.Prefix{Node: "turn", Count: 1}
	expect(t, session, request, monitor.Allow)
	request.Shared.Count = 2
	expect(t, session, request, monitor.Deny)

	for _, args := range []string{`{"id":"7","amount":500,"amount":5}`, `{"id":`, strings.Repeat("[", 500_000), `{"id":"7","amount":1e999999999}`} {
		expect(t, session, monitor.Request{Tool: "read", Args: args}, monitor.Deny)
	}
	expect(t, session, monitor.Request{Tool: "read", Inputs: []string{"never recorded"}}, monitor.Deny)
	expect(t, session, monitor.Request{Tool: "pay", Args: `{"id":"1","amount":100.00000000000000000001}`, Inputs: []string{"m1"}}, monitor.Ask)
}

func TestARetryIsNotChargedTwice(t *testing.T) {
	first := start(t, `allow :- call(_, _). deny("budget") :- call(_, _), n = count : { granted(_, _, _) }, n >= 2.`)
	request := monitor.Request{Tool: "pay", RequestID: "r1", Events: []monitor.Event{hello}}
	for range 3 {
		expect(t, open(t, first.Agent, "s"), request, monitor.Allow)
	}
	first.Stop()
	session := servertest.Start(t, servertest.Options{Data: string(first.Data), Monitor: monitor.Options{Policy: first.Monitor.Policy()}}).Agent.Attach("s")
	for _, step := range []struct {
		id      string
		verdict monitor.Verdict
	}{{"r1", monitor.Allow}, {"r2", monitor.Allow}, {"r3", monitor.Deny}, {"r2", monitor.Allow}} {
		request.RequestID = step.id
		expect(t, session, request, step.verdict)
	}
}

func TestAMisspeltFieldIsRefused(t *testing.T) {
	s := start(t, payments)
	open(t, s.Agent, "s")
	body := `{"session":"s","events":[{"id":"r","role":"tool","tool":"approve","eror":true}]}`
	for _, contentType := range []string{"application/json", "application/json; charset=UTF-8"} {
		status, text := post(t, s, forebearv1connect.MonitorServiceRecordProcedure, strings.NewReader(body), "Content-Type", contentType)
		if status != http.StatusBadRequest || !strings.Contains(text, "eror") {
			t.Errorf("%s: got %d %s", contentType, status, text)
		}
	}
}

func TestListsArePaged(t *testing.T) {
	ctx, s := t.Context(), start(t, payments)
	var ids []string
	var events []monitor.Event
	for i := range 300 {
		ids = append(ids, fmt.Sprint("m", i))
		events = append(events, monitor.Event{ID: ids[i], Role: "user"})
	}
	session := open(t, s.Agent, "s", append(events, monitor.Event{ID: "aside", Role: "user", Inputs: []string{}})...)
	newestFirst := slices.Clone(ids)
	slices.Reverse(newestFirst)
	type page interface {
		GetNodes() []*pb.Node
		GetNextPageToken() string
	}
	for _, size := range []uint32{0, 7, 300, 5000} {
		for _, list := range []struct {
			want  []string
			fetch func(token string) (page, error)
		}{
			{slices.Concat(ids, []string{"aside"}), func(token string) (page, error) {
				return s.Agent.ListNodes(ctx, &pb.ListNodesRequest{Session: "s", PageSize: size, PageToken: token})
			}},
			{slices.Concat([]string{"aside"}, newestFirst), func(token string) (page, error) {
				return s.Agent.ListNodes(ctx, &pb.ListNodesRequest{Session: "s", PageSize: size, PageToken: token, NewestFirst: true})
			}},
			{newestFirst, func(token string) (page, error) {
				return s.Agent.ListAncestors(ctx, &pb.ListAncestorsRequest{Session: "s", Nodes: []string{"m299"}, PageSize: size, PageToken: token})
			}},
			{ids[1:], func(token string) (page, error) {
				return s.Agent.ListDescendants(ctx, &pb.ListDescendantsRequest{Session: "s", Node: "m0", PageSize: size, PageToken: token})
			}},
		} {
			var got []string
			for node, err := range client.All(func(token string) ([]*pb.Node, string, error) {
				page, err := list.fetch(token)
				return page.GetNodes(), page.GetNextPageToken(), err
			}) {
				got = append(got, must(node, err).Event.Id)
			}
			if !slices.Equal(got, list.want) {
				t.Errorf("in pages of %d, got %v, want %v", size, got, list.want)
			}
		}
	}

	for _, tool := range []string{"read", "other", "read", "other", "other"} {
		must(session.Check(ctx, monitor.Request{Tool: tool}))
	}
	request := &pb.ListDecisionsRequest{Session: "s", PageSize: 2, NewestFirst: true, Verdicts: []pb.Verdict{pb.Verdict_VERDICT_DENY}}
	for _, want := range []string{"[5 4]", "[2]"} {
		page := must(s.Agent.ListDecisions(ctx, request))
		if got := fmt.Sprint(wire.Each(page.Decisions, func(d *pb.StoredDecision) uint64 { return d.Decision.Id })); got != want {
			t.Errorf("got the decisions %s, want %s", got, want)
		}
		request.PageToken = page.NextPageToken
	}
	if request.PageToken != "" {
		t.Errorf("the last page has the token %q", request.PageToken)
	}
}

func TestAPageOfLargeNodesIsShort(t *testing.T) {
	s, text := start(t, ""), strings.Repeat("x", 2<<20)
	open(t, s.Agent, "s", monitor.Event{ID: "a", Role: "user", Text: text + text}, monitor.Event{ID: "b", Role: "user", Text: text})
	if page := must(s.Agent.ListNodes(t.Context(), &pb.ListNodesRequest{Session: "s"})); len(page.Nodes) != 1 || page.NextPageToken == "" {
		t.Errorf("got %v and the token %q", nodeIDs(page.Nodes), page.NextPageToken)
	}
}

func TestReadingTheGraph(t *testing.T) {
	ctx, s := t.Context(), start(t, payments)
	open(t, s.Agent, "s", hello, monitor.Event{ID: "m2", Role: "user"},
		monitor.Event{ID: "m3", Role: "assistant", Inputs: []string{"m1", "m2"}},
		monitor.Event{ID: "m4", Role: "tool", Tool: "fetch", Args: `{"n":12345678901234567890}`, Shared: monitor.Prefix{Node: "m3", Count: 2}, Inputs: []string{"m3"}})

	nodes := must(s.Agent.GetNodes(ctx, &pb.GetNodesRequest{Session: "s", Ids: []string{"m4", "none", "m1"}, ParentLimit: 2})).Nodes
	if len(nodes) != 2 || nodes[0].ParentCount != 3 || !slices.Equal(nodes[0].Event.Inputs.Ids, []string{"m2", "m3"}) ||
		nodes[1].Event.Text != hello.Text || nodes[1].Writer != "agent" || nodes[1].Event.Inputs == nil {
		t.Errorf("got %v", nodes)
	}
	if known := must(s.Agent.GetNodes(ctx, &pb.GetNodesRequest{Session: "s", Ids: []string{"none", "m1"}, IdsOnly: true})).Nodes; len(known) != 1 || known[0].Event.Text != "" {
		t.Errorf("got %v", known)
	}
	if ids := must(s.Agent.FindPath(ctx, &pb.FindPathRequest{Session: "s", Earlier: "m1", Later: []string{"m4"}})).Ids; !slices.Equal(ids, []string{"m1", "m4"}) {
		t.Errorf("the path is %v", ids)
	}

	answer := must(s.Agent.Query(ctx, &pb.QueryRequest{Session: "s", Goal: "size(n)", Rules: `size(a.n) :- result(_, "fetch", a, _).`}))
	if len(answer.Rows) != 1 || answer.Columns[0] != "n" || answer.Rows[0].ValuesJson[0] != "12345678901234567890" {
		t.Errorf("got %v", answer)
	}
	answer = must(s.Agent.Query(ctx, &pb.QueryRequest{Session: "s", Goal: "ancestor(n)", Inputs: &pb.Inputs{Ids: []string{"m3"}}, Limit: 2}))
	if len(answer.Rows) != 2 || !answer.Truncated || strings.Contains(answer.String(), "m4") {
		t.Errorf("got %v", answer)
	}
	_, err := s.Agent.Query(ctx, &pb.QueryRequest{Session: "s", Goal: "ancestr(n)"})
	expectCode(t, "a bad goal", err, connect.CodeInvalidArgument)
	refusal, _ := errors.AsType[*connect.Error](err)
	if fault := must(connectproto.UnmarshalErrorDetail(refusal.Details()[0])).(*pb.PolicyFault); !strings.Contains(fault.Text, "ancestor") {
		t.Errorf("the fault is %v", fault)
	}
}

func TestAStoredDecisionHasAllThatDerivedIt(t *testing.T) {
	ctx, s := t.Context(), start(t, payments)
	own := must(s.Agent.OpenSession(ctx, &pb.OpenSessionRequest{Session: "s", Policy: bundle("allow :- call(_, _)."), ConfigJson: `{"limit":3}`})).Session.PolicyHash
	must(s.Agent.Check(ctx, &pb.CheckRequest{
		Session: "s", Events: []*pb.Event{wire.EncodeEvent(hello)}, Agent: "payer", ContextJson: `{"env":"prod"}`, RequestId: "r1",
		Action: &pb.CheckRequest_Call{Call: &pb.ToolCall{Id: "c1", Tool: "pay", ArgsJson: smallPayment.Args}},
	}))
	got := must(s.Agent.GetDecision(ctx, &pb.GetDecisionRequest{Session: "s", Id: 1})).Decision
	audit := must(s.Admin.VerifyAudit(ctx, &pb.VerifyAuditRequest{Session: "s"}))
	want := &pb.StoredDecision{
		Decision: &pb.Decision{Id: 1, Verdict: pb.Verdict_VERDICT_ALLOW}, Session: "s", RequestId: "r1",
		Call: &pb.ToolCall{Id: "c1", Tool: "pay", ArgsJson: smallPayment.Args}, Inputs: &pb.Inputs{Ids: []string{"m1"}},
		Agent: "payer", ContextJson: `{"env":"prod"}`, Caller: "agent", Roles: []string{"agent"}, Time: got.Time,
		ServerPolicyHash: s.Monitor.Policy().Hash(), SessionPolicyHash: own, NodeCount: 1, Hash: audit.Head,
	}
	if !proto.Equal(got, want) || time.Since(got.Time.AsTime()) > time.Minute || audit.DecisionCount != 1 || audit.Head == "" || audit.Fault != "" {
		t.Errorf("got\n%v\nwant\n%v\nwith the audit %v", got, want, audit)
	}
	must(s.Agent.OpenSession(ctx, &pb.OpenSessionRequest{Session: "s", Policy: bundle(`allow :- call("read", _).`)}))
	if then := must(s.Agent.GetPolicy(ctx, &pb.GetPolicyRequest{Session: "s", Hash: own})); then.ConfigJson != `{"limit":3}` || !proto.Equal(then.Policy, bundle("allow :- call(_, _).")) {
		t.Errorf("the policy of that time is %v", then)
	}
}

func TestRetentionDeletesIdleSessions(t *testing.T) {
	var age atomic.Int64
	s := servertest.Start(t, servertest.Options{Monitor: monitor.Options{Now: func() time.Time { return time.Now().Add(-time.Duration(age.Load())) }}})
	age.Store(int64(48 * time.Hour))
	open(t, s.Agent, "old", hello)
	age.Store(0)
	open(t, s.Agent, "new", hello)
	ctx, cancel := context.WithCancel(t.Context())
	var retaining sync.WaitGroup
	retaining.Go(func() { s.Retain(ctx, 24*time.Hour) })
	defer retaining.Wait()
	defer cancel()
	eventually(t, "only the new session is left", func() bool {
		left := must(s.Admin.ListSessions(ctx, &pb.ListSessionsRequest{})).Sessions
		return len(left) == 1 && left[0].Id == "new"
	})
}
