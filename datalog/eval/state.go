package eval

import (
	"context"
	"maps"
	"slices"

	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/value"
)

// A State is the views of one history.
type State struct {
	engine  *Engine
	history schema.History

	// The first binding serves checks that have no ambient values, and borrows nothing. The others serve
	// checks that have some, and queries.
	bindings []*binding
	current  *binding // That of the last check.
}

// A binding gives each view of a unit its store. It borrows the stores that an earlier binding fills
// with the same rows, and fills the rest itself.
type binding struct {
	unit    *unit
	ambient map[string]value.Value
	stores  []*store
	lenders []*binding
	fills   [schema.LogCount]bool
	indexed [schema.LogCount]int
	size    int
}

// Past this many bindings, all but the first are dropped.
const maxBindings = 48

// NewState starts with nothing indexed.
func (e *Engine) NewState(history schema.History) *State {
	s := &State{engine: e, history: history}
	s.reset()
	return s
}

func (s *State) reset() {
	s.bindings = nil
	s.current = s.bind(s.engine.decide.unit, nil)
}

// Size estimates the bytes that s holds.
func (s *State) Size() (size int) {
	for _, b := range s.bindings {
		size += b.size
	}
	return size
}

// Index brings the views of the last check up to date.
func (s *State) Index(ctx context.Context) error { return s.catchUp(ctx, s.current) }

func (s *State) catchUp(ctx context.Context, b *binding) error {
	for _, lender := range b.lenders {
		if err := s.catchUp(ctx, lender); err != nil {
			return err
		}
	}
	for log := range schema.LogCount {
		if !b.fills[log] || b.indexed[log] == s.history.Len(log) {
			continue
		}
		if spoilt, err := b.index(ctx, s.history, log); err != nil {
			if spoilt {
				s.reset()
			}
			return err
		}
	}
	return nil
}

// bindingFor finds or makes the binding of a unit under a request's ambient values.
func (s *State) bindingFor(u *unit, request schema.Facts) *binding {
	fits := func(b *binding) bool {
		return b.unit == u && !slices.ContainsFunc(u.ambient, func(name string) bool { return !value.Equal(b.ambient[name], request.Ambient(name)) })
	}
	if fits(s.current) {
		return s.current
	}
	if i := slices.IndexFunc(s.bindings, fits); i >= 0 {
		return s.bindings[i]
	}
	if len(s.bindings) >= maxBindings {
		s.bindings, s.current = []*binding{s.bindings[0]}, s.bindings[0]
	}
	ambient := map[string]value.Value{}
	for _, name := range u.ambient {
		if v := request.Ambient(name); v.Kind() != value.KindAbsent {
			ambient[name] = v
		}
	}
	return s.bind(u, ambient)
}

func (s *State) bind(u *unit, ambient map[string]value.Value) *binding {
	const bytesPerStore = 160
	b := &binding{unit: u, ambient: ambient, stores: make([]*store, len(u.views))}
	for _, v := range u.views {
		held := s.find(v, ambient)
		if held == nil {
			held = &store{owner: b, rows: table{width: len(v.Rule.Head), meter: &b.size}}
			b.fills[v.Log], b.size = true, b.size+bytesPerStore
		} else if !slices.Contains(b.lenders, held.owner) {
			b.lenders = append(b.lenders, held.owner)
		}
		b.stores[v.number] = held
	}
	if b.size > 0 || u == s.engine.decide.unit {
		s.bindings = append(s.bindings, b)
	}
	return b
}

func (s *State) find(wanted *view, ambient map[string]value.Value) *store {
	for _, b := range s.bindings {
		if v := b.unit.viewByKey[wanted.Key]; v != nil && (v.Ambient == nil || maps.EqualFunc(b.ambient, ambient, value.Equal)) {
			return b.stores[v.number]
		}
	}
	return nil
}

// start readies a machine for one request.
func (s *State) start(ctx context.Context, b *binding, request schema.Facts, budget int) (*machine, error) {
	if err := s.catchUp(ctx, b); err != nil {
		return nil, err
	}
	m := b.unit.machine()
	m.ctx, m.history, m.request, m.binding = ctx, s.history, request, b
	m.begin(budget)
	return m, nil
}
