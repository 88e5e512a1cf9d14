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

// An index chains together the rows whose key columns have the same kinds, and the same values in the
// exact ones. A column that clashes with what is sought matches whatever its value, so a lookup goes
// shape by shape, and leaves such columns out. One odd row then slows no other lookup.
type index struct {
	columns []int  // Nil for the whole row.
	exact   uint64 // By place in columns.
	heads   map[uint64]int32
	next    []int32 // Like heads, a row's number plus one.
	shapes  []int32 // One row for each combination of kinds in columns.
}

const allExact = ^uint64(0)

// index finds or makes an index, and brings it up to date.
func (t *table) index(columns []int, exact uint64) *index {
	found := t.existingIndex(columns, exact)
	if found != nil {
		t.extend(found)
		return found
	}
	t.indexing.Lock()
	defer t.indexing.Unlock()
	if found = t.existingIndex(columns, exact); found == nil {
		found = &index{columns: columns, exact: exact, heads: map[uint64]int32{}}
		t.extend(found)
		all := []*index{found}
		if others := t.indexes.Load(); others != nil {
			all = append(all, *others...)
		}
		t.indexes.Store(&all)
	}
	return found
}

func (t *table) existingIndex(columns []int, exact uint64) *index {
	if all := t.indexes.Load(); all != nil {
		for _, candidate := range *all {
			if candidate.exact == exact && slices.Equal(candidate.columns, columns) {
				return candidate
			}
		}
	}
	return nil
}

func (t *table) extend(x *index) {
	const bytesPerRow = 32
	for i := len(x.next); i < t.len(); i++ {
		row := t.row(i)
		hash := x.hash(row)
		x.next = append(x.next, x.heads[hash])
		x.heads[hash] = int32(i + 1)
		known := x.columns == nil || x.exact != allExact || slices.ContainsFunc(x.shapes, func(shape int32) bool {
			other := t.row(int(shape))
			return !slices.ContainsFunc(x.columns, func(c int) bool { return row[c].Kind() != other[c].Kind() })
		})
		if !known {
			x.shapes = append(x.shapes, int32(i))
		}
		if t.meter != nil {
			*t.meter += bytesPerRow
		}
	}
}

func (x *index) hash(row []value.Value) (hash uint64) {
	if x.columns == nil {
		for _, cell := range row {
			hash = value.Mix(hash, cell.Hash())
		}
	}
	for i, column := range x.columns {
		hash = mixKey(hash, row[column].Kind(), row[column], x.exact>>i&1 == 1)
	}
	return hash
}

func mixKey(hash uint64, kind value.Kind, v value.Value, exact bool) uint64 {
	if hash = value.Mix(hash, uint64(kind)); exact {
		return value.Mix(hash, v.Hash())
	}
	return hash
}

func (x *index) first(hash uint64) int { return int(x.heads[hash]) - 1 }

func (x *index) after(row int) int { return int(x.next[row]) - 1 }
