package monitor_test

import (
	"context"
	"fmt"
	"log"

	"github.com/forebear-dev/forebear/monitor"
)

func Example() {
	ctx := context.Background()
	policy, err := monitor.ParsePolicy("policy.dl", `allow :- call(_, _).
deny("already paid") :- call("pay", p), granted(_, "pay", earlier), earlier.id = p.id.`)
	if err != nil {
		log.Fatal(err)
	}
	m, err := monitor.Open("", monitor.Options{Policy: policy})
	if err != nil {
		log.Fatal(err)
	}
	defer m.Close()
	session, err := m.Session("chat-1")
	if err != nil {
		log.Fatal(err)
	}
	if err := session.Record(ctx, monitor.Event{ID: "m1", Role: "user", Text: "Pay invoice 7"}); err != nil {
		log.Fatal(err)
	}
	for range 2 {
		decision, err := session.Check(ctx, monitor.Request{Tool: "pay", Args: `{"id":"7"}`})
		fmt.Println(decision.Verdict, decision.Reasons, err)
	}
	answer, err := session.Query(ctx, monitor.Query{Goal: `message(node, "user", _, text)`})
	fmt.Println(answer.Columns, answer.Rows[0].Values, err)
	// Output:
	// allow [] <nil>
	// deny [already paid (policy.dl:2)] <nil>
	// [node text] ["m1" "Pay invoice 7"] <nil>
}
