package page_test

import (
	"context"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/forebear-dev/forebear/ingest"
	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/rpc/auth"
	rpc "github.com/forebear-dev/forebear/rpc/gen/forebear/v1/forebearv1connect"
	"github.com/forebear-dev/forebear/rpc/page"
	"github.com/forebear-dev/forebear/rpc/servertest"
)

var screenshots = flag.String("screenshots", "", "a folder to save screenshots in; page.png is the README's")

func quickstart(t testing.TB, file string) string {
	t.Helper()
	text, err := os.ReadFile("../../examples/quickstart/" + file)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// serve starts a server with the quickstart's policy, and replays a trace into it.
func serve(t testing.TB, trace string) *servertest.Server {
	t.Helper()
	s := servertest.Start(t, servertest.Options{Policy: quickstart(t, "policy.dl"), Monitor: monitor.Options{NoSync: true}})
	create := ingest.Into(s.Monitor.Tenant(""), monitor.SessionOptions{})
	if err := ingest.Replay(t.Context(), ingest.Read(strings.NewReader(trace), "trace"), create, func(ingest.Checked) error { return nil }); err != nil {
		t.Fatal(err)
	}
	return s
}

// longChat is one session in which a leak is blocked, with a chain of turns between its sources and the call.
func longChat(turns int) string {
	var trace strings.Builder
	step := func(i int, tool, args string) {
		fmt.Fprintf(&trace, `{"id":"a%d","role":"assistant","calls":[{"id":"c","tool":%q,"args":%s}]}`+"\n", i, tool, args)
		fmt.Fprintf(&trace, `{"id":"t%d","role":"tool","call":"c","text":"result %d"}`+"\n", i, i)
	}
	step(0, "fetch_page", `{"url":"https://news.example"}`)
	step(1, "read_file", `{"path":"/srv/secret/plan"}`)
	for i := 2; i < turns; i++ {
		step(i, "read_file", fmt.Sprintf(`{"path":"/srv/public/%d"}`, i))
	}
	step(turns, "send_email", `{"to":"sam@other.example"}`)
	return trace.String()
}

func TestInChromium(t *testing.T) {
	chromium := startChromium(t)
	for name, test := range map[string]func(*testing.T, context.Context){
		"a verdict": testVerdict, "signing in": testSignIn, "queries": testQueries, "approvals": testApprovals,
		"markup stays text": testMarkup, "a long session": testLongSession, "a wide session": testWideSession,
	} {
		t.Run(name, func(t *testing.T) { test(t, chromium) })
	}
}

func testVerdict(t *testing.T, chromium context.Context) {
	s := serve(t, quickstart(t, "trace.jsonl"))
	b := openTab(t, chromium, s.URL+"/#token="+s.AdminToken)
	b.see("#verdict", "already paid")
	b.see("#sessions", "invoices", "research", "1 denied")

	b.click(`#sessions a[title=research]`)
	b.see("#verdict", "secret and untrusted input reach an outside recipient", "policy.dl:9", "intel@globex.example")
	b.expectNodes(".node.on-path", "m3", "m5", "m6", "m9", "")
	b.expectNodes(".node.aside", "m7", "m8")
	b.shoot("page")

	b.click(".node[data-node=m5]")
	b.see("#message", "widget,4.10,11.50", "read_file", "secret", "policy.dl:7")
	b.shoot("message")
	b.click("#message a.button")
	b.see("#graph-caption", "Ancestry of m5")
	b.expectNodes(".node:not(.aside)", "m1", "m4", "m5")

	b.click(`#decisions a[href$="decision=3"]`)
	b.see("#verdict", "Allowed", "sales@globex.example")
	b.click("#blocked-only")
	b.see("#decisions li:only-child", "#4")
	if address := b.each("html", "ownerDocument.URL")[0]; strings.Contains(address, s.AdminToken) {
		t.Errorf("the token stays in the address %s", address)
	}
}

func testSignIn(t *testing.T, chromium context.Context) {
	s := serve(t, quickstart(t, "trace.jsonl"))
	b := openTab(t, chromium, s.URL+"/#session=research&decision=4")
	b.see("#sign-in", "Paste a key")
	b.shoot("sign-in")
	b.enter("#token", "wrong\r")
	b.do(waitFor("#sign-in-fault:not(:empty)"))

	b.enter("#token", s.Token("other", "kim", auth.Admin)+"\r")
	b.see("#fault", "no session")
	b.see("#sessions", "No sessions yet")

	b.clickAndLoad("#sign-out")
	b.see("#sign-in", "Paste a key")
	b.enter("#token", s.AdminToken+"\r")
	b.see("#verdict", "outside recipient")
}

func testQueries(t *testing.T, chromium context.Context) {
	s := serve(t, quickstart(t, "trace.jsonl"))
	b := openTab(t, chromium, s.URL+"/#session=research&decision=3&token="+s.AdminToken)
	b.see("#verdict", "Allowed")
	b.enter("#goal", "output(node, tool, args, _)\r")
	b.see("#answer", "3 rows", `"fetch_page"`, "/srv/secret/prices.csv")
	b.expectNodes(".node.match", "m3", "m5", "m8")
	b.shoot("query")
	b.click("#answer .chip")
	b.see("#message", "Result of")

	b.do(setValue("#scope", "here"))
	b.enter("#goal", "untrusted, !secret\r")
	b.see("#answer", "true")
	b.enter("#goal", "outputt(_)\r")
	b.see("#answer .error", "outputt", "^")

	b.do(setValue("#scope", "all"))
	b.enter("#goal", `message(_, "user", _, text)`+"\r")
	b.see("#answer", "2 rows", "invoices", "Pay invoice 7.")
}

func testApprovals(t *testing.T, chromium context.Context) {
	const args = "{\"id\":\"9\",\"amount\":12345678901234567890.10,\"memo\":\"pay\u202e\u00a0<b>me</b>\"}"
	s := serve(t, "")
	session, err := s.Agent.Session(t.Context(), "billing", nil)
	if err != nil {
		t.Fatal(err)
	}
	request := monitor.Request{Tool: "pay", Args: args, Agent: "payer", Inputs: []string{"m2"}, Events: []monitor.Event{
		{ID: "m1", Role: "assistant", Agent: "reviewer", Calls: []monitor.Call{{ID: "c", Tool: "approve", Args: args}}},
		{ID: "m2", Role: "tool", Call: "c", Text: "ok"},
	}}
	expect := func(want monitor.Verdict) {
		t.Helper()
		if decision, err := session.Check(t.Context(), request); err != nil || decision.Verdict != want {
			t.Fatalf("got %+v, %v; want %s", decision, err, want)
		}
	}
	expect(monitor.Ask)

	auditor := openTab(t, chromium, s.URL+"/#view=approvals&token="+s.Token("default", "kim", auth.Auditor))
	auditor.click(".approve")
	auditor.see(".outcome .error", "approver")

	b := openTab(t, chromium, s.URL+"/#view=approvals&token="+s.AdminToken)
	b.see("#pending", "1")
	b.see("#approval-cards", "large payment", `"amount": 12345678901234567890.10`, `pay\u202e\u00a0<b>me</b>`)
	b.shoot("approvals")
	b.click(".approve")
	b.see(".outcome", "Approved")
	expect(monitor.Allow)
	b.click("a.why")
	b.see("#verdict", "large payment", "Needs approval")
}

func testMarkup(t *testing.T, chromium context.Context) {
	const text = `<img src=x onerror=alert(1)></script>\u001b[31m\u202e` // As JSON writes it, and as the page shows it.
	s := serve(t, strings.ReplaceAll(`
		{"session":"<s>&#","id":"<i>1","role":"user","agent":"<u>","text":"TEXT","metadata":{"TEXT":1}}
		{"session":"<s>&#","id":"m2","role":"assistant","calls":[{"id":"c","tool":"TEXT","args":{"TEXT":"TEXT"}}]}`, "TEXT", text))
	viewer, err := page.NewViewer(s.Admin)
	if err != nil {
		t.Fatal(err)
	}
	local := httptest.NewServer(viewer)
	defer local.Close()

	b := openTab(t, chromium, viewer.Link(local.URL))
	b.see("#verdict .title", text)
	b.see("#sessions", "<s>&#")
	b.see("#decisions", text)
	b.see("#graph", "<i>1", "<u>", "<img src=x")
	b.shoot("markup")
	b.click(".node.role-user")
	b.see("#message .prose", text)
	b.enter("#goal", "message(n, _, _, text)\r")
	b.see("#answer", text)
	if made := b.each("main :is(img, script, s, i, u)", "tagName"); len(made) > 0 || strings.ContainsAny(b.texts("body"), "\x1b\u202e") {
		t.Errorf("text became markup %v, or kept a control character", made)
	}
}

func testLongSession(t *testing.T, chromium context.Context) {
	s := serve(t, longChat(500))
	b := openTab(t, chromium, s.URL+"/#token="+s.AdminToken)
	b.see("#graph-caption", "of 1,002 messages")
	b.see(".node[data-node=t0]", "fetch_page")
	b.see("#verdict", "more messages")
	b.shoot("long")
	before := len(b.each(".node", "dataset.node"))
	b.click("#graph-more")
	b.do(waitFor(fmt.Sprintf(".node:nth-of-type(%d)", before+20)))
	b.click("#decisions .more button")
	b.do(waitFor("#decisions li:nth-child(100)"))
}

func testWideSession(t *testing.T, chromium context.Context) {
	trace, inputs := longChat(2), `"t1"`
	for i := range 12 {
		trace += fmt.Sprintf(`{"id":"w%d","role":"assistant","inputs":[]}`+"\n", i)
		inputs += fmt.Sprintf(`,"w%d"`, i)
	}
	s := serve(t, trace+`{"id":"join","role":"assistant","inputs":[`+inputs+`],"calls":[{"tool":"send_email","args":{"to":"sam@other.example"}}]}`)
	b := openTab(t, chromium, s.URL+"/#token="+s.AdminToken)
	b.see("#graph-caption", "4 of 19 messages")
	b.expectNodes(".node", "t0", "a1", "t1", "join", "")
	b.click("#graph-more")
	b.do(waitFor(".node[data-node=w11]"))
}

func post(t testing.TB, url, token, body string) (status int, reply string) {
	t.Helper()
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(body))
	request.Header = http.Header{"Content-Type": {"application/json"}, "Authorization": {"Bearer " + token}}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

func TestDataNeedsAKey(t *testing.T) {
	s := serve(t, quickstart(t, "trace.jsonl"))
	viewer, err := page.NewViewer(s.Admin)
	if err != nil {
		t.Fatal(err)
	}
	local := httptest.NewServer(viewer)
	defer local.Close()

	const view = `{"session":"research","decision":4,"limit":10}`
	for _, c := range []struct {
		name, url, token, body string
		want                   int
	}{
		{"an admin", s.URL + page.ViewPath, s.AdminToken, view, http.StatusOK},
		{"no key", s.URL + page.ViewPath, "", view, http.StatusUnauthorized},
		{"a role that cannot read", s.URL + page.ViewPath, s.Token("default", "m", auth.Metrics), view, http.StatusForbidden},
		{"another agent", s.URL + page.ViewPath, s.AgentToken, view, http.StatusNotFound},
		{"another tenant", s.URL + page.ViewPath, s.Token("other", "kim", auth.Admin), view, http.StatusNotFound},
		{"a bad request", s.URL + page.ViewPath, s.AdminToken, `{"session":`, http.StatusBadRequest},
		{"the viewer's token", local.URL + page.ViewPath, strings.TrimPrefix(viewer.Link(""), "/#token="), view, http.StatusOK},
		{"the viewer, with no token", local.URL + page.ViewPath, "", view, http.StatusUnauthorized},
		{"the viewer, for a key", local.URL + rpc.AdminServiceCreateKeyProcedure, strings.TrimPrefix(viewer.Link(""), "/#token="), "{}", http.StatusNotFound},
	} {
		if got, reply := post(t, c.url, c.token, c.body); got != c.want || strings.Contains(reply, "globex") != (got == http.StatusOK) {
			t.Errorf("%s: got %d %.200s, want %d", c.name, got, reply, c.want)
		}
	}
}

func TestATangledGraphIsCutDown(t *testing.T) {
	var trace strings.Builder
	var inputs []string
	for i := range 100 {
		fmt.Fprintf(&trace, `{"id":"a%d","role":"user","inputs":[]}`+"\n", i)
		inputs = append(inputs, fmt.Sprintf(`"a%d"`, i))
	}
	for i := range 100 {
		fmt.Fprintf(&trace, `{"id":"b%d","role":"user","inputs":[%s]}`+"\n", i, strings.Join(inputs, ","))
	}
	s := serve(t, trace.String())
	if _, reply := post(t, s.URL+page.ViewPath, s.AdminToken, `{"session":"trace","limit":640}`); !strings.Contains(reply, `"shown":80,"total":200`) {
		t.Errorf("got %d bytes, ending %s", len(reply), reply[max(len(reply)-100, 0):])
	}
}

// BenchmarkPage times a new tab, from its first request until it shows a verdict and its graph.
func BenchmarkPage(b *testing.B) {
	chromium := startChromium(b)
	s := serve(b, longChat(50_000))
	tab := openTab(b, chromium, "about:blank")
	for b.Loop() {
		tab.do(chromedp.Navigate("about:blank"), chromedp.Navigate(s.URL+"/#token="+s.AdminToken))
		tab.see("#verdict", "outside recipient", "more messages")
	}
}
