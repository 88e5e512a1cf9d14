package syntax

import (
	"github.com/alecthomas/participle/v2"
	"github.com/alecthomas/participle/v2/lexer"
)

// A plainTerm is a term with nothing nested in it, such as !call("pay", p) or p.amount > 100. Most are,
// and Participle's reflection would spend on them most of the time that a long policy takes to compile.
// Anything else, and every fault, is left to the grammar.
type plainTerm struct{ term termSyntax }

func (t *termSyntax) read() *termSyntax {
	if t.Plain != nil {
		return &t.Plain.term
	}
	return t
}

// Parse implements participle.Parseable.
func (p *plainTerm) Parse(tokens *lexer.PeekingLexer) error {
	start, term := tokens.MakeCheckpoint(), &p.term
	term.First = plainCondition(tokens)
	for last := term.First; last != nil; term.Rest = append(term.Rest, last) {
		if tokens.Peek().Type != operatorToken {
			return nil
		}
		term.Operators = append(term.Operators, tokens.Next().Value)
		last = plainValue(tokens)
	}
	tokens.LoadCheckpoint(start)
	return participle.NextMatch
}

// plainCondition reads a plainValue or a call on some, perhaps after a "!". Otherwise it is nil.
func plainCondition(tokens *lexer.PeekingLexer) *operandSyntax {
	switch token := tokens.Peek(); {
	case token.Value == "!":
		tokens.Next()
		if negated := plainCondition(tokens); negated != nil {
			return &operandSyntax{Pos: token.Pos, Prefix: "!", Operand: negated}
		}
	case token.Type == calleeToken:
		call := &operandSyntax{Pos: token.Pos, Callee: tokens.Next().Value}
		for mark := tokens.Next().Value; mark == "," || mark == "(" && call.Args == nil; {
			arg := plainValue(tokens)
			if arg == nil {
				break
			}
			call.Args = append(call.Args, &termSyntax{First: arg})
			if mark = tokens.Next().Value; mark == ")" && tokens.Peek().Type != selectorToken {
				return call
			}
		}
	default:
		return plainValue(tokens)
	}
	return nil
}

// plainValue reads a name or a literal, and any fields after it. Otherwise it is nil.
func plainValue(tokens *lexer.PeekingLexer) *operandSyntax {
	token := tokens.Next()
	operand := &operandSyntax{Pos: token.Pos}
	switch token.Type {
	case nameToken:
		operand.Name = token.Value
	case literalToken:
		operand.Literal = token.Value
	default:
		return nil
	}
	for tokens.Peek().Type == selectorToken {
		if tokens.Next().Value != "." {
			return nil
		}
		field := tokens.Next()
		operand.Selectors = append(operand.Selectors, &selectorSyntax{Pos: field.Pos, Field: field.Value})
	}
	return operand
}
