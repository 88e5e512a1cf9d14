package mcpproxy

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/rpc/client"
	pb "github.com/forebear-dev/forebear/rpc/gen/forebear/v1"
	"github.com/forebear-dev/forebear/rpc/servertest"
)

const policy = `
allow :- call(_, _).
deny("forced")  :- call("push", a), a.force = true.
deny("tainted") :- call(tool, _), ends_with(tool, "upload"), unattributed(_, _).
deny("unscanned") :- call("ship", _), !(result(e, "edit", _, _), result(s, "scan", _, _), precedes(e, s)).
deny("not approved") :- call("pay", _), !result(_, "approve", _, _).
ask("refund")   :- call("refund", _).
`

// A mock is an MCP server, built on the SDK and served over HTTP, that notes each call it runs.
type mock struct {
	*mcp.Server
	URL string

	mu  sync.Mutex
	ran []string
}

func newMock(t testing.TB, scheme string) *mock {
	m := &mock{Server: mcp.NewServer(&mcp.Implementation{Name: "mock"}, nil)}
	var together sync.WaitGroup
	together.Add(2)
	for _, name := range []string{"push", "upload", "refund", "approve", "pay", "edit", "scan", "ship", "sample"} {
		schema := json.RawMessage(`{"type":"object","properties":{"force":{"type":"boolean"}}}`)
		m.AddTool(&mcp.Tool{Name: name, InputSchema: schema}, func(ctx context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			args := string(call.Params.Arguments)
			m.mu.Lock()
			m.ran = append(m.ran, name+args)
			m.mu.Unlock()
			if strings.Contains(args, "together") {
				together.Done()
				together.Wait()
			}
			if name == "sample" {
				answer, err := call.Session.Elicit(ctx, &mcp.ElicitParams{Message: "Go on?"})
				if err != nil {
					return nil, err
				}
				args = answer.Action
			}
			return &mcp.CallToolResult{IsError: strings.Contains(args, "fail"), Content: []mcp.Content{&mcp.TextContent{Text: args}}}, nil
		})
	}
	read := func(_ context.Context, request *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: request.Params.URI, Text: "from " + scheme}}}, nil
	}
	m.AddResourceTemplate(&mcp.ResourceTemplate{Name: "pages", URITemplate: scheme + "://{page}"}, read)
	m.AddPrompt(&mcp.Prompt{Name: "greet"}, func(context.Context, *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
		return &mcp.GetPromptResult{Messages: []*mcp.PromptMessage{{Role: "user", Content: &mcp.TextContent{Text: "hello " + scheme}}}}, nil
	})
	served := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return m.Server }, nil))
	t.Cleanup(served.Close)
	m.URL = served.URL
	return m
}

func (m *mock) calls() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.ran)
}

func newProxy(t testing.TB, servers ...Server) (*Proxy, *servertest.Server) {
	engine := servertest.Start(t, servertest.Options{Policy: policy})
	return &Proxy{Servers: servers, Stderr: io.Discard, Guard: func(ctx context.Context) (*Guard, error) {
		session, err := engine.Agent.Session(ctx, "", nil)
		return &Guard{Session: session, Wait: time.Minute}, err
	}}, engine
}

// inBackground runs until the test ends.
func inBackground(t testing.TB, run func(context.Context) error) {
	var running sync.WaitGroup
	running.Go(func() { t.Log("the proxy ended with", run(t.Context())) })
	t.Cleanup(running.Wait)
}

func dial(t testing.TB, transport mcp.Transport, options *mcp.ClientOptions) *mcp.ClientSession {
	t.Helper()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, options).Connect(t.Context(), transport, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { session.Close() })
	return session
}

func connect(t testing.TB, proxy *Proxy, options *mcp.ClientOptions) *mcp.ClientSession {
	ours, theirs := mcp.NewInMemoryTransports()
	inBackground(t, func(ctx context.Context) error { return proxy.Serve(ctx, theirs) })
	return dial(t, ours, options)
}

// connectRaw gives a function that sends lines, in which "{@" opens a JSON-RPC message, and reads one back.
func connectRaw(t testing.TB, proxy *Proxy) (exchange func(lines ...string) string) {
	ours, theirs := net.Pipe()
	inBackground(t, func(ctx context.Context) error {
		return proxy.Serve(ctx, &mcp.IOTransport{Reader: theirs, Writer: theirs})
	})
	answers := bufio.NewScanner(ours)
	return func(lines ...string) string {
		for _, line := range lines {
			fmt.Fprintln(ours, strings.ReplaceAll(line, "{@", `{"jsonrpc":"2.0",`))
		}
		answers.Scan()
		return answers.Text()
	}
}

