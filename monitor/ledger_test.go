package monitor

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
)

const payOnce = allowAll + `deny("already paid") :- call("pay", p), granted(_, "pay", earlier), earlier.id = p.id.
`

func under(requestID string, request Request) Request {
	request.RequestID = requestID
	return request
}

func TestRetriesAndDryRuns(t *testing.T) {
	s := start(t, payOnce)
	dry := pay("7", 1)
	dry.DryRun = true
	wantVerdict(t, s, dry, Allow)
	wantVerdict(t, s, under("r1", pay("7", 1)), Allow)
	wantVerdict(t, s, under("r1", Request{Tool: "pay", Args: `{"amount":1.0, "id":"7"}`}), Allow)
	wantEqual(t, countGrants(s), "1")

	wantVerdict(t, s, dry, Deny, "already paid")
	wantVerdict(t, s, pay("7", 1), Deny, "already paid")
	wantVerdict(t, s, under("r2", pay("7", 1)), Deny, "already paid")
	wantVerdict(t, s, under("r1", pay("7", 2)), Deny, "already paid")
	other := under("r1", pay("7", 1))
	other.Caller = "someone else"
	wantVerdict(t, s, other, Deny, "already paid")
	wantVerdict(t, must(s.monitor.Session("another")), pay("7", 1), Allow)
}

func TestASuccessCountsOnce(t *testing.T) {
	const args = `{"id":"7"}`
	steps := map[rune]func(*Session, string) error{
		'c': func(s *Session, _ string) error {
			return failure(s.Check(ctx, Request{Tool: "pay", Args: args, CallID: "c"}))
		},
		'n': func(s *Session, _ string) error { return failure(s.Check(ctx, Request{Tool: "pay", Args: args})) },
		'm': func(s *Session, id string) error {
			return s.Record(ctx, Event{ID: id, Role: RoleAssistant, Calls: []Call{{ID: "c", Tool: "pay", Args: args}}})
		},
		's': func(s *Session, id string) error { return s.Record(ctx, Event{ID: id, Role: RoleTool, Call: "c"}) },
		'f': func(s *Session, id string) error {
			return s.Record(ctx, Event{ID: id, Role: RoleTool, Call: "c", Error: true})
		},
		'o': func(s *Session, id string) error { return s.Record(ctx, ran(id, "pay", `{ "id": "7" }`)) },
		'd': func(s *Session, id string) error { return s.Record(ctx, ran(id, "pay", `{"id":"8"}`)) },
		'x': func(s *Session, id string) error { return s.Record(ctx, Event{ID: id, Origin: "far", Tool: "pay"}) },
	}
	// c, n: a check with and without a call id. m: the message with the call. s, f: its success and failure.
	// o, d: a success with its own arguments, the same and different. x: an unattributed one.
	for script, want := range map[string]string{
		"mc": "1", "mcs": "1", "mcf": "1", "ms": "1", "mf": "0", "mss": "1", "mcss": "1", "msms": "2",
		"mcsmcs": "2", "mcfms": "2", "mns": "1", "no": "1", "noo": "2", "nnoo": "2", "nd": "2", "x": "0",
	} {
		// The first keeps its ledger up as it goes, and the second derives it at the end.
		for _, policy := range []string{allowAll + `warn(id) :- granted(id, _, _).`, allowAll} {
			s := start(t, policy)
			for i, step := range script {
				noError(steps[step](s, strconv.Itoa(i)))
			}
			if got := countGrants(s); got != want {
				t.Errorf("%s: %s grants, want %s", script, got, want)
			}
		}
	}
}

func TestGrantsAreKeptForALaterPolicy(t *testing.T) {
	dir, long := t.TempDir(), strings.Repeat("x", 2*bulkyArgs)
	m := open(t, dir, Options{Policy: policyOf(allowAll), NoDecisionLog: true})
	s := must(m.Session("s"))
	wantEqual(t, wantVerdict(t, s, under("r", pay("7", 1)), Allow).Seq, 0)
	wantVerdict(t, s, under("r", pay("7", 1)), Allow)
	wantVerdict(t, s, pay(long, 1), Allow)
	noError(s.Record(ctx, ran("m", "pay", pay(long+"y", 1).Args)))
	noError(m.Close())

	s = must(open(t, dir, Options{Policy: policyOf(payOnce)}).Session("s"))
	wantEqual(t, len(collect(s.Decisions(0))), 0)
	wantEqual(t, answers(s, `n = count : { granted(id, "pay", _), granted_at(id, t), t > 0 }`), "3")
	for _, id := range []string{"7", long, long + "y"} {
		wantVerdict(t, s, pay(id, 1), Deny, "already paid")
	}
}

// race makes 64 checks at once, and returns those that were allowed.
func race(s *Session, request func(i int) Request) (allowed []Request) {
	var mu sync.Mutex
	var all sync.WaitGroup
	for i := range 64 {
		all.Go(func() {
			// Each has a handle of its own, and makes the cache evict the session now and then.
			own := must(s.monitor.Session(s.ID()))
			must(s.monitor.Session(fmt.Sprint("crowd", i%2)))
			if must(own.Check(ctx, request(i))).Allowed() {
				mu.Lock()
				defer mu.Unlock()
				allowed = append(allowed, request(i))
			}
		})
	}
	all.Wait()
	return allowed
}

func TestABudgetHoldsUnderParallelCalls(t *testing.T) {
	policy := policyOf(allowAll + `deny("over") :- call("pay", p), t = sum g.amount : { granted(_, "pay", g) }, t + p.amount > 100.`)
	for _, cacheBytes := range []int{1, DefaultCacheBytes} {
		s := must(open(t, t.TempDir(), Options{Policy: policy, CacheBytes: cacheBytes}).Session("s"))
		wantEqual(t, len(race(s, func(i int) Request { return pay(strconv.Itoa(i), 10) })), 10)
	}
}

func TestASingleUseApprovalAllowsOneOf64(t *testing.T) {
	for name, text := range map[string]string{"in the policy": payOnce, "by a person": allowAll + `ask("sure?") :- call("pay", _).`} {
		t.Run(name, func(t *testing.T) {
			dir, options := t.TempDir(), Options{Policy: policyOf(text), CacheBytes: 1}
			m := open(t, dir, options)
			s := must(m.Session("s"))
			if text != payOnce {
				must(m.Tenant("").Approve(wantVerdict(t, s, pay("7", 1), Ask, "sure?").Approval, "boss", ""))
			}
			allowed := race(s, func(i int) Request { return under(fmt.Sprint("first", i), pay("7", 1)) })
			if len(allowed) != 1 {
				t.Fatalf("%d checks were allowed", len(allowed))
			}
			noError(m.Close())

			s = must(open(t, dir, options).Session("s"))
			wantEqual(t, len(race(s, func(i int) Request { return under(fmt.Sprint("second", i), pay("7", 1)) })), 0)
			wantEqual(t, len(race(s, func(int) Request { return allowed[0] })), 64)
			wantEqual(t, countGrants(s), "1")
		})
	}
}
