package syntax

import (
	"fmt"
	"strings"
	"unicode"
)

// A Source is the text of one policy file, and the name that messages call it by.
type Source struct {
	Name, Text string
}

// A Pos is a place in a Source. Line and Column count from 1; Column counts characters.
type Pos struct {
	Source       *Source
	Line, Column int
}

// Position returns p, which makes every node that embeds a Pos a Node.
func (p Pos) Position() Pos { return p }

// File is the name of the source that p is in.
func (p Pos) File() string {
	if p.Source == nil {
		return ""
	}
	return p.Source.Name
}

// Where is "file:line:column".
func (p Pos) Where() string { return fmt.Sprintf("%s:%d:%d", p.File(), p.Line, p.Column) }

// SourceLine is the whole line that p is on, without its ending.
func (p Pos) SourceLine() string {
	if p.Source == nil {
		return ""
	}
	number := 0
	for line := range strings.Lines(p.Source.Text) {
		if number++; number == p.Line {
			return strings.TrimRight(line, "\r\n")
		}
	}
	return ""
}

// An Error is a fault in a policy, found while reading or compiling it.
type Error struct {
	Pos
	Message, Hint string
}

// Errorf makes an Error at a position.
func Errorf(pos Pos, format string, args ...any) *Error {
	return &Error{Pos: pos, Message: fmt.Sprintf(format, args...)}
}

// WithHint sets the hint and returns e.
func (e *Error) WithHint(format string, args ...any) *Error {
	e.Hint = fmt.Sprintf(format, args...)
	return e
}

// Error is the position and message, then the line with a caret under the place, then the hint.
func (e *Error) Error() string {
	text := e.Where() + ": " + e.Message
	if line := e.SourceLine(); line != "" {
		text += "\n" + excerpt(line, e.Column)
	}
	if e.Hint != "" {
		text += "\nhint: " + e.Hint
	}
	return text
}

// excerpt shows the part of a line around a column, with a space for anything that a terminal might obey.
func excerpt(line string, column int) string {
	const margin = 100
	characters := []rune(line)
	caret := min(max(column-1, 0), len(characters))
	start := max(caret-margin, 0)
	shown := characters[start:min(caret+margin, len(characters))]
	for i, character := range shown {
		if !unicode.IsPrint(character) {
			shown[i] = ' '
		}
	}
	return "    " + string(shown) + "\n    " + strings.Repeat(" ", caret-start) + "^"
}