func expect(t testing.TB, session *mcp.ClientSession, tool, args, want string) {
	t.Helper()
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(args)})
	if err != nil {
		t.Errorf("%s: %v", tool, err)
		return
	}
	text := result.Content[0].(*mcp.TextContent).Text
	if !strings.HasPrefix(text, want) || strings.HasPrefix(want, client.BlockedMark) && !result.IsError {
		t.Errorf("%s%s: got %q, want %q", tool, args, text, want)
	}
}

func TestOnlyAllowedCallsRun(t *testing.T) {
	server := newMock(t, "a")
	proxy, _ := newProxy(t, Server{URL: server.URL})
	session := connect(t, proxy, nil)
	const exact = `{"id":12345678901234567890.10}`
	expect(t, session, "push", exact, exact)
	expect(t, session, "push", `{"force":true}`, "[BLOCKED] forced")
	expect(t, session, "approve", `{"fail":1}`, `{"fail":1}`)
	expect(t, session, "pay", `{}`, "[BLOCKED] not approved")
	expect(t, session, "approve", `{}`, `{}`)
	expect(t, session, "pay", `{}`, `{}`)
	if want := []string{"push" + exact, `approve{"fail":1}`, "approve{}", "pay{}"}; !slices.Equal(server.calls(), want) {
		t.Errorf("ran %v", server.calls())
	}
}

func TestParallelResultsAreUnordered(t *testing.T) {
	proxy, _ := newProxy(t, Server{URL: newMock(t, "a").URL})
	session := connect(t, proxy, nil)
	var both sync.WaitGroup
	for _, tool := range []string{"edit", "scan"} {
		both.Go(func() { expect(t, session, tool, `{"together":1}`, "{") })
	}
	both.Wait()
	expect(t, session, "ship", `{}`, "[BLOCKED] unscanned")
	expect(t, session, "scan", `{}`, "{}")
	expect(t, session, "ship", `{}`, "{}")
}

func TestNothingSlipsPast(t *testing.T) {
	server := newMock(t, "a")
	proxy, _ := newProxy(t, Server{URL: server.URL})
	exchange := connectRaw(t, proxy)
	exchange(`{@"id":0,"method":"initialize","params":{"protocolVersion":"2025-03-26","capabilities":{},"clientInfo":{"name":"t","version":"1"}}}`)
	const call, forced = `{@"id":1,"method":"tools/call","params":`, `{"name":"push","arguments":{"force":true}}`
	for _, line := range []string{
		call + `{"name":"push","arguments":{"force":true,"force":false}}}`,
		call + `{"name":"push","arguments":{"force":false,"Force":true}}}`,
		call + `{"name":"push","arguments":{"FORCE":true}}}`,
		call + `{"name":"push","arguments":{},"arguments":{"force":true}}}`,
		call + `{"name":"push","Arguments":{"force":true}}}`,
		call + `{"name":"push","argumentſ":{"force":true}}}`,
		call + `{"name":"scan","Name":"push","arguments":{"force":true}}}`,
		call + `{"name":"Push","arguments":{"force":true}}}`,
		call + `{"name":"push","arguments":"{\"force\":true}"}}`,
		call + `{"name":"scan"},"params":` + forced + `}`,
		`{@"id":1,"method":"ping","method":"tools/call","params":` + forced + `}`,
		"[" + call + forced + "}," + `{@"id":2,"method":"ping"}]`,
	} {
		if answer := exchange(line); !strings.Contains(answer, client.BlockedMark) {
			t.Errorf("%s\ngot %s", line, answer)
		}
	}
	answer := exchange(
		`{@"method":"notifications/initialized"}`,
		`{@"method":"tools/call","params":`+forced+`}`,
		`{@"id":3,"method":"Tools/Call","params":`+forced+`}`)
	if !strings.Contains(answer, `"error"`) {
		t.Errorf("got %s", answer)
	}
	exchange(`{@"id":4,"method":"ping","Method":"tools/call","params":` + forced + `}`)
	if len(server.calls()) != 0 {
		t.Errorf("ran %v", server.calls())
	}
}

