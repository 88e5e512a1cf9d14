package monitor

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/forebear-dev/forebear/internal/kv"
	"github.com/forebear-dev/forebear/internal/wire"
)

// An ApprovalState says where an approval stands.
type ApprovalState string

// The states. Pending and Approved become Expired with time.
const (
	Pending  ApprovalState = "pending"
	Approved ApprovalState = "approved"
	Rejected ApprovalState = "rejected"
	Used     ApprovalState = "used"
	Expired  ApprovalState = "expired"
)

// An Approval is a person's say over one Ask. It is bound to the exact action and inputs, works once,
// and never overrides a Deny.
type Approval struct {
	ID, Session string
	State       ApprovalState

	Request  Request  // As in Entry.
	Reasons  []Reason // Why the policy asked.
	Decision uint64   // The Seq of the check that asked.

	Created, Expires time.Time

	SettledBy, Note string
	Settled         time.Time
}

// The stored number of each state is its index.
var storedStates = []ApprovalState{Pending, Approved, Rejected, Used}

func (a *Approval) encode() []byte {
	dst := wire.AppendTime(wire.AppendInt(nil, slices.Index(storedStates, a.State)), a.Expires)
	dst = wire.AppendTime(wire.AppendTime(dst, a.Created), a.Settled)
	for _, field := range [...]string{a.Session, a.SettledBy, a.Note} {
		dst = wire.AppendString(dst, field)
	}
	asked := record{seq: a.Decision, request: &a.Request, decision: &Decision{Verdict: Ask, Reasons: a.Reasons}, whole: true}
	return asked.encode(dst)
}

// decodeApproval reads no more than the state, unless that is the wanted one or none is wanted.
func decodeApproval(id string, stored []byte, now time.Time, wanted ApprovalState) (a Approval, _ error) {
	r := wire.NewReader(stored)
	state := r.Int()
	if state >= len(storedStates) {
		return a, ErrCorrupt
	}
	a.ID, a.State, a.Expires = id, storedStates[state], r.Time()
	if (a.State == Pending || a.State == Approved) && !now.Before(a.Expires) {
		a.State = Expired
	}
	if wanted != "" && a.State != wanted {
		return a, r.Err()
	}
	a.Created, a.Settled = r.Time(), r.Time()
	a.Session, a.SettledBy, a.Note = r.Text(), r.Text(), r.Text()
	asked, _ := readEntry(r)
	a.Request, a.Reasons, a.Decision = asked.Request, asked.Reasons, asked.Seq
	return a, r.Err()
}

// Approvals yields the approvals whose ids follow after, oldest first. An empty state means any.
func (t Tenant) Approvals(state ApprovalState, after string) iter.Seq2[Approval, error] {
	return list(t, approvalSpace, after, func(id, stored []byte) (Approval, bool, error) {
		a, err := decodeApproval(string(id), stored, t.monitor.options.Now(), state)
		return a, state == "" || a.State == state, err
	})
}

// Approval finds one approval.
func (t Tenant) Approval(id string) (Approval, error) {
	if t.err != nil {
		return Approval{}, t.err
	}
	stored, err := t.monitor.db.Get(key(approvalSpace, t.name, id))
	if err != nil {
		return Approval{}, err
	} else if stored == nil {
		return Approval{}, refuse(ErrNotFound, "there is no approval %.80q", id)
	}
	return decodeApproval(id, stored, t.monitor.options.Now(), "")
}

// Approve lets the next check of exactly that action be allowed, once, unless the policy then denies it.
func (t Tenant) Approve(id, principal, note string) (Approval, error) {
	return t.settle(id, Approved, principal, note)
}

// Reject has checks of exactly that action denied, in place of asking again, until the approval expires.
func (t Tenant) Reject(id, principal, note string) (Approval, error) {
	return t.settle(id, Rejected, principal, note)
}

func (t Tenant) settle(id string, state ApprovalState, principal, note string) (Approval, error) {
	if principal == "" {
		return Approval{}, refuse(ErrInvalid, "an approval must be settled by a named principal")
	}
	a, err := t.Approval(id)
	if err != nil {
		return Approval{}, err
	}
	// Every change to an approval is made under its session's lock, so it is read again there.
	_, err = t.open(a.Session, func(l *live) (err error) {
		switch a, err = t.Approval(id); {
		case err != nil:
			return err
		case principal == a.Request.Caller:
			return ErrSelfApproval
		case a.State != Pending:
			return refuse(ErrConflict, "the approval %s is %s, not pending", id, a.State)
		}
		options := &t.monitor.options
		a.State, a.SettledBy, a.Note, a.Settled = state, principal, note, options.Now()
		a.Expires = a.Settled.Add(options.ApprovalTTL)
		return t.monitor.db.Write(func(b kv.Batch) { b.Set(key(approvalSpace, t.name, id), a.encode()) })
	})
	if err != nil {
		return Approval{}, err
	}
	return a, nil
}

