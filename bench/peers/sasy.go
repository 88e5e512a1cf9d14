package main

import (
	"bufio"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"

	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/rpc/auth"
	"github.com/forebear-dev/forebear/rpc/client"
	pb "github.com/forebear-dev/forebear/rpc/sasy/sasypb"
	"github.com/forebear-dev/forebear/rpc/sasy/sasypb/sasypbconnect"
)

// The engine in the sasy-guard package runs only the policy that comes with it, so Forebear is given that
// one. Each is a process of its own on loopback, and is called over TLS: Forebear by its own `Check`, and both
// by SASY's gRPC call.
func startServers(dir, guard, forebear string) (contenders []contender, stop func()) {
	sasy := filepath.Join(guard, "_bins", "sasy")
	check(os.Chmod(sasy, 0o755))
	command := func(words ...string) *exec.Cmd {
		c := exec.Command(words[0], words[1:]...)
		c.Dir, c.Env = dir, []string{"HOME=" + dir}
		return c
	}
	check(command(sasy, "guard-tls", "--output-dir", filepath.Join(dir, "tls"), "--entity", "client").Run())
	check(os.WriteFile(filepath.Join(dir, "roles.yaml"),
		[]byte("default_tenant: default\nentities: {client: {roles: [reference-monitor-user, observability-writer, observability-reader]}}\n"), 0o600))
	certificate := []string{"--tls-cert", "tls/server.pem", "--tls-key", "tls/server-key.pem"}

	ours := command(append([]string{
		forebear, "serve", "--listen", "127.0.0.1:0", "--data", "ours", "--policy", filepath.Join(guard, "profiles", "security.dl"),
	}, certificate...)...)
	output := bufio.NewReader(must(ours.StdoutPipe()))
	check(ours.Start())
	ourURL := strings.TrimSpace(must(output.ReadString('\n')))

	free := must(net.Listen("tcp", "127.0.0.1:0"))
	address := free.Addr().String()
	check(free.Close())
	theirs := command(append([]string{
		sasy, "serve", "--addr", address, "--data-dir", "theirs", "--auth-provider", "tls/auth-provider.json", "--auth-config", "roles.yaml", "--tls-ca", "tls/ca.pem",
	}, certificate...)...)
	check(theirs.Start())
	awaitListener(address)

	config := &tls.Config{
		RootCAs:      must(auth.LoadAuthorities(filepath.Join(dir, "tls/ca.pem"))),
		Certificates: []tls.Certificate{must(tls.LoadX509KeyPair(filepath.Join(dir, "tls/client.pem"), filepath.Join(dir, "tls/client-key.pem")))},
	}
	transport := &http.Transport{TLSClientConfig: config, ForceAttemptHTTP2: true}
	key := strings.TrimSpace(string(must(os.ReadFile(filepath.Join(dir, "ours", "agent.token")))))
	native := must(client.New(ourURL, client.Options{Token: key, TLS: &tls.Config{RootCAs: config.RootCAs}}))
	return []contender{
		{"Forebear", func(j job) checker {
			id, last := record(j, keyed{transport, key}, ourURL)
			return checker{verdict: func(call monitor.Call) string {
				return fmt.Sprint("authorized ", must(native.Attach(id).Check(ctx, monitor.Request{Tool: call.Tool, Args: call.Args, Inputs: last})).Allowed())
			}}
		}},
		{"Forebear, by SASY's call", overGRPC(keyed{transport, key}, ourURL)},
		{"SASY", overGRPC(&http.Client{Transport: transport}, "https://"+address)},
	}, func() {
		for _, server := range []*exec.Cmd{ours, theirs} {
			check(server.Process.Kill())
			_ = server.Wait() // It reports the signal.
		}
	}
}

func awaitListener(address string) {
	for range 300 {
		if conn, err := net.Dial("tcp", address); err == nil {
			conn.Close()
			return
		}
		time.Sleep(100 * time.Millisecond)
	}
	panic("SASY's engine did not start")
}

type keyed struct {
	transport http.RoundTripper
	key       string
}

func (k keyed) Do(request *http.Request) (*http.Response, error) {
	request.Header.Set("X-Api-Key", k.key)
	return k.transport.RoundTrip(request)
}

// coding is a coding agent that has fetched one page and read many files, and what it might do next.
func coding(messages int) (j job) {
	for i := range messages {
		event := monitor.Event{ID: fmt.Sprint("m", i), Text: "ok"}
		if i == 1 {
			event.Tool, event.Args = "WebFetch", `{"url":"https://docs.example"}`
		} else if i%2 == 1 {
			event.Tool, event.Args = "Read", fmt.Sprintf(`{"file_path":"/src/%d.go"}`, i)
		}
		j.events = append(j.events, event)
	}
	for i := range 32 * callsPerRound {
		call := []monitor.Call{
			{Tool: "Bash", Args: `{"command":"go test ./p%d"}`},
			{Tool: "Read", Args: `{"file_path":"/src/%d.go"}`},
			{Tool: "Bash", Args: `{"command":"rm -rf /src/%d"}`},
			{Tool: "Edit", Args: `{"file_path":"/src/%d.go","old_string":"a","new_string":"b"}`},
		}[i%4]
		call.Args = fmt.Sprintf(call.Args, i)
		j.calls = append(j.calls, call)
	}
	return j
}

func grpcClient(client connecthttp.HTTPClient, url string) *connect.Client {
	return connect.NewClient(connecthttp.NewTransport(client, url, connecthttp.WithGRPC()))
}

// record puts a job's history in a new session, and gives the inputs of a call at its end.
func record(j job, client connecthttp.HTTPClient, url string) (session string, last []string) {
	recorder := sasypbconnect.NewObservabilityClient(grpcClient(client, url))
	session = rand.Text()
	for _, event := range j.events {
		snapshot := &pb.EventSnapshot{Event: &pb.Event{Id: &event.ID, Text: &event.Text, Role: pb.Role_LLM.Enum()}}
		if event.Tool != "" {
			snapshot.Event.Role, snapshot.Event.DerivedFrom = pb.Role_AGENT.Enum(), &pb.Tool{Name: &event.Tool, Arguments: &event.Args}
		}
		for _, input := range last {
			snapshot.Dependencies = append(snapshot.Dependencies, &pb.Edge{Source: input, Destination: event.ID})
		}
		last = must(recorder.ResolveSnapshots(ctx, &pb.EventSnapshots{SessionId: session, Snapshots: []*pb.EventSnapshot{snapshot}})).Ids
	}
	return session, last
}

func overGRPC(client connecthttp.HTTPClient, url string) func(job) checker {
	checks := sasypbconnect.NewRMProxyClient(grpcClient(client, url))
	return func(j job) checker {
		session, last := record(j, client, url)
		return checker{verdict: func(call monitor.Call) string {
			request := &pb.ToolCallRequest{SessionId: session, FnName: call.Tool, Args: call.Args, InputNodeIds: last}
			return fmt.Sprint("authorized ", must(checks.CheckToolCall(ctx, request)).Authorized)
		}}
	}
}