func TestAskWaitsForTheQueue(t *testing.T) {
	server := newMock(t, "a")
	proxy, engine := newProxy(t, Server{URL: server.URL})
	session := connect(t, proxy, nil)
	for _, approve := range []bool{true, false} {
		var call sync.WaitGroup
		call.Go(func() {
			expect(t, session, "refund", `{}`, map[bool]string{true: "{}", false: client.BlockedMark}[approve])
		})
		for settled := false; !settled; time.Sleep(5 * time.Millisecond) {
			list, err := engine.Admin.ListApprovals(t.Context(), &pb.ListApprovalsRequest{})
			if err != nil {
				t.Fatal(err)
			}
			for _, approval := range list.Approvals {
				_, err := engine.Admin.SettleApproval(t.Context(), &pb.SettleApprovalRequest{Id: approval.Id, Approve: approve})
				settled = settled || err == nil
			}
		}
		call.Wait()
	}
	if len(server.calls()) != 1 {
		t.Errorf("ran %v", server.calls())
	}
}

func TestStoppedEngineBlocks(t *testing.T) {
	server := newMock(t, "a")
	proxy, engine := newProxy(t, Server{URL: server.URL})
	session := connect(t, proxy, nil)
	engine.Stop()
	expect(t, session, "scan", `{}`, "[BLOCKED] the call could not be checked")
	if _, err := session.ReadResource(t.Context(), &mcp.ReadResourceParams{URI: "a://x"}); err == nil || len(server.calls()) != 0 {
		t.Errorf("the resource gave %v, and the server ran %v", err, server.calls())
	}
}

func TestSeveralServersShareOneHistory(t *testing.T) {
	for way, taint := range map[string]func(*mcp.ClientSession) (string, error){
		"from b": func(s *mcp.ClientSession) (string, error) {
			result, err := s.ReadResource(t.Context(), &mcp.ReadResourceParams{URI: "b://page"})
			if err != nil {
				return "", err
			}
			return result.Contents[0].Text, nil
		},
		"hello b": func(s *mcp.ClientSession) (string, error) {
			result, err := s.GetPrompt(t.Context(), &mcp.GetPromptParams{Name: "b__greet"})
			if err != nil {
				return "", err
			}
			return result.Messages[0].Content.(*mcp.TextContent).Text, nil
		},
	} {
		a, b := newMock(t, "a"), newMock(t, "b")
		proxy, _ := newProxy(t, Server{Name: "a", URL: a.URL}, Server{Name: "b", URL: b.URL})
		session := connect(t, proxy, nil)
		if tools, err := session.ListTools(t.Context(), nil); err != nil || len(tools.Tools) != 18 || tools.Tools[0].Name != "a__approve" {
			t.Fatalf("got %v, %v", tools, err)
		}
		expect(t, session, "a__upload", `{}`, "{}")
		if text, err := taint(session); err != nil || text != way {
			t.Fatalf("got %q, %v", text, err)
		}
		expect(t, session, "a__upload", `{}`, "[BLOCKED] tainted")
		if len(a.calls()) != 1 || len(b.calls()) != 0 {
			t.Errorf("ran %v and %v", a.calls(), b.calls())
		}
	}
}

