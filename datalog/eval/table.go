package eval

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/forebear-dev/forebear/datalog/value"
)

// A table is a set of rows, each true or unknown. Rows are numbered as they arrive and never removed.
// A table that has stopped growing may be matched concurrently.
type table struct {
	width  int
	cells  []value.Value
	doubts []*Doubt // One for each row.

	indexes  atomic.Pointer[[]*index]
	indexing sync.Mutex
	meter    *int // If set, the table outlives what its rows were read from: it copies them, and counts their bytes here.
}

// Up to this many rows, a scan beats a hash.
const smallTable = 6

func (t *table) reset(width int) {
	t.width, t.cells, t.doubts = width, t.cells[:0], t.doubts[:0]
	if t.indexes.Load() != nil {
		t.indexes.Store(nil)
	}
}

func (t *table) len() int { return len(t.doubts) }

func (t *table) row(i int) []value.Value { return t.cells[i*t.width : (i+1)*t.width] }

// insert adds a row, or makes an unknown one true.
func (t *table) insert(row []value.Value, doubt *Doubt) (i int, changed bool) {
	if i = t.find(row); i >= 0 {
		if changed = doubt == nil && t.doubts[i] != nil; changed {
			t.doubts[i] = nil
		}
		return i, changed
	}
	t.cells, t.doubts = append(t.cells, row...), append(t.doubts, doubt)
	if t.meter != nil {
		for i, cell := range row {
			t.row(t.len() - 1)[i] = cell.Clone()
			*t.meter += cell.Size()
		}
	}
	if all := t.indexes.Load(); all != nil {
		for _, x := range *all {
			t.extend(x)
		}
	}
	return t.len() - 1, true
}

func (t *table) find(row []value.Value) int {
	if t.len() <= smallTable {
		for i := range t.len() {
			if slices.EqualFunc(t.row(i), row, value.Equal) {
				return i
			}
		}
		return -1
	}
	whole := t.index(nil, allExact)
	for i := whole.first(whole.hash(row)); i >= 0; i = whole.after(i) {
		if slices.EqualFunc(t.row(i), row, value.Equal) {
			return i
		}
	}
	return -1
}

// match visits each row whose keys are not false, with the doubt of the keys alone. It allows rows to
// be inserted meanwhile, and does not visit those.
func (t *table) match(keys *keys, sought []value.Value, newestFirst bool, visit func(row int, doubt *Doubt) bool) bool {
	try := func(i int) bool {
		holds, doubt := keys.compare(t.row(i), sought)
		return !holds || visit(i, doubt)
	}
	if rows := t.len(); rows <= smallTable || len(sought) == 0 {
		for i := range rows {
			if newestFirst {
				i = rows - 1 - i
			}
			if !try(i) {
				return false
			}
		}
		return true
	}
	full := t.index(keys.columns, allExact)
	for _, shape := range full.shapes {
		hash, exact, possible := keys.hash(t.row(int(shape)), sought)
		if !possible {
			continue
		}
		chains := full
		if exact != allExact {
			chains = t.index(keys.columns, exact)
		}
		for i := chains.first(hash); i >= 0; i = chains.after(i) {
			if !try(i) {
				return false
			}
		}
	}
	return true
}
