package server_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"connectrpc.com/connect/v2"

	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/rpc/auth"
	"github.com/forebear-dev/forebear/rpc/client"
	pb "github.com/forebear-dev/forebear/rpc/gen/forebear/v1"
	"github.com/forebear-dev/forebear/rpc/gen/forebear/v1/forebearv1connect"
	"github.com/forebear-dev/forebear/rpc/server"
	"github.com/forebear-dev/forebear/rpc/servertest"
	"github.com/forebear-dev/forebear/rpc/wire"
	"github.com/forebear-dev/forebear/stdlib"
)

func limited(t *testing.T, limits server.Limits) *servertest.Server {
	return servertest.Start(t, servertest.Options{Policy: payments, Server: server.Options{Limits: limits}})
}

// endless is a body that never ends.
type endless struct{}

func (endless) Read(p []byte) (int, error) { return copy(p, bytes.Repeat([]byte{' '}, len(p))), nil }

func TestAnOversizedRequestIsRefusedWithoutBeingRead(t *testing.T) {
	s := limited(t, server.Limits{RequestBytes: 1 << 20})
	session := open(t, s.Agent, "s", monitor.Event{ID: "fits", Role: "user", Text: strings.Repeat("x", 1<<20-100)})
	expectCode(t, "a large event", session.Record(t.Context(), monitor.Event{ID: "m", Role: "user", Text: strings.Repeat("x", 1<<20)}), connect.CodeResourceExhausted)

	var member bytes.Buffer
	zipper := gzip.NewWriter(&member)
	must(io.CopyN(zipper, endless{}, 4<<20))
	ok(zipper.Close())
	// The damaged tail is an error of another kind to a reader that gets so far.
	inflating := io.MultiReader(&member, strings.NewReader("not gzip at all"))
	for encoding, body := range map[string]io.Reader{"identity": endless{}, "gzip": inflating} {
		request := httptest.NewRequest(http.MethodPost, s.URL+forebearv1connect.MonitorServiceRecordProcedure, body)
		request.Header = http.Header{"Authorization": {"Bearer " + s.AgentToken}, "Content-Type": {"application/json"}, "Content-Encoding": {encoding}}
		response := httptest.NewRecorder()
		s.ServeHTTP(response, request)
		if text := response.Body.String(); !strings.Contains(text, "resource_exhausted") || strings.Contains(text, "gzip") {
			t.Errorf("%s: got %d %s", encoding, response.Code, text)
		}
	}
	expect(t, session, read, monitor.Allow)
}

func TestARequestOfTooManyMessagesIsRefused(t *testing.T) {
	s := start(t, "")
	open(t, s.Agent, "s", monitor.Event{ID: "braces", Role: "user", Text: strings.Repeat("{", 600_000)})
	_, err := s.Agent.Record(t.Context(), &pb.RecordRequest{Session: "s", Events: []*pb.Event{{Calls: slices.Repeat([]*pb.ToolCall{{}}, 300_000)}}})
	record := func(events string) string {
		_, text := post(t, s, forebearv1connect.MonitorServiceRecordProcedure, strings.NewReader(`{"session":"s","events":[`+events+`]}`))
		return text
	}
	for _, text := range []string{fmt.Sprint(err), record(strings.Repeat("{},", 300_000) + "{}")} {
		if !strings.Contains(text, "at most 250000 events") {
			t.Errorf("got %.200s", text)
		}
	}
	if text := record(`{"id":"m","role":"user","text":"` + strings.Repeat("{", 300_000) + `"}`); text != "{}" {
		t.Errorf("braces in a message gave %.200s", text)
	}
}

func TestDeepAndEndlessInputIsRefused(t *testing.T) {
	ctx, s := t.Context(), start(t, "")
	deep := strings.Repeat("(", 500_000)
	expectCode(t, "a deep policy", failure(s.Agent.OpenSession(ctx, &pb.OpenSessionRequest{Policy: bundle("allow :- " + deep)})), connect.CodeInvalidArgument)
	must(s.Agent.OpenSession(ctx, &pb.OpenSessionRequest{Session: "s", Policy: bundle(
		"n(0) :- call(_, _). n(x + 1) :- n(x). allow :- call(_, _). deny(\"never\") :- n(x), x < 0.")}))
	expectCode(t, "a deep goal", failure(s.Agent.Query(ctx, &pb.QueryRequest{Session: "s", Goal: deep})), connect.CodeInvalidArgument)
	check := wire.EncodeCheck("s", read)
	check.ContextJson = `{"a":` + strings.Repeat("[", 500_000)
	expectCode(t, "a deep context", failure(s.Agent.Check(ctx, check)), connect.CodeInvalidArgument)
	if reasons := fmt.Sprint(expect(t, s.Agent.Attach("s"), read, monitor.Deny).Reasons); !strings.Contains(reasons, "budget") {
		t.Errorf("an endless rule gave %s", reasons)
	}
}

