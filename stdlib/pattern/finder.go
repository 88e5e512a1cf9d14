package pattern

import (
	"errors"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"
)

// A Finder says where an expression in Go's syntax matches, which takes package regexp. The DFA first
// rules out texts with no match.
type Finder struct {
	pattern *Pattern
	first   *regexp.Regexp
	later   *regexp.Regexp // Skips one character, which gives ^ and \b their context in the middle of a text.
}

// NewFinder compiles an expression.
func NewFinder(expression string) (*Finder, error) {
	pattern, err := Compile(expression)
	if err != nil {
		return nil, err
	}
	f := &Finder{pattern: pattern}
	if f.first, err = regexp.Compile(expression); err == nil {
		f.later, err = regexp.Compile(`(?s:.)(` + expression + `)`)
	}
	return f, describe(err)
}

// Groups is the first match and then each of its groups, or nil.
func (f *Finder) Groups(text string) []string {
	if !f.pattern.Match(text) {
		return nil
	}
	return f.first.FindStringSubmatch(text)
}

// All lists the matches that are not empty and do not overlap. Finding each can mean reading far past
// it, as with `a.*z|a`, so All gives up once it has read the text several times over.
func (f *Finder) All(text string) ([]string, error) {
	const passes, slack = 8, 1 << 16
	if !f.pattern.Match(text) {
		return nil, nil
	}
	var matches []string
	reader := &meteredReader{left: passes*len(text) + slack}
	for found := f.first.FindStringIndex(text); found != nil; {
		start, end := found[0], found[1]
		_, width := utf8.DecodeLastRuneInString(text[:end])
		from := end - width
		if start == end {
			from = end
		} else {
			matches = append(matches, text[start:end])
		}
		reader.Reset(text[from:])
		if found = f.later.FindReaderSubmatchIndex(reader); reader.left < 0 {
			return nil, errors.New("finding every match would take too long")
		} else if found != nil {
			found = []int{from + found[2], from + found[3]}
		}
	}
	return matches, nil
}

type meteredReader struct {
	strings.Reader
	left int
}

func (r *meteredReader) ReadRune() (rune, int, error) {
	if r.left--; r.left < 0 {
		return 0, 0, io.EOF
	}
	return r.Reader.ReadRune()
}
