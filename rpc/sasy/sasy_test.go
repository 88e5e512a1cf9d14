package sasy_test

import (
	"strings"
	"testing"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"

	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/rpc/auth"
	"github.com/forebear-dev/forebear/rpc/client"
	pb "github.com/forebear-dev/forebear/rpc/sasy/sasypb"
	"github.com/forebear-dev/forebear/rpc/sasy/sasypb/sasypbconnect"
	"github.com/forebear-dev/forebear/rpc/servertest"
)

// The flows of the real client are in clienttest. These tests are about who may do what, and bad requests.

type caller struct {
	sasypbconnect.ObservabilityClient
	sasypbconnect.PolicyEngineClient
	sasypbconnect.RMProxyClient
	t testing.TB
}

func as(t testing.TB, c *client.Client) caller {
	rpc := c.Connect(connecthttp.WithGRPC())
	return caller{
		sasypbconnect.NewObservabilityClient(rpc),
		sasypbconnect.NewPolicyEngineClient(rpc),
		sasypbconnect.NewRMProxyClient(rpc), t,
	}
}

func allowing(tool string) string {
	return `IsAuthorized(i) :- Actions(i, a), IsTool(a, "` + tool + `").`
}

func inSession(id string) *pb.PolicyScope {
	return &pb.PolicyScope{Target: &pb.PolicyScope_Session_{Session: &pb.PolicyScope_Session{SessionId: id}}}
}

var (
	byDefault = &pb.PolicyScope{Target: &pb.PolicyScope_Default{Default: &pb.PolicyScope_Tenant{}}}
	byForce   = &pb.PolicyScope{Target: &pb.PolicyScope_Force{Force: &pb.PolicyScope_Tenant{}}}
)

func (c caller) bind(scope *pb.PolicyScope, policy string) {
	c.t.Helper()
	if response, err := c.SetPolicy(c.t.Context(), &pb.SetPolicyRequest{Scope: scope, PolicySource: policy}); !response.GetAccepted() {
		c.t.Fatal(response, err)
	}
}

func (c caller) expect(session, tool string, allowed bool, inputs ...string) {
	c.t.Helper()
	response, err := c.CheckToolCall(c.t.Context(), &pb.ToolCallRequest{SessionId: session, FnName: tool, InputNodeIds: inputs})
	if err != nil || response.Authorized != allowed {
		c.t.Errorf("%s in %q: got %v, %v, want %v", tool, session, response, err, allowed)
	}
}

func (c caller) record(session string, snapshots ...*pb.EventSnapshot) ([]string, error) {
	response, err := c.ResolveSnapshots(c.t.Context(), &pb.EventSnapshots{SessionId: session, Snapshots: snapshots})
	return response.GetIds(), err
}

func snapshot(name, text string, sources ...string) *pb.EventSnapshot {
	made := &pb.EventSnapshot{Event: &pb.Event{Id: &name, Text: &text}}
	for _, source := range sources {
		made.Dependencies = append(made.Dependencies, &pb.Edge{Source: source, Destination: name})
	}
	return made
}

func expectCode(t *testing.T, code connect.Code) func(any, error) {
	return func(_ any, err error) {
		t.Helper()
		if connect.CodeOf(err) != code {
			t.Errorf("got %v, want %v", err, code)
		}
	}
}

func TestDefaultAndForcedPolicies(t *testing.T) {
	data := t.TempDir()
	server := servertest.Start(t, servertest.Options{Data: data})
	admin, agent := as(t, server.Admin), as(t, server.Agent)
	expectCode(t, connect.CodePermissionDenied)(agent.SetPolicy(t.Context(), &pb.SetPolicyRequest{Scope: byDefault, PolicySource: allowing("a")}))
	agent.expect("old", "a", false)

	admin.bind(byDefault, allowing("a"))
	agent.expect("old", "a", true)
	as(t, server.As("elsewhere", "agent", auth.Agent)).expect("old", "a", false)
	admin.bind(byDefault, allowing("b"))
	agent.expect("old", "a", true)
	agent.expect("", "b", true)

	agent.bind(inSession("native"), `allow :- call("n", _).`)
	admin.bind(byForce, allowing("c"))
	server.Stop()
	agent = as(t, servertest.Start(t, servertest.Options{Data: data}).Agent)
	agent.expect("old", "a", false)
	agent.expect("old", "c", true)
	agent.expect("new", "c", true)
	agent.expect("native", "n", true)
}

