package sasy_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/stdlib"
	"github.com/forebear-dev/forebear/stdlib/sasy"
)

const allowAll = "IsAuthorized(idx) :- Actions(idx, _).\n"

// history has two branches from one question: one read a secret and then a page, the other nothing.
var history = []monitor.Event{
	{ID: "ask", Role: "user", Text: "Report", Writer: "app"},
	{ID: "secret", Role: "tool", Agent: "clerk", Tool: "read", Args: `{"path": "/secret"}`, Text: `{"level":"high"}`, Metadata: `{"k":"v"}`},
	{ID: "page", Role: "tool", Tool: "fetch", Text: "hello", Inputs: []string{"secret"}},
	{ID: "failed", Role: "tool", Tool: "approve", Error: true, Inputs: []string{"page"}},
	{ID: "dirty", Role: "assistant", Agent: "writer", Calls: []monitor.Call{{ID: "c", Tool: "send", Args: `{"to":"x"}`}}},
	{ID: "clean", Role: "assistant", Inputs: []string{"ask"}},
	{ID: "pasted", Origin: "clipboard", Inputs: []string{}},
}

func open(t testing.TB, text string, config map[string]value.Value, events ...monitor.Event) *monitor.Session {
	t.Helper()
	source, err := stdlib.FromText("p.dl", text)
	check(t, err)
	policy, err := monitor.Compile(source, stdlib.Options{Config: config})
	check(t, err)
	m, err := monitor.Open("", monitor.Options{Policy: policy, NoDecisionLog: true, NoApprovals: true})
	check(t, err)
	t.Cleanup(func() { m.Close() })
	session, err := m.Session("s")
	check(t, err)
	check(t, session.Record(t.Context(), events...))
	return session
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func send(inputs ...string) monitor.Request {
	return monitor.Request{Tool: "send", Args: `{"to": "x", "n": 7}`, Inputs: inputs, Caller: "app", Roles: []string{"staff"}}
}

func decide(t testing.TB, session *monitor.Session, request monitor.Request) string {
	t.Helper()
	decision, err := session.Check(t.Context(), request)
	check(t, err)
	return fmt.Sprint(decision.Verdict, decision.Reasons, slices.Concat(decision.Suggestions, decision.Warnings))
}

func TestRelations(t *testing.T) {
	config := map[string]value.Value{"limit": value.Int(5), "hosts": value.Array(value.String("a"), value.Array(value.String("b"), value.String("c")))}
	for body, holds := range map[string]bool{
		`CurrentDepends(id), ToolResult(id, "read", args), @json_get_str(args, "path") = "/secret"`: true,
		`CurrentDepends("dirty")`:            false,
		`Current("dirty"), !Current("page")`: true,
		`CurrentDepends("clean")`:            false,
		`SentMessage("clean", _), Edge("ask", "clean"), !Edge("clean", "ask")`:                                true,
		`ToolResult(_, "approve", _)`:                                                                         false,
		`ReachableFrom("ask", "page"), !ReachableFrom("page", "ask")`:                                         true,
		`ReachableFrom("ask", "dirty"); ReachableFrom("ask", "clean")`:                                        false,
		`ToolResultField("read", "level", "high")`:                                                            true,
		`SentMessage(_, m), m.agent = "clerk", m.agent_role = $AgentType`:                                     true,
		`SentMessage("ask", ["Report", "[]", "", $UserRole(), "", "app"])`:                                    true,
		`MessageMetadata("secret", text), @json_get_str(text, "k") = "v"`:                                     true,
		`Principal("app"), HasRole("staff"), PrincipalRole(_, _), HasPrincipal()`:                             true,
		`TenantId("default"), !Entity(_), !EdgeData(_, _, _)`:                                                 true,
		`PolicyMetadata("limit", n, ""), PolicyMetadata("hosts", "b", "c"), to_number(n) = 5`:                 true,
		`Actions(_, a), a = $CallTool(_, args), @json_get_int(args, "n") / 2 = 3, contains("\"to\": ", args)`: true,
		`Current(id), SentMessage(id, m), @json_get_str_path(m.tools_json, "[0].name") = "send"`:              true,
		`DependsOnUnattributedInput(); QueriesHost(_, _); !IsToolCall(_)`:                                     false,
	} {
		session := open(t, "ToolResultFieldName(\"level\").\nIsAuthorized(0) :- "+body+".", config, history...)
		if got := decide(t, session, send("dirty")); strings.HasPrefix(got, "allow") != holds || strings.Contains(got, "certain") {
			t.Errorf("%s: got %s, want %v", body, got, holds)
		}
	}
}

func TestVerdicts(t *testing.T) {
	const tainted = `Actions(i, a), IsTool(a, "send"), CurrentDepends(id), ToolResult(id, "fetch", _).` + "\n"
	for _, test := range []struct{ policy, input, want string }{
		{allowAll + "// @deny_message: No: tainted\n// @suggestion: Start again\nUnauthorized(i) :- " + tainted, "dirty",
			"deny [No: tainted (p.dl:4)] [Start again (p.dl:4)]"},
		{allowAll + "// @deny_message: Tainted\nUnauthorized(i) :- " + tainted, "clean", "allow [] []"},
		{allowAll + "  // @ask\n  // Prose.\n  // @reason: Sure?\n  Unauthorized(i) :- " + tainted, "dirty", "ask [Sure? (p.dl:5)] []"},
		{allowAll + "// @ask\n\nUnauthorized(i) :- " + tainted, "dirty", "deny [Action is denylisted (p.dl:4)] []"},
		{"IsAuthorized(0). // @ask\nUnauthorized(i) :- " + tainted, "dirty", "deny [Action is denylisted (p.dl:2)] []"},
		{allowAll + "/*\n// @ask */\nUnauthorized(0).", "clean", "deny [Action is denylisted (p.dl:4)] []"},
		{allowAll + "Unauthorized(1).", "clean", "allow [] []"},
		{allowAll + `Unauthorized(i) :- Actions(i, _), !DenialReason(i, "ask", _, _).`, "clean", "deny [Action is denylisted (p.dl:2)] []"},
		{allowAll + `DenialReason(i, "ask", cat("from ", id), "") :- ` + tainted, "dirty", "ask [from page (p.dl:2)] []"},
		{allowAll + `DenialReason(0, k, k, id) :- Current(id), (k = "block"; k = "note").`, "clean",
			"deny [block (p.dl:2)] [clean (p.dl:2) note (p.dl:2)]"},
		{"// @deny_message: Only for a\n// @tool_pattern: ^se\nIsAuthorized(0) :- Entity(\"a\").\n" +
			"// @deny_message: Other\n// @url_pattern: .\nIsAuthorized(0) :- Entity(\"b\").", "clean",
			"deny [Only for a (p.dl:3) no rule allowed the call] []"},
		{allowAll + `Unauthorized(0) :- UnattributedInputOrigin(_, "clipboard").`, "pasted", "deny [Action is denylisted (p.dl:2)] []"},
		{sasy.Include, "clean", "deny [no rule allowed the call] []"},

		// A policy's own relations are not the native ones of the same name.
		{".decl allow, call()\nallow(). call().\nIsAuthorized(0) :- !call().", "clean", "deny [no rule allowed the call] []"},

		// Gates keep their meaning.
		{allowAll + "Unauthorized(i) :- " + tainted + `CurrentDependsPolicyRelevant() :- IsTool(_, "post").`, "dirty", "allow [] []"},
		{allowAll + "Unauthorized(i) :- " + tainted + `CurrentDependsPolicyRelevant() :- IsTool(_, "send").`, "dirty",
			"deny [Action is denylisted (p.dl:2)] []"},
		{allowAll + "Unauthorized(i) :- " + tainted + "CurrentDependsPolicyRelevant() :- false.\nReachableFromPolicyRelevant().", "dirty",
			"deny [Action is denylisted (p.dl:2)] []"},
		{"IsAuthorized(0) :- !ReachableFrom(_, _).\nReachableFromPolicyRelevant() :- false.", "dirty", "allow [] []"},

		// What a client pastes in for common_policy.dl is no gate rule.
		{".decl Current(id: symbol)\n.input Current\nCurrentDependsPolicyRelevant() :- ReachableFromPolicyRelevant().\n" +
			allowAll + "Unauthorized(i) :- " + tainted, "dirty", "deny [Action is denylisted (p.dl:5)] []"},
	} {
		for _, text := range []string{test.policy, "\ufeff" + strings.ReplaceAll(test.policy, "\n", "\r\n")} {
			if got := decide(t, open(t, text, nil, history...), send(test.input)); got != test.want {
				t.Errorf("%s\n got %s\nwant %s", text, got, test.want)
			}
		}
	}
}

func TestHTTP(t *testing.T) {
	session := open(t, `
IsAuthorized(i) :- Actions(i, a), QueriesHost(a, "api.example"), a = $HTTPRequest(_, "{}", h), @json_has_field(h, "x-key") = 1.
ApplyTransform(i, "key") :- Actions(i, _).
AllowPassthrough(i) :- Actions(i, _).
DenyUnauthorized(i) :- Actions(i, a), QueriesHost(a, "evil.example").`, nil)
	for url, want := range map[string]string{
		"https://API.example/v1": "allow [key]", "https://other.example": "allow []", "https://api.example@evil.example": "deny []",
	} {
		decision, err := session.Check(t.Context(), monitor.Request{HTTP: &monitor.HTTP{Method: "POST", URL: url, Body: "{}", Headers: map[string]string{"X-Key": ""}}})
		if got := fmt.Sprint(decision.Verdict, decision.Credentials); err != nil || got != want {
			t.Errorf("%s: got %s, %v, want %s", url, got, err, want)
		}
	}
	if got := decide(t, session, send()); !strings.HasPrefix(got, "deny") {
		t.Errorf("a tool call passed through: %s", got)
	}
}

func TestRefusals(t *testing.T) {
	for rules, want := range map[string]string{
		`Unauthorized(0) :- @llm_check_fn("p", "c") = 1.`:                        "the LLM functor @llm_check_fn is not supported",
		".functor mine(s: symbol): number\nUnauthorized(0) :- @mine(\"a\") = 1.": "the C++ functor @mine is not supported",
		".comp C {}":                         "a component (.comp) is not supported",
		".decl Rows(x: symbol)\n.input Rows": "reading a file with .input is not supported",
		`CurrentDepends("a").`:               "the engine supplies CurrentDepends",
		`Authorized(0).`:                     "the engine supplies Authorized",
		`Unauthorized(0) :- Actions(_, $CallTool(_, a)), @json_get_str(a, "n") = 1.`: "the types do not match",
		`Unauthorized(0) :- ToolResults(_, _, _).`:                                   "did you mean ToolResult?",
		`Unauthorized(0) :- !Current(id).`:                                           "variable id is not bound",
		`#include "std/flow"`:                                                        "only .dl files",
	} {
		if _, err := monitor.ParsePolicy("p.dl", allowAll+rules); err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), "p.dl:") {
			t.Errorf("%s: got %v, want %s", rules, err, want)
		}
	}
}

