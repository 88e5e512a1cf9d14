package server_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"
	_ "google.golang.org/grpc/reflection/grpc_reflection_v1alpha" // Registers the descriptor of a service that is served.
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/rpc/auth"
	"github.com/forebear-dev/forebear/rpc/client"
	pb "github.com/forebear-dev/forebear/rpc/gen/forebear/v1"
	"github.com/forebear-dev/forebear/rpc/gen/forebear/v1/forebearv1connect"
	"github.com/forebear-dev/forebear/rpc/servertest"
	"github.com/forebear-dev/forebear/rpc/wire"
)

// canary is in all that the victim stores, and in no request of these tests.
const canary = "canary-4471"

// A victim is a tenant with one of everything.
type victim struct {
	*servertest.Server
	admin                     *client.Client
	approval, key, policyHash string
}

func newVictim(t *testing.T) victim {
	ctx, s := t.Context(), start(t, payments)
	v := victim{Server: s, admin: s.As("acme", canary+"-admin", auth.Admin)}
	agent := s.As("acme", canary, auth.Agent)
	v.policyHash = must(agent.OpenSession(ctx, &pb.OpenSessionRequest{Session: "s", Policy: bundle("allow :- call(_, _). // " + canary)})).Session.PolicyHash
	session := open(t, agent, "s", monitor.Event{ID: "m1", Role: "user", Text: canary})
	v.approval = expect(t, session, monitor.Request{Tool: "pay", Args: `{"id":"` + canary + `","amount":500}`}, monitor.Ask).Approval
	must(v.admin.PutCredential(ctx, &pb.PutCredentialRequest{Credential: &pb.Credential{Name: "api", Hosts: []string{canary + ".example"}}, Secret: canary}))
	v.key = must(v.admin.ListKeys(ctx, &pb.ListKeysRequest{})).Keys[1].Id
	return v
}

// state is all that the victim can see of its own.
func (v victim) state(ctx context.Context) string {
	return fmt.Sprint(
		must(v.admin.ListSessions(ctx, &pb.ListSessionsRequest{})), must(v.admin.ListKeys(ctx, &pb.ListKeysRequest{})),
		must(v.admin.ListApprovals(ctx, &pb.ListApprovalsRequest{})), must(v.admin.ListCredentials(ctx, &pb.ListCredentialsRequest{})),
		must(v.admin.GetPolicy(ctx, &pb.GetPolicyRequest{})))
}

// request names the victim's things in every field that can name one.
func (v victim) request(method protoreflect.MethodDescriptor) *dynamicpb.Message {
	id := v.approval
	if method.Name() == "RevokeKey" {
		id = v.key
	}
	values := map[protoreflect.Name]string{
		"session": "s", "session_id": "s", "id": id, "hash": v.policyHash, "name": "api", "principal": "intruder",
		"node": "m1", "nodes": "m1", "ids": "m1", "earlier": "m1", "later": "m1", "goal": "message(node, _, _, text)",
	}
	request := dynamicpb.NewMessage(method.Input())
	for i := range method.Input().Fields().Len() {
		field := method.Input().Fields().Get(i)
		switch text, named := values[field.Name()]; {
		case field.Kind() == protoreflect.Uint64Kind && !field.IsList():
			request.Set(field, protoreflect.ValueOfUint64(1))
		case field.Kind() == protoreflect.StringKind && named && field.IsList():
			request.Mutable(field).List().Append(protoreflect.ValueOfString(text))
		case field.Kind() == protoreflect.StringKind && named:
			request.Set(field, protoreflect.ValueOfString(text))
		}
	}
	return request
}

// call calls any method, and gives the text of its answers. In gRPC-Web, a unary call is a stream of one.
func (v victim) call(ctx context.Context, c *client.Client, method protoreflect.MethodDescriptor) (string, error) {
	spec := connect.Spec{StreamType: connect.StreamTypeServer, Procedure: procedureOf(method)}
	stream, err := c.Connect(connecthttp.WithGRPCWeb()).CallServerStream(ctx, spec, v.request(method))
	if err != nil {
		return "", err
	}
	defer stream.Close()
	answers := ""
	for {
		answer := dynamicpb.NewMessage(method.Output())
		if err := stream.Receive(answer); errors.Is(err, io.EOF) {
			return answers, nil
		} else if err != nil {
			return answers, err
		}
		answers += answer.String()
	}
}

func procedureOf(method protoreflect.MethodDescriptor) string {
	return fmt.Sprintf("/%s/%s", method.Parent().FullName(), method.Name())
}

