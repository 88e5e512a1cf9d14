package syntax

import (
	"cmp"
	"slices"

	"github.com/alecthomas/participle/v2/lexer"
)

// A Token is one word, symbol or comment, spelled as in the source.
type Token struct {
	Pos
	Kind TokenKind
	Text string
}

// A TokenKind is what a Token means where it stands.
type TokenKind uint8

// The kinds of token.
const (
	TokenMark     TokenKind = iota // Punctuation of no other kind.
	TokenOperand                   // A name, a literal or a field.
	TokenCallee                    // A name that "(" follows.
	TokenOperator                  // An infix operator, or a minus sign.
	TokenSelector                  // "[", or the dot before a field.
	TokenAggregate
	TokenDirective
	TokenComment
)

// Tokens lists a source's tokens and comments in order, without the comma that may end a list. Its error
// is an *Error.
func Tokens(source *Source) (tokens []Token, err error) {
	defer Catch(&err)
	kinds := map[lexer.TokenType]TokenKind{
		nameToken: TokenOperand, literalToken: TokenOperand, fieldToken: TokenOperand, calleeToken: TokenCallee,
		operatorToken: TokenOperator, selectorToken: TokenSelector, aggregateToken: TokenAggregate, directiveToken: TokenDirective,
	}
	scanned := scan(source, false)
	for _, token := range scanned.tokens[:len(scanned.tokens)-1] {
		tokens = append(tokens, Token{scanned.pos(token.Pos), kinds[token.Type], token.Value})
	}
	for _, comment := range scanned.comments {
		tokens = append(tokens, Token{comment.Pos, TokenComment, comment.Text})
	}
	slices.SortFunc(tokens, func(a, b Token) int { return cmp.Or(a.Line-b.Line, a.Column-b.Column) })
	return tokens, nil
}
