package server_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"connectrpc.com/connect/v2"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/rpc/auth"
	pb "github.com/forebear-dev/forebear/rpc/gen/forebear/v1"
	"github.com/forebear-dev/forebear/rpc/gen/forebear/v1/forebearv1connect"
	"github.com/forebear-dev/forebear/rpc/server"
	"github.com/forebear-dev/forebear/rpc/servertest"
)

func TestTelemetryHasVerdictsAndNoContent(t *testing.T) {
	var log journal
	spans := tracetest.NewSpanRecorder()
	ctx, s := t.Context(), servertest.Start(t, servertest.Options{
		Policy: `allow :- call(_, _). allow :- http(_, _, _, _). deny(a.why) :- call("erase", a). ask(a.why) :- call("pay", a).`,
		Server: server.Options{
			Log: log.logger(), Tracing: sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)),
			Egress: fakeInternet(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, canary) }),
		},
	})
	must(s.Admin.SetServerPolicy(ctx, &pb.SetServerPolicyRequest{Shadow: true, Policy: bundle(`deny(a.why) :- call(_, a).`)}))
	session, args := open(t, s.Agent, "s", monitor.Event{ID: "m1", Role: "user", Text: canary, Metadata: `"` + canary + `"`}), `{"why":"`+canary+`"}`
	expect(t, session, monitor.Request{Tool: "read", Args: args}, monitor.Allow)
	expect(t, session, monitor.Request{Tool: "erase", Args: args}, monitor.Deny)
	expect(t, session, monitor.Request{Tool: "read", Args: canary}, monitor.Deny)
	ok(settle(t, s.Admin, expect(t, session, monitor.Request{Tool: "pay", Args: args}, monitor.Ask).Approval, true))
	must(s.Admin.PutCredential(ctx, &pb.PutCredentialRequest{Credential: &pb.Credential{Name: "api", Hosts: []string{"api.example"}}, Secret: canary}))
	must(send(t, s.Agent, &pb.SendRequest{Session: "s", Http: &pb.HttpRequest{Method: "POST", Url: "http://api.example/" + canary, Body: []byte(canary)}}))
	expectCode(t, "a bad goal", failure(s.Agent.Query(ctx, &pb.QueryRequest{Session: "s", Goal: `"` + canary})), connect.CodeInvalidArgument)
	expectCode(t, "a bad key", failure(whoIs(t, s.Client(canary))), connect.CodeUnauthenticated)
	const parent = "0af7651916cd43dd8448eb211c80319c"
	post(t, s, forebearv1connect.MonitorServiceListSessionsProcedure, strings.NewReader("{}"), "Traceparent", "00-"+parent+"-b7ad6b7169203331-01")

	_, metrics := get(t, s, "/metrics", s.Token(tenant, "prometheus", auth.Metrics))
	var traces string
	for _, span := range spans.Ended() {
		traces += fmt.Sprintln(span.Name(), span.SpanContext().TraceID(), span.Status(), span.Events())
		for _, attribute := range span.Attributes() {
			traces += fmt.Sprintf("%s=%v\n", attribute.Key, attribute.Value.AsInterface())
		}
	}
	for text, wanted := range map[string][]string{
		log.String(): {`"session":"s","decision":2,"verdict":"deny"`, `SettleApproval","code":"ok","tenant":"default","principal":"admin"`, "refused a request"},
		metrics: {
			`forebear_decisions_total{verdict="deny"} 2`, `forebear_refusals_total{code="unauthenticated"} 1`, "forebear_cache_sessions 1",
			`forebear_rpc_seconds_count{code="invalid_argument",procedure="/forebear.v1.MonitorService/Query"} 1`,
		},
		traces: {"forebear.v1.MonitorService/Check", "forebear.verdict=ask", "forebear.session=s", "ListSessions " + parent},
	} {
		for _, want := range wanted {
			if !strings.Contains(text, want) {
				t.Errorf("%s is not in\n%s", want, text)
			}
		}
		if strings.Contains(text, canary) || strings.Contains(text, s.AgentToken) {
			t.Errorf("content or a token is in\n%s", text)
		}
	}
}

func TestMetricsNeedAKeyAndHealthDoesNot(t *testing.T) {
	s := start(t, "")
	for token, want := range map[string]int{
		"": http.StatusUnauthorized, s.AgentToken: http.StatusForbidden, s.Token("acme", "admin", auth.Admin, auth.Metrics): http.StatusForbidden,
	} {
		if status, _ := get(t, s, "/metrics", token); status != want {
			t.Errorf("got %d, want %d", status, want)
		}
	}
	if status, _ := get(t, s, "/healthz", ""); status != http.StatusOK {
		t.Errorf("health is %d", status)
	}
}

func TestSpansAreExportedWhereTheEnvironmentSays(t *testing.T) {
	var exported journal
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { must(io.Copy(&exported, r.Body)) }))
	defer collector.Close()
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.URL)
	provider, flush, err := server.TracingFromEnvironment(t.Context())
	ok(err)
	expect(t, open(t, servertest.Start(t, servertest.Options{Server: server.Options{Tracing: provider}}).Agent, "s"), read, monitor.Deny)
	flush()
	if !strings.Contains(exported.String(), "forebear.v1.MonitorService/Check") {
		t.Errorf("the collector got %q", &exported)
	}
}
