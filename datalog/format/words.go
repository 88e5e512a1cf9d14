package format

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/forebear-dev/forebear/datalog/syntax"
)

// A word is a token, with what goes before it.
type word struct {
	syntax.Token
	breaks  int  // Line breaks before it: 2 leaves a blank line.
	spaced  bool // A space goes before it, if no break does.
	gap     int  // The spaces that the author put before it.
	depth   int  // The brackets around it. A bracket is outside itself.
	between bool // It starts a statement, or is a comment outside any.
}

func (w word) opens() bool  { return w.Text == "(" || w.Text == "[" || w.Text == "{" }
func (w word) closes() bool { return w.Text == ")" || w.Text == "]" || w.Text == "}" }

// A bracket is what spacing needs to know of one that is open.
type bracket struct {
	conditions bool // It is an aggregate's braces.
	list       bool // It is an array or an object.
	aggregates int  // Those in it that have yet to reach their colon.
}

// A spacer decides where spaces go, a token at a time.
type spacer struct {
	brackets   []bracket
	glued      bool // The last token takes no space after it.
	operand    bool // The last token ends a value.
	afterColon bool // The last token is an aggregate's colon.
}

var returns = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("\r+\n") })

func wordsOf(tokens []syntax.Token, file *syntax.File) []word {
	starts := statementStarts(file)
	s := spacer{brackets: []bracket{{}}}
	words := make([]word, 0, len(tokens))
	code := -1 // The last word that is not a comment.
	line, column, inFact := 1, 1, false
	for _, token := range tokens {
		w := word{Token: token, breaks: min(token.Line-line, 2)}
		if token.Line == line {
			w.gap = token.Column - column
		}
		line, column = token.Line+strings.Count(token.Text, "\n"), columnAfter(token.Column, token.Text)
		if token.Kind == syntax.TokenComment {
			w.Text, w.spaced, w.depth = strings.TrimRightFunc(w.Text, unicode.IsSpace), true, len(s.brackets)-1
			w.Text, w.between = returns().ReplaceAllString(w.Text, "\n"), true
			words = append(words, w)
			continue
		}
		w.Text = strings.ReplaceAll(w.Text, "\r\n", "\n")
		isFact, starting := starts[token.Pos]
		if w.between = starting; starting {
			if code >= 0 && (!isFact || !inFact) && !breaksIn(words[code+1:]) {
				w.breaks = max(w.breaks, 1)
			}
			inFact, s.operand = isFact, false
		}
		for i := code + 1; i < len(words); i++ {
			words[i].between = starting
		}
		if w.closes() && s.top().list && w.breaks > 0 && !words[code].opens() {
			if code+1 < len(words) {
				words[code+1].gap-- // The scanner dropped the comma, but counted its column.
			}
			words = slices.Insert(words, code+1, word{Text: ",", depth: len(s.brackets) - 1})
		}
		s.place(&w)
		w.spaced = w.spaced || code < len(words)-1 && words[len(words)-1].Kind == syntax.TokenComment && !isTight(w)
		code, words = len(words), append(words, w)
	}
	return words
}

// columnAfter is where text ends, if it starts at a column.
func columnAfter(column int, text string) int {
	if last := strings.LastIndexByte(text, '\n'); last >= 0 {
		column, text = 1, text[last+1:]
	}
	return column + utf8.RuneCountInString(text)
}

func breaksIn(words []word) bool {
	return slices.ContainsFunc(words, func(w word) bool { return w.breaks > 0 })
}

// statementStarts has the position of each statement, and whether it is a fact.
func statementStarts(file *syntax.File) map[syntax.Pos]bool {
	starts := map[syntax.Pos]bool{}
	for _, imported := range file.Imports {
		starts[imported.Pos] = false
	}
	for _, decl := range file.Decls {
		starts[decl.Pos] = false
	}
	for _, rule := range file.Rules {
		starts[rule.Pos] = rule.Body == nil
	}
	return starts
}

func isTight(w word) bool {
	return w.Text == "," || w.Text == ";" || w.Text == "." || w.Text == ")" || w.Text == "]"
}

func (s *spacer) top() *bracket { return &s.brackets[len(s.brackets)-1] }

func (s *spacer) place(w *word) {
	w.spaced, w.depth = !s.glued && !isTight(*w), len(s.brackets)-1
	glued, afterColon := w.Kind == syntax.TokenCallee || w.Kind == syntax.TokenSelector || w.Text == "!", false
	switch {
	case w.opens():
		index := w.Text == "[" && s.operand
		opened := bracket{conditions: w.Text == "{" && s.afterColon}
		opened.list = w.Text != "(" && !index && !opened.conditions
		s.brackets, glued = append(s.brackets, opened), !opened.conditions
		w.spaced = w.spaced && !index
	case w.closes():
		w.spaced, w.depth = s.top().conditions, w.depth-1
		s.brackets = s.brackets[:len(s.brackets)-1]
	case w.Kind == syntax.TokenAggregate:
		s.top().aggregates++
	case w.Text == ":":
		afterColon = s.top().aggregates > 0
		w.spaced, s.top().aggregates = afterColon, max(s.top().aggregates-1, 0)
	case w.Text == "-":
		glued = !s.operand
	}
	s.glued, s.afterColon, s.operand = glued, afterColon, w.Kind == syntax.TokenOperand || w.closes()
}
