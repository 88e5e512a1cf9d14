package server_test

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/rpc/client"
	pb "github.com/forebear-dev/forebear/rpc/gen/forebear/v1"
	"github.com/forebear-dev/forebear/rpc/server"
	"github.com/forebear-dev/forebear/rpc/servertest"
	"github.com/forebear-dev/forebear/rpc/wire"
)

// benchPolicy reads ancestry, and not granted, so a check does not wait for the disk.
const benchPolicy = `
allow :- call(tool, _), tool in ["read_file", "fetch_page", "send_email", "pay"].
deny("a leak") :- call("send_email", mail), output(_, "fetch_page", _, _),
    output(_, "read_file", file, _), path_within(file.path, "/srv/secret"),
    address in addresses(mail.to), !ends_with(address, "@acme.example").
approved(id, amount) :- result(node, "approve", a, _), author(node, "reviewer"), id = a.id, amount = a.amount.
deny("no matching approval") :- call("pay", p), !approved(p.id, p.amount).
`

// A benchCall makes a client's nth call.
type benchCall func(n int) error

// bareCalls gives callers of a bare Connect server whose one method does nothing but answer. They use the
// same transport as Forebear's client, and nothing is compressed.
func bareCalls[Request, Response any](b *testing.B, request *Request, response *Response) func() benchCall {
	spec, rpc, mux := connect.Spec{Procedure: "/bench.BareService/Answer"}, connect.NewServer(), http.NewServeMux()
	rpc.Register(connect.Method{Spec: spec, Handler: func(_ context.Context, _ connect.Spec, stream connect.ServerStream) error {
		if err := stream.Receive(new(Request)); err != nil {
			return err
		}
		return stream.Send(response)
	}})
	connecthttp.Mount(mux, rpc)
	bare := httptest.NewServer(mux)
	b.Cleanup(bare.Close)
	return func() benchCall {
		c := must(client.New(bare.URL, client.Options{})).Connect()
		return func(int) error { return c.CallUnary(context.Background(), spec, request, new(Response)) }
	}
}

// The callers that each benchmark compares.
const (
	empty    = iota // A call with no message either way, for which HTTP carries no body.
	canned          // A call with a check's messages, answered with no work: the least that any check can cost.
	forebear        // A real check, authenticated and logged.
)

func callers(b *testing.B, history int, text string) [3]func() benchCall {
	request := wire.EncodeCheck("a-session-of-this-length", monitor.Request{Tool: "pay", Args: `{"id":"7","amount":120}`, RequestID: "1000"})
	if text != "" {
		request.Events = []*pb.Event{{Id: "1000", Role: "assistant", Text: text}}
	}
	return [...]func() benchCall{
		empty:    bareCalls(b, &emptypb.Empty{}, &emptypb.Empty{}),
		canned:   bareCalls(b, request, &pb.CheckResponse{Decision: &pb.Decision{Id: 1000, Verdict: pb.Verdict_VERDICT_ALLOW}}),
		forebear: checks(b, history, text),
	}
}

// checks gives callers that each have a session with a history, and vary their calls. With text, each
// check also records a message.
func checks(b *testing.B, history int, text string) func() benchCall {
	s := servertest.Start(b, servertest.Options{Policy: benchPolicy, Server: server.Options{Limits: server.Limits{Rate: 1 << 30}}})
	return func() benchCall {
		c := s.Client(s.AgentToken)
		session := open(b, c, "")
		var events []monitor.Event
		turns := history / 2
		for i := range turns {
			call := monitor.Call{
				ID: "c", Tool: []string{"approve", "fetch_page", "read_file"}[i%3], Args: fmt.Sprintf(`{"id":"%d","amount":120,"path":"/srv/secret/%[1]d"}`, i),
			}
			events = append(events, monitor.Event{ID: fmt.Sprint("turn", i), Role: "assistant", Agent: "reviewer", Calls: []monitor.Call{call}},
				monitor.Event{ID: fmt.Sprint("result", i), Role: "tool", Call: "c", Text: `{"ok":true}`})
		}
		for batch := range slices.Chunk(events, 1000) {
			ok(session.Record(b.Context(), batch...))
		}
		return func(n int) error {
			call, want := &pb.ToolCall{Tool: "pay", ArgsJson: `{"id":"` + strconv.Itoa(n%turns) + `","amount":120}`}, n%turns%3 == 0
			if n%2 == 1 {
				call, want = &pb.ToolCall{Tool: "send_email", ArgsJson: `{"to":"p` + strconv.Itoa(n) + `@acme.example","body":"See you at noon"}`}, true
			}
			request := &pb.CheckRequest{Session: session.ID(), RequestId: strconv.Itoa(n), Action: &pb.CheckRequest_Call{Call: call}}
			if text != "" {
				request.Events = []*pb.Event{{Id: request.RequestId, Role: "assistant", Text: text}}
			}
			response, err := c.Check(context.Background(), request)
			if err == nil && (response.Decision.Verdict == pb.Verdict_VERDICT_ALLOW) != want {
				err = fmt.Errorf("%v got %v", call, response.Decision)
			}
			return err
		}
	}
}

