package why_test

import (
	"slices"
	"strings"
	"testing"
)

const sasyPolicy = `#include "common_policy.dl"
.decl Reach(a: symbol, b: symbol)
.decl InContext(a: symbol)
.decl Fetched()
InContext(n) :- Current(n).
InContext(n) :- CurrentDepends(n).
Reach(a, b) :- Current(b), Edge(a, b).
Reach(a, b) :- Edge(a, m), Reach(m, b).
Fetched() :- InContext(n), ToolResult(n, "fetch", _).
// @deny_message: Only reads.
// @tool_pattern: zip
IsAuthorized(i) :- Actions(i, a), (IsTool(a, "read"); a = $CallTool("fetch", _); a = $CallTool(t, _), t = "far").
IsAuthorized(i) :- Actions(i, a), a = $CallTool("send", args), @json_get_str(args, "to") = "pat".
IsAuthorized(i) :- Actions(i, a), IsTool(a, "pay"), CurrentDepends(n), SentMessage(n, m), m.agent = "boss".
Unauthorized(i) :- Actions(i, a), IsTool(a, "read"), count : { CurrentDepends(n), ToolResult(n, "fetch", _) } > 1.
DenialReason(i, "ask", "far", "") :- Actions(i, a), IsTool(a, "far"), Reach("f1", _), Fetched(), !(HasRole("a"); HasRole("b")).
`

func TestSASYRulesAreShownAsWritten(t *testing.T) {
	session := open(t, sasyPolicy)
	record(t, session, slices.Concat(ran("f1", "a", "fetch", "{}"), ran("f2", "a", "fetch", "{}"), ran("r", "a", "read", "{}"))...)
	for tool, parts := range map[string][]string{
		"read": {`
  Unauthorized(i)  (p.dl:15)
    ✓ Actions(i, a)  i: 0, a: $CallTool("read", "{\"to\":\"eve\"}")
    ✓ IsTool(a, "read")  a: $CallTool("read", "{\"to\":\"eve\"}")
    ✓ count : { CurrentDepends(n), ToolResult(n, "fetch", _) } > 1  count: 2
      ✓ CurrentDepends(n)  at f2
      ✓ ToolResult(n, "fetch", _)  at f2
      ✓ CurrentDepends(n)  at f1
      ✓ ToolResult(n, "fetch", _)  at f1
`},
		"zip": {"deny: Only reads.", `
      ✗ a = $CallTool("fetch", _)  found: "zip"
      ✗ a = $CallTool(t, _), t = "far"
        ✓ a = $CallTool(t, _)  t: "zip"
        ✗ t = "far"  t: "zip"
`},
		"send":  {`✓ a = $CallTool("send", args)`, `✗ @json_get_str(args, "to") = "pat"  @json_get_str(args, "to"): "eve"`},
		"pay":   {`✗ m.agent = "boss"  m.agent: "a"`, `has m.agent "a"`},
		"far":   {"✓ Fetched()", "✓ Current(n); CurrentDepends(n)", "or a chain of edges", `✓ !(HasRole("a"); HasRole("b"))`},
		"fetch": {"a rule allows the call\n\n  IsAuthorized(i)  i: 0  (p.dl:12)"},
	} {
		explanation, text := explain(t, session, suppose(tool, `{"to":"eve"}`))
		mustHave(t, text, parts...)
		for _, translated := range []string{"call(", "deny(", "std/sasy", "[0]", "[1]", "ancestor", "session_precedes"} {
			if strings.Contains(text, translated) {
				t.Errorf("%q is in\n%s", translated, text)
			}
		}
		if last := explanation.Causes[len(explanation.Causes)-1]; tool == "fetch" && len(last.Proof) > 0 {
			t.Errorf("no rule comes near to stopping a fetch, but\n%s", text)
		}
	}
}

func TestAClosedGateIsShown(t *testing.T) {
	session := open(t, `IsAuthorized(i) :- Actions(i, _).
CurrentDependsPolicyRelevant() :- Actions(_, a), IsTool(a, "send").
Unauthorized(i) :- Actions(i, _), CurrentDepends(n), ToolResult(n, "fetch", _).`)
	record(t, session, slices.Concat(ran("f", "a", "fetch", "{}"), ran("r", "a", "read", "{}"))...)
	_, text := explain(t, session, suppose("post", "{}"))
	mustHave(t, text, "✗ CurrentDepends(n)\n      CurrentDependsPolicyRelevant()  (p.dl:2)", `✗ IsTool(a, "send")  its tool: "post"`)
	if _, text = explain(t, session, suppose("send", "{}")); strings.Contains(text, "PolicyRelevant") {
		t.Errorf("an open gate is in\n%s", text)
	}
}
