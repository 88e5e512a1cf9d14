package why_test

import (
	"fmt"
	"testing"

	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/workbench/why"
)

const longPolicy = `
allow :- call(_, _).
deny("leak") :- call("send", m), !ends_with(m.to, "@acme.example"),
    output(_, "fetch", _, _), output(_, "read", f, _), starts_with(f.path, "/secret/").
approved(id, amount) :- result(n, "approve", a, _), author(n, "reviewer"), id = a.id, amount = a.amount.
deny("no approval") :- call("pay", p), !approved(p.id, p.amount).
deny("over") :- call("refund", r), total = sum e.amount : { result(_, "refund", e, _) }, total + r.amount > 100.
confirmed :- n = latest m : { message(m, "user", _, _) }, message(n, _, _, text), contains(text, "yes").
ask("unconfirmed") :- call("delete", _), !confirmed.
dirty(n) :- output(n, "fetch", _, _).
dirty(n) :- dirty(m), parent(n, m), !result(n, "scrub", _, _).
deny("dirty") :- call("publish", _), input(n), dirty(n).
`

// longChat is one chain of about that many messages, whose only page and only secret are at its start.
func longChat(t testing.TB, messages int) *monitor.Session {
	session := open(t, longPolicy)
	var events []monitor.Event
	for i := 0; 3*i < messages; i++ {
		tool, args := []string{"approve", "refund", "lookup"}[i%3], fmt.Sprintf(`{"id":"inv-%d","amount":%d}`, i, i%900+1)
		if i < 2 {
			tool, args = []string{"fetch", "read"}[i], `{"path":"/secret/a"}`
		}
		events = append(events, monitor.Event{ID: fmt.Sprint("u", i), Role: "user", Text: "go on with the next invoice, please"})
		events = append(events, ran(fmt.Sprint("r", i), "reviewer", tool, args)...)
		if len(events) > 3000 || 3*(i+1) >= messages {
			record(t, session, events...)
			events = nil
		}
	}
	return session
}

// BenchmarkExplain times a first explanation: each round has a fresh copy of the policy, with the indexes
// of a check but none of a proof.
func BenchmarkExplain(b *testing.B) {
	session := longChat(b, 100_000)
	for _, request := range []monitor.Request{
		{Tool: "send", Args: `{"to":"eve@other.example"}`}, {Tool: "pay", Args: `{"id":"inv-30","amount":5}`},
		{Tool: "refund", Args: `{"amount":5}`}, {Tool: "delete"}, {Tool: "publish"}, {Tool: "lookup"},
	} {
		b.Run(request.Tool, func(b *testing.B) {
			for i := range b.N {
				b.StopTimer()
				from := monitor.Viewpoint{Request: &request, Policy: policy(b, fmt.Sprintf("%s// %s %d %d", longPolicy, request.Tool, b.N, i))}
				if _, err := session.Derive(b.Context(), from); err != nil {
					b.Fatal(err)
				}
				b.StartTimer()
				if _, err := why.Explain(b.Context(), session, from, why.Options{}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
