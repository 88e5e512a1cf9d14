package pattern

import (
	"regexp/syntax"
	"slices"
	"sync"
	"unicode"
	"unicode/utf8"
)

// An alphabet sorts characters into classes that one program cannot tell apart, so that a state needs
// one transition for each class rather than for each character.
type alphabet struct {
	ascii   [utf8.RuneSelf]int32
	starts  []rune  // The first character of each run that has one class.
	classes []int32 // The class of each run.
	samples []rune  // A character of each class.
}

// The letters and digits of Python's \w, as ranges.
var unicodeWordRanges = sync.OnceValue(func() []rune { return ranges(`[\pL\pN_]`) })

func ranges(class string) []rune {
	tree, _ := syntax.Parse(class, syntax.Perl) // The classes are this package's own constants.
	return tree.Rune
}

func newAlphabet(program *syntax.Prog, word *syntax.Inst) *alphabet {
	tests := append(distinctTests(program), word, &syntax.Inst{Op: syntax.InstRune1, Rune: []rune{'\n'}})
	a := &alphabet{starts: []rune{0}}
	for _, test := range tests {
		if len(test.Rune) == 1 {
			for r := unicode.SimpleFold(test.Rune[0]); ; r = unicode.SimpleFold(r) {
				if a.starts = append(a.starts, r, r+1); r == test.Rune[0] {
					break
				}
			}
		}
		for pair := range slices.Chunk(test.Rune, 2) {
			a.starts = append(a.starts, pair[0], pair[len(pair)-1]+1)
		}
	}
	slices.Sort(a.starts)
	a.starts = slices.Compact(a.starts)

	classOf := map[string]int32{}
	passed := make([]byte, len(tests)/8+1)
	for _, r := range a.starts {
		clear(passed)
		for i, test := range tests {
			if test.MatchRune(r) {
				passed[i/8] |= 1 << (i % 8)
			}
		}
		class, known := classOf[string(passed)]
		if !known {
			class = int32(len(a.samples))
			classOf[string(passed)] = class
			a.samples = append(a.samples, r)
		}
		a.classes = append(a.classes, class)
	}
	for r := range a.ascii {
		a.ascii[r] = a.class(rune(r))
	}
	return a
}

// A testKey is the same for instructions that were copied from one part of an expression.
type testKey struct {
	ranges *rune
	single rune
	flags  uint32
}

func keyOf(inst *syntax.Inst) testKey {
	if len(inst.Rune) == 1 {
		return testKey{single: inst.Rune[0], flags: inst.Arg}
	}
	return testKey{ranges: &inst.Rune[0]}
}

func distinctTests(program *syntax.Prog) []*syntax.Inst {
	var tests []*syntax.Inst
	seen := map[testKey]bool{}
	for i := range program.Inst {
		if inst := &program.Inst[i]; len(inst.Rune) > 0 && !seen[keyOf(inst)] {
			seen[keyOf(inst)] = true
			tests = append(tests, inst)
		}
	}
	return tests
}

func (a *alphabet) class(r rune) int32 {
	run, exact := slices.BinarySearch(a.starts, r)
	if !exact {
		run--
	}
	return a.classes[run]
}