// methods are those of every service in the schema, and any other that is served.
func methods(t *testing.T, s *servertest.Server) (all []protoreflect.MethodDescriptor) {
	served := s.Permissions()
	protoregistry.GlobalFiles.RangeFiles(func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			for j := range file.Services().Get(i).Methods().Len() {
				method := file.Services().Get(i).Methods().Get(j)
				if _, found := served[procedureOf(method)]; found {
					all = append(all, method)
					delete(served, procedureOf(method))
				} else if file.Package() == "forebear.v1" {
					t.Errorf("%s is in the schema, but is not served", method.FullName())
				}
			}
		}
		return true
	})
	if len(served) > 0 || len(all) == 0 {
		t.Fatalf("found %d methods, and no descriptor for %v", len(all), served)
	}
	return all
}

// forbidden repeats what the route table must say, by the beginning of a method's name.
var forbidden = map[string][]string{
	auth.Agent:    {"Settle", "SetServer", "Delete", "Backup", "CreateKey", "RevokeKey", "ListKeys", "PutCred", "ListCred"},
	auth.Approver: {"Open", "Record", "Check", "Send", "Add", "End", "SetServer", "Delete", "Backup", "CreateKey", "RevokeKey", "PutCred"},
	auth.Auditor:  {"Open", "Record", "Check", "Send", "Add", "End", "Settle", "SetServer", "Delete", "Backup", "CreateKey", "RevokeKey", "PutCred"},
	auth.Admin:    {"SetServer", "Backup"},
	auth.Operator: {""}, // It counts for nothing outside the default tenant.
	auth.Metrics:  {""},
	"intern":      {""},
}

func TestEveryRPCRefusesTheWrongCaller(t *testing.T) {
	v := newVictim(t)
	inRole := map[string]*client.Client{}
	for role := range forbidden {
		inRole[role] = v.As("acme", canary, role)
	}
	for _, method := range methods(t, v.Server) {
		name, ctx := string(method.Name()), t.Context()
		what := string(method.FullName())
		expectCode(t, what+" with no key", failure(v.call(ctx, v.Client(""), method)), connect.CodeUnauthenticated)
		expectCode(t, what+" with a wrong key", failure(v.call(ctx, v.Client(v.AdminToken+"A"), method)), connect.CodeUnauthenticated)

		native := method.ParentFile().Package() == "forebear.v1"
		for role, prefixes := range forbidden {
			if !slices.Contains(v.Permissions()[procedureOf(method)], role) ||
				native && slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
				expectCode(t, what+" as "+role, failure(v.call(ctx, inRole[role], method)), connect.CodePermissionDenied)
			}
		}

		// Each is new, so that nothing which one opens is found by the next.
		outsiders := map[string]*client.Client{
			"another tenant": v.As("tenant of "+what, "outsider", auth.Admin, auth.Agent, auth.Approver, auth.Operator),
			"another agent":  v.As("acme", "agent of "+what, auth.Agent),
		}
		before := v.state(ctx)
		for who, outsider := range outsiders {
			answers, err := v.call(ctx, outsider, method)
			if text := fmt.Sprint(answers, err); strings.Contains(text, canary) {
				t.Errorf("%s showed %s this: %s", what, who, text)
			}
			fields := method.Input().Fields()
			namesAThing := fields.ByName("session") != nil || fields.ByName("id") != nil || fields.ByName("name") != nil
			refused := connect.CodeOf(err) == connect.CodeNotFound || who == "another agent" && connect.CodeOf(err) == connect.CodePermissionDenied
			if native && namesAThing && !refused && (name != "OpenSession" || who != "another tenant") {
				t.Errorf("%s by %s: got %s and the error %v", what, who, answers, err)
			}
		}
		if after := v.state(ctx); after != before {
			t.Fatalf("%s changed\n%s\nto\n%s", what, before, after)
		}
	}
}

// Without this, the test above would pass on requests that name nothing real.
func TestTheVictimsOwnAdminGetsThrough(t *testing.T) {
	v, shown := newVictim(t), 0
	all := methods(t, v.Server)
	last := func(method protoreflect.MethodDescriptor) int {
		return slices.Index([]protoreflect.Name{"EndSession", "DeleteSession"}, method.Name())
	}
	slices.SortStableFunc(all, func(a, b protoreflect.MethodDescriptor) int { return last(a) - last(b) })
	for _, method := range all {
		if method.ParentFile().Package() != "forebear.v1" || slices.Equal(v.Permissions()[procedureOf(method)], auth.Operate) {
			continue
		}
		answers, err := v.call(t.Context(), v.admin, method)
		if err != nil && connect.CodeOf(err) != connect.CodeInvalidArgument {
			t.Errorf("%s: %v", method.FullName(), err)
		}
		if strings.Contains(answers, canary) {
			shown++
		}
	}
	if shown < 12 {
		t.Errorf("only %d methods showed the canary to its owner", shown)
	}
}

