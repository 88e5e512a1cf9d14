package format

import (
	"strings"
	"unicode/utf8"

	"github.com/forebear-dev/forebear/datalog/syntax"
)

const (
	indentWidth = 4
	maxWidth    = 120
)

// A line is a run of words with no break between them.
type line struct {
	indent int
	words  []word
	pads   map[int]int // Extra spaces before a word, by its index.
}

func width(words []word) (total int) {
	for i, w := range words {
		if i > 0 && w.spaced {
			total++
		}
		total += utf8.RuneCountInString(w.Text)
	}
	return total
}

// An opening is where the lines within an open bracket start, and where its closer does.
type opening struct {
	inside, closer int
	block          bool // The bracket ends its line.
}

func layOut(words []word) []line {
	var lines []line
	var open []opening
	column := 0
	for i := range words {
		w := &words[i]
		if i > 0 && w.breaks == 0 && mustBreak(words, i, column) {
			w.breaks = 1
		}
		if i == 0 || w.breaks > 0 {
			column = indentOf(*w, open)
			lines = append(lines, line{indent: column, pads: map[int]int{}})
		} else if w.spaced {
			column++
		}
		current := &lines[len(lines)-1]
		current.words = append(current.words, *w)
		column += utf8.RuneCountInString(w.Text)
		switch {
		case w.closes():
			open = open[:len(open)-1]
		case !w.opens():
		case words[i+1].breaks > 0 || words[i+1].Kind == syntax.TokenComment:
			open = append(open, opening{current.indent + indentWidth, current.indent, true})
		case words[i+1].spaced:
			open = append(open, opening{column + 1, current.indent, false})
		default:
			open = append(open, opening{column, current.indent, false})
		}
	}
	align(lines, arrowOf)
	align(lines, commentOf)
	return lines
}

func indentOf(w word, open []opening) int {
	switch {
	case w.closes(), w.Text == ";" && len(open) > 0 && open[len(open)-1].block:
		return open[len(open)-1].closer
	case len(open) > 0:
		return open[len(open)-1].inside
	case w.between:
		return 0
	}
	return indentWidth
}

// mustBreak reports whether a line would grow too long without a break before a word. After the head, that
// is if the rest of the line does not fit; after a condition or a fact, if the next one does not.
func mustBreak(words []word, i, column int) bool {
	last := words[i-1]
	if last.depth > 0 || words[i].Kind == syntax.TokenComment || last.Text != ":-" && !separates(last) && !words[i].between {
		return false
	}
	end := i + 1
	for end < len(words) && words[end].breaks == 0 && words[end].Kind != syntax.TokenComment && !words[end].between &&
		(last.Text == ":-" || !separates(words[end-1])) {
		end++
	}
	return column+1+width(words[i:end]) > maxWidth
}

func separates(w word) bool { return w.depth == 0 && (w.Text == "," || w.Text == ";") }

// arrowOf is the index of the ":-" in a line that is one whole rule, or else zero.
func arrowOf(l line) int {
	arrow := 0
	for i, w := range l.words {
		if w.Text == ":-" && l.words[0].between {
			arrow = i
		}
		if w.Text == "." && w.Kind == syntax.TokenMark {
			return arrow
		}
	}
	return 0
}

// commentOf is the index of the comment that follows a line's code, or else zero.
func commentOf(l line) int {
	if last := len(l.words) - 1; l.words[last].Kind == syntax.TokenComment {
		return last
	}
	return 0
}

// align lines up one word of neighbouring lines, if the author had padded any of them.
func align(lines []line, find func(line) int) {
	for start := 0; start < len(lines); {
		end, widest, padded := start, 0, false
		for ; end < len(lines) && find(lines[end]) > 0 && (end == start || lines[end].words[0].breaks == 1); end++ {
			at := find(lines[end])
			widest, padded = max(widest, lines[end].before(at)), padded || lines[end].words[at].gap > 1
		}
		for _, l := range lines[start:end] {
			if padded {
				l.pads[find(l)] = widest - l.before(find(l))
			}
		}
		start = max(end, start+1)
	}
}

// before is the width of the line up to a word.
func (l line) before(index int) int {
	total := l.indent + width(l.words[:index])
	for _, pad := range l.pads {
		total += pad
	}
	return total
}

func render(lines []line) string {
	var text strings.Builder
	for number, l := range lines {
		if number > 0 && l.words[0].breaks > 1 {
			text.WriteByte('\n')
		}
		text.WriteString(strings.Repeat(" ", l.indent))
		for i, w := range l.words {
			if i > 0 && w.spaced {
				text.WriteString(strings.Repeat(" ", 1+l.pads[i]))
			}
			text.WriteString(w.Text)
		}
		text.WriteByte('\n')
	}
	return text.String()
}
