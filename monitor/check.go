package monitor

import (
	"context"
	"time"

	"github.com/forebear-dev/forebear/internal/kv"
)

// Record adds events, all or none, and returns once they are on disk. An id that is already recorded is
// skipped if its content is the same, and is ErrConflict if not.
func (s *Session) Record(ctx context.Context, events ...Event) error {
	return s.locked(func(l *live) error {
		if err := l.openForWriting(ctx); err != nil {
			return err
		}
		if err := l.append(events, l.monitor.options.Now()); err != nil {
			return err
		}
		if err := l.sync(); err != nil {
			return err
		}
		l.index(ctx)
		return nil
	})
}

func (l *live) openForWriting(ctx context.Context) error {
	if l.header.ended {
		return ErrEnded
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return l.loadGraph()
}

// append queues events for the disk, behind the decisions that came before them.
func (l *live) append(events []Event, now time.Time) error {
	if !l.monitor.options.NoSync {
		if err := l.journal.flush(nil); err != nil {
			return err
		}
	}
	from := l.graph.Len()
	if err := l.graph.Append(events, now); err != nil {
		return err
	}
	l.grew()
	if l.ledger != nil && l.ledger.addResults(l.graph, from, l.graph.Len()) != nil {
		l.ledger, l.views = nil, nil // They are derived again, and the error met again, by the next check.
	}
	return nil
}

// sync returns once every node and entry so far is on disk.
func (l *live) sync() error {
	if l.monitor.options.NoSync {
		return nil
	}
	if err := l.journal.sync(); err != nil {
		return err
	}
	return l.graph.Wait()
}

// index derives from new nodes while they are in hand. It only moves work out of the next check, which
// meets any error for itself.
func (l *live) index(ctx context.Context) {
	policies, err := l.inForce()
	if err != nil {
		return
	}
	for _, policy := range policies.all() {
		if policy != nil {
			_ = l.use(policy, func(v *view) error { return v.state.Index(ctx) })
		}
	}
}

// Check decides a request. Arguments that are not JSON, an input that was never recorded and a spent work
// budget are denials. An error means that nothing was decided, and comes with a Decision that denies.
func (s *Session) Check(ctx context.Context, request Request) (Decision, error) {
	if !request.hasAction() {
		return Decision{}, refuse(ErrInvalid, "the request names no tool and no HTTP request")
	}
	if err := request.validate(); err != nil {
		return Decision{}, err
	}
	l, err := s.lock()
	if err != nil {
		return Decision{}, err
	}
	defer l.unlock()
	var decision Decision
	if err := l.check(ctx, &request, &decision); err != nil {
		return Decision{}, err
	}
	return decision, nil
}

// check reads the grants and adds to them under one hold of the session's lock.
func (l *live) check(ctx context.Context, request *Request, decision *Decision) error {
	if err := l.openForWriting(ctx); err != nil {
		return err
	}
	policies, err := l.inForce()
	if err != nil {
		return err
	}
	now := l.monitor.options.Now()
	if request.Time.IsZero() {
		request.Time = now
	}
	if len(request.Events) > 0 {
		if err := l.append(request.Events, now); err != nil {
			return err
		}
		l.index(ctx)
	}
	if readLedger(policies.server, policies.session, policies.shadow) {
		if err := l.loadLedger(); err != nil {
			return err
		}
	}
	if !request.DryRun {
		if err := l.visit(request.Context); err != nil {
			return err
		}
	}
	s := l.stage(request)
	if decision.Outcome, err = s.decide(ctx, policies); err != nil {
		return err
	}
	if policies.shadow != nil {
		decision.Shadow = s.decideInShadow(ctx, policies.shadow)
	}

	var approvalChanges func(kv.Batch)
	if decision.Verdict == Ask && !l.monitor.options.NoApprovals {
		if approvalChanges, err = s.consult(decision, now); err != nil {
			return err
		}
	}
	s.limitCredentials(&decision.Outcome)
	if err := s.log(decision, policies, now, approvalChanges); err != nil {
		return err
	}
	switch {
	case approvalChanges != nil:
		return l.journal.sync() // Even with NoSync, since approvals are read back from the disk.
	case len(request.Events) > 0 || grants(request, decision) && readLedger(policies.server, policies.session):
		return l.sync()
	default:
		return nil
	}
}

// log adds a decision to the journal, and its grant to the ledger.
func (s *scene) log(decision *Decision, policies lineup, now time.Time, changes func(kv.Batch)) (err error) {
	l, granted := s.live, grants(&s.request, decision)
	r := record{
		seq: l.journal.next(), nodes: l.graph.Len(), request: &s.request, decision: decision, policies: policies,
		whole: !l.monitor.options.NoDecisionLog,
	}
	switch {
	case !r.whole && !granted && changes == nil:
		return nil
	case !r.whole && !granted:
		return l.journal.flush(changes)
	case changes == nil:
		err = l.journal.append(&r, now)
	default:
		err = l.journal.appendWith(&r, now, changes)
	}
	if err != nil {
		return err
	}
	if r.whole {
		decision.Seq = r.seq
	}
	if granted && l.ledger != nil {
		l.ledger.addGrant(r.seq, &s.request, s.call)
		l.grew()
	}
	return nil
}
