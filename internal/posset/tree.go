package posset

import (
	"iter"
	"math/bits"
)

// SlotSize is the number of positions under each slot of t.
func (t *Tree) SlotSize() int { return WordSize << (fanoutBits * t.height) }

// Slot is what one slot holds: a subtree, or at the bottom a word. An empty slot has neither.
func (t *Tree) Slot(i int) (*Tree, uint64) {
	if t.height == 0 {
		return nil, t.words[i]
	}
	return t.children[i], 0
}

// Grown says how t was made, if it was by adding one word above a shorter tree, which may be nil. The word
// is 0 otherwise. It holds only where t starts at position 0.
func (t *Tree) Grown() (shorter *Tree, start int, word uint64) {
	return t.shorter, int(t.addedAt) * WordSize, t.added
}

// span is the number of words that t covers.
func (t *Tree) span() int32 { return Fanout << (fanoutBits * t.height) }

func slot(at, height int32) int32 { return at >> (fanoutBits * height) % Fanout }

// put is t with one word replaced, grown until it reaches that word.
func (t *Tree) put(at int32, word uint64) *Tree {
	height := int32(max(bits.Len32(uint32(at))-1, 0) / fanoutBits)
	if t != nil {
		height = max(height, t.height)
	}
	return putAt(t.raised(height), height, at, word)
}

func putAt(t *Tree, height, at int32, word uint64) *Tree {
	if height == 0 {
		var words [Fanout]uint64
		if t != nil {
			words = t.words
		}
		words[at%Fanout] = word
		return leaf(words)
	}
	var children [Fanout]*Tree
	if t != nil {
		children = t.children
	}
	i := slot(at, height)
	children[i] = putAt(children[i], height-1, at, word)
	return branch(children, height)
}

func leaf(words [Fanout]uint64) *Tree {
	return &Tree{words: words, serial: serials.Add(1)}
}

func branch(children [Fanout]*Tree, height int32) *Tree {
	return &Tree{children: children, height: height, serial: serials.Add(1)}
}

func (t *Tree) raised(height int32) *Tree {
	for t != nil && t.height < height {
		t = branch([Fanout]*Tree{t}, t.height+1)
	}
	return t
}

// union returns one of its arguments wherever that one already holds the result.
func union(a, b *Tree) *Tree {
	if a == b || b == nil {
		return a
	}
	if a == nil {
		return b
	}
	if a.height < b.height || a.height == b.height && b.serial < a.serial {
		a, b = b, a
	}
	if a.height == 0 {
		words := a.words
		for i := range words {
			words[i] |= b.words[i]
		}
		switch words {
		case a.words:
			return a
		case b.words:
			return b
		}
		return leaf(words)
	}
	children := a.children
	if b.height < a.height {
		children[0] = union(children[0], b).raised(a.height - 1)
	} else {
		for i := range children {
			children[i] = union(children[i], b.children[i])
		}
	}
	switch {
	case children == a.children:
		return a
	case b.height == a.height && children == b.children:
		return b
	}
	return branch(children, a.height)
}

func (t *Tree) descending(start int) iter.Seq[int] {
	return func(yield func(int) bool) { t.descend(start, yield) }
}

func (t *Tree) descend(start int, yield func(int) bool) bool {
	for i := Fanout - 1; t != nil && i >= 0; i-- {
		child, word := t.Slot(i)
		if from := start + i*t.SlotSize(); !yieldWord(from, word, yield) || !child.descend(from, yield) {
			return false
		}
	}
	return true
}

func (t *Tree) count() int {
	total := 0
	for i := 0; t != nil && i < Fanout; i++ {
		child, word := t.Slot(i)
		total += bits.OnesCount64(word) + child.count()
	}
	return total
}
