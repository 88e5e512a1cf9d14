package eval

import (
	"slices"

	"github.com/forebear-dev/forebear/datalog/value"
)

// An index chains together the rows whose key columns have the same kinds, and the same values in the
// exact ones. A column that clashes with what is sought matches whatever its value, so a lookup goes
// shape by shape, and leaves such columns out. One odd row then slows no other lookup.
type index struct {
	columns []int   // Nil for the whole row.
	exact   uint64  // By place in columns.
	next    []int32 // For each row, the number of the one before it in its chain, or -1.
	shapes  []int32 // One row for each combination of kinds in columns.

	// The chains, by open addressing. A lookup in a large Go map waits for memory twice, and in this once.
	chains []chain
	used   int
}

type chain struct {
	hash uint64
	last int32 // The number of its newest row plus one, so that the zero chain is empty.
}

const allExact = ^uint64(0)

// index finds or makes an index. From then on insert keeps it up.
func (t *table) index(columns []int, exact uint64) *index {
	found := t.existingIndex(columns, exact)
	if found != nil {
		return found
	}
	t.indexing.Lock()
	defer t.indexing.Unlock()
	if found = t.existingIndex(columns, exact); found == nil {
		found = &index{columns: columns, exact: exact, chains: make([]chain, 16)}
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
	const bytesPerRow = 40
	for i := len(x.next); i < t.len(); i++ {
		row := t.row(i)
		x.add(x.hash(row))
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

// chain is the place of a hash's chain, which may be empty. A hash's high bits are its best mixed.
func (x *index) chain(hash uint64) *chain {
	for i := hash >> 32; ; i++ {
		if c := &x.chains[i&uint64(len(x.chains)-1)]; c.hash == hash || c.last == 0 {
			return c
		}
	}
}

// add takes in the next row.
func (x *index) add(hash uint64) {
	if old := x.chains; 4*x.used >= 3*len(old) {
		x.chains = make([]chain, 2*len(old))
		for _, c := range old {
			if c.last != 0 {
				*x.chain(c.hash) = c
			}
		}
	}
	c := x.chain(hash)
	if c.last == 0 {
		x.used++
	}
	x.next = append(x.next, c.last-1)
	*c = chain{hash, int32(len(x.next))}
}

func (x *index) first(hash uint64) int { return int(x.chain(hash).last) - 1 }

func (x *index) after(row int) int { return int(x.next[row]) }
