package client_test

import (
	"fmt"
	"reflect"
	"testing"

	"connectrpc.com/connect/v2"

	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/rpc/servertest"
	"github.com/forebear-dev/forebear/workbench/diff"
	"github.com/forebear-dev/forebear/workbench/why"
)

func TestWhyOverRPCEqualsWhyInProcess(t *testing.T) {
	server := servertest.Start(t, servertest.Options{Policy: `
		allow :- call(_, _).
		approved(n) :- result(_, "approve", a, _), n = a.n.
		deny("unapproved") :- call("pay", p), !approved(p.n).`})
	remote, err := server.Agent.Session(t.Context(), "s", nil)
	if err != nil {
		t.Fatal(err)
	}
	events := []monitor.Event{{ID: "approval", Role: "tool", Agent: "reviewer", Tool: "approve", Args: `{"n":120}`, Text: "ok"}}
	for i := range 20 {
		events = append(events, monitor.Event{ID: fmt.Sprint("m", i), Role: "assistant"})
	}
	if _, err := remote.Check(t.Context(), monitor.Request{Tool: "pay", Args: `{"n":121}`, Events: events}); err != nil {
		t.Fatal(err)
	}
	local, err := server.Monitor.Session("s")
	if err != nil {
		t.Fatal(err)
	}
	other, err := monitor.ParsePolicy("other.dl", `allow :- http("GET", _, _, _).`)
	if err != nil {
		t.Fatal(err)
	}
	for name, from := range map[string]monitor.Viewpoint{
		"stored":   {Decision: 1},
		"retried":  {Decision: 1, Policy: other},
		"supposed": {Request: &monitor.Request{Tool: "pay", Args: `{"n":120}`, Inputs: []string{"m2"}}},
		"http":     {Request: &monitor.Request{HTTP: &monitor.HTTP{Method: "PUT", URL: "https://api.example/"}}, Policy: other},
	} {
		want, err := why.Explain(t.Context(), local, from, why.Options{MaxHops: 6})
		if err != nil || len(want.Causes[0].Proof) == 0 {
			t.Fatalf("%s: %+v, %v", name, want, err)
		}
		got, err := remote.Why(t.Context(), from, why.Options{MaxHops: 6})
		if err != nil || fmt.Sprintf("%+v", got) != fmt.Sprintf("%+v", want) {
			t.Errorf("%s: got %+v, %v\nwant %+v", name, got, err, want)
		}
	}
	for want, from := range map[connect.Code]monitor.Viewpoint{connect.CodeNotFound: {Decision: 2}, connect.CodeInvalidArgument: {}} {
		if _, err := remote.Why(t.Context(), from, why.Options{}); connect.CodeOf(err) != want {
			t.Errorf("%+v gave %v, want %v", from, err, want)
		}
	}
}

func TestDiffReadsEveryPage(t *testing.T) {
	const calls = 5200
	server := servertest.Start(t, servertest.Options{Policy: "allow."})
	remote, err := server.Agent.Session(t.Context(), "s", nil)
	if err != nil {
		t.Fatal(err)
	}
	local, err := server.Monitor.Session("s")
	for i := 1; i <= calls && err == nil; i++ {
		_, err = local.Check(t.Context(), monitor.Request{Tool: "pay", Args: fmt.Sprintf(`{"n":%d}`, i)})
	}
	if err != nil {
		t.Fatal(err)
	}
	policies := diff.Policies{Old: server.Monitor.Policy()}
	if policies.New, err = monitor.ParsePolicy("new.dl", `allow :- call(_, p), !(p.n in [1, 5000, 5001, 5200]).`); err != nil {
		t.Fatal(err)
	}
	var changed []uint64
	compared, err := remote.Diff(t.Context(), policies, func(c diff.Comparison) error {
		changed = append(changed, c.Decision)
		return nil
	})
	if want := []uint64{1, 5000, 5001, 5200}; err != nil || compared != calls || !reflect.DeepEqual(changed, want) {
		t.Errorf("compared %d and found %v, %v; want %d and %v", compared, changed, err, calls, want)
	}
}
