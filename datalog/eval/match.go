package eval

import (
	"github.com/forebear-dev/forebear/datalog/ir"
	"github.com/forebear-dev/forebear/datalog/plan"
	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/value"
)

// keys is the compiled form of some plan.Keys.
type keys struct {
	columns     []int
	comparisons []comparison
	sought      tuple
}

func (f *frame) keys(planned []plan.Key) *keys {
	k := &keys{}
	var sought []*ir.Expr
	for _, key := range planned {
		k.columns = append(k.columns, key.Column)
		k.comparisons = append(k.comparisons, comparison{key.Pos, key.Of, key.Value, key.Equality})
		sought = append(sought, key.Value)
	}
	k.sought = f.tuple(sought)
	return k
}

// soughtIn is the values to look up in a table, paid for if they will be hashed.
func (k *keys) soughtIn(m *machine, rows *table) []value.Value {
	sought := k.sought.values(m)
	if rows.len() > smallTable {
		m.spendOn(sought)
	}
	return sought
}

func (k *keys) compare(row, sought []value.Value) (holds bool, doubt *Doubt) {
	for i, column := range k.columns {
		holds, own := k.comparisons[i].compare(row[column], sought[i])
		if !holds {
			return false, nil
		}
		doubt = either(doubt, own)
	}
	return true, doubt
}

// hash is where an index keeps the rows, of the same kinds as model, that can match what is sought.
func (k *keys) hash(model, sought []value.Value) (hash, exact uint64, possible bool) {
	exact = allExact
	for i, column := range k.columns {
		kind := model[column].Kind()
		if k.comparisons[i].equality.Clash(kind, sought[i].Kind()) {
			exact &^= 1 << i
		} else if kind != sought[i].Kind() || kind == value.KindAbsent {
			return 0, 0, false
		}
		hash = mixKey(hash, kind, sought[i], exact>>i&1 == 1)
	}
	return hash, exact, true
}

// A binder copies columns of a row into registers.
type binder []struct{ column, register int }

func (f *frame) binder(binds []plan.Bind) binder {
	b := make(binder, len(binds))
	for i, bind := range binds {
		register, held := f.holder(bind.Expr)
		if !held {
			register = reserve(&f.registers, 1)
			f.computed[bind.Expr] = register
		}
		b[i].column, b[i].register = bind.Column, register
	}
	return b
}

func (b binder) bind(m *machine, row []value.Value) {
	for _, each := range b {
		m.registers[each.register] = row[each.column]
	}
}

// A matcher is a compiled plan.Match, and what follows it.
type matcher struct {
	*keys
	binder
	next step
}

func (f *frame) matcher(match plan.Match, rest func() step) *matcher {
	return &matcher{keys: f.keys(match.Keys), binder: f.binder(match.Binds), next: rest()}
}

func (x *matcher) accept(m *machine, row []value.Value, doubt *Doubt) bool {
	m.spend(1)
	x.bind(m, row)
	return x.next(m, doubt)
}

// eachRow matches rows laid end to end.
func (x *matcher) eachRow(m *machine, cells []value.Value, width int, doubt *Doubt) bool {
	const rejectedPerStep = 8
	sought := x.sought.values(m)
	m.spend(len(cells) / (width * rejectedPerStep))
	for ; len(cells) > 0; cells = cells[width:] {
		if holds, own := x.compare(cells, sought); holds && !x.accept(m, cells, either(doubt, own)) {
			return false
		}
	}
	return true
}

func (x *matcher) eachMatch(m *machine, rows *table, doubt *Doubt) bool {
	return rows.match(x.keys, x.soughtIn(m, rows), false, func(i int, own *Doubt) bool {
		return x.accept(m, rows.row(i), either(doubt, either(own, rows.doubts[i])))
	})
}

func (f *frame) read(planned plan.Read, rest func() step) step {
	relation := planned.Relation
	if planned.Fixpoint != nil {
		return f.readFixpoint(planned, rest)
	}
	x := f.matcher(planned.Match, rest)
	if relation.Reads == 0 {
		rows := f.static[relation]
		return func(m *machine, doubt *Doubt) bool { return x.eachMatch(m, rows, doubt) }
	}
	source, width := relation.SourceIndex, len(relation.Columns)
	return func(m *machine, doubt *Doubt) bool { return x.eachRow(m, m.requestRows(source), width, doubt) }
}

func (f *frame) readEntry(planned plan.ReadEntry, rest func() step) step {
	var wanted schema.Columns
	for _, key := range planned.Keys {
		wanted |= 1 << key.Column
	}
	for _, bind := range planned.Binds {
		wanted |= 1 << bind.Column
	}
	source, width, scope := planned.Source.SourceIndex, len(planned.Source.Columns), planned.Source.Source.Scope
	buffer, x := reserve(&f.buffers, 1), f.matcher(planned.Match, rest)
	if planned.Entry == nil {
		return func(m *machine, doubt *Doubt) bool {
			return x.eachRow(m, m.entryRows(buffer, source, m.here, wanted), width, doubt)
		}
	}
	const stepsPerFetch = 8
	entry := f.register(planned.Entry)
	return func(m *machine, doubt *Doubt) bool {
		m.spend(stepsPerFetch)
		position, found := m.positionIn(scope, m.registers[entry])
		return !found || x.eachRow(m, m.entryRows(buffer, source, position, wanted), width, doubt)
	}
}
