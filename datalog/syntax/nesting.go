package syntax

import "github.com/alecthomas/participle/v2/lexer"

// Limits on one source. They are checked while scanning, because the parser and everything that walks
// its tree recurse, and Go cannot recover from a stack overflow.
const (
	MaxSourceBytes = 4 << 20
	MaxTokens      = 1_000_000

	// MaxDepth bounds brackets and chains of operators, fields and "!" taken together.
	MaxDepth = 256
)

// nesting follows the brackets that are open.
type nesting struct {
	levels []level // The first stands for the file.
}

// A level is the inside of one bracket: a list of terms, each a chain of operators and operands.
type level struct {
	opener  int  // The bracket's index among the tokens.
	list    bool // Whether it has had more than one term.
	deepest int  // The depth of its deepest finished term.

	links    int   // Operators in the current term.
	inner    int   // The depth of the deepest bracket in the current term.
	keywords []int // Words in the current term that may begin an aggregate.
}

func (l *level) endTerm() {
	l.deepest = max(l.deepest, l.links+l.inner)
	l.links, l.inner, l.keywords = 0, 0, nil
}

func (n *nesting) top() *level { return &n.levels[len(n.levels)-1] }

// track accounts for the newest token.
func (s *scanner) track() {
	index := len(s.tokens) - 1
	token, top := s.tokens[index], s.nesting.top()
	switch text := token.Value; {
	case token.Type == literalToken || token.Type == fieldToken:
	case token.Type == nameToken || token.Type == calleeToken:
		if isAggregate(text) || s.souffle && text == "mean" {
			top.keywords = append(top.keywords, index)
		}
	case text == "(" || text == "[" || text == "{":
		if text == "[" {
			top.links++
		}
		s.nesting.levels = append(s.nesting.levels, level{opener: index})
	case text == ")" || text == "]" || text == "}":
		s.closeBracket(token)
	case token.Type == connectorToken || token.Type == directiveToken || text == ":-" || text == "|" || text == "." && token.Type == markToken:
		top.endTerm()
		top.list = true
	case text == ":":
		s.markAggregate(index)
		top.links++
	default:
		top.links++
	}
	if top = s.nesting.top(); len(s.nesting.levels)+top.links+top.inner > MaxDepth || len(top.keywords) > MaxDepth {
		fail(s.pos(token.Pos), "give its parts names, with variables or helper relations",
			"this is nested or chained more than %d deep", MaxDepth)
	}
	if index >= MaxTokens {
		fail(s.pos(token.Pos), "split the policy and import the parts", "the policy has more than %d words and symbols", MaxTokens)
	}
}

func closerOf(opener string) string {
	switch opener {
	case "(":
		return ")"
	case "[":
		return "]"
	}
	return "}"
}

func (s *scanner) closeBracket(closer lexer.Token) {
	if len(s.nesting.levels) == 1 {
		fail(s.pos(closer.Pos), "remove it, or add the bracket that it should close", "this %q closes nothing", closer.Value)
	}
	closed := s.nesting.top()
	if closerOf(s.tokens[closed.opener].Value) != closer.Value {
		s.checkClosed()
	}
	if last := len(s.tokens) - 1; closer.Value != ")" && s.tokens[last-1].Value == "," && endsOperand(s.tokens[last-2]) {
		s.tokens = append(s.tokens[:last-1], closer) // A list may end in a comma.
	}
	closed.endTerm()
	s.nesting.levels = s.nesting.levels[:len(s.nesting.levels)-1]
	top := s.nesting.top()
	top.inner = max(top.inner, closed.deepest+1)
	if last := len(top.keywords) - 1; last >= 0 && top.keywords[last] == closed.opener-1 && closed.list {
		top.keywords = top.keywords[:last] // max(a, b) is a function.
	}
}

func (s *scanner) checkClosed() {
	if len(s.nesting.levels) > 1 {
		opener := s.tokens[s.nesting.top().opener]
		fail(s.pos(opener.Pos), "add the matching "+closerOf(opener.Value), "this %q is never closed", opener.Value)
	}
}

func isAggregate(word string) bool {
	return word == "count" || word == "sum" || word == "min" || word == "max" || word == "latest"
}

// markAggregate finds the keyword that a colon belongs to. Without a colon, the same word is a name.
func (s *scanner) markAggregate(colon int) {
	top := s.nesting.top()
	if s.inDeclaration() {
		return
	}
	chosen := -1
	for i, index := range top.keywords {
		word, next := s.tokens[index].Value, s.tokens[index+1]
		switch {
		case index > 0 && startsAggregate(s.tokens[index-1], s.tokens[index]):
			// In `sum count : {…}`, count is a variable.
		case word == "count" && index+1 == colon, startsAggregate(s.tokens[index], next),
			word != "count" && (next.Value == "(" || next.Value == "-" || next.Value == "["):
			chosen = i
		}
	}
	if chosen >= 0 {
		s.tokens[top.keywords[chosen]].Type = aggregateToken
		top.keywords = top.keywords[:chosen]
	}
}

// startsAggregate reports whether two tokens in a row can be nothing but a keyword and its operand.
func startsAggregate(word, next lexer.Token) bool {
	return word.Type == nameToken && (isAggregate(word.Value) || word.Value == "mean") &&
		(next.Type == nameToken || next.Type == calleeToken || next.Type == literalToken || next.Type == prefixToken)
}

// inDeclaration reports whether the open bracket holds the columns of a directive.
func (s *scanner) inDeclaration() bool {
	opener := s.nesting.top().opener
	return opener >= 2 && s.tokens[opener-2].Value == ".decl"
}