func TestOverHTTP(t *testing.T) {
	server := newMock(t, "a")
	proxy, _ := newProxy(t, Server{URL: server.URL})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	inBackground(t, func(ctx context.Context) error { return proxy.Listen(ctx, listener) })
	url := "http://" + listener.Addr().String()
	changed := make(chan struct{}, 100)
	session := dial(t, &mcp.StreamableClientTransport{Endpoint: url}, &mcp.ClientOptions{
		ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			return &mcp.ElicitResult{Action: "decline"}, nil
		},
		ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { changed <- struct{}{} },
	})
	expect(t, session, "sample", `{}`, "decline")
	expect(t, session, "upload", `{}`, "[BLOCKED] tainted")
	expect(t, dial(t, &mcp.StreamableClientTransport{Endpoint: url}, nil), "upload", `{}`, "{}")

	server.RemoveTools("ship")
	select {
	case <-changed:
	case <-time.After(20 * time.Second):
		t.Error("the server's notification did not arrive")
	}

	const call = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"upload"}}`
	for header, want := range map[string]int{"Origin": http.StatusForbidden, "X-Other": http.StatusBadRequest, sessionHeader: http.StatusNotFound} {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(call))
		request.Header.Set(header, "http://page.example")
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		if response.Body.Close(); response.StatusCode != want {
			t.Errorf("with %s: got status %d", header, response.StatusCode)
		}
	}
}

func TestErrorsLeaveOutTheKeyInAURL(t *testing.T) {
	server := newMock(t, "a")
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server.Server }, nil)
	var broken atomic.Bool
	keyed := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, _, _ := r.BasicAuth(); broken.Load() || user != "hunter1" || r.RequestURI != "/hunter2/mcp?key=hunter3" {
			panic(http.ErrAbortHandler)
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(keyed.Close)
	proxy, _ := newProxy(t, Server{URL: "http://hunter1@" + keyed.Listener.Addr().String() + "/hunter2/mcp?key=hunter3"})
	session := connect(t, proxy, nil)
	expect(t, session, "push", `{}`, `{}`)
	broken.Store(true)
	if _, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "push"}); err == nil || strings.Contains(fmt.Sprintf("%+v", err), "hunter") {
		t.Errorf("got %v", err)
	}
	if _, err := (Server{URL: "tools.example/?key=hunter3"}).connect(t.Context(), io.Discard); err == nil || strings.Contains(err.Error(), "hunter") {
		t.Errorf("with no scheme, got %v", err)
	}
}

// The SDK has no tasks, so this server is written by hand.
func TestATasksResultIsRecorded(t *testing.T) {
	const approved = `{"content":[{"type":"text","text":"yes"}]}`
	for _, protocol := range []struct{ receipt, fetch, outcome string }{
		{`{"task":{"taskId":"t"}}`, "tasks/result", approved},
		{`{"resultType":"task","taskId":"t"}`, "tasks/get", `{"taskId":"t","status":"completed","result":` + approved + `}`},
	} {
		answers := map[string]string{methodTools: `{"tools":[]}`, methodCall: protocol.receipt, protocol.fetch: protocol.outcome}
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":%s}`, members(body)["id"], answers[members(body).text("method")])
		}))
		t.Cleanup(server.Close)
		proxy, _ := newProxy(t, Server{URL: server.URL})
		exchange := connectRaw(t, proxy)
		const pay = `{@"id":1,"method":"tools/call","params":{"name":"pay"}}`
		exchange(`{@"id":1,"method":"tools/call","params":{"name":"approve"}}`)
		before := exchange(pay)
		exchange(`{@"id":1,"method":"` + protocol.fetch + `","params":{"taskId":"t"}}`)
		if after := exchange(pay); !strings.Contains(before, "not approved") || !strings.Contains(after, protocol.receipt) {
			t.Errorf("before %s, a payment got %s; after it, %s", protocol.fetch, before, after)
		}
	}
}

// An unwritable is a real session whose records fail on demand, though its checks go on.
type unwritable struct {
	client.Recorder
	failing atomic.Bool
}

func (u *unwritable) Record(ctx context.Context, events ...monitor.Event) error {
	if u.failing.Load() {
		return errors.New("no space")
	}
	return u.Recorder.Record(ctx, events...)
}

func TestNoCallIsCheckedWithoutTheResultsBeforeIt(t *testing.T) {
	const withheld = "[BLOCKED] the tool ran, but"
	for _, c := range []struct {
		shared                    bool
		args, answer, next, after string
	}{
		{false, `{}`, `{}`, "[BLOCKED] the call could not be checked", `{}`},
		{true, `{}`, withheld, "[BLOCKED] not approved", "[BLOCKED] not approved"},
		{false, `{"x":"` + strings.Repeat("x", maxUnsentBytes) + `"}`, withheld, "[BLOCKED] not approved", "[BLOCKED] not approved"},
	} {
		proxy, engine := newProxy(t, Server{URL: newMock(t, "a").URL})
		opened, err := engine.Agent.Session(t.Context(), "", nil)
		if err != nil {
			t.Fatal(err)
		}
		store := &unwritable{Recorder: opened}
		proxy.Guard = func(context.Context) (*Guard, error) {
			return &Guard{Session: store, Shared: c.shared}, nil
		}
		session := connect(t, proxy, nil)
		store.failing.Store(true)
		expect(t, session, "approve", c.args, c.answer)
		expect(t, session, "pay", `{}`, c.next)
		store.failing.Store(false)
		expect(t, session, "pay", `{}`, c.after)
	}
}
