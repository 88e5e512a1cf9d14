// Package posset is an immutable set of positions in a log. A node's ancestors are one.
//
// A Set is a trie of 64-position words, plus the word of its highest position, kept apart so that
// adding the next position copies nothing 63 times in 64. Sets share subtrees: a node's set differs
// from its parent's by one path at most, however ragged the history. A subtree never changes, so
// whatever is worked out from one can be remembered under its address for good. That is how a check
// avoids reading history again.
package posset

import (
	"iter"
	"math/bits"
	"sync/atomic"
)

// WordSize is the number of positions in a word.
const WordSize = 64

const (
	fanoutBits = 3
	// Fanout is the number of slots in a Tree.
	Fanout = 1 << fanoutBits
)

// A Set is a set of positions. The zero Set is empty.
type Set struct {
	tree *Tree  // Every word before the last.
	last uint64 // The highest word that is not empty.
	at   int32  // The last word's number.
}

// A Tree holds the words of one aligned span of positions: as words at height 0, as subtrees above it.
type Tree struct {
	height   int32
	serial   uint32
	children [Fanout]*Tree
	words    [Fanout]uint64

	// If added is not 0, the tree is shorter with that word, which is number addedAt, above all of it.
	shorter *Tree
	added   uint64
	addedAt int32
}

// TreeSize is the number of bytes that one Tree takes.
const TreeSize = 32 + 16*Fanout

// Of two equal trees a union keeps the older, so that branches which meet go back to sharing.
var serials atomic.Uint32

// Empty reports whether s has no positions.
func (s Set) Empty() bool { return s.last == 0 }

// Max is the highest position in s, or -1.
func (s Set) Max() int { return int(s.at)*WordSize + bits.Len64(s.last) - 1 }

// Has reports whether position is in s.
func (s Set) Has(position int) bool {
	return s.word(int32(position/WordSize))&(1<<(position%WordSize)) != 0
}

func (s Set) word(at int32) uint64 {
	if at == s.at {
		return s.last
	}
	t := s.tree
	if t == nil || at >= t.span() {
		return 0
	}
	// Counting the heights, rather than reading them, touches one cache line in each subtree.
	for height := t.height; height > 0; height-- {
		if t = t.children[slot(at, height)]; t == nil {
			return 0
		}
	}
	return t.words[slot(at, 0)]
}

// With is s and one more position.
func (s Set) With(position int) Set {
	return s.withWord(int32(position/WordSize), 1<<(position%WordSize))
}

func (s Set) withWord(at int32, word uint64) Set {
	switch {
	case word == 0:
	case at == s.at:
		s.last |= word
	case at < s.at:
		if have := s.word(at); have|word != have {
			s.tree = s.tree.put(at, have|word)
		}
	case s.Empty():
		return Set{last: word, at: at}
	default:
		longer := s.tree.put(s.at, s.last)
		longer.shorter, longer.added, longer.addedAt = s.tree, s.last, s.at
		return Set{tree: longer, last: word, at: at}
	}
	return s
}

// Without is s less one position.
func (s Set) Without(position int) Set {
	at, bit := int32(position/WordSize), uint64(1)<<(position%WordSize)
	switch {
	case !s.Has(position):
	case at != s.at:
		s.tree = s.tree.put(at, s.word(at)&^bit)
	case s.last != bit:
		s.last &^= bit
	default:
		for highest := range s.tree.descending(0) {
			at = int32(highest / WordSize)
			return Set{tree: s.tree.put(at, 0), last: s.word(at), at: at}
		}
		return Set{}
	}
	return s
}

// Union is the positions in either set. It costs time only where the two share no subtree.
func Union(a, b Set) Set {
	if a.at < b.at {
		a, b = b, a
	}
	a.tree = union(a.tree, b.tree)
	return a.withWord(b.at, b.last)
}

// Descending yields the positions in s, highest first.
func (s Set) Descending() iter.Seq[int] {
	return func(yield func(int) bool) {
		if yieldWord(int(s.at)*WordSize, s.last, yield) {
			s.tree.descending(0)(yield)
		}
	}
}

// Len counts the positions in s, a word at a time.
func (s Set) Len() int { return bits.OnesCount64(s.last) + s.tree.count() }

// Parts splits s into its tree, which may be nil and starts at position 0, and its last word, which
// starts at the position given.
func (s Set) Parts() (tree *Tree, start int, last uint64) {
	return s.tree, int(s.at) * WordSize, s.last
}

func yieldWord(start int, word uint64, yield func(int) bool) bool {
	for word != 0 {
		bit := bits.Len64(word) - 1
		if !yield(start + bit) {
			return false
		}
		word &^= 1 << bit
	}
	return true
}