func TestTheServersPolicyStillApplies(t *testing.T) {
	agent := as(t, servertest.Start(t, servertest.Options{Policy: `allow. deny("unknown origin") :- unattributed(_, "elsewhere").`}).Agent)
	expectCode(t, connect.CodeFailedPrecondition)(agent.UpdatePolicyMetadata(t.Context(), &pb.UpdatePolicyMetadataRequest{SessionId: "s"}))
	agent.bind(inSession("s"), allowing("a"))
	ids, err := agent.record("s", snapshot("m", `{"provenance": "unattributed external input", "origin": "elsewhere"}`))
	if err != nil {
		t.Fatal(err)
	}
	agent.expect("s", "a", false, ids...)
	agent.expect("s", "a", true) // No inputs are none, and not the newest message.
}

func TestASessionBelongsToItsOpener(t *testing.T) {
	server := servertest.Start(t, servertest.Options{})
	owner, other := as(t, server.Agent), as(t, server.As(monitor.DefaultTenant, "other", auth.Agent))
	owner.bind(inSession("s"), allowing("a"))
	owner.bind(inSession(""), allowing("a"))
	ids, _ := owner.record("s", snapshot("m", "text"))

	denied := expectCode(t, connect.CodePermissionDenied)
	denied(other.record("s", snapshot("m", "text")))
	denied(other.CheckToolCall(t.Context(), &pb.ToolCallRequest{SessionId: "s", FnName: "a"}))
	expectCode(t, connect.CodeNotFound)(other.BackwardSlice(t.Context(), &pb.SliceRequest{SessionId: "s", EventId: ids[0]}))
	other.expect("", "a", false)

	// A member may take part, but not change the terms.
	session, err := server.Monitor.Session("s")
	if err != nil || session.AddMembers("other") != nil {
		t.Fatal(err)
	}
	other.expect("s", "a", true, ids...)
	denied(other.SetPolicy(t.Context(), &pb.SetPolicyRequest{Scope: inSession("s"), PolicySource: allowing("b")}))
	denied(other.UpdatePolicyMetadata(t.Context(), &pb.UpdatePolicyMetadataRequest{SessionId: "s", Facts: []*pb.PolicyMetadataFact{{Rel: "r"}}}))
	denied(other.EndSession(t.Context(), &pb.EndSessionRequest{SessionId: "s"}))
	owner.expect("s", "a", true)
}

func TestSnapshots(t *testing.T) {
	agent := as(t, servertest.Start(t, servertest.Options{}).Agent)
	batch := func() []*pb.EventSnapshot {
		answer := snapshot("answer", "c", "second", "first")
		for i, edge := range answer.Dependencies {
			edge.MessageIndex, edge.Proximal, edge.Entity = new(uint32(1-i)), new(i == 0), new("kim")
		}
		return []*pb.EventSnapshot{answer, snapshot("first", "a"), snapshot("second", "b")}
	}
	ids, err := agent.record("s", batch()...)
	if again, _ := agent.record("s", batch()...); err != nil || strings.Join(again, " ") != strings.Join(ids, " ") {
		t.Fatal(ids, again, err)
	}
	agent.bind(inSession("s"), `IsAuthorized(0) :- Current(id), EdgeData(from, id, data), data.proximal = 1, data.message_index = 1,
		SentMessage(from, m), m.contents = "b", EdgeEntity(from, id, "kim"), Principal(p), EdgePrincipal(from, id, p).`)
	agent.expect("s", "a", true, ids[0])

	reference := func(name, text, base string) *pb.EventSnapshot {
		made := snapshot(name, text)
		made.BaseId, made.ReuseDependencies = base, true
		return made
	}
	for _, bad := range [][]*pb.EventSnapshot{
		{snapshot("a", "", "b"), snapshot("b", "", "a")},
		{snapshot("a", "", "missing")},
		{snapshot("a", ""), snapshot("a", "")},
		{snapshot(ids[1], "forged")},
		{{}},
		{{Event: &pb.Event{Id: new("a"), Role: pb.Role(9).Enum()}}},
		{reference("first", "edited", ids[1])},
		{reference("second", "a", ids[1])},
		{reference("first", "a", ids[1]+"0")},
	} {
		expectCode(t, connect.CodeInvalidArgument)(agent.record("s", bad...))
	}
	expectCode(t, connect.CodeInvalidArgument)(agent.record("another", reference("first", "a", ids[1])))
}

func BenchmarkCheckToolCall(b *testing.B) {
	agent := as(b, servertest.Start(b, servertest.Options{}).Agent)
	agent.bind(inSession("s"), allowing("a")+`Unauthorized(0) :- CurrentDepends(id), ToolResult(id, "fetch", _).`)
	ids, err := agent.record("s", snapshot("first", "a"), snapshot("second", "b", "first"))
	if err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		agent.expect("s", "a", true, ids[1])
	}
}
