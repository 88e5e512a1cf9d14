package server_test

import (
	"context"
	"fmt"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/rpc/client"
	pb "github.com/forebear-dev/forebear/rpc/gen/forebear/v1"
	"github.com/forebear-dev/forebear/rpc/server"
	"github.com/forebear-dev/forebear/rpc/servertest"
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

// emptyCalls gives callers of a bare Connect server whose one method does nothing. They use the same
// transport as Forebear's client, and nothing is compressed.
func emptyCalls(b *testing.B) func() benchCall {
	const procedure = "/bench.EmptyService/Nothing"
	bare := httptest.NewServer(connect.NewUnaryHandlerSimple(procedure,
		func(context.Context, *emptypb.Empty) (*emptypb.Empty, error) { return &emptypb.Empty{}, nil }, connect.WithCompressMinBytes(1<<20)))
	b.Cleanup(bare.Close)
	return func() benchCall {
		c := connect.NewClient[emptypb.Empty, emptypb.Empty](must(client.New(bare.URL, client.Options{})).HTTP, bare.URL+procedure)
		return func(int) error {
			return failure(c.CallUnary(context.Background(), connect.NewRequest(&emptypb.Empty{})))
		}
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

// BenchmarkLatency has one client alternate between bursts of empty calls and of checks, so that both meet
// the same conditions, and reports the medians.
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
			calls := [2]benchCall{emptyCalls(b)(), checks(b, c.history, c.text)()}
			var times [2][]time.Duration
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
			b.ReportMetric(quantile(0, 0.5), "empty-µs")
			b.ReportMetric(quantile(1, 0.5), "median-µs")
			b.ReportMetric(quantile(1, 0.99), "p99-µs")
			b.ReportMetric(quantile(1, 0.5)/quantile(0, 0.5), "x-empty")
		})
	}
}

// BenchmarkThroughput has 32 clients alternate likewise.
func BenchmarkThroughput(b *testing.B) {
	const clients, burst = 32, 200
	for _, c := range []struct{ name, text string }{{"check", ""}, {"record+check", strings.Repeat("word ", 40)}} {
		b.Run(c.name, func(b *testing.B) {
			var calls [2][]benchCall
			for which, caller := range []func() benchCall{emptyCalls(b), checks(b, 30, c.text)} {
				for range clients {
					calls[which] = append(calls[which], caller())
				}
			}
			var spent [2]time.Duration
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
			b.ReportMetric(float64(n*clients)/spent[0].Seconds(), "empty/s")
			b.ReportMetric(float64(n*clients)/spent[1].Seconds(), "calls/s")
			b.ReportMetric(100*spent[0].Seconds()/spent[1].Seconds(), "%-of-empty")
		})
	}
}
