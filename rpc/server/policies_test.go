package server_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"connectrpc.com/connect/v2"
	"google.golang.org/protobuf/proto"

	"github.com/forebear-dev/forebear/monitor"
	pb "github.com/forebear-dev/forebear/rpc/gen/forebear/v1"
	"github.com/forebear-dev/forebear/rpc/server"
	"github.com/forebear-dev/forebear/rpc/servertest"
	"github.com/forebear-dev/forebear/rpc/service"
	"github.com/forebear-dev/forebear/rpc/wire"
)

var read, write = monitor.Request{Tool: "read"}, monitor.Request{Tool: "write"}

func TestBothPoliciesApplyAndTheStricterWins(t *testing.T) {
	ctx, s := t.Context(), start(t, `allow :- call(tool, _), tool in ["read", "write", "pay"]. allow :- call(tool, _), config("also", tool).`)
	must(s.Agent.OpenSession(ctx, &pb.OpenSessionRequest{Session: "s", ConfigJson: `{"also":"erase","never":"write"}`, Policy: bundle(
		`allow :- call(_, _). deny("own") :- call(tool, _), config("never", tool). ask("own") :- call("pay", _).`)}))
	session := open(t, s.Agent, "s") // Resuming with no policy keeps it.
	expect(t, session, read, monitor.Allow)
	expect(t, session, write, monitor.Deny)
	expect(t, session, smallPayment, monitor.Ask)
	expect(t, session, monitor.Request{Tool: "erase"}, monitor.Deny)
	expectCode(t, "a config alone", failure(s.Agent.OpenSession(ctx, &pb.OpenSessionRequest{ConfigJson: `{"also":"erase"}`})), connect.CodeInvalidArgument)

	trial := wire.EncodeCheck("s", monitor.Request{Tool: "erase"})
	trial.Policy = bundle("allow :- call(_, _).")
	expectCode(t, "a real check with a policy", failure(s.Agent.Check(ctx, trial)), connect.CodeInvalidArgument)
	trial.DryRun = true
	if decision := must(s.Agent.Check(ctx, trial)).Decision; decision.Verdict != pb.Verdict_VERDICT_ALLOW || decision.Id != 0 {
		t.Errorf("a trial gave %v", decision)
	}
}

func TestWithNoPolicyAllIsDenied(t *testing.T) {
	expect(t, open(t, start(t, "").Agent, "s"), read, monitor.Deny)
}

func TestAnUploadCannotReadTheServersFiles(t *testing.T) {
	ctx, s := t.Context(), start(t, "")
	t.Chdir(t.TempDir())
	ok(os.WriteFile("private.dl", []byte("allow :- call(_, _)."), 0o600))
	absolute := must(filepath.Abs("private.dl"))
	for _, policy := range []*pb.Policy{
		bundle(`import "./private.dl"`), bundle(`import "private.dl"`), bundle(`import "` + absolute + `"`), bundle(`import "std/../private.dl"`),
		{Sources: []*pb.PolicySource{{Name: absolute + ".main.dl", Text: `import "./private.dl"`}}},
		{Sources: []*pb.PolicySource{{Name: "a.dl"}, {Name: "a.dl"}}}, {},
	} {
		if answer := must(s.Agent.ValidatePolicy(ctx, &pb.ValidatePolicyRequest{Policy: policy})); answer.Fault == nil || answer.Hash != "" {
			t.Errorf("%v gave %v", policy, answer)
		}
		expectCode(t, policy.String(), failure(s.Agent.OpenSession(ctx, &pb.OpenSessionRequest{Policy: policy})), connect.CodeInvalidArgument)
	}
	must(s.Agent.OpenSession(ctx, &pb.OpenSessionRequest{Session: "s", Policy: &pb.Policy{Sources: []*pb.PolicySource{{Name: absolute}}}}))
	expect(t, s.Agent.Attach("s"), read, monitor.Deny)
	if _, err := s.Agent.Query(ctx, &pb.QueryRequest{Session: "s", Goal: "allow", Rules: `import "./private.dl"`}); err == nil {
		t.Error("a query's rules imported a file")
	}
}

func TestAHashCoversImports(t *testing.T) {
	s := start(t, "")
	validate := func(imported string) *pb.ValidatePolicyResponse {
		policy := bundle(`import "./lib/tools.dl"`)
		policy.Sources = append(policy.Sources, &pb.PolicySource{Name: "lib/tools.dl", Text: imported})
		return must(s.Agent.ValidatePolicy(t.Context(), &pb.ValidatePolicyRequest{Policy: policy}))
	}
	if a, b := validate(`allow :- call("a", _).`), validate(`allow :- call("b", _).`); a.Hash == "" || a.Hash == b.Hash {
		t.Errorf("got %v and %v", a, b)
	}
	if fault := validate("\nallow :- cal(_, _).").Fault; !proto.Equal(fault.Position, &pb.Position{File: "lib/tools.dl", Line: 2, Column: 10}) {
		t.Errorf("the fault is %v", fault)
	}
}