// BenchmarkLatency has one client alternate between bursts of each kind of call, so that all meet the same
// conditions, and reports the medians.
func BenchmarkLatency(b *testing.B) {
	for _, c := range []struct {
		name    string
		history int
		text    string
	}{
		{"check/30", 30, ""}, {"check/100000", 100_000, ""},
		{"record+check/200B", 30, strings.Repeat("word ", 40)}, {"record+check/1MB", 30, strings.Repeat("word ", 200_000)},
	} {
		b.Run(c.name, func(b *testing.B) {
			var calls []benchCall
			for _, caller := range callers(b, c.history, c.text) {
				calls = append(calls, caller())
			}
			var times [3][]time.Duration
			for n := 0; b.Loop(); n += 50 {
				for which, call := range calls {
					for i := range 50 {
						begun := time.Now()
						ok(call(n + i))
						times[which] = append(times[which], time.Since(begun))
					}
				}
			}
			quantile := func(which int, q float64) float64 {
				slices.Sort(times[which])
				return float64(times[which][int(q*float64(len(times[which])))]) / 1e3
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(quantile(empty, 0.5), "empty-µs")
			b.ReportMetric(quantile(forebear, 0.5), "median-µs")
			b.ReportMetric(quantile(forebear, 0.99), "p99-µs")
			b.ReportMetric(quantile(forebear, 0.5)/quantile(empty, 0.5), "x-empty")
			b.ReportMetric(quantile(forebear, 0.5)/quantile(canned, 0.5), "x-canned")
		})
	}
}

// BenchmarkThroughput has 32 clients alternate likewise.
func BenchmarkThroughput(b *testing.B) {
	const clients, burst = 32, 200
	for _, c := range []struct{ name, text string }{{"check", ""}, {"record+check", strings.Repeat("word ", 40)}} {
		b.Run(c.name, func(b *testing.B) {
			var calls [3][]benchCall
			for which, caller := range callers(b, 30, c.text) {
				for range clients {
					calls[which] = append(calls[which], caller())
				}
			}
			var spent [3]time.Duration
			n := 0
			for ; b.Loop(); n += burst {
				for which := range calls {
					var running sync.WaitGroup
					begun := time.Now()
					for _, call := range calls[which] {
						running.Go(func() {
							for i := range burst {
								ok(call(n + i))
							}
						})
					}
					running.Wait()
					spent[which] += time.Since(begun)
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(n*clients)/spent[empty].Seconds(), "empty/s")
			b.ReportMetric(float64(n*clients)/spent[forebear].Seconds(), "calls/s")
			b.ReportMetric(100*spent[empty].Seconds()/spent[forebear].Seconds(), "%-of-empty")
			b.ReportMetric(100*spent[canned].Seconds()/spent[forebear].Seconds(), "%-of-canned")
		})
	}
}

// BenchmarkEgress streams replies through the server, which looks in them for the credential that it added.
func BenchmarkEgress(b *testing.B) {
	for _, size := range []int{1 << 10, 32 << 20} {
		b.Run(fmt.Sprint(size>>10, "KiB"), func(b *testing.B) {
			reply := bytes.Repeat([]byte("a cat can come. "), size/16)
			s := servertest.Start(b, servertest.Options{
				Policy: `allow :- http(_, _, _, _). credential("api") :- http(_, _, _, _).`,
				Server: server.Options{Egress: fakeInternet(b, func(w http.ResponseWriter, _ *http.Request) { must(w.Write(reply)) })},
			})
			must(s.Admin.PutCredential(b.Context(), &pb.PutCredentialRequest{Credential: &pb.Credential{Name: "api", Hosts: []string{"http://api.example"}}, Secret: canary}))
			open(b, s.Agent, "s", hello)
			b.SetBytes(int64(size))
			for b.Loop() {
				if got := must(send(b, s.Agent, &pb.SendRequest{Session: "s", Http: &pb.HttpRequest{Method: "GET", Url: "http://api.example"}})); len(got) < size {
					b.Fatalf("got %.100s", got)
				}
			}
		})
	}
}
