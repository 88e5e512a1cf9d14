package ingest

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strconv"

	"github.com/forebear-dev/forebear/monitor"
)

// A Session is where a replay records and checks. *monitor.Session is one.
type Session interface {
	ID() string
	Record(ctx context.Context, events ...monitor.Event) error
	Check(ctx context.Context, request monitor.Request) (monitor.Decision, error)
}

// A Creator makes a session, or fails with monitor.ErrConflict if the id is taken.
type Creator func(ctx context.Context, id string) (Session, error)

// Into makes sessions in a tenant of a monitor. Each Checked.Session is then a *monitor.Session.
func Into(tenant monitor.Tenant, options monitor.SessionOptions) Creator {
	return func(_ context.Context, id string) (Session, error) { return tenant.Create(id, options) }
}

// A Checked is one call of a trace, and its decision.
type Checked struct {
	Place
	Session  Session
	Request  monitor.Request // Its one input is the event that made the call.
	Decision monitor.Decision
}

// Replay records every entry, checks each call in order, and gives it to visit before going on. A trace is
// history, so a result is recorded whatever the verdict on its call. With a nil visit it only records.
//
// Sessions are always new, since the grants of an earlier replay would change the verdicts. A name that is
// taken gets a suffix: ~2, ~3 and so on.
func Replay(ctx context.Context, entries iter.Seq2[Entry, error], create Creator, visit func(Checked) error) error {
	r := &replayer{create: create, visit: visit, sessions: map[string]Session{}, copies: map[string]int{}}
	for entry, err := range entries {
		if err != nil {
			return errors.Join(r.flush(ctx), err) // A fault in a pending event is on an earlier line.
		}
		if err := r.take(ctx, entry); err != nil {
			return err
		}
	}
	return r.flush(ctx)
}

// Events wait for the next check, so that a step is one write and one round trip, up to these limits.
const (
	maxPendingEvents = 256
	maxPendingBytes  = 1 << 20
)

type replayer struct {
	create   Creator
	visit    func(Checked) error
	sessions map[string]Session // By the trace's name for each.
	copies   map[string]int     // How many ids are known to be taken, for names that were.
	opened   Session            // The last that an entry opened.

	current Session
	pending []monitor.Event
	places  []Place
	bytes   int
}

func (r *replayer) take(ctx context.Context, entry Entry) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	session, err := r.session(ctx, entry)
	if err != nil {
		return &Error{entry.Place, err}
	}
	size := len(entry.Text) + len(entry.Args) + len(entry.Metadata) + 16*len(entry.Inputs)
	for _, call := range entry.Calls {
		size += len(call.Args)
	}
	if session != r.current || len(r.pending) == maxPendingEvents || r.bytes+size > maxPendingBytes {
		if err := r.flush(ctx); err != nil {
			return err
		}
	}
	if entry.Opens {
		// The last conversation is over. Left to the cache, thousands of them would fill it for nothing.
		if finished, ok := r.opened.(*monitor.Session); ok {
			finished.Evict()
		}
		r.opened = session
	}
	r.current, r.bytes = session, r.bytes+size
	r.pending, r.places = append(r.pending, entry.Event), append(r.places, entry.Place)
	if r.visit == nil {
		return nil
	}
	for _, call := range entry.Calls {
		if err := r.check(ctx, entry, call); err != nil {
			return err
		}
	}
	return nil
}

func (r *replayer) check(ctx context.Context, entry Entry, call monitor.Call) error {
	request := monitor.Request{
		Tool: call.Tool, Args: call.Args, CallID: call.ID,
		Inputs: []string{entry.ID}, Agent: entry.Agent, Caller: entry.Writer, Time: entry.Time,
		Context: entry.Context, Events: r.pending,
	}
	decision, err := r.current.Check(ctx, request)
	if err != nil {
		return r.blame(ctx, &Error{entry.Place, err})
	}
	r.clear()
	request.Events = nil
	return r.visit(Checked{entry.Place, r.current, request, decision})
}

func (r *replayer) flush(ctx context.Context) error {
	if len(r.pending) == 0 {
		return nil
	}
	if err := r.current.Record(ctx, r.pending...); err != nil {
		return r.blame(ctx, &Error{r.places[0], err})
	}
	r.clear()
	return nil
}

func (r *replayer) clear() { r.pending, r.places, r.bytes = r.pending[:0], r.places[:0], 0 }

// blame finds the line behind a refused batch, by recording its events one at a time.
func (r *replayer) blame(ctx context.Context, refusal error) error {
	for i, event := range r.pending {
		if err := r.current.Record(ctx, event); err != nil {
			return &Error{r.places[i], err}
		}
	}
	return refusal
}

func (r *replayer) session(ctx context.Context, entry Entry) (Session, error) {
	if session, known := r.sessions[entry.Session]; known && !entry.Opens {
		return session, nil
	}
	for {
		id := entry.Session
		if taken := r.copies[entry.Session]; taken > 0 {
			id += "~" + strconv.Itoa(taken+1)
		}
		session, err := r.create(ctx, id)
		if err == nil {
			r.sessions[entry.Session] = session
			return session, nil
		}
		if !errors.Is(err, monitor.ErrConflict) {
			return nil, fmt.Errorf("session %.80q: %w", id, err)
		}
		r.copies[entry.Session]++
	}
}
