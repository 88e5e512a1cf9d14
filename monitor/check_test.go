package monitor

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/stdlib"
)

func TestVerdicts(t *testing.T) {
	s := start(t, `allow :- call("t", a), a.ok > 0.
deny("no") :- call(_, a), a.deny > 0.
ask("sure?") :- call(_, a), a.ask > 0.
ask("really?") :- call(_, a), has(a, "also"), a.also > 0.`)
	for _, test := range []struct {
		ok, deny, ask, also string
		verdict             Verdict
		reasons             []string
	}{
		{"1", "0", "0", "0", Allow, nil},
		{"0", "0", "0", "0", Deny, []string{"no rule allowed"}},
		{"0", "1", "1", "0", Deny, []string{"no (policy.dl:2)", "no rule allowed"}},
		{"1", "1", "1", "0", Deny, []string{"no (policy.dl:2)"}},
		{"1", "0", "1", "1", Ask, []string{"sure? (policy.dl:3)", "really? (policy.dl:4)"}},
		{`"secret"`, "0", "0", "0", Deny, []string{"a.ok"}},
		{"1", `"secret"`, "1", "0", Deny, []string{"a.deny"}},
		{"1", "0", `"secret"`, "0", Deny, []string{"a.ask"}},
		{"1", "0", "1", `"secret"`, Ask, []string{"sure?", "a.also"}},
		{"1", "1", `"secret"`, "0", Deny, []string{"no (policy.dl:2)"}},
		{"0", `"secret"`, "0", "0", Deny, []string{"no rule allowed"}},
	} {
		args := fmt.Sprintf(`{"ok":%s,"deny":%s,"ask":%s,"also":%s}`, test.ok, test.deny, test.ask, test.also)
		if d := wantVerdict(t, s, Request{Tool: "t", Args: args}, test.verdict, test.reasons...); strings.Contains(fmt.Sprint(d), "secret") {
			t.Errorf("a reason repeats an argument: %v", d.Reasons)
		}
	}
}

func TestWhatIsDeniedBeforeAnyRule(t *testing.T) {
	s := start(t, "allow.")
	wantVerdict(t, s, Request{Tool: "t"}, Allow)
	wantVerdict(t, s, Request{Tool: "t", Args: `{"a":`}, Deny, "not valid JSON")
	wantVerdict(t, s, Request{Tool: "t", Args: `{"a":1,"a":2}`}, Deny, "repeats a key")
	wantVerdict(t, s, Request{Tool: "t", Args: `{"a":1e999999999}`}, Deny, "out of range")
	wantVerdict(t, s, Request{Tool: "t", Args: strings.Repeat("[", 500_000)}, Deny, "nests")
	wantVerdict(t, s, Request{Tool: "t", Inputs: []string{"m1"}}, Deny, `"m1" was never recorded`)
	wantVerdict(t, s, Request{Tool: "t", Shared: Prefix{Node: "m1", Count: 1}}, Deny, `"m1" was never recorded`)
	wantVerdict(t, s, Request{HTTP: &HTTP{Headers: map[string]string{"a": "1", "A": "2"}}}, Deny, "repeats a header")
	wantVerdict(t, must(open(t, "", Options{}).Session("s")), Request{Tool: "t"}, Deny, "no policy")

	endless := start(t, `n(0) :- call(_, _). n(x) :- n(y), x = y + 1. allow :- n(x), x < 0.`)
	wantVerdict(t, endless, Request{Tool: "t"}, Deny, "budget")
}

func TestErrorsDeny(t *testing.T) {
	s := start(t, "allow.")
	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	wantError(t, failure(s.Check(cancelled, Request{Tool: "t"})), context.Canceled)
	for _, request := range []Request{
		{}, {Tool: "t", HTTP: &HTTP{}}, {Tool: "t", Events: []Event{said("m", "", "nobody")}},
		{Tool: "t", Context: map[string]value.Value{"k": value.Absent()}},
	} {
		d, err := s.Check(ctx, request)
		wantError(t, err, ErrInvalid)
		wantEqual(t, d.Allowed(), false)
	}
	noError(s.monitor.Close())
	wantError(t, failure(s.Check(ctx, Request{Tool: "t"})), ErrClosed)
}

