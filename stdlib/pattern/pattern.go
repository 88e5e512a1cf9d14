// Package pattern searches text for regular expressions, in linear time and at a few nanoseconds a byte.
//
// Package regexp/syntax parses and compiles them. They then run as a DFA of our own, for two reasons: a check
// cannot afford regexp's cost for each byte, and constitutions need Python's Unicode word boundaries and long
// repeats, which regexp and the ports of RE2 lack. The engines that have those backtrack.
package pattern

import (
	"errors"
	"fmt"
	"regexp/syntax"
	"slices"
	"strings"
	"sync"
)

// The limits on one expression: its text, and its size once repeats are written out.
const (
	MaxBytes = 16 << 10
	maxSize  = 100_000
)

var errTooLarge = errors.New("the pattern is too large")

// A Pattern is a compiled expression. It is safe for concurrent use.
type Pattern struct {
	tree     *syntax.Regexp
	literals []string // A match contains one of these. Empty if there is no such short list.
	machine  func() *machine
}

// Compile reads an expression in Go's syntax (RE2).
func Compile(expression string) (*Pattern, error) {
	if len(expression) > MaxBytes {
		return nil, errTooLarge
	}
	tree, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		return nil, describe(err)
	}
	return newPattern(tree, false)
}

// describe leaves out the quoted expression, which may have come from a call's arguments.
func describe(err error) error {
	if fault, ok := errors.AsType[*syntax.Error](err); ok {
		return errors.New(string(fault.Code))
	}
	return err
}

// Lazy compiles one of this program's own expressions on first use.
func Lazy(expression string) func() *Pattern {
	return sync.OnceValue(func() *Pattern {
		p, err := Compile(expression)
		if err != nil {
			panic(fmt.Sprintf("pattern %q: %v", expression, err))
		}
		return p
	})
}

func newPattern(tree *syntax.Regexp, unicodeWords bool) (*Pattern, error) {
	if size(tree) > maxSize {
		return nil, errTooLarge
	}
	const fewEnoughToSearchInTurn = 4
	p := &Pattern{tree: tree}
	if literals := required(tree, false); len(literals) <= fewEnoughToSearchInTurn {
		p.literals = literals
	}
	p.machine = sync.OnceValue(func() *machine { return newMachine(tree, unicodeWords) })
	return p, nil
}

// size is about the number of instructions that tree compiles to, and stops counting past maxSize.
func size(tree *syntax.Regexp) int {
	total := 0
	if tree.Op == syntax.OpLiteral {
		total = len(tree.Rune)
	}
	for _, sub := range tree.Sub {
		total += size(sub)
	}
	if tree.Op == syntax.OpRepeat {
		total *= max(tree.Min, tree.Max, 1)
	}
	return min(total+1, maxSize+1)
}

// Match reports whether the pattern matches anywhere in text.
func (p *Pattern) Match(text string) bool {
	if len(p.literals) > 0 && !slices.ContainsFunc(p.literals, func(literal string) bool { return strings.Contains(text, literal) }) {
		return false
	}
	return p.machine().match(text)
}
