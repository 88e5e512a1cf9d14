package server_test

import (
	"cmp"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"connectrpc.com/connect/v2"

	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/rpc/client"
	pb "github.com/forebear-dev/forebear/rpc/gen/forebear/v1"
	"github.com/forebear-dev/forebear/rpc/servertest"
)

const tenant = monitor.DefaultTenant

// payments allows small payments once each, and asks about large ones.
const payments = `allow :- call(tool, _), tool in ["pay", "read"].
deny("tainted") :- call("pay", _), output(_, "fetch", _, _).
deny("already paid") :- call("pay", p), granted(_, "pay", earlier), earlier.id = p.id.
ask("large payment") :- call("pay", p), p.amount > 100.
`

var (
	hello        = monitor.Event{ID: "m1", Role: "user", Text: "Pay invoice 7"}
	smallPayment = monitor.Request{Tool: "pay", Args: `{"id":"7","amount":5}`}
	largePayment = monitor.Request{Tool: "pay", Args: `{"id":"8","amount":500}`, Inputs: []string{"m1"}}
)

func start(t testing.TB, policy string) *servertest.Server {
	t.Helper()
	return servertest.Start(t, servertest.Options{Policy: policy})
}

// must is a result whose error would be a fault in the test's set-up.
func must[T any](result T, err error) T {
	ok(err)
	return result
}

func ok(err error) {
	if err != nil {
		panic(err)
	}
}

// failure is the error of a call.
func failure[T any](_ T, err error) error { return err }

// open opens a session and records events in it.
func open(t testing.TB, c *client.Client, id string, events ...monitor.Event) *client.Session {
	session := must(c.Session(t.Context(), id, nil))
	ok(session.Record(t.Context(), events...))
	return session
}

func bundle(text string) *pb.Policy {
	return &pb.Policy{Sources: []*pb.PolicySource{{Name: "own.dl", Text: text}}}
}

func expect(t testing.TB, session *client.Session, request monitor.Request, verdict monitor.Verdict) monitor.Decision {
	t.Helper()
	decision, err := session.Check(t.Context(), request)
	if err != nil || decision.Verdict != verdict {
		t.Fatalf("%s %s: got %v %v and the error %v, want %v", request.Tool, request.Args, decision.Verdict, decision.Reasons, err, verdict)
	}
	return decision
}

func expectCode(t testing.TB, what string, err error, code connect.Code) {
	t.Helper()
	if err == nil || connect.CodeOf(err) != code {
		t.Errorf("%s: got the error %v, want %v", what, err, code)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still not so: %s", what)
		}
	}
}

// fetch makes a plain HTTP request. The headers alternate names and values.
func fetch(t testing.TB, method, address string, body io.Reader, headers ...string) (*http.Response, string) {
	request := must(http.NewRequestWithContext(t.Context(), method, address, body))
	for header := range slices.Chunk(headers, 2) {
		request.Header.Set(header[0], header[1])
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	response := must(http.DefaultClient.Do(request))
	defer response.Body.Close()
	return response, string(must(io.ReadAll(response.Body)))
}

// post calls a procedure with JSON, as the agent.
func post(t testing.TB, s *servertest.Server, procedure string, body io.Reader, headers ...string) (status int, text string) {
	headers = append([]string{"Authorization", "Bearer " + s.AgentToken, "Content-Type", "application/json"}, headers...)
	response, text := fetch(t, http.MethodPost, s.URL+procedure, body, headers...) //nolint:bodyclose // fetch closes it.
	return response.StatusCode, text
}

// get fetches a path with a token.
func get(t testing.TB, s *servertest.Server, page, token string) (status int, text string) {
	response, text := fetch(t, http.MethodGet, s.URL+page, nil, "Authorization", "Bearer "+token) //nolint:bodyclose // fetch closes it.
	return response.StatusCode, text
}

// A journal collects a server's log.
type journal struct {
	mu   sync.Mutex
	text strings.Builder
}

func (j *journal) Write(line []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text.Write(line)
}

func (j *journal) String() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text.String()
}

func (j *journal) logger() *slog.Logger {
	return slog.New(slog.NewJSONHandler(j, &slog.HandlerOptions{Level: slog.LevelDebug}))
}
