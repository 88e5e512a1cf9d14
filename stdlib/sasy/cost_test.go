package sasy_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/forebear-dev/forebear/monitor"
)

const context = `
.decl InContext(id: symbol)
InContext(id) :- Current(id).
InContext(id) :- CurrentDepends(id).
`

// usual has the patterns that SASY policies are made of, and no gate rule.
const usual = allowAll + context + `
.decl Read(path: symbol)
Read(path) :- CurrentDepends(id), ToolResult(id, "read", args), path = @json_get_str(args, "path").
.decl Level(path: symbol, level: number)
Level("/secret", 2). Level("/public", 0).

// @deny_message: taint
// @suggestion: start again
Unauthorized(i) :- Actions(i, a), IsTool(a, "send"), Read(path), Level(path, level), level > 1.

.decl Approved(id: symbol)
Approved(id) :- CurrentDepends(n), ToolResult(n, "approve", args), SentMessage(n, m), m.agent = "reviewer", id = @json_get_str(args, "id").
Unauthorized(i) :- Actions(i, a), a = $CallTool("pay", args), !Approved(@json_get_str(args, "id")).

Unauthorized(i) :- Actions(i, a), IsTool(a, "post"), InContext(id), ToolResult(id, "read", args), @str_contains(args, "secret") = 1.

ToolResultFieldName("status").
Unauthorized(i) :- Actions(i, a), IsTool(a, "cancel"), (ToolResultField("read", "status", "shipped"); DependsOnUnattributedInput()).

Unauthorized(i) :- Actions(i, a), a = $CallTool("order", args), !ReachableFrom(@json_get_str(args, "first"), @json_get_str(args, "id")).
`

func TestUsualPatternsAreFlat(t *testing.T) {
	for _, gate := range []string{"", "CurrentDependsPolicyRelevant() :- IsToolCall(_).\nReachableFromPolicyRelevant() :- IsTool(_, \"order\")."} {
		policy, err := monitor.ParsePolicy("p.dl", usual+gate)
		check(t, err)
		for _, scan := range policy.Scans() {
			t.Errorf("with the gate %q, %s: %s", gate, scan.Pos.Where(), scan.Why)
		}
	}
}

func TestContextHasTheInputsEvenBehindAClosedGate(t *testing.T) {
	for gate, want := range map[string]string{
		"": "deny deny allow", "CurrentDependsPolicyRelevant().": "deny deny allow", "CurrentDependsPolicyRelevant() :- false.": "deny allow allow",
	} {
		session := open(t, allowAll+context+`Unauthorized(0) :- InContext(id), ToolResult(id, "read", _).`+gate, nil, history...)
		var got []string
		for _, input := range []string{"secret", "dirty", "clean"} {
			got = append(got, strings.Fields(decide(t, session, send(input)))[0])
		}
		if strings.Join(got, " ") != want {
			t.Errorf("with the gate %q: got %v, want %s", gate, got, want)
		}
	}
}

// step is message i of a chat in which reads and approvals alternate. Its sibling branch read a secret.
func step(i int) monitor.Event {
	event := monitor.Event{ID: strconv.Itoa(i), Role: "tool", Agent: "reviewer", Text: `{"status":"open"}`, Inputs: []string{strconv.Itoa(i - 1)}}
	if event.Tool, event.Args = "read", fmt.Sprintf(`{"path":"/doc/%d"}`, i); i%2 == 1 {
		event.Tool, event.Args = "approve", fmt.Sprintf(`{"id":"%d"}`, i)
	}
	return event
}

// BenchmarkCheck appends a message before each check, and reports the median check. Run it with -benchtime 100x.
func BenchmarkCheck(b *testing.B) {
	for _, size := range []int{100, 100_000} {
		for _, tool := range []string{"send", "pay", "post", "cancel", "order"} {
			b.Run(fmt.Sprintf("%s/%d", tool, size), func(b *testing.B) {
				events := []monitor.Event{{ID: "0", Role: "user"}, {ID: "side", Role: "tool", Tool: "read", Args: `{"path":"/secret"}`, Inputs: []string{"0"}}}
				for i := 1; i < size; i++ {
					events = append(events, step(i))
				}
				session := open(b, usual, nil, events...)
				var took []time.Duration
				for last := size; b.Loop(); last++ {
					check(b, session.Record(b.Context(), step(last)))
					request := monitor.Request{Tool: tool, Args: fmt.Sprintf(`{"first":"0","id":"%d"}`, last*7919%(size-2)|1), Inputs: []string{strconv.Itoa(last)}}
					start := time.Now()
					decision, err := session.Check(b.Context(), request)
					if took = append(took, time.Since(start)); err != nil || !decision.Allowed() {
						b.Fatal(decision, err)
					}
				}
				slices.Sort(took)
				b.ReportMetric(float64(took[len(took)/2]), "ns/op")
			})
		}
	}
}

// A step with one more condition is not recognised, so that policy is the oracle for the other.
func TestShortenedClosuresKeepTheirRows(t *testing.T) {
	for _, test := range []struct {
		seed, step string
		shortened  bool
	}{
		{`ToolResult(b, "fetch", _), Edge(a, b)`, "Edge(a, m), R(m, b)", true},
		{`Edge(a, b), ToolResult(a, _, _)`, "R(a, m), Edge(m, b)", true},
		{`ToolResult(a, "fetch", _), Edge(a, b)`, "Edge(a, m), R(m, b)", false},
		{`ToolResult(b, "fetch", _), Edge(b, a)`, "Edge(a, m), R(m, b)", false},
		{`ToolResult(b, "fetch", _), Edge(a, b)`, "Edge(m, a), R(m, b)", false},
	} {
		var rows [2][]string
		for i, extra := range []string{"", ", m = m"} {
			text := fmt.Sprintf("%s.decl R(a: symbol, b: symbol)\nR(a, b) :- %s.\nR(a, b) :- %s%s.", allowAll, test.seed, test.step, extra)
			policy, err := monitor.ParsePolicy("p.dl", text)
			check(t, err)
			if shortened := len(policy.Files[0].Rules) == 2; shortened != (test.shortened && extra == "") {
				t.Errorf("%s: shortened is %v", text, shortened)
			}
			answer, err := open(t, text, nil, history...).Query(t.Context(), monitor.Query{Goal: "R(a, b)"})
			check(t, err)
			for _, row := range answer.Rows {
				rows[i] = append(rows[i], fmt.Sprint(row))
			}
			slices.Sort(rows[i])
		}
		if len(rows[0]) == 0 || !slices.Equal(rows[0], rows[1]) {
			t.Errorf("%v: got %v, want %v", test, rows[0], rows[1])
		}
	}
}
