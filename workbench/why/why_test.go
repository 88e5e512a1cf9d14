package why_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/workbench/why"
)

func policy(t testing.TB, text string) *monitor.Policy {
	t.Helper()
	compiled, err := monitor.ParsePolicy("p.dl", text)
	if err != nil {
		t.Fatal(err)
	}
	return compiled
}

func openMonitor(t testing.TB, text string) (*monitor.Monitor, *monitor.Session) {
	t.Helper()
	m, err := monitor.OpenTemporary(monitor.Options{Policy: policy(t, text)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { m.Close() })
	session, err := m.Session("s")
	if err != nil {
		t.Fatal(err)
	}
	return m, session
}

func open(t testing.TB, text string) *monitor.Session {
	_, session := openMonitor(t, text)
	return session
}

func record(t testing.TB, session *monitor.Session, events ...monitor.Event) {
	t.Helper()
	if err := session.Record(t.Context(), events...); err != nil {
		t.Fatal(err)
	}
}

// ran is a call and its result, which has the id.
func ran(id, agent, tool, args string) []monitor.Event {
	return []monitor.Event{
		{ID: id + "c", Role: "assistant", Agent: agent, Calls: []monitor.Call{{ID: id, Tool: tool, Args: args}}},
		{ID: id, Role: "tool", Call: id, Text: "ok"},
	}
}

func explain(t testing.TB, session *monitor.Session, from monitor.Viewpoint) (*why.Explanation, string) {
	t.Helper()
	explanation, err := why.Explain(t.Context(), session, from, why.Options{})
	if err != nil {
		t.Fatal(err)
	}
	var text strings.Builder
	if err := why.Write(&text, explanation, false); err != nil {
		t.Fatal(err)
	}
	return explanation, text.String()
}

func suppose(tool, args string, inputs ...string) monitor.Viewpoint {
	return monitor.Viewpoint{Request: &monitor.Request{Tool: tool, Args: args, Inputs: inputs}}
}

func mustHave(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in\n%s", part, text)
		}
	}
}

func nodesOf(path why.Path) (ids []string) {
	for _, hop := range path.Hops {
		ids = append(ids, hop.Node)
	}
	return ids
}

const approvals = `
approved(id, amount) :- result(n, "approve", a, _), author(n, "reviewer"), id = a.id, amount = a.amount.
allow :- call("read", _).
allow :- call("pay", p), approved(p.id, p.amount).
`

func TestNearestMiss(t *testing.T) {
	session := open(t, approvals)
	record(t, session, monitor.Event{ID: "start", Role: "user"})
	record(t, session, slices.Concat(
		ran("a7", "reviewer", "approve", `{"id":"7","amount":120}`), ran("a8", "intern", "approve", `{"id":"8","amount":80}`),
		ran("a9", "reviewer", "approve", `{"id":"9","amount":90}`))...)
	failed := ran("a10", "reviewer", "approve", `{"id":"10","amount":5}`)
	failed[1].Error = true
	record(t, session, failed...)

	for _, c := range []struct{ args, input, want string }{
		{`{"id":"7","amount":121}`, "a10", "a7 (approve) has args.amount 120; this call has args.amount 121"},
		// Adding conditions in order would keep the reviewer and lose both the id and the amount.
		{`{"id":"8","amount":80}`, "a10", `author(n, "reviewer") is false: a8 (approve) has agent "intern"`},
		{`{"id":"10","amount":5}`, "a10", "a10 (approve) would match, but it failed"},
		{`{"id":"9","amount":90}`, "a7", "a9 (approve) would match, but this call does not depend on it"},
		{`{"id":"1","amount":1}`, "start", `nothing that this call depends on matches result(n, "approve", a, _)`},
		{`{"amount":120}`, "a10", "this call has no args.id"},
	} {
		explanation, text := explain(t, session, suppose("pay", c.args, c.input))
		cause := explanation.Causes[0]
		if len(cause.Summary) != 1 || !strings.Contains(cause.Summary[0], c.want) || len(cause.Proof) != 1 || cause.Proof[0].Place.Line != 4 {
			t.Errorf("want only the rule on line 4, and the summary %q, in\n%s", c.want, text)
		}
	}
}

func TestStoredDecisionIsExplainedAsOfItsTime(t *testing.T) {
	m, session := openMonitor(t, approvals+`deny("paid") :- call("pay", p), granted(_, "pay", g), g.id = p.id.`)
	record(t, session, ran("a", "reviewer", "approve", `{"id":"7","amount":1}`)...)
	for range 2 {
		if _, err := session.Check(t.Context(), monitor.Request{Tool: "pay", Args: `{"id":"7","amount":1}`}); err != nil {
			t.Fatal(err)
		}
	}
	changed := policy(t, `deny("closed") :- call(_, _).`)
	if err := m.SetPolicy(changed); err != nil {
		t.Fatal(err)
	}
	_, first := explain(t, session, monitor.Viewpoint{Decision: 1})
	mustHave(t, first, "allow  pay", "✓ approved(p.id, p.amount)", `✗ granted(_, "pay", g)`)
	_, second := explain(t, session, monitor.Viewpoint{Decision: 2})
	mustHave(t, second, "deny: paid", `✓ granted(_, "pay", g)`)
	_, retried := explain(t, session, monitor.Viewpoint{Decision: 1, Policy: changed})
	mustHave(t, retried, "deny  pay", "deny: closed")

	if info, _ := session.Info(); info.Decisions != 2 {
		t.Errorf("explaining left %d decisions, want 2", info.Decisions)
	}
	if _, err := why.Explain(t.Context(), session, monitor.Viewpoint{Decision: 3}, why.Options{}); !errors.Is(err, monitor.ErrNotFound) {
		t.Errorf("a missing decision gave %v", err)
	}
}

