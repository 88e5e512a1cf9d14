package syntax

import (
	"errors"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/alecthomas/participle/v2/lexer"
)

// The types of token. The scanner settles from context what each word and dot is, so that the grammar
// chooses every alternative by one token and never backtracks.
const (
	nameToken      lexer.TokenType = iota + 1
	calleeToken                    // A name that "(" follows.
	literalToken                   // A string or a number.
	operatorToken                  // An infix operator.
	connectorToken                 // "," or ";".
	selectorToken                  // "[", or the dot before a field.
	fieldToken
	aggregateToken
	directiveToken // ".decl" and the like, and "import".
	qualifierToken
	prefixToken // A word that is a prefix operator.
	markToken   // Any other punctuation.
)

// tokenTypes tells Participle the names of the token types. It is handed tokens, never text.
type tokenTypes struct{}

func (tokenTypes) Symbols() map[string]lexer.TokenType {
	return map[string]lexer.TokenType{
		"EOF": lexer.EOF, "Name": nameToken, "Callee": calleeToken, "Literal": literalToken,
		"Operator": operatorToken, "Connector": connectorToken, "Selector": selectorToken,
		"Field": fieldToken, "Aggregate": aggregateToken, "Directive": directiveToken,
		"Qualifier": qualifierToken, "Prefix": prefixToken,
	}
}

func (tokenTypes) Lex(string, io.Reader) (lexer.Lexer, error) { return nil, errors.ErrUnsupported }

// A tokenList is the tokens of a source, ending in EOF.
type tokenList []lexer.Token

func (l *tokenList) Next() (lexer.Token, error) {
	if len(*l) == 0 {
		return lexer.EOFToken(lexer.Position{}), nil // A run of whole statements has ended.
	}
	token := (*l)[0]
	*l = (*l)[1:]
	return token, nil
}

// A scanner splits a source into tokens and comments.
type scanner struct {
	source   *Source
	souffle  bool
	rest     string
	at       lexer.Position
	tokens   tokenList
	comments []Comment
	nesting  nesting
}

func scan(source *Source, souffle bool) *scanner {
	s := &scanner{source: source, souffle: souffle, at: lexer.Position{Line: 1, Column: 1}}
	if len(source.Text) > MaxSourceBytes {
		fail(s.pos(s.at), "move long lists of facts into `config`, or split the policy and import the parts",
			"the policy is larger than %d MiB", MaxSourceBytes>>20)
	}
	if strings.HasPrefix(source.Text, "\xff\xfe") || strings.HasPrefix(source.Text, "\xfe\xff") {
		fail(s.pos(s.at), "save it as UTF-8", "the policy is saved as UTF-16")
	}
	s.rest = strings.TrimPrefix(source.Text, "\ufeff")
	s.tokens = make(tokenList, 0, min(len(s.rest)/2, 1<<16))
	s.nesting.levels = []level{{}}
	for s.skipBlanks(); s.rest != ""; s.skipBlanks() {
		s.scanToken()
	}
	s.checkClosed()
	s.tokens = append(s.tokens, lexer.EOFToken(s.at))
	return s
}

func (s *scanner) pos(at lexer.Position) Pos { return Pos{s.source, at.Line, at.Column} }

// take consumes the next n bytes.
func (s *scanner) take(n int) string {
	text := s.rest[:n]
	for i, character := range text {
		switch {
		case character == '\n':
			s.at.Line, s.at.Column = s.at.Line+1, 0
		case character == utf8.RuneError && !strings.HasPrefix(text[i:], "\ufffd"):
			fail(s.pos(s.at), "save the policy as UTF-8", "the text is not valid UTF-8")
		case character == '\r' && !strings.HasPrefix(s.rest[i+1:], "\n") && !strings.HasPrefix(s.rest[i+1:], "\r"):
			// An editor may show a new line here, and then a comment would hide the rules that follow it.
			fail(s.pos(s.at), "save the policy with LF or CRLF line endings", "a line ends in a bare carriage return")
		}
		s.at.Column++
	}
	s.rest, s.at.Offset = s.rest[n:], s.at.Offset+n
	return text
}

func (s *scanner) emit(kind lexer.TokenType, n int) {
	at := s.at
	s.tokens = append(s.tokens, lexer.Token{Type: kind, Pos: at, Value: s.take(n)})
	s.track()
}

func (s *scanner) skipBlanks() {
	for {
		s.take(len(s.rest) - len(trimBlanks(s.rest)))
		length := 0
		switch {
		case strings.HasPrefix(s.rest, "//"):
			line, _, _ := strings.Cut(s.rest, "\n")
			length = len(strings.TrimRight(line, "\r"))
		case strings.HasPrefix(s.rest, "/*"):
			inside, _, closed := strings.Cut(s.rest[2:], "*/")
			if !closed {
				fail(s.pos(s.at), "end it with */", "this comment is never closed")
			}
			length = len(inside) + 4
		default:
			return
		}
		pos := s.pos(s.at)
		s.comments = append(s.comments, Comment{pos, strings.ReplaceAll(s.take(length), "\r\n", "\n")})
	}
}

