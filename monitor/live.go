package monitor

import (
	"slices"
	"sync"

	"github.com/forebear-dev/forebear/datalog"
	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/graph"
)

// A live is what memory holds of one session. Each part is loaded when it is first needed.
type live struct {
	monitor *Monitor
	name    sessionName

	mu      sync.Mutex
	dropped bool // It has left the cache, and the session may have another live by now.
	charged charge
	contents
}

type contents struct {
	header  *header
	journal *journal
	policy  *Policy // The session's own.
	graph   *graph.Graph
	places  places // Loaded with the graph.
	ledger  *ledger
	views   []*view // The most recently made is last.

	scene    scene
	parsed   parsed
	parser   value.Parser // Holds the scene's arguments.
	findings []datalog.Finding

	// Measuring every use would cost a fast check a good part of its time.
	usesUntilMeasured int
}

// A view is what one policy has derived from the session.
type view struct {
	history history
	state   *datalog.State
	busy    bool // Still set after a panic, which may have left the state half changed.
}

// acquire locks the live of a session, whether or not the session exists. It tries hint first.
func (m *Monitor) acquire(name sessionName, hint *live) (*live, error) {
	if err := m.db.Err(); err != nil {
		return nil, err
	}
	for l := hint; ; l = nil {
		if l == nil {
			l = m.cache.get(m, name)
		}
		l.mu.Lock()
		if l.dropped {
			l.mu.Unlock()
			continue
		}
		m.cache.touch(l)
		if l.header == nil {
			if err := l.loadHeader(); err != nil {
				l.unlock()
				return nil, err
			}
		}
		return l, nil
	}
}

// unlock ends a piece of work. It leaves no large text in memory, and no live for a session that does not exist.
func (l *live) unlock() {
	defer l.mu.Unlock()
	if l.header == nil {
		l.drop()
		return
	}
	if l.graph != nil {
		l.graph.Release()
	}
	l.scene.reset()
	l.parser.Release()
	l.parsed = parsed{}
	if l.usesUntilMeasured--; l.usesUntilMeasured < 0 {
		l.usesUntilMeasured = 32
		l.monitor.cache.resize(l, charge{bytes: l.size(), policy: l.policy})
	}
}

// grew has the live measured at the end of this piece of work.
func (l *live) grew() { l.usesUntilMeasured = 0 }

// drop takes a locked live out of the cache, and empties it since handles may still point to it.
func (l *live) drop() {
	if l.journal != nil {
		// Queued before the session can be loaded again. If this fails, so does every later load.
		_ = l.journal.flush(nil)
	}
	l.monitor.cache.remove(l)
	l.dropped, l.contents = true, contents{}
}

func (l *live) size() int {
	const empty, perView, perFinding = 2400, 128, 56
	size := empty + l.header.size() + perFinding*cap(l.findings) + l.scene.size()
	if l.graph != nil {
		size += l.graph.Size() + value.Array(l.places.each...).Size()
	}
	if l.ledger != nil {
		size += l.ledger.size()
	}
	for _, v := range l.views {
		size += perView + v.state.Size()
	}
	return size
}

func (l *live) loadGraph() error {
	if l.graph != nil {
		return nil
	}
	if err := l.loadPlaces(); err != nil {
		return err
	}
	g, err := graph.Load(l.monitor.db, l.header.serial.key(nodePart))
	if err == nil {
		l.graph = g
		l.grew()
	}
	return err
}

// A lineup is the policies that judge one request. Any of them may be nil.
type lineup struct{ server, session, shadow *Policy }

func (p lineup) all() [3]*Policy { return [...]*Policy{p.server, p.session, p.shadow} }

func (p lineup) enforced() [2]*Policy { return [...]*Policy{p.server, p.session} }

func readLedger(policies ...*Policy) bool {
	for _, policy := range policies {
		if policy != nil && policy.readsLedger {
			return true
		}
	}
	return false
}

// inForce is the policies that apply now.
func (l *live) inForce() (_ lineup, err error) {
	if l.policy == nil && l.header.policy != "" {
		if l.policy, err = l.monitor.policies.load(l.header.policy); err != nil {
			return lineup{}, err
		}
		l.grew()
	}
	return lineup{server: l.monitor.Policy(), session: l.policy, shadow: l.monitor.Shadow()}, nil
}

// use runs work on what a policy has derived so far.
func (l *live) use(policy *Policy, work func(*view) error) error {
	v := l.viewOf(policy)
	v.busy, l.scene.policy = true, policy
	err := work(v)
	v.busy = false
	return err
}

func (l *live) viewOf(policy *Policy) *view {
	for _, v := range l.views {
		if v.history.policy == policy && !v.busy {
			return v
		}
	}
	// Beside those in force, a comparison of two policies needs the last one made to stay.
	current := lineup{l.monitor.Policy(), l.policy, l.monitor.Shadow()}.all()
	var spare *view
	for _, v := range l.views {
		if !slices.Contains(current[:], policy) && !slices.Contains(current[:], v.history.policy) {
			spare = v
		}
	}
	l.views = slices.DeleteFunc(l.views, func(v *view) bool {
		return v.busy || v != spare && !slices.Contains(current[:], v.history.policy)
	})
	v := &view{history: history{live: l, policy: policy}}
	v.state = policy.NewState(&v.history)
	l.views = append(l.views, v)
	l.grew()
	return v
}
