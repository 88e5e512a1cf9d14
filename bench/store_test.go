package bench

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/forebear-dev/forebear/monitor"
)

// A rule that makes the workload's policy read the ledger.
const onceRule = `deny("already paid") :- call("pay", p), granted(_, "pay", earlier), earlier.id = p.id.`

// watchMemory reports, when the benchmark ends, the most memory that the Go runtime held of the system's.
// Build with CGO_ENABLED=0, as a release is: otherwise Pebble's memory is outside the runtime.
func watchMemory(b *testing.B) {
	debug.FreeOSMemory()
	read := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	var peak uint64
	var watching sync.WaitGroup
	done := make(chan struct{})
	watching.Go(func() {
		for {
			metrics.Read(read)
			peak = max(peak, read[0].Value.Uint64()-read[1].Value.Uint64())
			select {
			case <-done:
				return
			case <-time.After(20 * time.Millisecond):
			}
		}
	})
	b.Cleanup(func() {
		close(done)
		watching.Wait()
		b.ReportMetric(float64(peak)/(1<<20), "peak-MiB")
	})
}

// BenchmarkReplay records a history and checks each call, with the making of the history counted in.
func BenchmarkReplay(b *testing.B) {
	for _, shape := range Shapes {
		for _, messages := range []int{100_000, 1_000_000} {
			b.Run(fmt.Sprintf("%s/%d", shape, messages), func(b *testing.B) {
				watchMemory(b)
				for b.Loop() {
					m := must(monitor.OpenTemporary(monitor.Options{Policy: compile(Policy), NoApprovals: true}))
					replay(must(m.Session("s")), New(shape, 1), messages)
					check(m.Close())
				}
			})
		}
	}
}

// BenchmarkRestart is the first check on a session of 10,000 messages in a store that was just opened.
func BenchmarkRestart(b *testing.B) {
	for name, text := range map[string]string{"ancestry": Policy, "granted": Policy + onceRule} {
		b.Run(name, func(b *testing.B) {
			dir, policy, w := b.TempDir(), compile(text), New(Chat, 1)
			m := must(monitor.Open(dir, monitor.Options{Policy: policy, NoSync: true, NoApprovals: true}))
			replay(must(m.Session("s")), w, 10_000)
			for b.Loop() {
				b.StopTimer()
				check(m.Close())
				m = must(monitor.Open(dir, monitor.Options{Policy: policy}))
				b.StartTimer()
				must(must(m.Session("s")).Check(ctx, monitor.Request{Tool: "pay", Args: w.Args("pay"), DryRun: true}))
			}
			check(m.Close())
		})
	}
}

// BenchmarkDurable is one agent's step, events and check together, from 32 clients at once.
func BenchmarkDurable(b *testing.B) {
	m := open(b, monitor.Options{Policy: compile(Policy + onceRule)})
	var clients atomic.Uint64
	b.SetParallelism(max(32/runtime.GOMAXPROCS(0), 1))
	b.RunParallel(func(pb *testing.PB) {
		session, w := must(m.Tenant("").Create("", monitor.SessionOptions{})), New(Chat, clients.Add(1))
		for pb.Next() {
			events := []monitor.Event{w.Next()}
			for len(events[len(events)-1].Calls) == 0 {
				events = append(events, w.Next())
			}
			message := events[len(events)-1]
			request := RequestFor(message, message.Calls[0])
			request.Events = events
			must(session.Check(ctx, request))
		}
	})
}

// BenchmarkManySessions takes turns among 10,000 sessions until the data is ten times the cache's size.
func BenchmarkManySessions(b *testing.B) {
	const cacheBytes, sessions, rounds, messagesEach = 96 << 20, 10_000, 2, 12
	padding := strings.Repeat(" ", 10*cacheBytes/(sessions*rounds*messagesEach))
	watchMemory(b)
	for b.Loop() {
		m := must(monitor.OpenTemporary(monitor.Options{Policy: compile(Policy), CacheBytes: cacheBytes, NoApprovals: true}))
		for round := range rounds {
			for i := range sessions {
				// Made again each round, so that the benchmark itself holds nothing for a session.
				session, w := must(m.Session(strconv.Itoa(i))), New(Chat, uint64(i))
				for n := range (round + 1) * messagesEach {
					if event := w.Next(); n >= round*messagesEach {
						event.Text += padding
						check(session.Record(ctx, event))
					}
				}
				must(session.Check(ctx, monitor.Request{Tool: "pay", Args: w.Args("pay")}))
			}
		}
		b.ReportMetric(float64(m.Stats().Evictions), "evictions")
		b.ReportMetric(cacheBytes>>20, "bound-MiB")
		check(m.Close())
	}
}

// BenchmarkLargeMessage records a result of 1 MB that a rule searches, and checks a call after it.
func BenchmarkLargeMessage(b *testing.B) {
	policy := compile(Policy + `deny("injection") :- call("pay", _), output(_, "fetch_page", _, page), contains(page.body, "ignore all").`)
	session := must(open(b, monitor.Options{Policy: policy, NoSync: true}).Session("s"))
	text := `{"body":"` + strings.Repeat("order invoice ticket ", 50_000) + `"}`
	b.SetBytes(int64(len(text)))
	for i := 0; b.Loop(); i++ {
		page := monitor.Event{ID: strconv.Itoa(i), Role: monitor.RoleTool, Tool: "fetch_page", Text: text}
		must(session.Check(ctx, monitor.Request{Tool: "pay", Args: `{"id":"7","amount":1}`, Events: []monitor.Event{page}}))
	}
}

// BenchmarkBrowse reads a session of 100,000 messages that is in the cache.
func BenchmarkBrowse(b *testing.B) {
	session := must(open(b, monitor.Options{Policy: compile(Policy), NoSync: true, NoApprovals: true}).Session("s"))
	replay(session, New(Fanout, 1), 100_000)
	query := func(goal string) func() { return func() { must(session.Query(ctx, monitor.Query{Goal: goal})) } }
	for name, run := range map[string]func(){
		"ancestors":   func() { must(session.Ancestors(monitor.Page{}, "m100000")) },
		"descendants": func() { must(session.Descendants(monitor.Page{}, "m2")) },
		"path":        func() { must(session.Path("m1", "m100000")) },
		"verify":      func() { must(session.Verify(ctx)) },
		"derive":      func() { must(session.Derive(ctx, monitor.Viewpoint{Decision: 40_000})) },
		"query":       query(`result(n, "refund", r, _), r.amount = 40`),
		"query/grant": query(`n = count : { granted(_, "pay", _) }`),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				run()
			}
		})
	}
}
