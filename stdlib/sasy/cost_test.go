package sasy_test

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/forebear-dev/forebear/monitor"
)

// usual has the patterns that SASY policies are made of, and no gate rule.
const usual = allowAll + `
.decl InContext(id: symbol)
InContext(id) :- Current(id).
InContext(id) :- CurrentDepends(id).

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
	policy, err := monitor.ParsePolicy("p.dl", usual)
	check(t, err)
	for _, scan := range policy.Scans() {
		t.Errorf("%s: %s", scan.Pos.Where(), scan.Why)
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
