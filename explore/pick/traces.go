package pick

import (
	"cmp"
	"context"
	"errors"

	"github.com/forebear-dev/forebear/ingest"
	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/workbench/why"
)

// InTraces replays traces, and gives visit the explanation of each chosen call. With no trace, a supposed
// call has no history.
func (c Choice) InTraces(ctx context.Context, traces *ingest.Files, visit func(*why.Explanation) error) (err error) {
	m, err := monitor.OpenTemporary(monitor.Options{Policy: c.Policy, NoApprovals: true})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, m.Close()) }()

	var session *monitor.Session
	from, best := monitor.Viewpoint{Request: c.Supposed}, fallback
	explain := func() error {
		explanation, err := why.Explain(ctx, session, from, why.Options{MaxHops: c.MaxHops, DiskPaths: true})
		if err != nil {
			return err
		}
		return visit(explanation)
	}
	create := func(_ context.Context, id string) (ingest.Session, error) {
		created, err := m.Tenant("").Create(id, monitor.SessionOptions{})
		if c.Supposed != nil && err == nil && cmp.Or(c.Session, id) == id {
			session = created
		}
		return created, err
	}
	err = ingest.Replay(ctx, traces.Entries(), create, func(checked ingest.Checked) error {
		fit := c.fit(checked.Decision.Seq, checked.Request.CallID, checked.Decision.Verdict)
		if c.Supposed != nil || fit < best || c.Session != "" && checked.Session.ID() != c.Session {
			return nil
		}
		session, from.Decision, best = checked.Session.(*monitor.Session), checked.Decision.Seq, fit
		if c.All {
			return explain()
		}
		return nil
	})
	if err == nil && len(traces.Paths) == 0 {
		session, err = m.Session("empty")
	}
	if err != nil || c.All || session == nil {
		return err
	}
	return explain()
}
