package monitor

import (
	"context"

	"github.com/forebear-dev/forebear/datalog"
	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/graph"
)

// A Viewpoint is a place to stand in a session. Looking from one stores and grants nothing. The zero
// Viewpoint has no action, and sees the whole session under the policies in force.
type Viewpoint struct {
	// Decision, if not zero, is a stored decision: its request, with the nodes, grants and policies of
	// that time.
	Decision uint64
	// Request, if not nil, is a hypothetical request, with no Events. One with only Inputs stands at those nodes.
	Request *Request
	// Policy, if not nil, replaces the policies.
	Policy *Policy
}

// A stance is a Viewpoint with what it names looked up.
type stance struct {
	policies lineup
	request  *Request
	entry    *Entry
}

func (l *live) locate(from Viewpoint) (st stance, err error) {
	l.grew()
	if err := l.loadGraph(); err != nil {
		return st, err
	}
	if st.request = from.Request; st.request != nil {
		if from.Decision != 0 || len(st.request.Events) > 0 {
			return st, refuse(ErrInvalid, "a hypothetical request cannot have events, or be a stored decision too")
		}
		if err := st.request.validate(); err != nil {
			return st, err
		}
	}
	if from.Decision != 0 {
		entry, err := l.decision(from.Decision)
		if err != nil {
			return st, err
		}
		st.entry, st.request = &entry, &entry.Request
	}
	switch {
	case from.Policy != nil:
		st.policies.server = from.Policy
	case st.entry == nil:
		st.policies, err = l.inForce()
	default:
		if st.policies.server, err = l.policyOf(st.entry.Policy); err == nil {
			st.policies.session, err = l.policyOf(st.entry.SessionPolicy)
		}
	}
	return st, err
}

// policyOf prefers a policy in force, whose view is already built.
func (l *live) policyOf(hash string) (*Policy, error) {
	for _, policy := range [...]*Policy{l.monitor.Policy(), l.policy} {
		if policy.Hash() == hash {
			return policy, nil
		}
	}
	return l.monitor.policies.load(hash)
}

// stand sets the scene for a stance.
func (l *live) stand(st stance, needsLedger bool) (*scene, error) {
	for _, policy := range st.policies.enforced() {
		needsLedger = needsLedger || policy != nil && (policy.namesLedger || policy.readsLedger)
	}
	if needsLedger {
		if err := l.loadLedger(); err != nil {
			return nil, err
		}
	}
	request := Request{Inputs: []string{}}
	if st.request != nil {
		request = *st.request
	}
	if request.Time.IsZero() {
		request.Time = l.monitor.options.Now()
	}
	s := l.stage(&request)
	s.everything = st.request == nil
	if st.entry != nil {
		s.rewind(st.entry)
	}
	return s, nil
}

// rewind hides all that came after a stored decision.
func (s *scene) rewind(e *Entry) {
	l := s.live
	s.nodes, s.places = s.nodes.Below(e.Nodes), l.places.until(e.Seq)
	if l.ledger != nil {
		s.seeGrants(l.ledger.all.Below(l.ledger.before(e)))
	}
	// An input that was missing then may have been recorded since.
	if err := l.graph.CheckRecorded(e.Request.Shared, e.Request.Inputs, e.Nodes); err != nil {
		s.inputs, s.refusal = graph.List{}, err.Error()
	}
}

// Derive is what the policies say from a viewpoint, before any approval.
func (s *Session) Derive(ctx context.Context, from Viewpoint) (outcome Outcome, err error) {
	err = s.locked(func(l *live) error {
		st, err := l.locate(from)
		if err != nil {
			return err
		}
		scene, err := l.stand(st, false)
		if err != nil {
			return err
		}
		outcome, err = scene.decide(ctx, st.policies)
		scene.limitCredentials(&outcome)
		return err
	})
	if err != nil {
		return Outcome{}, err
	}
	return outcome, nil
}

// An Evaluation is one policy's view from a Viewpoint. It is valid only during the call that it is given to.
type Evaluation struct {
	Policy  *Policy // It embeds the *datalog.Program.
	State   *datalog.State
	Facts   schema.Facts
	History schema.History
	Request Request
	Outcome Outcome // What this policy alone says.

	// Refused is set if the request was denied before any rule ran. The Outcome's reason says why.
	Refused bool

	// Node and Path are those of the Session, which visit must not call.
	Node func(id string) (Node, error)
	Path func(from string, to ...string) ([]string, error)
}

// Inspect calls visit for each policy of a viewpoint, the monitor's and then the session's, while it
// holds the session's lock.
func (s *Session) Inspect(ctx context.Context, from Viewpoint, visit func(Evaluation) error) error {
	return s.locked(func(l *live) error {
		st, err := l.locate(from)
		if err != nil {
			return err
		}
		scene, err := l.stand(st, false)
		if err != nil {
			return err
		}
		for _, policy := range st.policies.enforced() {
			if policy == nil {
				continue
			}
			e := Evaluation{
				Policy: policy, Facts: scene, Request: scene.request, Refused: scene.refusal != "",
				Node: func(id string) (Node, error) { return findNode(l.graph, id) },
				Path: func(from string, to ...string) ([]string, error) { return findPath(l.graph, from, to) },
			}
			e.Request.Inputs = append([]string{}, e.Request.Inputs...) // The scene reuses its own.
			if e.Outcome, err = scene.evaluate(ctx, policy); err != nil {
				return err
			}
			err := l.use(policy, func(v *view) error {
				e.State, e.History = v.state, &v.history
				return visit(e)
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
}
