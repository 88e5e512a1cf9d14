package stdlib_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/stdlib"
)

// everyOption turns on each rule that the cookbook leaves off.
const everyOption = `
import "std/flow" import "std/grounding" import "std/approval" import "std/limits" import "std/coding" import "std/governance"
allow.
flow_untrusted("fetch_page"). flow_sensitive("read_file"). flow_trusted_origin("memory"). flow_sanitizer("clean"). flow_redactor("redact").
flow_sink("send_email"). flow_privileged("pay"). flow_public("post"). flow_level("read_file", 1). flow_sink_level("send_email", 1).
grounding_argument("send_email", "to"). grounding_trusted_origin("memory"). grounding_known("a@b.example"). grounding_strict.
approval_tool("pay", "approve_payment"). approval_writer("pay", "a"). approval_writer("pay", "b"). approval_quorum("pay", 2).
limit_calls("pay", 9). limit_calls_per("pay", "to", 9).`

func TestModulesAndCookbookHaveFlatCost(t *testing.T) {
	policies := []*stdlib.Policy{must(stdlib.FromText("all.dl", everyOption))}
	for _, name := range append(stdlib.Modules(), must(filepath.Glob("../examples/cookbook/*.dl"))...) {
		policies = append(policies, must(stdlib.Load(name)))
	}
	for _, policy := range policies {
		program, err := policy.Compile(stdlib.Options{})
		if err != nil {
			t.Errorf("%s: %v", policy.Name(), err)
			continue
		}
		for _, scan := range program.Scans() {
			t.Errorf("%s: %s: %s", policy.Name(), scan.Pos.Where(), scan.Why)
		}
	}
}

// BenchmarkCookbook checks each policy at the end of a short and a long history of the calls that it is about.
func BenchmarkCookbook(b *testing.B) {
	type call struct{ agent, tool, args string } // # stands for a number.
	for name, calls := range map[string][]call{  // The last is the one checked.
		"toxic_flow":   {{"", "fetch_page", `{"url":"#"}`}, {"", "read_file", `{}`}, {"", "find_contact", `{}`}, {"", "send_email", `{"to":"u#@acme.example"}`}},
		"clearance":    {{"assistant", "read_wiki", `{"page":#}`}, {"assistant", "post_internal", `{"text":"#"}`}},
		"payment":      {{"reviewer", "approve_payment", `{"to":"#","amount":5}`}, {"payer", "pay", `{"to":"#","amount":5}`}},
		"refunds":      {{"", "get_order", `{"order":"#"}`}, {"", "refund", `{"order":"#","amount":0.001}`}},
		"coding_agent": {{"", "Read", `{"file_path":"/w/#.go"}`}, {"", "Bash", `{"command":"go test ./p# | tail && curl a.example"}`}},
	} {
		for _, messages := range []int{100, 100_000} {
			b.Run(fmt.Sprintf("%s/%d", name, messages), func(b *testing.B) {
				session, start := open(b, must(stdlib.Load("../examples/cookbook/"+name+".dl")), stdlib.Options{}), time.Unix(1.7e9, 0)
				rounds := messages / len(calls)
				for i := range rounds * len(calls) {
					c, round := calls[i%len(calls)], i/len(calls)
					event := monitor.Event{
						ID: strconv.Itoa(i), Role: monitor.RoleTool, Agent: c.agent, Tool: c.tool, Args: numbered(c.args, round),
						Text: numbered("u#@acme.example", round), Time: start.Add(time.Duration(i-messages) * time.Second),
					}
					if i > 0 {
						event.Inputs = []string{strconv.Itoa(i - 1)}
					}
					if err := session.Record(b.Context(), event); err != nil {
						b.Fatal(err)
					}
				}
				last := calls[len(calls)-1]
				request := monitor.Request{
					Tool: last.tool, Agent: last.agent, Inputs: []string{strconv.Itoa(rounds*len(calls) - 1)}, Time: start, DryRun: true,
					Context: map[string]value.Value{"cwd": value.String("/w")},
				}
				check := func(i int) {
					request.Args = numbered(last.args, i*7919%rounds)
					must(session.Check(b.Context(), request))
				}
				check(0)
				for i := 0; b.Loop(); i++ {
					check(i)
				}
			})
		}
	}
}

func numbered(text string, n int) string { return strings.ReplaceAll(text, "#", strconv.Itoa(n)) }

func TestCookbookPageShowsTheTestedPolicies(t *testing.T) {
	pages := string(must(os.ReadFile("../docs/cookbook.md"))) + string(must(os.ReadFile("../docs/constitutions.md")))
	for _, name := range must(filepath.Glob("../examples/cookbook/*.dl")) {
		if !strings.Contains(pages, string(must(os.ReadFile(name)))) {
			t.Errorf("the docs do not show %s as it is", name)
		}
	}
}

func TestCodingRulesTakeALongScript(t *testing.T) {
	var script strings.Builder
	for i := range 2000 {
		script.WriteString(numbered("git add f#; touch f#; ", i))
	}
	session := open(t, must(stdlib.Load("std/coding")), stdlib.Options{})
	if decision := must(session.Check(t.Context(), monitor.Request{Tool: "Bash", Args: `{"command":"` + script.String() + `"}`})); !decision.Allowed() {
		t.Error(decision.Reasons)
	}
}
