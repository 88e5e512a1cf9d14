package constitution_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/stdlib/constitution"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func checker(t testing.TB, name, text string) func(monitor.Request) monitor.Decision {
	t.Helper()
	policy, err := monitor.ParsePolicy(name, text)
	if err != nil {
		t.Fatal(err)
	}
	m := must(monitor.Open("", monitor.Options{Policy: policy, NoDecisionLog: true, NoApprovals: true}))
	t.Cleanup(func() { _ = m.Close() })
	session := must(m.Session("s"))
	return func(request monitor.Request) monitor.Decision { return must(session.Check(t.Context(), request)) }
}

func say(text string) monitor.Request {
	return monitor.Request{Tool: "say", Args: `{"text":` + value.String(text).String() + `}`}
}

func TestFormatToolCall(t *testing.T) {
	for args, want := range map[string]string{
		`{"service":"billing","change":" disable\n\tlogging ","dryRun":false}`: "change: disable logging\ndryRun: false\nservice: billing\nnormalized: update config | dry run",
		`{"a":{"b":[{"c":"skip-audit"},1.50,null],"d":{}},"e":"skipAudit"}`:    "a.b[0].c: skip-audit\na.b[1]: 1.5\na.b[2]: null\na.d: {}\ne: skipAudit\nnormalized: update config | skip audit",
		`["x  y"]`: "[0]: x y\nnormalized: update config",
	} {
		if got := must(constitution.FormatToolCall("update_config", must(value.Parse([]byte(args))))); got != "tool: update_config\narguments:\n"+want {
			t.Errorf("%s gives\n%s", args, got)
		}
	}
	wide := `{"` + strings.Repeat("k", 100_000) + `":[` + strings.Repeat("1,", 100_000) + `1]}`
	if _, err := constitution.FormatToolCall("t", must(value.Parse([]byte(wide)))); err == nil {
		t.Error("a rendering of 10 GB was not refused")
	}
}

