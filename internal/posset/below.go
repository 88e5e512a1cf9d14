package posset

// Below is the positions of s that are less than n. It copies one path and shares every other subtree with
// s, so what is remembered of those still serves.
func (s Set) Below(n int) Set {
	if n > s.Max() {
		return s
	}
	at := int32(n / WordSize)
	last := s.word(at) & (1<<(n%WordSize) - 1)
	if last != 0 {
		return Set{tree: s.tree.before(at), last: last, at: at}
	}
	for highest := range s.tree.before(at).descending(0) {
		at = int32(highest / WordSize)
		return Set{tree: s.tree.before(at), last: s.word(at), at: at}
	}
	return Set{}
}

// before is t with only the words numbered below at.
func (t *Tree) before(at int32) *Tree {
	switch {
	case t == nil || at >= t.span():
		return t
	case at == 0:
		return nil
	case t.height == 0:
		words := t.words
		clear(words[at:])
		return leaf(words)
	}
	children, i := t.children, slot(at, t.height)
	children[i] = children[i].before(at % (t.span() / Fanout))
	clear(children[i+1:])
	return branch(children, t.height)
}
