package graph

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/forebear-dev/forebear/internal/kv"
	"github.com/forebear-dev/forebear/internal/posset"
)

// Append adds events, all or none, and queues them for the disk. They are durable after Wait. An event
// whose id is recorded is skipped if it has the same content, whoever sends it again and whenever.
// Call Release between one Append and the next.
func (g *Graph) Append(events []Event, now time.Time) error {
	before := checkpoint{length: g.Len(), all: g.all, bytes: g.bytes, lastLong: g.lastLong}
	g.bodies.fresh, g.bodies.freshFrom = make([]*Body, 0, len(events)), g.Len()
	err := g.stage(events, now, &before)
	if err == nil {
		err = g.write()
	}
	if err != nil {
		g.rollBack(&before)
	}
	return err
}

// Wait returns once every node is on disk.
func (g *Graph) Wait() error { return g.bodies.written.Wait() }

func (g *Graph) stage(events []Event, now time.Time, before *checkpoint) error {
	size := 0
	for i := range events {
		body := &Body{Event: events[i], Caller: -1}
		if err := body.normalize(); err != nil {
			return err
		}
		if position, recorded := g.Position(body.ID); recorded {
			if err := g.compare(body, position); err != nil {
				return err
			}
			continue
		}
		if err := g.complete(body, now); err != nil {
			return fmt.Errorf("event %q: %w", body.ID, err)
		}
		if size += body.size(); size > MaxBatchBytes {
			return Refuse(ErrInvalid, "a batch of events is larger than %d MiB", MaxBatchBytes>>20)
		}
		for _, call := range body.Calls {
			if at, taken := g.callers[call.ID]; taken {
				before.callers = append(before.callers, displaced{call.ID, at})
			}
		}
		if len(body.Calls) > 0 {
			g.bodies.caller, g.bodies.callerAt = &Body{Agent: body.Agent, Calls: body.Calls}, g.Len()
		}
		g.add(body)
		g.bodies.fresh = append(g.bodies.fresh, body)
	}
	return nil
}

// complete fills in what an event left out.
func (g *Graph) complete(body *Body, now time.Time) (err error) {
	if err := g.answer(body); err != nil {
		return err
	}
	body.defaulted = body.Inputs == nil && body.Shared == Prefix{}
	body.closesRun = body.defaulted && body.Caller < 0
	if body.inputs, err = g.inputsOf(body); err != nil {
		return err
	}
	body.inputs = g.compress(body.inputs)
	body.Inputs, body.Shared = nil, Prefix{}
	if body.received = now; body.Time.IsZero() {
		body.Time = now
	}
	body.Time = time.UnixMicro(body.Time.UnixMicro()).UTC()

	// Ids stay in memory, and the caller's may be slices of something much larger.
	body.ID, body.Calls = strings.Clone(body.ID), slices.Clone(body.Calls)
	for i := range body.Calls {
		body.Calls[i].ID = strings.Clone(body.Calls[i].ID)
	}
	return nil
}

// answer ties a tool event to the newest call with its id.
func (g *Graph) answer(body *Body) error {
	if body.Call == "" {
		return nil
	}
	at, made := g.callers[body.Call]
	if !made {
		if body.Tool == "" && body.Origin == "" {
			return Refuse(ErrInvalid, "it answers the call %.80q, which no earlier message made", body.Call)
		}
		return nil
	}
	return g.inherit(body, int(at))
}

// inherit gives a tool event what it takes from the message that made its call.
func (g *Graph) inherit(body *Body, at int) (err error) {
	caller := g.bodies.caller
	if caller == nil || g.bodies.callerAt != at {
		if caller, err = g.Body(at); err != nil {
			return err
		}
	}
	for _, call := range slices.Backward(caller.Calls) {
		// Call ids repeat, so an event that names another tool is not the answer to this call.
		if call.ID == body.Call && (body.Tool == "" || body.Tool == call.Tool) {
			if body.Tool == "" {
				body.Tool, body.Args = call.Tool, call.Args
			}
			body.Caller, body.Agent = at, cmp.Or(caller.Agent, body.Agent)
			break
		}
	}
	return nil
}

func (g *Graph) inputsOf(body *Body) (list List, err error) {
	if body.Caller < 0 || body.Inputs != nil || body.Shared != (Prefix{}) {
		if list, err = g.Resolve(body.Shared, body.Inputs, List{}); err != nil {
			return list, err
		}
	}
	if caller := int32(body.Caller); caller >= 0 && !g.lists(list, caller) {
		list.own = append(list.own, caller)
	}
	return list, nil
}

// lists reports whether a node is one of a list's inputs. A node's inputs come before it, so the search
// ends at the first base that is not later than the node.
func (g *Graph) lists(list List, at int32) bool {
	for !slices.Contains(list.own, at) {
		if list.shared == 0 || list.base <= at {
			return false
		}
		list = g.sharedPart(list)
	}
	return true
}

// compare refuses an event unless it is the one recorded at a position. Defaults mean what they meant then.
func (g *Graph) compare(body *Body, position int) error {
	stored, err := g.Body(position)
	if err != nil {
		return err
	}
	if stored.Caller >= 0 {
		if err := g.inherit(body, stored.Caller); err != nil {
			return err
		}
	}
	same := body.Role == stored.Role && body.Error == stored.Error && slices.Equal(body.Calls, stored.Calls)
	body.Writer = stored.Writer
	for i, field := range body.texts() {
		same = same && *field == *stored.texts()[i]
	}
	if leftOut := body.Inputs == nil && body.Shared == (Prefix{}); leftOut && body.Caller < 0 {
		same = same && stored.defaulted
	} else if same {
		list, err := g.inputsOf(body)
		same = err == nil && slices.Equal(g.Expand(nil, list), g.Expand(nil, g.Inputs(position)))
	}
	if !same {
		return Refuse(ErrConflict, "event %q is already recorded with other content", body.ID)
	}
	return nil
}

var buffers = sync.Pool{New: func() any { return new([]byte) }}

func (g *Graph) write() error {
	b := &g.bodies
	if len(b.fresh) == 0 {
		return nil
	}
	_ = b.closeCursor() // It would not see the new nodes.
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	group, err := b.db.Queue(func(batch kv.Batch) {
		for i, body := range b.fresh {
			key := appendPosition(append((*buffer)[:0], b.prefix...), b.freshFrom+i)
			*buffer = body.encode(key)
			batch.Set(key, (*buffer)[len(key):])
		}
	})
	if err == nil {
		b.written = group
	}
	return err
}

// A checkpoint is what it takes to undo an Append.
type checkpoint struct {
	length, bytes int
	all           posset.Set
	lastLong      int32
	callers       []displaced
}

type displaced struct {
	call   string
	caller int32
}

func (g *Graph) rollBack(to *checkpoint) {
	for i, body := range g.bodies.fresh {
		delete(g.positions, body.ID)
		delete(g.sharedSet, int32(to.length+i))
		for _, call := range body.Calls {
			delete(g.callers, call.ID)
		}
	}
	for _, old := range to.callers {
		if int(old.caller) < to.length {
			g.callers[old.call] = old.caller
		}
	}
	g.nodes = slices.Delete(g.nodes, to.length, len(g.nodes))
	if g.inputs = g.inputs[:0]; to.length > 0 {
		g.inputs = g.inputs[:g.nodes[to.length-1].end]
	}
	g.all, g.bytes, g.lastLong, g.lastPrefix = to.all, to.bytes, to.lastLong, prefixMemo{}
	g.bodies.fresh, g.bodies.caller = nil, nil
}