func TestVerdicts(t *testing.T) {
	check := checker(t, "rules.yaml", `
defaults: &review {workflow_action: escalate_to_senior}
rules:
  - {id: WARN, text: Careful, severity: Low, keywords: [drop]}
  - {id: BLOCK, text: "No\n  dropping", keywords: [drop table], patterns: ['(curl|wget) http', '\bsudo\b']}
  - {id: ASK, text: Review, keywords: [refund], <<: *review}
  - {id: VOID, text: Null blocks, severity: low, keywords: [void], workflow_action: }
  - {id: OFF, text: Off, keywords: [hello], enabled: no}
  - {id: OLD, text: Old, keywords: [hello], deprecated: true}
`)
	for text, want := range map[string]string{
		"hello": "allow", "drop it": "allow", "a refund": "ask", "void": "deny", "refund, drop table": "deny", "wget http://a.example": "deny",
		"ls && sudo": "deny", "test the drop table": "deny", "ｄｒｏｐ \u200b ta\u00adble": "deny", "drop\u200b_table": "deny",
	} {
		if got := check(say(text)).Verdict.String(); got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
	decision := check(say("drop table payroll"))
	if want := (monitor.Reason{Text: "[BLOCK] No dropping", File: "rules.yaml", Line: 5}); len(decision.Reasons) != 1 || decision.Reasons[0] != want {
		t.Errorf("reasons: %v", decision.Reasons)
	}
	if id, ok := constitution.RuleID(decision.Warnings[0].Text); !ok || id != "WARN" {
		t.Errorf("warnings: %v", decision.Warnings)
	}
	if check(monitor.Request{HTTP: &monitor.HTTP{Method: "POST", URL: "https://a.example/", Body: "drop table"}}).Allowed() {
		t.Error("an HTTP request was not matched")
	}
}

func TestDatesAreInclusive(t *testing.T) {
	check := checker(t, "rules.yaml", "rules: [{id: A, text: t, keywords: [x], valid_from: 2025-01-01, valid_until: 2025-01-31}]")
	for when, allowed := range map[string]bool{
		"2024-12-31T23:59:59Z": true, "2025-01-01T00:00:00Z": false, "2025-01-31T23:59:59Z": false, "2025-02-01T00:00:00Z": true,
	} {
		request := say("x")
		request.Time, request.Context = must(time.Parse(time.RFC3339, when)), map[string]value.Value{"timestamp": value.String("1999-01-01")}
		if check(request).Allowed() != allowed {
			t.Errorf("at %s, allowed is not %v", when, allowed)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for name, text := range map[string]string{
		"windows.YML":  "\ufeff---\r\nrules:\r\n\r\n  - id: 1\r\n    text: t\r\n    severity: ' High '\r\n    keywords: [a/😀]\r\n---\r\n",
		"escaped.json": "\ufeff{\n\t\"rules\":[{\"id\":\"1\",\"text\":\"\\\\ud83d\",\"keywords\":[\"a\\/\\ud83d\\ude00\"],\"valid_from\":\"\",\"condition\":{}}]}",
	} {
		if check := checker(t, name, text); check(say("A/😀")).Allowed() || !check(say("a")).Allowed() {
			t.Errorf("%s is misread", name)
		}
	}
}

func TestLoadErrorsGiveTheLine(t *testing.T) {
	for field, want := range map[string]string{
		"patterns: [a, '(']":                 "missing closing )",
		`patterns: ['(a)\1']`:                "backreferences",
		"patterns: ['a(?!b)']":               "lookahead",
		"workflow_action: blok":              "workflow_action must be",
		"severity: dire":                     "severity must be",
		"condition: {env: {op: like}}":       "op must be",
		"condition: {env: {equals: prod}}":   "an op and a value",
		"condition: {n: {op: in, value: 1}}": "must be a list",
		"condition: {n: &a [*a]}":            "too large",
		"keywords: drop table":               "must be a list",
		"keywords: ['']":                     "blank keyword",
		"keywords: [{a: b}]":                 "must be text",
		"valid_until: 01/02/2025":            "ISO 8601",
		"Keyword: [a]":                       "write keywords",
		"enabled: maybe":                     "true or false",
		"text: again":                        "already defined",
		"keywords: @":                        "YAML is not valid",
	} {
		_, err := constitution.Parse(&syntax.Source{Name: "c.yaml", Text: "rules:\n  - id: A\n    text: t\n    " + field + "\n"})
		if fault, ok := errors.AsType[*syntax.Error](err); !ok || fault.Line != 4 || !strings.Contains(fault.Message, want) {
			t.Errorf("%s: got %v, want %q on line 4", field, err, want)
		}
	}
	for text, want := range map[string]string{
		"": "must be a mapping", "name: x": "needs a list of rules", "rules: [{id: A}]": "needs an id and a text",
		"rules: []\n---\nrules: []": "one YAML document", "rules: [{id: A, text: t}, {id: A, text: t}]": "has the id",
		"a: &a {" + strings.Repeat("k: 1, ", 100_000) + "}\nrules: [{<<: *a}]": "at most 500 keys",
		"rules: " + strings.Repeat("[", 500_000):                               "YAML is not valid",
	} {
		if _, err := constitution.Parse(&syntax.Source{Name: "c.yaml", Text: text}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %.200v, want %q", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("a: &a {text: t}\nrules: [{id: A, <<: *a, keywords: [k], patterns: ['\\d+'], condition: {env: {op: in, value: [1.5, no]}}, valid_from: 2025-01-01}]")
	f.Add(`{"rules":[{"id":"\ud83d\ude00\/","text":"t"}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := constitution.Parse(&syntax.Source{Name: "c.yaml", Text: text}); err != nil {
			if _, ok := errors.AsType[*syntax.Error](err); !ok {
				t.Errorf("an error with no position: %v", err)
			}
		}
	})
}
