package eval

import (
	"math"

	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/internal/posset"
)

// A posting is one entry that gave a row.
type posting struct {
	position int32
	doubt    *Doubt
}

// postings is every entry that gave one row of a view, oldest first.
type postings struct {
	list    []posting
	amounts []value.Value // One for each posting, if the view has an Amount.

	// folded remembers the summary of the postings within a subtree of some scope. A subtree never
	// changes, and is only built once all of its positions are indexed, so no summary goes stale. A new
	// scope shares all but one path with an earlier one, and so costs a few lookups to fold.
	folded map[*posset.Tree]summary
}

// A window is the positions of a set from one position and below another.
type window struct {
	set         posset.Set
	from, below int
}

func (w window) has(position int) bool {
	return w.from <= position && position < w.below && w.set.Has(position)
}

const (
	noLimit = math.MaxInt32

	// Up to this many postings are tested one by one.
	fewPostings = 6
)

// end is the number of postings that are not past the window.
func (p *postings) end(w window) int { return p.search(len(p.list), min(w.below, w.set.Max()+1)) }

// search counts the postings below a position, among the first n. Recent positions are the quickest.
func (p *postings) search(n, position int) int {
	low := n
	for stride := 1; low > 0 && int(p.list[low-1].position) >= position; stride *= 2 {
		low, n = max(low-stride, 0), low-1
	}
	for low < n {
		if middle := (low + n) / 2; int(p.list[middle].position) < position {
			low = middle + 1
		} else {
			n = middle
		}
	}
	return low
}

// any reports whether some posting is in the window. The newest usually is.
func (p *postings) any(m *machine, v *view, w window) (bool, *Doubt) {
	var outcome disjunction
	end := p.end(w)
	for i := end - 1; i >= 0 && int(p.list[i].position) >= w.from; i-- {
		if i < end-fewPostings && w.from == 0 {
			all := p.fold(m, v, w)
			if all.count > 0 {
				return true, nil
			}
			return all.doubt != nil, all.doubt
		}
		if outcome.add(w.set.Has(int(p.list[i].position)), p.list[i].doubt) {
			break
		}
	}
	return outcome.holds, outcome.doubt
}

// fold summarises the postings in a window that starts at 0 and leaves out at most the set's highest
// position. Its cost is not charged to the budget, since that would make a verdict depend on the cache.
func (p *postings) fold(m *machine, v *view, w window) summary {
	f := folder{postings: p, reducer: v.reducer(m), meter: &m.binding.stores[v.number].owner.size}
	end := p.end(w)
	tree, start, last := w.set.Parts()
	split := p.search(end, start)
	return f.merge(f.root(tree, split, recentWords), f.word(last, start, split, end))
}

type folder struct {
	*postings
	reducer
	meter *int
}

// word folds those of list[from:to] whose bits are set in a word.
func (f *folder) word(word uint64, start, from, to int) (folded summary) {
	for i := to - 1; i >= from; i-- {
		if word&(1<<(int(f.list[i].position)-start)) != 0 {
			var amount value.Value
			if f.amounts != nil {
				amount = f.amounts[i]
			}
			folded = f.merge(f.single(f.list[i:i+1:i+1], amount), folded)
		}
	}
	return folded
}

// How far back to look for the tree of an earlier check on the same branch.
const recentWords = 16

// root folds those of list[:to] that are in a whole tree. Most often the tree has only grown by a word or
// two since it was last folded.
func (f *folder) root(tree *posset.Tree, to, patience int) summary {
	if tree == nil || to == 0 {
		return summary{}
	}
	folded, known := f.folded[tree]
	if known {
		return folded
	}
	shorter, start, word := tree.Grown()
	if word == 0 || patience == 0 {
		return f.tree(tree, 0, 0, to)
	}
	to = f.search(to, start+posset.WordSize)
	split := f.search(to, start)
	folded = f.merge(f.root(shorter, split, patience-1), f.word(word, start, split, to))
	if patience == recentWords {
		f.remember(tree, folded)
	}
	return folded
}

// tree folds those of list[from:to] that are in a tree.
func (f *folder) tree(tree *posset.Tree, start, from, to int) summary {
	if tree == nil || from == to {
		return summary{}
	}
	folded, known := f.folded[tree]
	if known {
		return folded
	}
	size := tree.SlotSize()
	end := f.search(to, start+posset.Fanout*size)
	for slot := posset.Fanout - 1; slot >= 0 && end > from; slot-- {
		begin := max(f.search(end, start+slot*size), from)
		if child, word := tree.Slot(slot); child != nil {
			folded = f.merge(f.tree(child, start+slot*size, begin, end), folded)
		} else if word != 0 {
			folded = f.merge(f.word(word, start+slot*size, begin, end), folded)
		}
		end = begin
	}
	if to-from > 1 {
		f.remember(tree, folded)
	}
	return folded
}

// remember starts afresh once the summaries outnumber the postings several times over, as they come to
// when old scopes pile up. Folding again then costs less than they did.
func (f *folder) remember(tree *posset.Tree, folded summary) {
	const bytesPerSummary = 96
	if f.folded == nil || len(f.folded) > 32+4*len(f.list) {
		*f.meter -= len(f.folded) * bytesPerSummary
		f.folded = map[*posset.Tree]summary{}
	}
	f.folded[tree] = folded
	*f.meter += bytesPerSummary
}