func TestIsPolicy(t *testing.T) {
	for text, want := range map[string]bool{
		allowAll: true, sasy.Include: true, "# include \"rules.dl\"": true, "/* a */ IsAuthorized (0).": true,
		"// IsAuthorized(0).\nallow.": false, "/* #include \"a\"\n*/ allow.": false, `deny("IsAuthorized(").`: false, "NotIsAuthorized(1).": false,
		strings.Repeat(`/* "a" `, 50_000) + allowAll: false,
	} {
		if sasy.IsPolicy(text) != want {
			t.Errorf("%.60q: want %v", text, want)
		}
	}
}

func TestIncludesAndGoals(t *testing.T) {
	policy, err := stdlib.FromSources("main.dl", map[string]string{
		"main.dl":      "#include \"../common_policy.dl\"\n#include \"lib/types.dl\"\nIsAuthorized(0) :- Owner(o), o.name = \"a\".",
		"lib/types.dl": "#pragma once\n.type Person = [age: number, name: symbol]\n.decl Owner(who: Person)\nOwner([1, \"a\"]).",
	})
	check(t, err)
	_, err = policy.Compile(stdlib.Options{})
	check(t, err)
	for text, want := range map[string]string{
		`Actions(_, $CallTool(tool, _))`: `Actions(_, record_1), record_1[0] = "CallTool", tool = record_1[1]`,
		`Owner(o), name = o.name`:        `Owner(o), o != null, name = o[1]`,
		`message(n, "user", _, _)`:       `message(n, "user", _, _)`,
	} {
		goal, err := policy.ParseGoal(&syntax.Source{Text: text})
		if check(t, err); syntax.Print(goal) != want {
			t.Errorf("%s: got %s", text, syntax.Print(goal))
		}
	}
	if _, err := policy.ParseGoal(&syntax.Source{Text: `Owner(o), x = o.nmae`}); err == nil {
		t.Error("a misspelt field was taken for a native one")
	}
}