func TestOnePrincipalsRateDoesNotLimitAnother(t *testing.T) {
	s := limited(t, server.Limits{Rate: 2})
	var err error
	eventually(t, "the agent is refused", func() bool {
		_, err = whoIs(t, s.Agent)
		return err != nil
	})
	expectCode(t, "too many requests", err, connect.CodeResourceExhausted)
	expectIdentity(t, s.As("acme", "agent", auth.Agent), "acme agent [agent]")
}

// stalling starts a server on which a check of the tool "stall" does not end until release.
func stalling(t *testing.T, limits server.Limits) (s *servertest.Server, stalled <-chan struct{}, release func()) {
	entered, released := make(chan struct{}, 1), make(chan struct{})
	stall := schema.Function{Name: "stall", Params: []value.Kinds{value.JSON}, Result: value.JSON, Call: func(args []value.Value) value.Value {
		entered <- struct{}{}
		<-released
		return args[0]
	}}
	source := must(stdlib.FromText("policy.dl", `allow :- call("read", _). allow :- call("stall", a), stall(a) = a.`))
	policy := must(monitor.Compile(source, stdlib.Options{Functions: []schema.Function{stall}}))
	s = servertest.Start(t, servertest.Options{Monitor: monitor.Options{Policy: policy, Functions: []schema.Function{stall}}, Server: server.Options{Limits: limits}})
	release = sync.OnceFunc(func() { close(released) })
	t.Cleanup(release)
	return s, entered, release
}

func checkInBackground(t *testing.T, session *client.Session, tool string) <-chan error {
	done := make(chan error, 1)
	go func() { done <- failure(session.Check(t.Context(), monitor.Request{Tool: tool})) }()
	return done
}

func TestASlowSessionStallsNoOther(t *testing.T) {
	s, stalled, release := stalling(t, server.Limits{})
	slow := checkInBackground(t, open(t, s.Agent, "slow"), "stall")
	<-stalled
	for i := range 20 {
		expect(t, open(t, s.Agent, fmt.Sprint("s", i), hello), read, monitor.Allow)
	}
	if listed := must(s.Admin.ListSessions(t.Context(), &pb.ListSessionsRequest{})).Sessions; len(listed) != 21 {
		t.Errorf("listed %d sessions", len(listed))
	}
	get(t, s, "/metrics", s.AdminToken)
	release()
	ok(<-slow)
}

func TestRequestsInProgressAreLimited(t *testing.T) {
	s, stalled, release := stalling(t, server.Limits{InFlight: 1})
	slow := checkInBackground(t, open(t, s.Agent, "slow"), "stall")
	<-stalled
	expectCode(t, "a second request", failure(whoIs(t, s.Agent)), connect.CodeResourceExhausted)
	expectIdentity(t, s.Admin, "default admin [admin operator]")
	release()
	ok(<-slow)
}

func TestACallTimesOut(t *testing.T) {
	s := limited(t, server.Limits{Timeout: time.Nanosecond})
	must(s.Monitor.Tenant(tenant).Session("s"))
	_, err := s.Admin.Query(t.Context(), &pb.QueryRequest{Session: "s", Goal: "n(x)", Rules: "n(0). n(x + 1) :- n(x)."})
	expectCode(t, "an endless query", err, connect.CodeDeadlineExceeded)
}

func TestARunningQueryTimesOut(t *testing.T) {
	s := limited(t, server.Limits{Timeout: 10 * time.Millisecond})
	must(s.Monitor.Tenant(tenant).Session("s"))
	query := &pb.QueryRequest{Session: "s", Goal: "n(a), n(b), n(c), a * b * c < 0", Rules: "n(0). n(x + 1) :- n(x), x < 500."}
	expectCode(t, "a long query", failure(s.Admin.Query(t.Context(), query)), connect.CodeDeadlineExceeded)
}

func TestShutdownFinishesTheCallsInProgress(t *testing.T) {
	s, stalled, release := stalling(t, server.Limits{})
	slow := checkInBackground(t, open(t, s.Agent, "slow"), "stall")
	<-stalled
	go s.Stop()
	eventually(t, "new calls are refused", func() bool { return failure(whoIs(t, s.Admin)) != nil })
	release()
	if err := <-slow; err != nil {
		t.Errorf("the call in progress failed: %v", err)
	}
}
