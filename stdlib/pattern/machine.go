package pattern

import (
	"encoding/binary"
	"regexp/syntax"
	"slices"
	"sync"
	"sync/atomic"
	"unicode/utf8"
)

// maxStateBytes bounds the states that one machine keeps. Past it they are dropped and built again, so
// the worst text costs one step of the program for each character.
const maxStateBytes = 1 << 20

// A machine is a DFA whose states are built when a text first reaches them. Searches follow transitions
// without locking; only building one takes the lock.
type machine struct {
	program  *syntax.Prog
	word     *syntax.Inst // Matches the characters of a word.
	alphabet *alphabet
	tail     []bool    // The instructions of the repeat that ends the pattern, as in `x.{2000}`.
	opens    [256]bool // The bytes at which a match can begin.
	start    atomic.Pointer[state]

	mu      sync.Mutex
	states  map[string]*state
	bytes   int
	visited []uint32 // The last round in which each instruction was reached.
	round   uint32
}

// A state is every partial match that is alive between two characters.
type state struct {
	next    []atomic.Pointer[state] // By class. The last is for the end of the text.
	threads []uint32                // Instructions, before their empty transitions are followed.
	before  rune                    // Stands for the previous character: -1 for none, or a newline, letter or space.
}

var matched = new(state)

func newMachine(tree *syntax.Regexp, unicodeWords bool) *machine {
	program, _ := syntax.Compile(withShortestEnding(tree).Simplify()) // It has no failing path.
	m := &machine{program: program, visited: make([]uint32, len(program.Inst))}
	m.word = &syntax.Inst{Op: syntax.InstRune, Rune: []rune("09AZ__az")}
	if unicodeWords && slices.ContainsFunc(program.Inst, testsWordBoundary) {
		m.word.Rune = unicodeWordRanges()
	}
	m.alphabet = newAlphabet(program, m.word)
	m.findTail()
	m.findOpenings()
	m.reset()
	return m
}

func testsWordBoundary(inst syntax.Inst) bool {
	return inst.Op == syntax.InstEmptyWidth && syntax.EmptyOp(inst.Arg)&(syntax.EmptyWordBoundary|syntax.EmptyNoWordBoundary) != 0
}

// withShortestEnding cuts a final repeat to its minimum, which finds a match in the same texts.
func withShortestEnding(tree *syntax.Regexp) *syntax.Regexp {
	cut := *tree
	switch tree.Op {
	case syntax.OpCapture:
		return withShortestEnding(tree.Sub[0])
	case syntax.OpRepeat:
		cut.Max = cut.Min
	case syntax.OpConcat:
		last := len(tree.Sub) - 1
		cut.Sub = append(slices.Clone(tree.Sub[:last]), withShortestEnding(tree.Sub[last]))
	default:
	}
	return &cut
}

// findTail marks the run of like instructions that leads straight to the match. Of the threads in it only
// the furthest matters, which keeps states small however long the repeat is.
func (m *machine) findTail() {
	insts := m.program.Inst
	m.tail = make([]bool, len(insts))
	last := len(insts) - 2 // The compiler puts the match at the end.
	for pc := last; pc > 0 && len(insts[pc].Rune) > 0 && int(insts[pc].Out) == pc+1 && keyOf(&insts[pc]) == keyOf(&insts[last]); pc-- {
		m.tail[pc] = true
	}
}

func (m *machine) findOpenings() {
	const anywhere = ^syntax.EmptyOp(0)
	first, empty := m.follow(nil, anywhere)
	for b := range m.opens {
		m.opens[b] = empty || b >= utf8.RuneSelf ||
			slices.ContainsFunc(first, func(pc uint32) bool { return m.program.Inst[pc].MatchRune(rune(b)) })
	}
}

func (m *machine) reset() {
	m.states, m.bytes = map[string]*state{}, 0
	m.start.Store(m.intern(nil, -1))
}