func TestAQueryOfAllSessionsSeesOnlyTheCallers(t *testing.T) {
	v := newVictim(t)
	other := v.As("acme", "other", auth.Agent)
	open(t, other, "t", hello)
	for want, c := range map[string]*client.Client{"[s t]": v.admin, "[t]": other, "[]": v.Admin} {
		rows := must(c.Query(t.Context(), &pb.QueryRequest{AllSessions: true, Goal: "message(n, _, _, _)"})).Rows
		if got := fmt.Sprint(wire.Each(rows, (*pb.Row).GetSession)); got != want {
			t.Errorf("got rows from %s, want %s", got, want)
		}
	}
}

func TestAMemberUsesASessionButCannotLoosenIt(t *testing.T) {
	ctx, s := t.Context(), start(t, "")
	helper := s.As(tenant, "helper", auth.Agent)
	must(s.Agent.OpenSession(ctx, &pb.OpenSessionRequest{Session: "s", Policy: bundle(`allow :- call("read", _).`)}))
	must(s.Agent.AddSessionMember(ctx, &pb.AddSessionMemberRequest{Session: "s", Principal: "helper"}))
	session := open(t, helper, "s", hello)
	expect(t, session, monitor.Request{Tool: "read"}, monitor.Allow)

	denied := connect.CodePermissionDenied
	expectCode(t, "a new policy", failure(helper.OpenSession(ctx, &pb.OpenSessionRequest{Session: "s", Policy: bundle("allow :- call(_, _).")})), denied)
	expectCode(t, "a new member", failure(helper.AddSessionMember(ctx, &pb.AddSessionMemberRequest{Session: "s", Principal: "x"})), denied)
	expectCode(t, "the end", session.End(ctx), denied)
	expect(t, session, smallPayment, monitor.Deny)
}

func TestAnAuditorCanTryACallButLeavesNoTrace(t *testing.T) {
	s := start(t, payments)
	open(t, s.Agent, "s", hello)
	session, request := s.As(tenant, "auditor", auth.Auditor).Attach("s"), smallPayment
	request.DryRun = true
	expect(t, session, request, monitor.Allow)
	request.Events = []monitor.Event{{ID: "m2", Role: "user"}}
	expectCode(t, "a dry run with events", failure(session.Check(t.Context(), request)), connect.CodePermissionDenied)
	if info := must(s.Admin.GetSession(t.Context(), &pb.GetSessionRequest{Session: "s"})).Session; info.NodeCount != 1 || info.DecisionCount != 0 {
		t.Errorf("the session is now %v", info)
	}
}

func TestAnotherSitesPageIsKeptOut(t *testing.T) {
	s := start(t, payments)
	for want, attempts := range map[int][][]string{
		http.StatusOK: {{}, {"Origin", s.URL}, {"Sec-Fetch-Site", "same-origin"}, {"Host", "localhost:1"}},
		http.StatusForbidden: {
			{"Origin", "https://site.example"}, {"Origin", "null"}, {"Origin", "http://127.0.0.1:1"},
			{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"},
			{"Host", "site.example", "Origin", "http://site.example", "Sec-Fetch-Site", "same-origin"}, {"Host", "localhost.site.example"},
		},
	} {
		for _, headers := range attempts {
			if status, text := post(t, s, forebearv1connect.MonitorServiceListSessionsProcedure, strings.NewReader("{}"), headers...); status != want {
				t.Errorf("%q: got %d %s, want %d", headers, status, text, want)
			}
		}
	}
	preflight, _ := fetch(t, http.MethodOptions, s.URL+forebearv1connect.MonitorServiceCheckProcedure, nil, //nolint:bodyclose // fetch closes it.
		"Origin", "https://site.example", "Access-Control-Request-Method", "POST")
	if preflight.StatusCode < 400 || preflight.Header.Get("Access-Control-Allow-Origin") != "" {
		t.Errorf("a preflight got %d %v", preflight.StatusCode, preflight.Header)
	}
}
