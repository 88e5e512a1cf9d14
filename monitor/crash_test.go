package monitor

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

const crashRules = payOnce + `ask("sure?") :- call("wire", _).`

// A load is several clients at work, and all that they have been told is done.
type load struct {
	mu       sync.Mutex
	promises []promise
}

// A promise is nil if something acknowledged still holds.
type promise func(m *Monitor) error

func (l *load) promise(p promise) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.promises = append(l.promises, p)
}

func (l *load) promised() []promise {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.promises)
}

// The cache is small enough that Pebble rotates its log, flushes and compacts during a load.
func crashOptions(policy *Policy, files vfs.FS) Options {
	return Options{Policy: policy, FS: files, CacheBytes: 1 << 20}
}

// run returns the error that stopped each client, if any did.
func (l *load) run(m *Monitor, steps int) error {
	errs := make([]error, 3)
	var clients sync.WaitGroup
	for i := range errs {
		clients.Go(func() {
			for step := 0; step < steps && errs[i] == nil; step++ {
				errs[i] = l.step(m, strconv.Itoa(i), strconv.Itoa(step))
			}
		})
	}
	clients.Wait()
	return errors.Join(errs...)
}

func (l *load) step(m *Monitor, session, id string) error {
	s, err := m.Session(session)
	if err != nil {
		return err
	}
	holds := func(what string, test func(*Session) (bool, error)) {
		l.promise(func(m *Monitor) error {
			s, err := m.Tenant("").Find(session)
			kept := false
			if err == nil {
				kept, err = test(s)
			}
			if !kept || err != nil {
				return errors.Join(fmt.Errorf("session %s lost the %s of step %s", session, what, id), err)
			}
			return nil
		})
	}
	gives := func(request Request, verdict Verdict) func(*Session) (bool, error) {
		request.DryRun = true
		return func(s *Session) (bool, error) {
			d, err := s.Check(ctx, request)
			return d.Verdict == verdict, err
		}
	}

	denied, err := s.Check(ctx, Request{Tool: "t", Args: "{"})
	if err != nil {
		return err
	}
	text := strings.Repeat(id+" ", 3000)
	if err := s.Record(ctx, said("a"+id, text), said("b"+id, "", "a"+id)); err != nil {
		return err
	}
	holds("events", func(s *Session) (bool, error) {
		node, err := s.Node("a" + id)
		return node.Text == text, err
	})
	holds("decision before the events", func(s *Session) (bool, error) {
		entry, err := s.Decision(denied.Seq)
		return entry.Request.Args == "{", err
	})

	if _, err := s.Check(ctx, pay(id, 1)); err != nil {
		return err
	}
	holds("grant", gives(pay(id, 1), Deny))

	wire := Request{Tool: "wire", Inputs: []string{"b" + id}}
	asked, err := s.Check(ctx, wire)
	if err != nil {
		return err
	}
	reached := func(states ...ApprovalState) func(*Session) (bool, error) {
		return func(s *Session) (bool, error) {
			a, err := s.monitor.Tenant("").Approval(asked.Approval)
			return slices.Contains(states, a.State), err
		}
	}
	holds("pending approval", reached(Pending, Approved, Used))
	if _, err := m.Tenant("").Approve(asked.Approval, "boss", ""); err != nil {
		return err
	}
	holds("approval", reached(Approved, Used))
	if _, err := s.Check(ctx, wire); err != nil {
		return err
	}
	holds("use of the approval", gives(wire, Ask))
	return nil
}

// survives opens what a crash left, and checks every promise and that nothing is half written.
func survives(policy *Policy, files vfs.FS, promises []promise) (err error) {
	m, err := Open("data/new", crashOptions(policy, files))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, m.Close()) }()
	used := map[string]int{}
	for _, a := range collect(m.Tenant("").Approvals(Used, "")) {
		used[a.Session]++
	}
	for _, info := range collect(m.Tenant("").Sessions("")) {
		s := must(m.Session(info.ID))
		if _, err := s.Verify(ctx); err != nil {
			return err
		}
		if wires := answers(s, `n = count : { granted(_, "wire", _) }`); info.Nodes%2 != 0 || wires != strconv.Itoa(used[info.ID]) {
			return fmt.Errorf("session %s has %d nodes, and %s grants for %d used approvals", info.ID, info.Nodes, wires, used[info.ID])
		}
	}
	for _, kept := range promises {
		if err := kept(m); err != nil {
			return err
		}
	}
	return nil
}

func isWrite(op errorfs.Op) bool { return op.Kind.ReadOrWrite() == errorfs.OpIsWrite }