func (m *machine) match(text string) bool {
	s := m.start.Load()
	for i := 0; i < len(text); {
		// With nothing alive, only the last of a run of bytes that open no match affects the state.
		if len(s.threads) == 0 && !m.opens[text[i]] {
			for i+1 < len(text) && !m.opens[text[i+1]] {
				i++
			}
		}
		var class int32
		if b := text[i]; b < utf8.RuneSelf {
			class = m.alphabet.ascii[b]
			i++
		} else {
			r, width := utf8.DecodeRuneInString(text[i:])
			class = m.alphabet.class(r)
			i += width
		}
		next := s.next[class].Load()
		if next == nil {
			next = m.build(s, int(class))
		}
		if s = next; s == matched {
			return true
		}
	}
	end := len(s.next) - 1
	if next := s.next[end].Load(); next != nil {
		return next == matched
	}
	return m.build(s, end) == matched
}

// build makes the transition from a state on one class.
func (m *machine) build(from *state, class int) *state {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.bytes > maxStateBytes {
		m.reset()
	}
	r, kind := rune(-1), rune(-1)
	if class < len(m.alphabet.samples) {
		r = m.alphabet.samples[class]
		kind = m.kindOf(r)
	}
	to := matched
	if waiting, done := m.follow(from.threads, syntax.EmptyOpContext(from.before, kind)); !done {
		to = m.intern(m.advance(waiting, r), kind)
	}
	from.next[class].Store(to)
	return to
}

func (m *machine) kindOf(r rune) rune {
	switch {
	case r == '\n':
		return r
	case m.word.MatchRune(r):
		return 'a'
	}
	return ' '
}

// follow takes every empty transition that the place allows, from the threads and from a new one at the
// start. It gives the instructions that wait for a character, and whether any thread has matched.
func (m *machine) follow(threads []uint32, place syntax.EmptyOp) (waiting []uint32, done bool) {
	if m.round++; m.round == 0 {
		clear(m.visited)
		m.round++
	}
	stack := append(slices.Clone(threads), uint32(m.program.Start))
	for len(stack) > 0 {
		pc := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		if m.visited[pc] == m.round {
			continue
		}
		m.visited[pc] = m.round
		switch inst := &m.program.Inst[pc]; inst.Op {
		case syntax.InstMatch:
			return nil, true
		case syntax.InstAlt, syntax.InstAltMatch:
			stack = append(stack, inst.Out, inst.Arg)
		case syntax.InstCapture, syntax.InstNop:
			stack = append(stack, inst.Out)
		case syntax.InstEmptyWidth:
			if syntax.EmptyOp(inst.Arg)&^place == 0 {
				stack = append(stack, inst.Out)
			}
		case syntax.InstFail:
		default:
			waiting = append(waiting, pc)
		}
	}
	return waiting, false
}

// advance moves the waiting instructions over one character.
func (m *machine) advance(waiting []uint32, r rune) []uint32 {
	threads, furthest := waiting[:0], uint32(0)
	for _, pc := range waiting {
		switch inst := &m.program.Inst[pc]; {
		case !inst.MatchRune(r):
		case m.tail[pc]:
			furthest = max(furthest, inst.Out)
		default:
			threads = append(threads, inst.Out)
		}
	}
	if furthest > 0 {
		threads = append(threads, furthest)
	}
	slices.Sort(threads)
	return slices.Compact(threads)
}

func (m *machine) intern(threads []uint32, before rune) *state {
	key := append(make([]byte, 0, 1+4*len(threads)), byte(before))
	for _, pc := range threads {
		key = binary.LittleEndian.AppendUint32(key, pc)
	}
	s := m.states[string(key)]
	if s == nil {
		const overhead = 100
		s = &state{next: make([]atomic.Pointer[state], len(m.alphabet.samples)+1), threads: slices.Clone(threads), before: before}
		m.states[string(key)] = s
		m.bytes += overhead + 2*len(key) + 8*len(s.next)
	}
	return s
}