// binding stands for all that an approval is bound to: the action with its context, who asked, and the set of inputs.
func (s *scene) binding() digest {
	q := &s.request
	call := callDigest(q.Tool, q.Args, s.args)
	data := appendMap(wire.AppendString(call[:], q.Caller), q.Facts, appendRows)
	if data = wire.AppendFlags(data, q.HTTP != nil); q.HTTP != nil {
		data = appendHTTP(data, q.HTTP)
	}
	s.positions = s.live.graph.Distinct(s.positions, s.inputs)
	for _, position := range s.positions {
		data = wire.AppendInt(data, int(position))
	}
	bound := digest(sha256.Sum256(data))
	if q.Agent == "" && len(q.Context) == 0 {
		return bound // As format 1 stores it.
	}
	return bound.with(q.Agent, string(appendMap(nil, q.Context, appendValue)))
}

// consult settles an Ask by the approval for the same action, or asks for one. It returns the changes
// that must reach the disk with the decision, if there are any.
func (s *scene) consult(d *Decision, now time.Time) (func(kv.Batch), error) {
	l, q, binding := s.live, &s.request, s.binding()
	serial, request := l.header.serial, binding.with(q.RequestID)
	bindingKey, spenderKey := serial.key(bindingPart, binding[:]...), serial.key(spenderPart, request[:]...)

	// A retry is allowed again, though its first try spent the approval.
	a, err := l.approvalAt(spenderKey, now)
	if err != nil || a.State == Used {
		d.Verdict, d.Reasons, d.Approval = Allow, nil, a.ID
		return nil, err
	}
	if a, err = l.approvalAt(bindingKey, now); err != nil {
		return nil, err
	}
	pointer := bindingKey
	switch a.State {
	case Pending:
		d.Approval = a.ID
		return nil, nil
	case Rejected:
		d.Verdict, d.Approval = Deny, a.ID
		d.Reasons = append([]Reason{{Text: a.rejection()}}, d.Reasons...)
		return nil, nil
	case Approved:
		d.Verdict, d.Reasons, d.Approval = Allow, nil, a.ID
		if a.State, pointer = Used, spenderKey; q.RequestID == "" {
			pointer = nil
		}
	default:
		if a = s.newApproval(d.Reasons, now); !q.DryRun {
			d.Approval = a.ID
		}
	}
	if q.DryRun {
		return nil, nil
	}
	stored := a.encode()
	return func(b kv.Batch) {
		b.Set(key(approvalSpace, l.name.tenant, a.ID), stored)
		b.Set(serial.key(indexPart, []byte(a.ID)...), nil)
		if pointer != nil {
			b.Set(pointer, []byte(a.ID))
		}
	}, nil
}

// approvalAt follows a key to an approval. It is the zero Approval if there is none, or its time is up.
func (l *live) approvalAt(pointer []byte, now time.Time) (Approval, error) {
	id, err := l.monitor.db.Get(pointer)
	if id == nil {
		return Approval{}, err
	}
	a, err := l.monitor.Tenant(l.name.tenant).Approval(string(id))
	if err != nil || !now.Before(a.Expires) {
		return Approval{}, err
	}
	return a, nil
}

func (s *scene) newApproval(reasons []Reason, now time.Time) Approval {
	l, id := s.live, newSerial(now)
	a := Approval{
		ID: hex.EncodeToString(id[1:13]), Session: l.name.id, State: Pending, Request: s.request, Reasons: reasons,
		Created: now, Expires: now.Add(l.monitor.options.ApprovalTTL),
	}
	if !l.monitor.options.NoDecisionLog {
		a.Decision = l.journal.next()
	}
	return a
}

func (a *Approval) rejection() string {
	if a.Note == "" {
		return a.SettledBy + " rejected the request"
	}
	return fmt.Sprintf("%s rejected the request: %s", a.SettledBy, a.Note)
}
