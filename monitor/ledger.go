package monitor

import (
	"crypto/sha256"
	"sort"
	"strconv"
	"strings"
	"time"

	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/graph"
	"github.com/forebear-dev/forebear/internal/posset"
	"github.com/forebear-dev/forebear/internal/wire"
)

// A ledger is the rows of `granted`: the allowed calls, merged in order of time with the recorded
// successes that none of them explains. It is never stored. It is a function of the journal and the
// graph alone, so it is the same whether it was kept up as they grew or is derived long after, under a
// policy that is the first to read it.
type ledger struct {
	grants []grant
	all    posset.Set

	awaiting map[digest]int      // By call and call id: how many grants have no result yet.
	requests map[digest]int      // By call, caller and request id: the grant that a retry ignores.
	counted  map[answer]struct{} // The recorded calls whose success has been seen.
	bytes    int

	last       Call // A result usually comes right after its grant, with the same text.
	lastDigest digest
}

type grant struct {
	tool, args string
	bulky      bool // The arguments are left on disk.
	time       int64

	seq  uint64 // Of the decision that made it, or else 0 and
	node int    // the position of the success.
}

type answer struct {
	caller int
	call   string
}

const bulkyArgs = 512

// A digest stands for a tuple of strings. A model chooses some of them, so it must resist collisions.
type digest [sha256.Size]byte

func (d digest) with(fields ...string) digest {
	return sha256.Sum256(wire.AppendStrings(append(make([]byte, 0, 160), d[:]...), fields))
}

// callDigest is the same for any spelling of the same arguments.
func callDigest(tool, text string, args value.Value) digest {
	data := wire.AppendString(make([]byte, 0, 256), tool)
	if args.Kind() == value.KindUnknown {
		return sha256.Sum256(append(data, text...))
	}
	return sha256.Sum256(args.AppendJSON(data))
}

func (b *ledger) digestOf(tool, args string) digest {
	if b.last.Tool == tool && b.last.Args == args {
		return b.lastDigest
	}
	call := callDigest(tool, args, parseArgs(args))
	if len(args) <= bulkyArgs {
		b.last, b.lastDigest = Call{Tool: tool, Args: args}, call
	}
	return call
}

// loadLedger derives the ledger if there is none. From then on it is kept up.
func (l *live) loadLedger() error {
	if l.ledger != nil {
		return nil
	}
	if err := l.journal.sync(); err != nil {
		return err
	}
	b := &ledger{awaiting: map[digest]int{}, requests: map[digest]int{}, counted: map[answer]struct{}{}}
	nodes := 0
	err := scanJournal(l.monitor.db, l.header.serial, l.journal.next()-1, func(k link) error {
		r := wire.NewReader(k.record())
		if !readFlags(r).grant {
			return r.Err()
		}
		var e Entry
		if readGrant(r, &e); r.Err() != nil || e.Nodes < nodes || e.Nodes > l.graph.Len() {
			return damagedEntry(k.seq, "does not fit the session")
		}
		if err := b.addResults(l.graph, nodes, e.Nodes); err != nil {
			return err
		}
		nodes = e.Nodes
		b.addGrant(k.seq, &e.Request, b.digestOf(e.Request.Tool, e.Request.Args))
		return nil
	})
	if err != nil {
		return err
	}
	if err := b.addResults(l.graph, nodes, l.graph.Len()); err != nil {
		return err
	}
	l.ledger = b
	l.grew()
	return nil
}

// ownGrant is the position of the grant that an earlier try of a request made.
func (b *ledger) ownGrant(request *Request, call digest) (position int, found bool) {
	if request.RequestID != "" {
		position, found = b.requests[call.with(request.Caller, request.RequestID)]
	}
	return position, found
}

func (b *ledger) addGrant(seq uint64, request *Request, call digest) {
	if request.RequestID != "" {
		key := call.with(request.Caller, request.RequestID)
		if _, retry := b.requests[key]; retry {
			return
		}
		b.requests[key] = len(b.grants)
	}
	b.awaiting[call.with(request.CallID)]++
	b.add(grant{seq: seq}, request.Tool, request.Args, request.Time)
}

// addResults takes in the nodes from one position up to another.
func (b *ledger) addResults(g *graph.Graph, from, to int) error {
	for position := from; position < to; position++ {
		if !g.MayBeResult(position) {
			continue
		}
		node, err := g.Body(position)
		if err != nil {
			return err
		}
		if node.Tool == "" || node.Origin != "" || b.repeats(node) {
			continue
		}
		// A failure uses up its grant too: a later success under the same id is another call.
		call := b.digestOf(node.Tool, node.Args)
		explained := b.settle(call.with(node.Call)) || node.Call != "" && b.settle(call.with(""))
		if !explained && node.Succeeded() {
			b.add(grant{node: position}, node.Tool, node.Args, node.Time)
		}
	}
	return nil
}

// repeats reports whether a result answers a recorded call that has already succeeded.
func (b *ledger) repeats(node *graph.Body) bool {
	if node.Caller < 0 {
		return false
	}
	_, seen := b.counted[answer{node.Caller, node.Call}]
	if !seen && node.Succeeded() {
		b.counted[answer{node.Caller, strings.Clone(node.Call)}] = struct{}{}
		b.bytes += len(node.Call)
	}
	return seen
}

func (b *ledger) settle(key digest) bool {
	waiting := b.awaiting[key]
	if waiting > 1 {
		b.awaiting[key]--
	} else {
		delete(b.awaiting, key)
	}
	return waiting > 0
}

func (b *ledger) add(g grant, tool, args string, at time.Time) {
	g.tool, g.time, g.bulky = strings.Clone(tool), at.UnixMicro(), len(args) > bulkyArgs
	if !g.bulky {
		g.args = strings.Clone(args)
	}
	b.all = b.all.With(len(b.grants))
	b.grants = append(b.grants, g)
	b.bytes += len(g.tool) + len(g.args)
}

// before counts the grants that a stored decision saw.
func (b *ledger) before(e *Entry) int {
	return sort.Search(len(b.grants), func(i int) bool {
		g := &b.grants[i]
		return g.seq >= e.Seq || g.seq == 0 && g.node >= e.Nodes
	})
}

func (b *ledger) size() int {
	const empty, perGrant, perDigest, perAnswer = 400, 64, 72, 48
	return empty + b.bytes + perGrant*cap(b.grants) + perDigest*(len(b.awaiting)+len(b.requests)) + perAnswer*len(b.counted)
}

const grantPrefix = "grant-"

func grantID(position int) string { return grantPrefix + strconv.Itoa(position+1) }

func (b *ledger) position(id string) (int, bool) {
	number, err := strconv.Atoi(strings.TrimPrefix(id, grantPrefix))
	return number - 1, err == nil && 0 < number && number <= len(b.grants) && grantID(number-1) == id
}

// grantArgs is the text of a grant's arguments.
func (l *live) grantArgs(g *grant) (string, error) {
	switch {
	case !g.bulky:
		return g.args, nil
	case g.seq == 0:
		node, err := l.graph.Body(g.node)
		if err != nil {
			return "", err
		}
		return node.Args, nil
	default:
		entry, _, err := l.journal.read(g.seq)
		return entry.Request.Args, err
	}
}