func TestTheServersPolicyOutlivesARestart(t *testing.T) {
	ctx, first := t.Context(), start(t, "")
	must(first.Admin.SetServerPolicy(ctx, &pb.SetServerPolicyRequest{Policy: bundle(`allow :- call(t, _), config("tool", t).`), ConfigJson: `{"tool":"read"}`}))
	must(first.Agent.OpenSession(ctx, &pb.OpenSessionRequest{Session: "s", Policy: bundle("allow :- call(_, _).")}))
	first.Stop()
	second := servertest.Start(t, servertest.Options{Data: string(first.Data)})
	expect(t, second.Agent.Attach("s"), read, monitor.Allow)
	expect(t, second.Agent.Attach("s"), write, monitor.Deny)
	must(second.Admin.SetServerPolicy(ctx, &pb.SetServerPolicyRequest{}))
	expect(t, second.Agent.Attach("s"), write, monitor.Allow)
}

func TestAShadowPolicyIsLoggedAndNotEnforced(t *testing.T) {
	var log journal
	ctx, s := t.Context(), servertest.Start(t, servertest.Options{Policy: payments, Server: server.Options{Log: log.logger()}})
	must(s.Admin.SetServerPolicy(ctx, &pb.SetServerPolicyRequest{Shadow: true, Policy: bundle(`deny("stricter") :- call(_, _).`)}))
	expect(t, open(t, s.Agent, "s"), read, monitor.Allow)
	shadow := must(s.Admin.GetDecision(ctx, &pb.GetDecisionRequest{Session: "s", Id: 1})).Decision.Shadow
	_, metrics := get(t, s, "/metrics", s.AdminToken)
	if shadow.GetVerdict() != pb.Verdict_VERDICT_DENY || !strings.Contains(log.String(), "the shadow policy would deny") ||
		!strings.Contains(metrics, `forebear_shadow_disagreements_total{shadow="deny",verdict="allow"} 1`) {
		t.Errorf("the shadow said %v, and the log is\n%s", shadow, &log)
	}
}

func TestAPolicyReloadsAndABrokenEditKeepsTheOldOne(t *testing.T) {
	var log journal
	s, dir := servertest.Start(t, servertest.Options{Server: server.Options{Log: log.logger()}}), t.TempDir()
	save := func(name, text string) { ok(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600)) }
	load := func() (*monitor.Policy, error) { return monitor.LoadPolicy(filepath.Join(dir, "main.dl")) }
	save("main.dl", "import \"./rules.dl\"\nallow :- call(_, _).")
	save("rules.dl", "")
	first := must(load())
	ok(s.Service.Pin(service.Enforced, first))
	ctx, cancel := context.WithCancel(t.Context())
	var following sync.WaitGroup
	following.Go(func() { s.Follow(ctx, service.Enforced, first, load) })
	defer following.Wait()
	defer cancel()
	logged := func(text string, count int) {
		eventually(t, text, func() bool { return strings.Count(log.String(), text) == count })
	}

	session := open(t, s.Agent, "s", monitor.Event{ID: "page", Role: "tool", Tool: "fetch"})
	expect(t, session, write, monitor.Allow)
	save("rules.dl", `deny("tainted") :- call("write", _), output(_, "fetch", _, _).`)
	logged("reloaded the policy", 1)
	expect(t, session, write, monitor.Deny)

	save("rules.dl", `import "./missing.dl"`)
	logged("kept the old policy", 1)
	expect(t, session, write, monitor.Deny)
	expect(t, session, read, monitor.Allow)
	save("missing.dl", "")
	logged("reloaded the policy", 2)
	expect(t, session, write, monitor.Allow)
	expectCode(t, "replacing a file's policy", failure(s.Admin.SetServerPolicy(ctx, &pb.SetServerPolicyRequest{})), connect.CodeFailedPrecondition)
}

func TestAConstitutionsReasonsHaveItsRuleIDs(t *testing.T) {
	ctx, s := t.Context(), start(t, "")
	must(s.Agent.OpenSession(ctx, &pb.OpenSessionRequest{Session: "s", Policy: &pb.Policy{Sources: []*pb.PolicySource{{
		Name: "rules.yaml", Text: "rules:\n  - {id: SQL-1, text: No destructive SQL, keywords: [drop table]}\n",
	}}}}))
	call := monitor.Request{Tool: "run_sql", Args: `{"sql":"DROP\nTABLE users"}`}
	if reasons := must(s.Agent.Check(ctx, wire.EncodeCheck("s", call))).Decision.Reasons; len(reasons) != 1 || reasons[0].RuleId != "SQL-1" || reasons[0].Position.Line != 2 {
		t.Errorf("the reasons are %v", reasons)
	}
	text := must(s.Agent.FormatToolCall(ctx, &pb.FormatToolCallRequest{Tool: call.Tool, ArgsJson: call.Args})).Text
	if want := "tool: run_sql\narguments:\nsql: DROP TABLE users\nnormalized: run sql"; text != want {
		t.Errorf("the call is rendered as %q, want %q", text, want)
	}
	expectCode(t, "bad arguments", failure(s.Agent.FormatToolCall(ctx, &pb.FormatToolCallRequest{ArgsJson: "{"})), connect.CodeInvalidArgument)

	must(s.Agent.OpenSession(ctx, &pb.OpenSessionRequest{Session: "s", Policy: &pb.Policy{Sources: []*pb.PolicySource{{Name: "std/governance"}}}}))
	expect(t, s.Agent.Attach("s"), read, monitor.Allow)
	leak := wire.EncodeCheck("s", monitor.Request{Tool: "mail", Args: `{"body":"the password is hunter2"}`})
	if reasons := must(s.Agent.Check(ctx, leak)).Decision.Reasons; len(reasons) == 0 || !strings.HasPrefix(reasons[0].Text, "["+reasons[0].RuleId+"]") {
		t.Errorf("the reasons are %v", reasons)
	}
}