func TestApprovalsAndBothPolicies(t *testing.T) {
	m, session := openMonitor(t, `allow. ask("large") :- call(_, p), p.n > 5. warn("noted") :- call(_, _).`)
	request := monitor.Request{Tool: "pay", Args: `{"n":6}`, Caller: "agent"}
	asked, err := session.Check(t.Context(), request)
	if err == nil {
		_, err = m.Tenant("").Approve(asked.Approval, "person", "")
	}
	if err == nil {
		_, err = session.Check(t.Context(), request)
	}
	if err := errors.Join(err, session.SetPolicy(policy(t, `allow :- call("read", _).`))); err != nil {
		t.Fatal(err)
	}
	_, text := explain(t, session, monitor.Viewpoint{Decision: 2})
	mustHave(t, text, "allow: a person approved the call", "ask: large", "warn: noted")
	both, text := explain(t, session, monitor.Viewpoint{Request: &request})
	if both.Verdict != "deny" || both.Causes[0].Reason != "no rule allowed the call" || both.Causes[1].Reason != "large" {
		t.Errorf("want the session's denial and then the server's ask in\n%s", text)
	}
}

func TestOddRequests(t *testing.T) {
	session := open(t, `allow. deny("large") :- call("pay", p), n = p.n, n > 5.`)
	for want, from := range map[string]monitor.Viewpoint{
		`? n > 5  n: "6"`:    suppose("pay", `{"n":"6"}`),
		"? n > 5  n: absent": suppose("pay", `{}`),
		"repeats a key":      suppose("pay", `{"n":1,"n":9}`),
		"ghost":              suppose("pay", `{"n":1}`, "ghost"),
	} {
		explanation, text := explain(t, session, from)
		if mustHave(t, text, want); explanation.Verdict != "deny" || strings.Contains(text, "✗") {
			t.Errorf("want a denial with no false condition in\n%s", text)
		}
	}
}

func TestPathFollowsTheRecursionAndNotTheShortCut(t *testing.T) {
	session := open(t, longPolicy)
	record(t, session, slices.Concat(ran("page", "", "fetch", ""), ran("clean", "", "scrub", ""))...)
	want := []string{"page"}
	for i := range 7 {
		id := fmt.Sprint("n", i)
		record(t, session, monitor.Event{ID: id, Role: "assistant", Inputs: want[i:]})
		want = append(want, id)
	}
	record(t, session, monitor.Event{ID: "end", Role: "assistant", Inputs: []string{"clean", "n6"}})
	explanation, text := explain(t, session, suppose("publish", ""))
	if paths := explanation.Causes[0].Paths; len(paths) != 1 || !slices.Equal(nodesOf(paths[0]), append(want, "end")) {
		t.Errorf("want one path through %v in\n%s", want, text)
	}
	_, text = explain(t, session, suppose("publish", "", "clean"))
	mustHave(t, text, "no rule stops it", `✗ !result(n, "scrub", _, _)  at clean`)
}

func TestLongChain(t *testing.T) {
	const messages = 30_000
	session := longChat(t, messages)
	for _, tool := range []string{"publish", "send"} {
		explanation, text := explain(t, session, suppose(tool, `{"to":"eve@other.example"}`))
		hops, length := explanation.Causes[0].Paths[0].Hops, 0
		for _, hop := range hops {
			length += 1 + hop.Skipped
		}
		if hops[0].Node != "r0" || hops[0].Place.Line == 0 || length != messages-2 || strings.Count(text, "\n") > 60 {
			t.Errorf("want a short account of the %d messages from r0, and got %d in\n%s", messages-2, length, text)
		}
	}
}

func TestMessagesStayText(t *testing.T) {
	session := open(t, `allow. deny(text) :- message(_, "user", _, text).`)
	record(t, session, monitor.Event{ID: "m\u202e", Role: "user", Agent: "\x1b[1m", Text: "\x1b[2J\ndeny: forged" + strings.Repeat("x", 500)})
	_, text := explain(t, session, suppose("t\x07", "{\n}"))
	if strings.ContainsAny(text, "\x1b\x07\u202e") || strings.Contains(text, "\ndeny: forged") {
		t.Errorf("control characters got through: %q", text)
	}
}

func TestACauseThatBothPoliciesGiveIsShownOnce(t *testing.T) {
	const shared = "allow.\ndeny(\"no\") :- call(\"pay\", p), p.n > 1.\n"
	m, _ := openMonitor(t, shared)
	for _, c := range []struct {
		own, args string
		causes    int
	}{
		{shared, `{"n":2}`, 1},
		{shared, `{"n":1}`, 2}, // A rule allows it, and none stops it.
		{"// Moved down.\n" + shared, `{"n":2}`, 1},
		{shared + `deny("never") :- call("pay", _).`, `{"n":2}`, 2},
		{`allow. deny("no") :- call("pay", _).`, `{"n":2}`, 2}, // The same words, for another cause.
	} {
		session, err := m.Tenant("").Create("", monitor.SessionOptions{Policy: policy(t, c.own)})
		if err != nil {
			t.Fatal(err)
		}
		if explanation, text := explain(t, session, suppose("pay", c.args)); len(explanation.Causes) != c.causes {
			t.Errorf("beside %q, want %d causes in\n%s", c.own, c.causes, text)
		}
	}
}
