package bench

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/forebear-dev/forebear/monitor"
)

// The tool that reaches each rule of the workload's policy.
var rules = [...]struct{ name, tool string }{
	{"taint", "send_email"}, {"approval", "pay"}, {"sum", "refund"}, {"latest", "delete_file"},
}

// BenchmarkHistory times each rule against the length of the history. It takes a fixed number of samples,
// so run it with -benchtime=1x.
func BenchmarkHistory(b *testing.B) {
	for _, shape := range Shapes {
		for _, messages := range []int{100, 10_000, 100_000} {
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

// timeRules alternates between bursts on a history of 100 messages and on one of the given length, so that
// both meet the same conditions. It reports each rule's median on the second, and as a multiple of the first.
func timeRules(b *testing.B, shape Shape, messages int) {
	const bursts, burst = 20, 1000
	m := open(b, monitor.Options{Policy: compile(Policy), NoSync: true, NoDecisionLog: true, NoApprovals: true, CacheBytes: 4 << 30})
	short, long := &sampler{monitor: m, shape: shape, messages: 100}, &sampler{monitor: m, shape: shape, messages: messages}
	for range bursts {
		long.take(burst)
		short.take(burst)
	}
	b.ReportMetric(0, "ns/op")
	var all, allShort samples
	for i, rule := range rules {
		median := long.times[i].percentile(50)
		b.ReportMetric(median, rule.name+"-ns")
		b.ReportMetric(median/short.times[i].percentile(50), rule.name+"-x")
		all, allShort = append(all, long.times[i]...), append(allShort, short.times[i]...)
	}
	b.ReportMetric(all.percentile(50), "all-ns")
	b.ReportMetric(all.percentile(50)/allShort.percentile(50), "all-x")
	b.ReportMetric(all.percentile(99), "p99-ns")
}

// A sampler appends a turn before each check, and varies the arguments. A short history would not stay
// short that way, so it starts again whenever it has grown by a third.
type sampler struct {
	monitor  *monitor.Monitor
	shape    Shape
	messages int

	seed     uint64
	session  *monitor.Session
	workload *Workload
	times    [len(rules)]samples
}

func (s *sampler) take(checks int) {
	for n := range checks {
		if w := s.workload; w == nil || w.made-len(w.queue) >= s.messages*4/3 {
			s.seed++
			s.session, s.workload = must(s.monitor.Tenant("").Create("", monitor.SessionOptions{})), New(s.shape, s.seed)
			replay(s.session, s.workload, s.messages)
		}
		message, i := nextTurn(s.session, s.workload), n%len(rules)
		s.times[i].time(s.session, RequestFor(message, monitor.Call{Tool: rules[i].tool, Args: s.workload.Args(rules[i].tool)}))
	}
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