func TestOnlyAncestorsCount(t *testing.T) {
	s := start(t, allowAll+`deny("tainted") :- output(_, "fetch", _, _).`)
	page := ran("page", "fetch", "")
	page.Error = true
	noError(s.Record(ctx, said("root", ""), page, said("clean", "", "root"), said("both", "", "clean", "page")))
	wantVerdict(t, s, Request{Tool: "t"}, Deny, "tainted")
	wantVerdict(t, s, Request{Tool: "t", Inputs: []string{}}, Allow)
	wantVerdict(t, s, Request{Tool: "t", Inputs: []string{"clean"}}, Allow)
	wantVerdict(t, s, Request{Tool: "t", Shared: Prefix{Node: "both", Count: 1}}, Allow)
	wantVerdict(t, s, Request{Tool: "t", Shared: Prefix{Node: "both", Count: 2}}, Deny, "tainted")
	wantVerdict(t, s, Request{Tool: "t", Events: []Event{said("new", "", "page")}, Inputs: []string{"clean", "new"}}, Deny, "tainted")
}

func TestWhatAPolicySees(t *testing.T) {
	s := start(t, allowAll)
	noError(s.Record(ctx,
		Event{ID: "u", Role: RoleUser, Text: "hello", Writer: "pat", Metadata: `{"k":1}`, Time: time.Unix(5, 250_000_000)},
		Event{ID: "a", Role: RoleAssistant, Agent: "bot", Calls: []Call{{ID: "1", Tool: "x", Args: `{"n":1}`}, {ID: "2", Tool: "y", Args: "{"}}},
		Event{ID: "ok", Role: RoleTool, Call: "1", Text: `{"v":2}`},
		Event{ID: "odd", Role: RoleTool, Call: "2", Text: `{"v":1,"v":2}`, Error: true},
		Event{ID: "far", Role: RoleTool, Origin: "import", Tool: "z", Text: "plain", Inputs: []string{"ok", "odd", "ok"}},
	))
	for goal, want := range map[string]string{
		`message(n, role, agent, _)`:     "a assistant bot|far external |odd tool bot|ok tool bot|u user ",
		`result(n, tool, args, v)`:       "ok x {n:1} {v:2}",
		`output(n, _, _, _)`:             "far|odd|ok",
		`output("far", _, args, v)`:      "{} plain",
		`output(n, _, _, v), v.v = 2`:    "odd unknown?|ok {v:2}",
		`output(n, "y", a, _), a.n != 7`: "odd unknown?",
		`unattributed(n, origin)`:        "far import",
		`parent("far", p)`:               "odd|ok",
		`precedes(p, "ok")`:              "a|u",
		`author(n, "bot")`:               "a|odd|ok",
		`writer(n, who)`:                 "u pat",
		`recorded("u", t)`:               "5.25",
		`metadata(n, m)`:                 "u {k:1}",
	} {
		if got := answers(s, goal); got != want {
			t.Errorf("%s: got %q, want %q", goal, got, want)
		}
	}
	request := &Request{
		HTTP:  &HTTP{Method: "POST", URL: "https://a.example/", Headers: map[string]string{"X-Id": "1"}, Body: `{"b":1}`},
		Agent: "bot", Caller: "pat", Roles: []string{"r", "q", "r"}, Inputs: []string{"ok", "u", "ok"},
		Context: map[string]value.Value{"env": value.String("prod")}, Time: time.Unix(9, 0),
	}
	for goal, want := range map[string]string{
		`http(m, u, h, b)`: "POST https://a.example/ {x-id:1} {b:1}",
		`call(t, _)`:       "",
		`agent(a), caller(c), context(k, v), now(t)`: "bot pat env prod 9",
		`n = count : { role(_) }`:                    "2",
		`n = count : { input(_) }`:                   "2",
		`ancestor(n)`:                                "a|ok|u",
	} {
		if got := rows(s, Query{Request: request, Goal: goal}); got != want {
			t.Errorf("%s: got %q, want %q", goal, got, want)
		}
	}
}

