package lint

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/forebear-dev/forebear/stdlib"
)

func compile(t testing.TB, main string, files map[string]string) *stdlib.Program {
	t.Helper()
	policy, err := stdlib.FromSources(main, files)
	if err != nil {
		t.Fatal(err)
	}
	program, err := policy.Compile(stdlib.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return program
}

// expect lints a policy in which "// want CHECK: TEXT" marks each line that should have a finding.
func expect(t *testing.T, tools Tools, text string) {
	t.Helper()
	findings := Check(tools, compile(t, "p.dl", map[string]string{"p.dl": text}))
	for number, line := range strings.Split(text, "\n") {
		for _, want := range regexp.MustCompile(`want ([a-z-]+): ([^|]*)`).FindAllStringSubmatch(line, -1) {
			at := slices.IndexFunc(findings, func(f Finding) bool {
				return f.Line == number+1 && f.Check == want[1] && strings.Contains(f.Message+" "+f.Hint, strings.TrimSpace(want[2]))
			})
			if at < 0 {
				t.Errorf("line %d has no such finding: %s", number+1, line)
			} else {
				findings = slices.Delete(findings, at, at+1)
			}
		}
	}
	for _, finding := range findings {
		t.Errorf("unexpected finding:\n%s", finding)
	}
}

const allowAll = "allow :- call(_, _).\n"

func TestSoundPolicyIsQuiet(t *testing.T) {
	expect(t, nil, `
allow :- call(tool, _), tool in ["read_file", "fetch_page", "send_email", "approve", "pay"].
untrusted :- output(_, "fetch_page", _, _).
untrusted :- unattributed(_, _).
secret    :- output(_, "read_file", file, _), path_within(file.path, "/srv/secret").
deny("leak") :-
    call("send_email", mail), untrusted, secret,
    field in ["to", "cc", "bcc"], address in addresses(mail[field]), !ends_with(address, "@acme.example").
approved(id, amount) :- result(node, "approve", a, _), author(node, "reviewer"), id = a.id, amount = a.amount.
deny("no matching approval") :- call("pay", p), !approved(p.id, p.amount).
deny("already paid")         :- call("pay", p), granted(_, "pay", earlier), earlier.id = p.id.
ask("large payment")         :- call("pay", p), p.amount > 10000.`)
}

func TestStructure(t *testing.T) {
	expect(t, nil, `deny("x") :- call("a", _). // want no-allow: every call is denied`)
	expect(t, nil, allowAll+`
.decl spare(x)                   // want unused-relation: spare
lonely(x) :- helper(x).          // want unused-relation: lonely
helper(1).                       // want unused-relation: helper
noted :- agent("a").
warn("w") :- noted.
deny("typo") :- call("pay", p), has(p, "x"), role(admin). // want single-use: admin
deny("meant") :- call("pay", _args).
// lint:ignore single-use: on purpose.
deny("ignored") :-
    call("pay", ignored).
deny("not ignored") :- call("pay", other). // want single-use: other`)
}

func TestNeverFires(t *testing.T) {
	expect(t, nil, allowAll+`
.decl empty(x)
level("secret"). level("public").
paying :- call("pay", _).
loop(x) :- loop(x).                                             // want never-fires: nothing gives loop a row
deny("a") :- call("pay", _), call("refund", _).                 // want never-fires: tool cannot be "refund"
deny("b") :- paying, call(tool, _), tool = "refund".            // want never-fires: "refund"
deny("c") :- call(_, _), http(_, _, _, _).                      // want never-fires: never both
deny("d") :- call(_, p), p.n > 10, p.n <= 10.                   // want never-fires: p.n <= 10
deny("e") :- call(_, p), n = p.n, 10 > n, p.n >= 11.            // want never-fires: p.n >= 11
deny("f") :- paying, !paying.                                   // want never-fires: both hold and not hold
deny("g") :- level("secrt").                                    // want never-fires: no rule or fact matches
deny("h") :- empty(_).                                          // want never-fires: empty
deny("i") :- loop(_).                                           // want never-fires: loop
deny("j") :- message(_, "human", _, _).                         // want never-fires: "user"
deny("k") :- call(tool, _), tool in ["a", "b"], tool != "a", tool != "b". // want never-fires: tool != "b"
deny("l") :- call(tool, _), level(tool), tool = "pay".          // want never-fires: "pay"
deny("m") :- 1 > 2.                                             // want never-fires: 1 > 2

relay :- empty(1).                                              // want never-fires: empty
deny("relayed") :- relay.

deny("n") :- call("pay", _), (call("refund", _); agent("a")).
deny("o") :- call(_, p), p.n >= 10, p.n <= 10.
deny("p") :- !empty(_), output(_, "a", _, _), output(_, "b", _, _).
deny("q") :- call(_, p), a in p.list, b in p.list, a > 2, b < 1.
deny("r") :- call(_, p), p.list[0] > 2, p.list[1] < 1.
deny("s") :- level(a), level(b), a = "secret", b = "public".
deny("t") :- role("a"), role("b").`)
}

func TestTaintAndEvidence(t *testing.T) {
	expect(t, nil, `
allow :- call("mail", _), !tainted.
allow :- call("ship", _), output(_, "approve", _, _).           // want output-as-evidence: use result
allow :- call("sign", _), result(_, "approve", _, _).
tainted :- result(_, tool, _, _), risky(tool).                  // want result-as-taint: use output
risky("fetch").
tested :- output(_, "test", _, _).                              // want output-as-evidence: failure
deny("untested") :- call("push", _), !tested.
deny("secret") :- call("mail", _), result(_, "read", f, _), starts_with(f.path, "/s"). // want result-as-taint: failed
deny("page") :- call("mail", _), output(_, "fetch", _, _).

deny("again") :- call("launch", _), result(_, "launch", _, _).
deny("over") :- call("buy", _), n = count : { result(_, "buy", _, _) }, n > 3.
deny("twice") :- call("pay", p), has(p, "id"), result(_, "refund", r, _), r.id = p.id.`)
}

func TestMergedSums(t *testing.T) {
	expect(t, nil, allowAll+`
amount(a) :- result(_, "refund", r, _), a = r.amount. // want growing-cost: history
refund(node, r.amount) :- result(node, "refund", r, _).
dropped(a) :- refund(_, a). // want growing-cost: history
grant(g) :- granted(_, "refund", g). // want growing-cost: history
price(1). price(2).
deny("a") :- t = sum a : { amount(a) }, t > 9.         // want merged-sum: amount merges
deny("b") :- t = sum a : { refund(_, a) }, t > 9.
deny("c") :- t = sum a : { dropped(a) }, t > 9.        // want merged-sum: dropped merges
deny("d") :- t = sum g.amount : { grant(g) }, t > 9.   // want merged-sum: the id of granted
deny("e") :- t = sum g.amount : { granted(_, "refund", g) }, t > 9.
deny("f") :- t = max a : { amount(a) }, t > 9.
deny("g") :- agent(_), t = sum p : { price(p) }, t > 1.`)
}

func TestAbsentFields(t *testing.T) {
	expect(t, nil, `
allow :- call(tool, _), tool in ["deploy", "wire", "push", "copy", "move", "tag", "send"].
allow :- call("drop", d), d.table in ["a", "b"].
frozen("4471").
size(n) :- call("send", s), n = s.size.                       // want absent-field: s.size
deny("a") :- call("deploy", d), d.env = "production".         // want absent-field: !has(d, "env")
deny("b") :- call("wire", w), frozen(w.account).              // want absent-field: w.account
deny("c") :- call("push", p), "main" in p.branches.           // want absent-field: p.branches
deny("d") :- size(n), n > 10.

deny("e") :- call("deploy", d), d.region != "eu".
deny("f") :- call("push", p), p.force = true.
deny("g") :- call("wire", w), amount = w.amount, amount > 10.
deny("h") :- call("copy", c), c.to = "/".
deny("i") :- call("copy", c), !has(c, "to").
deny("j") :- call("move", m), has(m, "to"), m.to = "/".
deny("k") :- call("drop", d), d.table = "a", agent("intern").
deny("l") :- call("tag", t), t.name = "v1".                   // want absent-field: t.name
deny("m") :- call("tag", t), agent("intern"), !has(t, "name").
warn("n") :- call("tag", t), t.kind = "light".`)
}

func TestEmptyLatest(t *testing.T) {
	expect(t, nil, allowAll+`
deny("failed") :- call("merge", _),
    n = latest m : { output(m, "test", _, _) },               // want empty-latest: not stopped
    output(n, _, _, run), run.passed != true.

confirmed :- n = latest m : { message(m, "user", _, _) }, message(n, _, _, text), contains(text, "yes").
ask("unconfirmed") :- call("delete", _), !confirmed.

deny("stale") :- call("ship", _), n = latest m : { output(m, "build", _, _) }, output(n, _, _, b), b.ok != true.
deny("unbuilt") :- call("ship", _), !result(_, "build", _, _).`)
}

func TestGrowingCost(t *testing.T) {
	expect(t, nil, allowAll+`
deny("echo") :- call("send", s), message(_, "user", _, text), contains(text, s.body). // want growing-cost: history`)
}

const mcpTools = "\ufeff" + `{"jsonrpc": "2.0", "id": 1, "result": {"tools": [
  {"name": "send_email", "inputSchema": {"type": "object", "required": ["kind"],
    "properties": {"to": {}, "cc": {}, "kind": {}, "files": {"type": "array", "items": {"$ref": "#/$defs/File"}}},
    "$defs": {"File": {"anyOf": [{"properties": {"path": {}}}, {"$ref": "#/$defs/File"}]}}}},
  {"name": "anything", "inputSchema": {"type": "object"}}]}}`

const openAITools = `[{"type": "web_search"},
  {"type": "function", "function": {"name": "pay", "parameters": {"properties": {"amount": {}, "note": {"type": "object"}}}}},
  {"type": "function", "name": "refund", "parameters": {"properties": {"order": {}}}}]`

func TestSchemas(t *testing.T) {
	tools := Tools{}
	for _, text := range []string{mcpTools, openAITools} {
		if err := tools.Read([]byte(text)); err != nil {
			t.Fatal(err)
		}
	}
	expect(t, tools, `
allow :- call(tool, _), tool in ["pay", "send_mail"].             // want unknown-tool: did you mean "send_email"?
risky("anything"). risky("browse").                               // want unknown-tool: anything, pay, refund, send_email
money(args) :- call(tool, args), tool in ["pay", "refund"].
deny("a") :- output(_, tool, _, _), risky(tool).
deny("b") :- call("pay", _), !result(_, "aprove", _, _).          // want unknown-tool: "aprove"
deny("c") :- call("pay", p), p.ammount > 1.                       // want unknown-field: did you mean "amount"?
deny("d") :- money(m), m.order > 1, m.amount > 1, m.total > 1.    // want unknown-field: "total" is not a field of pay or refund
deny("e") :- call("send_email", m), f in ["to", "bcc"], len(m[f]) > 9. // want unknown-field: "bcc"
deny("f") :- call("send_email", m), f in m.files, len(f.path) > len(f.name). // want unknown-field: "name"
deny("g") :- t = sum r.amount : { granted(_, "refund", r) }, t > 1. // want unknown-field: of refund
deny("h") :- call("refund", r), !has(r, "id").                    // want unknown-field: "id"
deny("i") :- call("anything", a), a.whatever > 1.
deny("j") :- call("pay", p), p.note.free > 1.
deny("k") :- call("send_email", m), m.kind = "bulk".
deny("l") :- output(_, "pay", _, answer), answer.code > 1.`)
}

func TestBadSchemas(t *testing.T) {
	for _, text := range []string{"", "[]", `{"a": 1}`, `[{"type": "function"}]`, `"pay"`, "[{"} {
		if err := (Tools{}).Read([]byte(text)); err == nil {
			t.Errorf("%q was read as a list of tools", text)
		}
	}
}

func TestASharedRelationIsUsedIfOnePolicyUsesIt(t *testing.T) {
	files := map[string]string{
		"a.dl": `import "./lib.dl" allow :- first.`, "b.dl": `import "./lib.dl" allow :- second.`,
		"lib.dl": "first :- agent(_).\nsecond :- agent(_).\nthird :- agent(_).",
	}
	findings := Check(nil, compile(t, "a.dl", files), compile(t, "b.dl", files))
	if len(findings) != 1 || findings[0].File != "lib.dl" || findings[0].Line != 3 {
		t.Errorf("got %v, want one finding at lib.dl:3", findings)
	}
}

// Each level doubles the ways and the helpers to write in place.
func TestExpansionIsBounded(t *testing.T) {
	text := "allow :- r40.\nr0 :- agent(_).\n"
	for i := 1; i <= 40; i++ {
		text += fmt.Sprintf("r%d :- (r%d; role(\"a\")), (r%[2]d; !(role(\"b\"); !r%[2]d)).\n", i, i-1)
	}
	expect(t, Tools{}, text)
}

func TestSASYGates(t *testing.T) {
	const start = `#include "common_policy.dl"
.decl Tainted()
.decl Listed(tool: symbol)
Tainted() :- CurrentDepends(n), ToolResult(n, "fetch", _).
Listed("copy"). Listed("move").
IsAuthorized(i) :- Actions(i, a), IsTool(a, "send").
Unauthorized(i) :- Actions(i, a), a = $CallTool("send", args), Tainted(), @json_get_str(args, "to") != "pat".
`
	expect(t, nil, start+`Unauthorized(i) :- Actions(i, a), IsTool(a, t), Listed(t), Tainted().`)
	expect(t, nil, start+`
CurrentDependsPolicyRelevant() :- Actions(_, a), (IsTool(a, "send"); a = $CallTool("copy", _)).
CurrentDependsPolicyRelevant() :- Actions(_, a), a = $CallTool("pay", args), @json_get_str(args, "to") != "us".
Unauthorized(i) :- Actions(i, a), IsTool(a, "post"), Tainted().          // want gated-ancestry: for a call of post,
Unauthorized(i) :- Actions(i, a), IsTool(a, t), Listed(t), Tainted().    // want gated-ancestry: for a call of move,
Unauthorized(i) :- Actions(i, a), IsTool(a, "pay"), Tainted().           // want gated-ancestry: pay
Unauthorized(i) :- Actions(i, _), Tainted().                             // want gated-ancestry: some of its calls
IsAuthorized(i) :- Actions(i, a), IsTool(a, "tweet"), !Tainted().        // want gated-ancestry: tweet
Unauthorized(i) :- Actions(i, a), a = $CallTool("pay", x), @json_get_str(x, "to") != "us", Tainted().
Unauthorized(i) :- Actions(i, a), IsTool(a, "quote"), !Tainted().
Unauthorized(i) :- Actions(i, a), IsTool(b, "drop").                     // want single-use: a is | want single-use: b is`)
	expect(t, nil, start+`
CurrentDependsPolicyRelevant() :- ToolResult(_, tool, _), (tool = "fetch"; Listed(tool)).
Unauthorized(i) :- Actions(i, _), CurrentDepends(n), ToolResult(n, "copy", _).
Unauthorized(i) :- Actions(i, _), CurrentDepends(n), ToolResult(n, "read", _). // want gated-ancestry: some of its calls`)
	// Tainted opens the gate by itself and Leaked does not, even where neither can be written in place.
	var risky strings.Builder
	for i := range maxWays {
		fmt.Fprintf(&risky, "Risky(i) :- Actions(i, a), IsTool(a, \"tool%d\").\n", i)
	}
	expect(t, nil, start+risky.String()+`.decl Risky(i: unsigned)
.decl Leaked()
Tainted() :- CurrentDepends(n), ToolResult(n, "search", _).
Leaked() :- Tainted().
Leaked() :- CurrentDepends(n), ToolResult(n, "read", _).
CurrentDependsPolicyRelevant() :- ToolResult(_, "fetch", _); ToolResult(_, "search", _).
Unauthorized(i) :- Risky(i), Tainted().
Risky(i) :- Actions(i, a), IsTool(a, t), Listed(t).
IsAuthorized(i) :- Actions(i, a), IsTool(a, "tweet"), !Tainted().
Unauthorized(i) :- Actions(i, a), IsTool(a, "post"), Leaked().    // want gated-ancestry: post
IsAuthorized(i) :- Actions(i, a), IsTool(a, "blog"), !Leaked().   // want gated-ancestry: blog`)
	expect(t, nil, `#include "common_policy.dl" // want no-allow: IsAuthorized`)
}

func TestConstitutionIsQuiet(t *testing.T) {
	rules := "rules:\n  - {id: A, text: No drops, keywords: [drop table], condition: {env: production}}\n"
	if findings := Check(Tools{}, compile(t, "c.yaml", map[string]string{"c.yaml": rules})); len(findings) > 0 {
		t.Errorf("unexpected findings: %v", findings)
	}
}
