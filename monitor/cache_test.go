package monitor

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const ancestryRules = allowAll + `
deny("tainted") :- call("send", _), output(_, "fetch", _, _), !unattributed(_, "trusted").
approved(id) :- result(n, "approve", a, _), author(n, "reviewer"), id = a.id.
deny("not approved") :- call("pay", p), p.amount > 6, !approved(p.id).
confirmed :- n = latest m : { message(m, "user", _, _) }, message(n, _, _, "yes").
ask("unconfirmed") :- call("fetch", _), !confirmed.
warn(n) :- n = count : { input(i), parent(i, _) }.
`

const ledgerRules = ancestryRules + `
deny("already paid") :- call("pay", p), granted(_, "pay", earlier), earlier.id = p.id.
suggest(total) :- total = sum a.amount : { granted(_, _, a) }.
`

// A script is random work on a few sessions.
type script struct {
	*rand.Rand
	nodes [3]int
	calls [3][]Call
}

func (r *script) pick(from ...string) string { return from[r.IntN(len(from))] }

func (r *script) inputs(session int) (ids []string) {
	for n := r.nodes[session]; n > 0 && r.IntN(2) == 0; {
		ids = append(ids, strconv.Itoa(n-1-r.IntN(min(n, 12))))
	}
	return ids
}

func (r *script) call() Call {
	args := pay(strconv.Itoa(r.IntN(12)), r.IntN(9)).Args
	if r.IntN(10) == 0 {
		args += strings.Repeat(" ", bulkyArgs)
	}
	return Call{ID: r.pick("c1", "c2", "c3"), Tool: r.pick("send", "fetch", "approve", "pay", "pay"), Args: args}
}

func (r *script) events(session int) (events []Event) {
	for r.IntN(2) == 0 {
		event := Event{ID: strconv.Itoa(r.nodes[session]), Role: RoleUser, Text: r.pick("yes", "no"), Inputs: r.inputs(session)}
		switch calls := r.calls[session]; {
		case r.IntN(3) == 0:
			event.Role, event.Agent, event.Calls = RoleAssistant, r.pick("reviewer", "payer"), []Call{r.call()}
			r.calls[session] = append(calls, event.Calls[0])
		case r.IntN(2) == 0 && len(calls) > 0:
			event.Role, event.Call, event.Error = RoleTool, calls[len(calls)-1].ID, r.IntN(4) == 0
		case r.IntN(20) == 0:
			event.Origin = "trusted"
		}
		r.nodes[session]++
		events = append(events, event)
	}
	return events
}

func (r *script) request(session int) Request {
	events, call := r.events(session), r.call()
	if calls := r.calls[session]; len(calls) > 0 && r.IntN(2) == 0 {
		call = calls[len(calls)-1]
	}
	return Request{
		Tool: call.Tool, Args: call.Args, CallID: call.ID, RequestID: r.pick("", "r1", "r2"),
		Events: events, Inputs: r.inputs(session), DryRun: r.IntN(8) == 0,
	}
}

func TestMemoryNeverChangesAVerdict(t *testing.T) {
	policies := []*Policy{policyOf(ancestryRules), policyOf(ledgerRules)}
	var verdicts [3]int
	for seed := range uint64(6) {
		r := &script{Rand: rand.New(rand.NewPCG(seed, 0))}
		reopening := Options{FS: vfs.NewMem(), NoDecisionLog: seed%2 == 0, NoSync: seed%3 == 0, NoApprovals: true}
		monitors := []*Monitor{
			open(t, "", Options{NoApprovals: true}), open(t, "", Options{NoApprovals: true, CacheBytes: 1}), open(t, "data", reopening),
		}
		policy := policies[0]
		for step := range 300 {
			if r.IntN(40) == 0 {
				policy = policies[r.IntN(2)]
			}
			if r.IntN(25) == 0 {
				noError(monitors[2].Close())
				monitors[2] = open(t, "data", reopening)
			}
			session := r.IntN(len(r.nodes))
			events, request := r.events(session), r.request(session)
			var outcomes []Outcome
			for _, m := range monitors {
				noError(m.SetPolicy(policy))
				s := must(m.Session(strconv.Itoa(session)))
				noError(s.Record(ctx, events...))
				outcomes = append(outcomes, must(s.Check(ctx, request)).Outcome)
			}
			if !reflect.DeepEqual(outcomes[0], outcomes[1]) || !reflect.DeepEqual(outcomes[0], outcomes[2]) {
				t.Fatalf("seed %d, step %d: cached, evicted and reopened gave %+v", seed, step, outcomes)
			}
			verdicts[outcomes[0].Verdict]++
		}
		wantEqual(t, monitors[1].Stats().CachedSessions, 1)
		for session := range r.nodes {
			s := must(monitors[1].Session(strconv.Itoa(session)))
			for _, entry := range collect(s.Decisions(0)) {
				wantEqual(t, must(s.Derive(ctx, Viewpoint{Decision: entry.Seq})), entry.Outcome)
			}
		}
	}
	if min(verdicts[Deny], verdicts[Ask], verdicts[Allow]) < 50 {
		t.Errorf("the scripts gave too few of some verdict: %v", verdicts)
	}
}

func liveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // The second empties the pools.
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// The bound on memory is only as good as the estimate of each session's size.
func TestTheCacheCountsWhatItHolds(t *testing.T) {
	for _, shape := range []struct{ sessions, steps int }{{500, 3}, {1, 3000}} {
		m := open(t, t.TempDir(), Options{Policy: policyOf(ledgerRules), NoSync: true, NoApprovals: true})
		for i := range shape.sessions {
			s, r := must(m.Session(strconv.Itoa(i))), &script{Rand: rand.New(rand.NewPCG(uint64(i), 0))}
			for range shape.steps {
				request := r.request(0)
				for i := range request.Events {
					request.Events[i].Text = strings.Repeat("long ", 800)
				}
				must(s.Check(ctx, request))
			}
		}
		noError(m.Close()) // Which stops Pebble's own use of the heap.
		counted, with := m.Stats().CachedBytes, liveHeap()
		for _, l := range m.cache.lives.Values() {
			l.drop()
		}
		if held := with - liveHeap(); held > counted*13/10 || held < counted/2 {
			t.Errorf("%s: the cache counts %d bytes and holds %d", fmt.Sprint(shape), counted, held)
		}
		runtime.KeepAlive(m)
	}
}