func TestNothingAcknowledgedIsLostInACrash(t *testing.T) {
	type crash struct {
		files    vfs.FS
		promises []promise
	}
	const wanted = 200
	policy, done := policyOf(crashRules), 0
	for seed := uint64(0); done < wanted; seed++ {
		var mu sync.Mutex
		var crashes []crash
		disk, work, random := vfs.NewCrashableMem(), new(load), rand.New(rand.NewPCG(seed, 0))
		files := errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
			mu.Lock()
			defer mu.Unlock()
			if isWrite(op) && random.IntN(12) == 0 {
				promises := work.promised() // Before the copy, so that each was made before the crash.
				kept := vfs.CrashCloneCfg{UnsyncedDataPercent: 50 * random.IntN(3), RNG: random}
				crashes = append(crashes, crash{disk.CrashClone(kept), promises})
			}
			return nil
		}))
		m := must(Open("data/new", crashOptions(policy, files)))
		noError(errors.Join(work.run(m, 12), m.Close()))
		for i, c := range crashes {
			if err := survives(policy, c.files, c.promises); err != nil {
				t.Fatalf("seed %d, crash %d: %v", seed, i, err)
			}
		}
		done += len(crashes)
	}
}

func TestNoFailedWriteIsAcknowledged(t *testing.T) {
	policy := policyOf(crashRules)
	for name, affected := range map[string]func(errorfs.Op) bool{
		"any write":    isWrite,
		"a sync":       func(op errorfs.Op) bool { return op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData },
		"a new file":   func(op errorfs.Op) bool { return op.Kind == errorfs.OpCreate || op.Kind == errorfs.OpReuseForWrite },
		"a table":      func(op errorfs.Op) bool { return isWrite(op) && strings.HasSuffix(op.Path, ".sst") },
		"the manifest": func(op errorfs.Op) bool { return isWrite(op) && strings.Contains(op.Path, "MANIFEST") },
	} {
		for _, room := range []int64{0, 1, 2, 3, 5, 8, 13} {
			var writes atomic.Int64
			disk, work := vfs.NewCrashableMem(), new(load)
			files := errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
				if affected(op) && writes.Add(1) > room*room/4+room {
					return syscall.ENOSPC
				}
				return nil
			}))
			m, err := Open("data/new", crashOptions(policy, files))
			if err == nil {
				wantError(t, work.run(m, 1000), ErrStorage)
				wantError(t, failure(m.Session("0")), ErrStorage)
				wantError(t, m.Close(), ErrStorage)
			}
			if err := survives(policy, disk.CrashClone(vfs.CrashCloneCfg{}), work.promised()); err != nil {
				t.Fatalf("when %s fails, with room for %d: %v", name, room, err)
			}
		}
	}
}

func TestTheBackgroundWriterWritesOrDenies(t *testing.T) {
	var full atomic.Bool
	disk := vfs.NewCrashableMem()
	files := errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if full.Load() && isWrite(op) {
			return syscall.ENOSPC
		}
		return nil
	}))
	eventually := func(what string, holds func() bool) {
		for deadline := time.Now().Add(20 * time.Second); !holds(); time.Sleep(gatherTime) {
			if time.Now().After(deadline) {
				t.Fatal("gave up waiting for", what)
			}
		}
	}
	s := must(open(t, "data", Options{Policy: policyOf(allowAll), FS: files}).Session("s"))
	wantVerdict(t, s, pay("7", 1), Allow)
	eventually("the decision to reach the disk", func() bool {
		return must(must(open(t, "data", Options{FS: disk.CrashClone(vfs.CrashCloneCfg{})}).Session("s")).Info()).Decisions == 1
	})
	full.Store(true)
	eventually("checks to fail", func() bool {
		d, err := s.Check(ctx, pay("8", 1))
		return !d.Allowed() && errors.Is(err, ErrStorage)
	})
}

func TestClosingUnderLoadLosesNoDecision(t *testing.T) {
	dir := t.TempDir()
	m := open(t, dir, Options{Policy: policyOf(allowAll)})
	s := must(m.Session("s"))
	var decided atomic.Uint64
	var clients sync.WaitGroup
	busy := make(chan struct{})
	for range 4 {
		clients.Go(func() {
			for failure(s.Check(ctx, pay("7", 1))) == nil {
				if decided.Add(1) == 20_000 {
					close(busy)
				}
			}
		})
	}
	<-busy
	noError(m.Close())
	clients.Wait()
	if stored := must(must(open(t, dir, Options{}).Session("s")).Verify(ctx)).Entries; stored < decided.Load() {
		t.Errorf("%d decisions were given and %d stored", decided.Load(), stored)
	}
}
