package server_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"

	pb "github.com/forebear-dev/forebear/rpc/gen/forebear/v1"
	"github.com/forebear-dev/forebear/rpc/gen/forebear/v1/forebearv1connect"
	"github.com/forebear-dev/forebear/rpc/wire"
)

// run runs a program and gives its standard output.
func run(t *testing.T, dir string, args ...string) string {
	t.Helper()
	if _, err := exec.LookPath(args[0]); err != nil {
		t.Skipf("%s is not installed", args[0])
	}
	var stderr strings.Builder
	command := exec.CommandContext(t.Context(), args[0], args[1:]...)
	command.Dir, command.Stderr = dir, &stderr
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s%s", args, err, output, &stderr)
	}
	return string(output)
}

func TestCurl(t *testing.T) {
	s := start(t, payments)
	curl := func(method, body string) string {
		return run(t, "", "curl", "--silent", "--show-error", "--noproxy", "*", "--header", "Authorization: Bearer "+s.AgentToken,
			"--header", "Content-Type: application/json", "--data", body, s.URL+"/forebear.v1.MonitorService/"+method)
	}
	curl("OpenSession", `{"session":"s"}`)
	curl("Record", `{"session":"s","events":[{"id":"m1","role":"user"},{"id":"page","role":"tool","tool":"fetch","inputs":{"ids":["m1"]}}]}`)
	for input, want := range map[string]string{"m1": "VERDICT_ALLOW", "page": "tainted"} {
		if got := curl("Check", `{"session":"s","call":{"tool":"pay","argsJson":"{\"id\":7,\"amount\":5}"},"inputs":{"ids":["`+input+`"]}}`); !strings.Contains(got, want) {
			t.Errorf("from %s, got %s", input, got)
		}
	}
}

func TestAStockGRPCClient(t *testing.T) {
	s := start(t, payments)
	connection := must(grpc.NewClient(strings.TrimPrefix(s.URL, "http://"), grpc.WithTransportCredentials(insecure.NewCredentials())))
	defer connection.Close()
	ctx := metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+s.AgentToken)
	ok(connection.Invoke(ctx, forebearv1connect.MonitorServiceOpenSessionProcedure, &pb.OpenSessionRequest{Session: "s"}, new(pb.OpenSessionResponse)))
	ok(connection.Invoke(ctx, forebearv1connect.MonitorServiceRecordProcedure,
		&pb.RecordRequest{Session: "s", Events: []*pb.Event{wire.EncodeEvent(hello)}}, new(pb.RecordResponse)))
	for _, want := range []pb.Verdict{pb.Verdict_VERDICT_ALLOW, pb.Verdict_VERDICT_DENY} {
		var response pb.CheckResponse
		ok(connection.Invoke(ctx, forebearv1connect.MonitorServiceCheckProcedure, wire.EncodeCheck("s", smallPayment), &response))
		if response.Decision.Verdict != want {
			t.Errorf("got %v, want %v", response.Decision, want)
		}
	}

	if health := must(healthpb.NewHealthClient(connection).Check(t.Context(), &healthpb.HealthCheckRequest{})); health.Status != healthpb.HealthCheckResponse_SERVING {
		t.Errorf("the health is %v", health)
	}
	reflection := must(reflectionpb.NewServerReflectionClient(connection).ServerReflectionInfo(ctx))
	ask := func(request *reflectionpb.ServerReflectionRequest) *reflectionpb.ServerReflectionResponse {
		ok(reflection.Send(request))
		return must(reflection.Recv())
	}
	services := ask(&reflectionpb.ServerReflectionRequest{MessageRequest: &reflectionpb.ServerReflectionRequest_ListServices{}}).GetListServicesResponse().GetService()
	if !strings.Contains(fmt.Sprint(services), forebearv1connect.MonitorServiceName) {
		t.Errorf("reflection lists %v", services)
	}
	for _, service := range services {
		described := ask(&reflectionpb.ServerReflectionRequest{MessageRequest: &reflectionpb.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: service.Name}})
		if described.GetFileDescriptorResponse() == nil {
			t.Errorf("reflection cannot describe %s: %v", service.Name, described)
		}
	}
}

func TestAGeneratedConnectESClient(t *testing.T) {
	// The packages stay in the checkout's .tools folder, so that only the first run waits for them.
	dir := must(filepath.Abs("../../.tools/connect-es"))
	ok(os.MkdirAll(dir, 0o755))
	for _, name := range []string{"package.json", "buf.gen.yaml", "main.js"} {
		ok(os.WriteFile(filepath.Join(dir, name), must(os.ReadFile(filepath.Join("testdata/connect-es", name))), 0o644))
	}
	run(t, dir, "npm", "install", "--prefer-offline", "--no-audit", "--no-fund", "--ignore-scripts")
	run(t, dir, "npm", "exec", "--no", "--", "buf", "generate", must(filepath.Abs("..")))

	s := start(t, payments)
	t.Setenv("FOREBEAR_URL", s.URL)
	t.Setenv("FOREBEAR_TOKEN", s.AgentToken)
	want := "connect DENY tainted\nconnect ALLOW\ngrpc DENY tainted\ngrpc ALLOW\ngrpc-web DENY tainted\ngrpc-web ALLOW\n"
	if got := run(t, dir, "node", "main.js"); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}
