package bench

import (
	"fmt"
	"os"
	"strconv"
	"testing"

	"github.com/forebear-dev/forebear/monitor"
)

// BenchmarkOrder times the rules about order: taint that a scrub stops, every edit followed by a scan, and
// the latest test run. Only the second pairs nodes, and so grows with the history, unless it is asked
// only of the latest edits, as "ship" does.
func BenchmarkOrder(b *testing.B) {
	policy := compile(string(must(os.ReadFile("../cmd/forebear/testdata/cases/order/policy.dl"))) +
		`deny("unscanned") :- call("ship", _), edit = latest m : { result(m, "edit", _, _) }, !scanned(edit).`)
	tools := []string{"fetch_page", "scrub", "edit", "test", "scan"}
	for _, messages := range []int{1_000, 10_000} {
		b.Run(strconv.Itoa(messages), func(b *testing.B) {
			session := must(open(b, monitor.Options{Policy: policy, NoSync: true, NoDecisionLog: true}).Session("s"))
			times, inputs := map[string]*samples{"publish": {}, "push": {}, "merge": {}, "ship": {}}, []string{}
			for i := range messages {
				id := fmt.Sprint("m", i)
				check(session.Record(ctx, monitor.Event{ID: id, Role: monitor.RoleTool, Tool: tools[i%len(tools)], Text: `{"clean":true,"passed":true}`, Inputs: inputs}))
				if inputs = []string{id}; i >= messages-500 && i%len(tools) == len(tools)-1 {
					for tool, taken := range times {
						taken.time(session, monitor.Request{Tool: tool, Inputs: inputs})
					}
				}
			}
			b.ReportMetric(0, "ns/op")
			for tool, taken := range times {
				b.ReportMetric(taken.percentile(50), tool+"-p50-ns")
			}
		})
	}
}
