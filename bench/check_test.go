package bench

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/forebear-dev/forebear/monitor"
)

// The tool that reaches each rule of the workload's policy.
var rules = []struct{ name, tool string }{
	{"taint", "send_email"}, {"approval", "pay"}, {"sum", "refund"}, {"latest", "delete_file"},
}

// BenchmarkHistory times each rule against the length of the history. It takes a fixed number of samples,
// so run it with -benchtime=1x.
func BenchmarkHistory(b *testing.B) {
	for _, shape := range Shapes {
		lengths := []int{30, 100, 10_000, 100_000}
		if shape == Dense {
			lengths = []int{30, 100, 5_000}
		}
		for _, messages := range lengths {
			b.Run(fmt.Sprintf("%s/%d", shape, messages), func(b *testing.B) { timeRules(b, shape, messages) })
		}
	}
}

// BenchmarkMillion is BenchmarkHistory at 1,000,000 messages.
func BenchmarkMillion(b *testing.B) {
	for _, shape := range Shapes {
		b.Run(string(shape), func(b *testing.B) { timeRules(b, shape, 1_000_000) })
	}
}

// timeRules appends a turn before each check, and varies the arguments. A short history would not stay
// short that way, so it starts again whenever it has grown by a third.
func timeRules(b *testing.B, shape Shape, messages int) {
	const samplesPerRule = 1000
	m := open(b, monitor.Options{Policy: compile(Policy), NoSync: true, NoDecisionLog: true, NoApprovals: true})
	times := make([]samples, len(rules))
	for seed, taken := uint64(1), 0; taken < samplesPerRule*len(rules); seed++ {
		session, w := must(m.Session(strconv.FormatUint(seed, 10))), New(shape, seed)
		replay(session, w, messages)
		for ; w.made-len(w.queue) < messages*4/3 && taken < samplesPerRule*len(rules); taken++ {
			message, i := nextTurn(session, w), taken%len(rules)
			times[i].time(session, RequestFor(message, monitor.Call{Tool: rules[i].tool, Args: w.Args(rules[i].tool)}))
		}
	}
	b.ReportMetric(0, "ns/op")
	var all samples
	for i, rule := range rules {
		b.ReportMetric(times[i].percentile(50), rule.name+"-p50-ns")
		all = append(all, times[i]...)
	}
	b.ReportMetric(all.percentile(99), "p99-ns")
}

const statelessPolicy = `
allow :- call(_, _).
deny("too large") :- call("pay", p), p.amount > 1000.
`

// BenchmarkStateless is the mean time of a rule that reads only the call, with the background writing.
func BenchmarkStateless(b *testing.B) {
	for name, options := range map[string]monitor.Options{"no log": {NoDecisionLog: true}, "logged": {}} {
		b.Run(name, func(b *testing.B) { timePayments(b, statelessPolicy, options) })
	}
}

// BenchmarkOtherTools shows what rules for other tools cost a check.
func BenchmarkOtherTools(b *testing.B) {
	for _, count := range []int{10, 1000} {
		b.Run(strconv.Itoa(count), func(b *testing.B) {
			timePayments(b, statelessPolicy+rulesForOtherTools(count), monitor.Options{NoDecisionLog: true})
		})
	}
}

func rulesForOtherTools(count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, `deny("rule %d") :- call("tool%[1]d", a), result(_, "source%[1]d", r, _), r.id = a.id, a.amount > %[1]d.`+"\n", i)
	}
	return text.String()
}

func timePayments(b *testing.B, policy string, options monitor.Options) {
	options.Policy = compile(policy)
	session := must(open(b, options).Session("s"))
	replay(session, New(Chat, 1), 30)
	var args [256]string
	for i := range args {
		args[i] = fmt.Sprintf(`{"id":"inv-%d","amount":%d}`, i, 5*i)
	}
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		must(session.Check(ctx, monitor.Request{Tool: "pay", Args: args[i%len(args)]}))
	}
}

// BenchmarkCompile parses and compiles a policy of 1,000 lines.
func BenchmarkCompile(b *testing.B) {
	text := statelessPolicy + rulesForOtherTools(1000)
	for b.Loop() {
		compile(text)
	}
}
