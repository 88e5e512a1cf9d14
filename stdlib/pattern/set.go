package pattern

import (
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/coregx/ahocorasick"
)

// Fold gives every case of a letter one form. Two texts that Python's lower or its IGNORECASE makes equal
// are equal after it.
func Fold(text string) []byte {
	folded := make([]byte, len(text))
	var high byte
	for i := range folded {
		b := text[i]
		if high |= b; b-'A' < 26 {
			b += 'a' - 'A'
		}
		folded[i] = b
	}
	if high < utf8.RuneSelf {
		return folded
	}
	folded = folded[:0]
	for _, r := range text {
		if folded = utf8.AppendRune(folded, foldRune(r)); r == 'İ' {
			folded = append(folded, "\u0307"...) // Its lower case keeps the dot.
		}
	}
	return folded
}

func foldRune(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }

// A Group matches a text that contains any of its keywords or matches any of its patterns, ignoring case.
type Group struct {
	Keywords []string   // None may be empty.
	Patterns []*Pattern // From CompilePython.
}

// A Set finds all the groups that match a text. One pass finds every keyword, and the literals without
// which a pattern cannot match; only the patterns that pass that test are run.
type Set struct {
	automaton *ahocorasick.Automaton // Nil if there are no literals.
	longest   int
	triggers  [][]int // For each literal, its members.
	members   []member
	always    []int // The members that have no literal.
}

// A member is one pattern of a group or, if that is nil, its keywords.
type member struct {
	group   int
	pattern *Pattern
}

// NewSet builds a Set, which is safe for concurrent use.
func NewSet(groups []Group) (*Set, error) {
	s, builder, numbers := new(Set), ahocorasick.NewBuilder(), map[string]int{}
	add := func(m member, literals []string) {
		for _, literal := range literals {
			literal = string(Fold(literal))
			if _, known := numbers[literal]; !known {
				numbers[literal], s.longest = len(s.triggers), max(s.longest, len(literal))
				s.triggers = append(s.triggers, nil)
				builder.AddPattern([]byte(literal))
			}
			s.triggers[numbers[literal]] = append(s.triggers[numbers[literal]], len(s.members))
		}
		if m.pattern != nil && len(literals) == 0 {
			s.always = append(s.always, len(s.members))
		}
		s.members = append(s.members, m)
	}
	for number, group := range groups {
		add(member{group: number}, group.Keywords)
		for _, p := range group.Patterns {
			add(member{number, p}, required(p.tree, true))
		}
	}
	var err error
	if len(s.triggers) > 0 {
		s.automaton, err = builder.Build()
	}
	return s, err
}

// Match lists the numbers of the groups that match text, in order.
func (s *Set) Match(text string) []int {
	folded := Fold(text)
	candidates := s.appendTriggered(slices.Clone(s.always), folded)
	if len(candidates) == 0 {
		return nil
	}
	slices.Sort(candidates)
	text = string(folded)
	var groups []int
	for _, number := range slices.Compact(candidates) {
		m := s.members[number]
		if len(groups) > 0 && groups[len(groups)-1] == m.group {
			continue
		}
		if m.pattern == nil || m.pattern.machine().match(text) {
			groups = append(groups, m.group)
		}
	}
	return groups
}

// appendTriggered works through the text in pieces, since the automaton lists every occurrence at once.
func (s *Set) appendTriggered(members []int, text []byte) []int {
	const piece = 4096
	var seen []bool
	for start := 0; s.automaton != nil && start < len(text); start += piece {
		for _, match := range s.automaton.FindAllOverlapping(text[start:min(start+piece+s.longest, len(text))]) {
			if seen == nil {
				seen = make([]bool, len(s.triggers))
			}
			if !seen[match.PatternID] {
				seen[match.PatternID] = true
				members = append(members, s.triggers[match.PatternID]...)
			}
		}
	}
	return members
}