func TestTheStricterPolicyWins(t *testing.T) {
	const limited = allowAll + `warn(l) :- config("limit", l).
%s("over") :- call(_, a), config("limit", l), a.amount > l.`
	m := open(t, "", Options{
		Policy: configured(fmt.Sprintf(limited, "deny"), 100), Shadow: configured(fmt.Sprintf(limited, "deny"), 1),
	})
	s := must(m.Tenant("").Create("", SessionOptions{Policy: configured(fmt.Sprintf(limited, "ask"), 10)}))
	d := wantVerdict(t, s, pay("a", 5), Allow)
	wantEqual(t, d.Warnings, []Reason{{"100", "policy.dl", 2}, {"10", "policy.dl", 2}})
	wantEqual(t, d.Shadow.Verdict, Deny)
	wantVerdict(t, s, pay("a", 50), Ask, "over")
	wantVerdict(t, s, pay("a", 500), Deny, "over")

	noError(s.SetPolicy(configured(fmt.Sprintf(limited, "ask"), 1000)))
	wantVerdict(t, s, pay("a", 50), Allow)
	wantVerdict(t, s, pay("a", 500), Deny, "over")
	noError(m.SetPolicy(nil))
	wantVerdict(t, s, pay("a", 500), Allow)
	noError(s.SetPolicy(nil))
	wantVerdict(t, s, pay("a", 0), Deny, "no policy")
}

func TestCredentialsComeOnlyFromTheMonitorsPolicy(t *testing.T) {
	m := open(t, "", Options{Policy: policyOf(`allow. credential("ours"). deny("no") :- http("PUT", _, _, _).`)})
	s := must(m.Tenant("").Create("", SessionOptions{Policy: policyOf(`allow. credential("theirs").`)}))
	get := Request{HTTP: &HTTP{Method: "GET"}}
	wantEqual(t, wantVerdict(t, s, get, Allow).Credentials, []string{"ours"})
	wantEqual(t, wantVerdict(t, s, Request{HTTP: &HTTP{Method: "PUT"}}, Deny, "no").Credentials, nil)
	wantEqual(t, wantVerdict(t, s, Request{Tool: "t"}, Allow).Credentials, nil)
	noError(m.SetPolicy(nil))
	wantEqual(t, wantVerdict(t, s, get, Allow).Credentials, nil)
}

func TestASlowSessionHoldsUpNoOther(t *testing.T) {
	entered, release := make(chan bool), make(chan bool)
	functions := []schema.Function{{Name: "slow", Params: []value.Kinds{value.Strings}, Result: value.Bools, Call: func([]value.Value) value.Value {
		entered <- true
		return value.Bool(<-release)
	}}}
	policy := must(Compile(must(stdlib.FromText("p.dl", allowAll+`warn("w") :- call("wait", a), slow(a.x).`)), stdlib.Options{Functions: functions}))
	wantError(t, failure(Open("", Options{Policy: policy})), ErrInvalid)

	m := open(t, t.TempDir(), Options{Policy: policy, Functions: functions, CacheBytes: 1})
	slow, quick := must(m.Session("slow")), must(m.Session("quick"))
	done := make(chan error)
	go func() { done <- failure(slow.Check(ctx, Request{Tool: "wait", Args: `{"x":""}`})) }()
	<-entered
	wantVerdict(t, quick, Request{Tool: "t", Events: []Event{said("m", "")}}, Allow)
	wantEqual(t, len(collect(m.Tenant("").Sessions(""))), 2)
	release <- true
	noError(<-done)
}
