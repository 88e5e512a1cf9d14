package scenario

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/workbench/why"
)

// approver is the principal that settles a scenario's approvals.
const approver = "the test's approver"

// A player plays one test in a session of its own.
type player struct {
	tenant  monitor.Tenant
	clock   *atomic.Pointer[time.Time]
	observe func(monitor.Evaluation) error // Sees each check just before it is made.

	session *monitor.Session
	last    []string // The last node so far, if any.
}

func (p *player) play(ctx context.Context, steps []step) (failure *Failure, err error) {
	if p.session, err = p.tenant.Create("", monitor.SessionOptions{}); err != nil {
		return nil, err
	}
	p.last = []string{}
	for number, s := range steps {
		if !s.time.IsZero() {
			p.clock.Store(&s.time)
		}
		p.clock.Store(new(p.clock.Load().Add(s.wait)))
		for round := 1; round <= s.repeat && s.role != ""; round++ {
			id := cmp.Or(s.id, "step"+strconv.Itoa(number+1))
			if round < s.repeat {
				id += "." + strconv.Itoa(round)
			}
			if failure, err = p.step(ctx, s, id); err != nil {
				return nil, fmt.Errorf("%s: %w", s.pos.Where(), err)
			}
			if failure != nil {
				if s.repeat > 1 {
					failure.Message += fmt.Sprintf(", in round %d of %d", round, s.repeat)
				}
				return failure, nil
			}
		}
	}
	return nil, nil
}

// step records a message, checks its call, and records the result. The last of its nodes gets the id.
func (p *player) step(ctx context.Context, s step, id string) (*Failure, error) {
	message := monitor.Event{
		ID: id, Role: s.role, Agent: s.agent, Text: s.text, Inputs: s.inputs, Origin: s.origin,
		Metadata: s.metadata, Writer: s.writer, Time: *p.clock.Load(),
	}
	if s.inputs == nil {
		message.Inputs = p.last
	}
	if s.returns != nil {
		message.ID += ".call"
	}
	if s.tool != "" {
		message.Calls = []monitor.Call{{ID: id, Tool: s.tool, Args: s.args}}
	}
	p.last = []string{id}
	if err := p.session.Record(ctx, message); err != nil {
		return nil, err
	}
	if s.expect != nil {
		if failure, err := p.check(ctx, s, message, id); failure != nil || err != nil {
			return failure, err
		}
	}
	if s.returns == nil {
		return nil, nil
	}
	return nil, p.session.Record(ctx, monitor.Event{
		ID: id, Role: monitor.RoleTool, Call: id, Text: *s.returns, Error: s.failed,
		Metadata: s.metadata, Writer: s.writer, Time: message.Time,
	})
}

func (p *player) check(ctx context.Context, s step, message monitor.Event, call string) (*Failure, error) {
	request := monitor.Request{
		Tool: s.tool, Args: s.args, HTTP: s.http, CallID: call, Inputs: []string{message.ID}, Time: message.Time,
		Agent: s.agent, Caller: cmp.Or(s.caller, s.writer), Roles: s.roles, Context: s.context,
	}
	if err := p.session.Inspect(ctx, monitor.Viewpoint{Request: &request}, p.observe); err != nil {
		return nil, err
	}
	decision, err := p.session.Check(ctx, request)
	if err != nil {
		return nil, err
	}
	mismatch := s.expect.mismatch(decision.Outcome)
	if mismatch == "" && s.expect.approved {
		if _, err := p.tenant.Approve(decision.Approval, approver, ""); err != nil {
			return nil, err
		}
		if decision, err = p.session.Check(ctx, request); err != nil {
			return nil, err
		}
		mismatch = (&expectation{verdict: "allow"}).mismatch(decision.Outcome)
	}
	if mismatch == "" {
		return nil, nil
	}
	explanation, err := why.Explain(ctx, p.session, monitor.Viewpoint{Decision: decision.Seq}, why.Options{DiskPaths: true})
	if err != nil {
		return nil, err
	}
	explanation.Session, explanation.Decision = "", 0 // Neither outlives the test.
	return &Failure{s.pos.Line, mismatch, explanation}, nil
}
