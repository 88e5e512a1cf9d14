// Package diff backtests a change of policy: it finds the calls whose verdict the change would alter.
package diff

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/forebear-dev/forebear/ingest"
	"github.com/forebear-dev/forebear/monitor"
)

// A Comparison is what two policies say about one request.
type Comparison struct {
	Session  string
	Decision uint64       // The stored decision, or zero for a trace.
	Place    ingest.Place // The line of the trace, or zero for a stored decision.
	Request  monitor.Request
	Old, New monitor.Outcome
}

// Changed reports whether the verdicts differ.
func (c Comparison) Changed() bool { return c.Old.Verdict != c.New.Verdict }

// Loosened reports whether the new verdict is less strict.
func (c Comparison) Loosened() bool { return c.New.Verdict > c.Old.Verdict }

// Policies are the two to compare.
type Policies struct{ Old, New *monitor.Policy }

// Traces replays events under both policies, and gives visit every call. Each policy sees the grants that
// it made itself, as it would in a replay of its own.
func (p Policies) Traces(ctx context.Context, entries iter.Seq2[ingest.Entry, error], visit func(Comparison) error) (err error) {
	// One instant for all, so that a rule about time cannot tell the two runs apart.
	start := time.Now()
	m, err := monitor.OpenTemporary(monitor.Options{NoApprovals: true, NoDecisionLog: true, Now: func() time.Time { return start }})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, m.Close()) }()

	create := func(_ context.Context, id string) (ingest.Session, error) {
		old, err := m.Tenant("old").Create(id, monitor.SessionOptions{Policy: p.Old})
		if err != nil {
			return nil, err
		}
		changed, err := m.Tenant("new").Create(old.ID(), monitor.SessionOptions{Policy: p.New})
		return &twins{Session: changed, old: old}, err
	}
	return ingest.Replay(ctx, entries, create, func(checked ingest.Checked) error {
		return visit(Comparison{
			Session: checked.Session.ID(), Place: checked.Place, Request: checked.Request,
			Old: checked.Session.(*twins).lastOld, New: checked.Decision.Outcome,
		})
	})
}

// twins is one session under each policy. It answers as the new one.
type twins struct {
	*monitor.Session
	old     *monitor.Session
	lastOld monitor.Outcome
}

func (t *twins) Record(ctx context.Context, events ...monitor.Event) error {
	if err := t.old.Record(ctx, events...); err != nil {
		return err
	}
	return t.Session.Record(ctx, events...)
}

func (t *twins) Check(ctx context.Context, request monitor.Request) (monitor.Decision, error) {
	decision, err := t.old.Check(ctx, request)
	if err != nil {
		return decision, err
	}
	t.lastOld = decision.Outcome
	return t.Session.Check(ctx, request)
}

// Stored derives a session's stored decisions again under both policies, each with the messages and
// grants that it had at the time. It gives visit those whose number is above after.
func (p Policies) Stored(ctx context.Context, session *monitor.Session, after uint64, visit func(Comparison) error) error {
	for entry, err := range session.Decisions(after) {
		if err != nil {
			return err
		}
		c := Comparison{Session: session.ID(), Decision: entry.Seq, Request: entry.Request}
		if c.Old, err = session.Derive(ctx, monitor.Viewpoint{Decision: entry.Seq, Policy: p.Old}); err != nil {
			return err
		}
		if c.New, err = session.Derive(ctx, monitor.Viewpoint{Decision: entry.Seq, Policy: p.New}); err != nil {
			return err
		}
		if err := visit(c); err != nil {
			return err
		}
	}
	return nil
}
