package syntax

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/alecthomas/participle/v2/lexer"
)

const souffleHint = "Soufflé's syntax is read only in a SASY policy: one that defines IsAuthorized or includes common_policy.dl"

const ruleHint = "a rule looks like: deny(\"reason\") :- call(\"pay\", p), p.amount > 100."

// unexpected words the error for a token that the grammar has no place for. Participle's own message
// names Go types.
func (s *scanner) unexpected(at lexer.Position) *Error {
	index, _ := slices.BinarySearchFunc(s.tokens, at.Offset, func(token lexer.Token, offset int) int {
		return token.Pos.Offset - offset
	})
	found, previous := s.tokens[index], lexer.Token{}
	if index > 0 {
		previous = s.tokens[index-1]
	}
	pos, opener := s.pos(found.Pos), s.enclosingBracket(index)
	if found.EOF() && index > 0 {
		pos = s.endOf(previous)
	}
	startsLine := found.EOF() || found.Pos.Line > previous.Pos.Line
	fault := Errorf(pos, "unexpected %s", describe(found))
	switch {
	case found.Value == "." && !endsOperand(previous) && s.tokens[index+1].Pos.Offset == at.Offset+1 && !s.tokens[index+1].EOF():
		return Errorf(pos, "there is no directive %q", "."+shorten(s.tokens[index+1].Value)).
			WithHint("declare a relation with .decl, and leave a space after a rule's final dot")
	case previous.Value == "not" || previous.Value == "NOT":
		return fault.WithHint("write ! for \"not\", as in !approved(id) or !(x in list)")
	case slices.Contains([]string{"and", "or", "not", "if"}, strings.ToLower(found.Value)):
		return fault.WithHint("write :- for \"if\", a comma for \"and\", a semicolon for \"or\" and ! for \"not\"")
	case found.Value == ":" || opener == "{" && found.Type == nameToken && !endsOperand(previous):
		return fault.WithHint("a rule is head :- body, an aggregate n = count : { … } or t = sum x : { … }, and an object {\"key\": value}")
	case previous.Type == directiveToken:
		return fault.WithHint("write .decl name(column: type, …) or import \"path\"")
	case previous.Type == operatorToken || previous.Type == connectorToken || previous.Value == ":-" || previous.Value == "!":
		return Errorf(pos, "expected a condition or a value after %q, found %s", previous.Value, describe(found)).
			WithHint("add what is missing, or remove the %q", previous.Value)
	case endsOperand(previous) && opener != "":
		return Errorf(pos, "expected \",\" or %q, found %s", closerOf(opener), describe(found)).
			WithHint("put a comma between items, and text in double quotes")
	case found.Value == ":-":
		return fault.WithHint("the rule before this one may lack its final dot")
	case endsOperand(previous) && startsLine:
		return Errorf(s.endOf(previous), "expected \".\" or \",\", found %s", describe(found)).
			WithHint("end each rule with a dot, and put a comma between its conditions")
	case endsOperand(previous):
		return fault.WithHint("put a comma between conditions, and end each rule with a dot")
	}
	return fault.WithHint(ruleHint)
}

// enclosingBracket is the innermost bracket that is open at a token, or "".
func (s *scanner) enclosingBracket(index int) string {
	closed := 0
	for _, token := range slices.Backward(s.tokens[:index]) {
		switch token.Value {
		case ")", "]", "}":
			closed++
		case "(", "[", "{":
			if closed--; closed < 0 {
				return token.Value
			}
		}
	}
	return ""
}

func (s *scanner) endOf(token lexer.Token) Pos {
	token.Pos.Advance(token.Value)
	return s.pos(token.Pos)
}

func describe(token lexer.Token) string {
	switch {
	case token.EOF():
		return "end of text"
	case token.Type == literalToken && !isDigit(token.Value[0]):
		return "string"
	}
	return fmt.Sprintf("%q", shorten(token.Value))
}

func shorten(text string) string {
	const longest = 40
	if utf8.RuneCountInString(text) <= longest {
		return text
	}
	return string([]rune(text)[:longest]) + "…"
}

// foreignOperatorHint says what to write for another language's operator, and is "" for any other text.
func foreignOperatorHint(text string) string {
	switch text {
	case "==":
		return "write = to compare"
	case "&&":
		return "write a comma for \"and\""
	case "||":
		return "write a semicolon for \"or\""
	case "<>", `\=`:
		return "write != for \"differs from\""
	case "=<":
		return "write <= for \"at most\""
	case "=>":
		return "write >= for \"at least\", or head :- body for a rule"
	case ":=":
		return "write = to bind a variable, or :- between a rule's head and body"
	}
	return ""
}

func strayCharacterHint(character rune) string {
	switch character {
	case '\'', '‘', '’', '“', '”':
		return "put text in straight double quotes, or in backticks"
	case '#':
		return "a comment starts with //, and import \"./file.dl\" uses another file"
	case '@', '$', '^':
		return souffleHint
	case 0:
		return "save the policy as UTF-8"
	}
	return "remove it, or put it in a string"
}