func (s *scanner) scanToken() {
	if s.souffle && s.scanSouffle() {
		return
	}
	if length := wordLength(s.rest); length > 0 {
		s.emit(s.wordType(s.rest[:length], trimBlanks(s.rest[length:])), length)
		return
	}
	switch first := s.rest[0]; {
	case isDigit(first):
		s.emit(literalToken, numberLength(s.rest))
	case first == '"' || first == '`' && !s.souffle:
		s.emit(literalToken, s.stringLength())
	case first == '.':
		s.scanDot()
	default:
		s.scanPunctuation()
	}
}

func (s *scanner) wordType(word, following string) lexer.TokenType {
	switch {
	case word == "in" && s.afterOperand():
		return operatorToken
	case word == "import" && (strings.HasPrefix(following, `"`) || strings.HasPrefix(following, "`")):
		return directiveToken
	case strings.HasPrefix(following, "("):
		return calleeToken
	}
	return nameToken
}

// scanDot tells apart the dot of a field, of a directive, and at the end of a rule.
func (s *scanner) scanDot() {
	length := wordLength(s.rest[1:])
	word, following := s.rest[1:1+length], trimBlanks(s.rest[1+length:])
	startsRule := strings.HasPrefix(following, "(") || strings.HasPrefix(following, ":-")
	switch {
	case length > 0 && !startsRule && s.afterOperand() && s.touches(s.last()):
		s.emit(selectorToken, 1)
		s.emit(fieldToken, length)
	case word == "decl":
		s.emit(directiveToken, 1+length)
	case isSouffleDirective(word) && !startsRule && wordLength(following) > 0:
		fail(s.pos(s.at), souffleHint, "the directive .%s is Soufflé's, and has no meaning in this policy", word)
	default:
		s.emit(markToken, 1)
	}
}

func (s *scanner) scanPunctuation() {
	pair := s.rest[:min(2, len(s.rest))]
	if hint := foreignOperatorHint(pair); hint != "" {
		fail(s.pos(s.at), hint, "%q is not an operator", pair)
	}
	switch first := s.rest[:1]; {
	case pair == ":-":
		s.emit(markToken, 2)
	case pair == "!=" || pair == "<=" || pair == ">=":
		s.emit(operatorToken, 2)
	case strings.Contains("=<>+-*/%", first):
		s.emit(operatorToken, 1)
	case first == "," || first == ";":
		s.emit(connectorToken, 1)
	case first == "[":
		s.emit(selectorToken, 1)
	case strings.Contains("(){}]:!", first):
		s.emit(markToken, 1)
	default:
		pos := s.pos(s.at)
		character, size := utf8.DecodeRuneInString(s.rest)
		s.take(size)
		fail(pos, strayCharacterHint(character), "unexpected character %q", character)
	}
}

func (s *scanner) last() lexer.Token {
	if len(s.tokens) == 0 {
		return lexer.Token{}
	}
	return s.tokens[len(s.tokens)-1]
}

// touches reports whether nothing lies between a token and the next one.
func (s *scanner) touches(token lexer.Token) bool {
	return token.Pos.Offset+len(token.Value) == s.at.Offset
}

func (s *scanner) afterOperand() bool { return endsOperand(s.last()) }

func endsOperand(token lexer.Token) bool {
	switch token.Type {
	case nameToken, literalToken, fieldToken:
		return true
	}
	return token.Value == ")" || token.Value == "]" || token.Value == "}"
}

func (s *scanner) stringLength() int {
	quote := s.rest[0]
	for i := 1; i < len(s.rest) && (quote == '`' || s.rest[i] != '\n'); i++ {
		if s.rest[i] == quote {
			return i + 1
		}
		if s.rest[i] == '\\' && quote == '"' {
			i++
		}
	}
	fail(s.pos(s.at), "end it with "+string(quote)+"; only a string in backticks can span lines", "this string is never closed")
	return 0
}

func trimBlanks(text string) string {
	return strings.TrimLeftFunc(text, unicode.IsSpace)
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

// wordLength is the length of the name that text starts with, or zero.
func wordLength(text string) int {
	for i, character := range text {
		if character != '_' && !unicode.IsLetter(character) && (i == 0 || !unicode.IsDigit(character)) {
			return i
		}
	}
	return len(text)
}

// numberLength takes in any letters that touch the digits, so that "10k" is one bad number.
func numberLength(text string) int {
	i, fraction := 0, false
	for i < len(text) {
		digitFollows := i+1 < len(text) && isDigit(text[i+1])
		switch b := text[i]; {
		case isDigit(b) || b == '_' || 'a' <= b|0x20 && b|0x20 <= 'z':
		case b == '.' && digitFollows && !fraction:
			fraction = true
		case (b == '-' || b == '+') && digitFollows && text[i-1]|0x20 == 'e' && !strings.HasPrefix(text, "0x"):
		default:
			return i
		}
		i++
	}
	return i
}
