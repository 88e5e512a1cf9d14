package syntax

import (
	"errors"
	"slices"
	"strings"

	"github.com/alecthomas/participle/v2/lexer"

	"github.com/forebear-dev/forebear/datalog/value"
)

// How tightly operators bind, loosest first.
const (
	comparing = iota
	logicalOr
	logicalXor
	logicalAnd
	bitOr
	bitXor
	bitAnd
	shifting
	adding
	multiplying
	prefixing
	raising
	selecting
)

func precedence(operator string) int {
	switch operator {
	case "+", "-":
		return adding
	case "*", "/", "%":
		return multiplying
	case "^":
		return raising
	case "bshl", "bshr", "bshru":
		return shifting
	}
	if i := slices.Index([]string{"lor", "lxor", "land", "bor", "bxor", "band"}, operator); i >= 0 {
		return logicalOr + i
	}
	return comparing
}

const conditionHint = "define a helper relation for the condition, or write it beside the others"

func (b builder) values(terms []*termSyntax) []Expr {
	if len(terms) == 0 {
		return nil
	}
	exprs := make([]Expr, len(terms))
	for i, term := range terms {
		exprs[i] = b.value(term)
	}
	return exprs
}

// value splits a term at its last loosest operator, which makes operators group to the left.
func (b builder) value(term *termSyntax) Expr {
	if term = term.read(); len(term.Operators) == 0 {
		return b.operand(term.First)
	}
	split := 0
	for i, operator := range term.Operators {
		if precedence(operator) <= precedence(term.Operators[split]) {
			split = i
		}
	}
	pos, operator := b.pos(term.First.Pos), term.Operators[split]
	if isComparison(operator) {
		fail(pos, conditionHint, "expected a value, found a comparison")
	}
	if operator == "^" { // It groups to the right, and binds more tightly than a prefix.
		if split = 0; term.First.Prefix != "" && term.First.Prefix != "!" {
			return &Unary{pos, term.First.Prefix, b.value(&termSyntax{nil, term.First.Operand, term.Operators, term.Rest})}
		}
	}
	return &Binary{
		pos, operator,
		b.value(&termSyntax{nil, term.First, term.Operators[:split], term.Rest[:split]}),
		b.value(&termSyntax{nil, term.Rest[split], term.Operators[split+1:], term.Rest[split+1:]}),
	}
}

func (b builder) operand(parsed *operandSyntax) Expr {
	pos := b.pos(parsed.Pos)
	expr := b.primary(pos, parsed)
	for _, selector := range parsed.Selectors {
		if selector.Key != nil {
			expr = &Index{pos, expr, b.value(selector.Key)}
		} else {
			expr = &Index{pos, expr, &Const{b.pos(selector.Pos), value.String(selector.Field)}}
		}
	}
	return expr
}

func (b builder) primary(pos Pos, parsed *operandSyntax) Expr {
	switch {
	case strings.HasPrefix(parsed.Name, "$") || strings.HasPrefix(parsed.Name, "@"):
		return &Call{pos, parsed.Name, nil}
	case parsed.Name != "":
		if constant, ok := namedConstant(parsed.Name); ok && (!b.souffle || parsed.Name != "null") {
			return &Const{pos, constant}
		}
		return &Var{pos, parsed.Name}
	case b.souffle && parsed.Literal != "" && isDigit(parsed.Literal[0]):
		return b.souffleNumber(pos, parsed.Literal)
	case parsed.Literal != "":
		return &Const{pos, b.literal(pos, parsed.Literal)}
	case parsed.Callee != "":
		return &Call{pos, parsed.Callee, b.values(parsed.Args)}
	case parsed.Prefix != "" && parsed.Prefix != "!":
		operand := b.operand(parsed.Operand)
		if number, ok := operand.(*Const); ok && parsed.Prefix == "-" && parsed.Operand.Literal != "" && number.Value.Kind() == value.KindNumber {
			return &Const{pos, value.Subtract(value.Int(0), number.Value)}
		}
		return &Unary{pos, parsed.Prefix, operand}
	case parsed.Group != nil && len(parsed.Group.Rest) == 0:
		return b.value(parsed.Group.First)
	case parsed.Array != nil:
		return &Array{pos, b.values(parsed.Array.Elements)}
	case parsed.Object != nil:
		return b.object(pos, parsed.Object)
	case parsed.Aggregate != nil:
		return b.aggregate(pos, parsed.Aggregate)
	case parsed.Group != nil:
		fail(pos, "write a list in square brackets, as in [\"a\", \"b\"]", "expected one value in these parentheses")
	}
	fail(pos, conditionHint, "expected a value, found a condition")
	return nil
}

func (b builder) object(pos Pos, parsed *objectSyntax) *Object {
	object, seen := &Object{Pos: pos}, map[string]bool{}
	for _, member := range parsed.Members {
		text := b.text(member.Key)
		if seen[text] {
			fail(b.pos(member.Key.Pos), "remove one of them", "the object repeats the key %q", shorten(text))
		}
		seen[text] = true
		object.Keys, object.Values = append(object.Keys, text), append(object.Values, b.value(member.Value))
	}
	return object
}

func (b builder) aggregate(pos Pos, parsed *aggregateSyntax) *Aggregate {
	aggregate := &Aggregate{Pos: pos, Op: parsed.Op}
	if (parsed.Of == nil) != (parsed.Op == "count") {
		fail(pos, "write count : { … } to count rows, or sum x : { … } to add up x", "only count goes without a value before its colon")
	}
	if parsed.Of != nil {
		aggregate.Of = b.value(parsed.Of)
	}
	if parsed.Body != nil {
		aggregate.Body = b.body(parsed.Body)
	} else if atom := b.atom(parsed.Atom); atom != nil {
		aggregate.Body = atom
	} else {
		fail(b.pos(parsed.Atom.Pos), "put the conditions in braces, as in count : { … }", "expected the conditions of %s", parsed.Op)
	}
	return aggregate
}

func namedConstant(name string) (value.Value, bool) {
	switch name {
	case "true", "false":
		return value.Bool(name == "true"), true
	case "null":
		return value.Null(), true
	}
	return value.Absent(), false
}

// text reads a literal that must be a string.
func (b builder) text(token lexer.Token) string {
	pos := b.pos(token.Pos)
	if isDigit(token.Value[0]) {
		fail(pos, "put it in double quotes", "expected a string, found a number")
	}
	return b.literal(pos, token.Value).Text()
}

func (b builder) literal(pos Pos, text string) value.Value {
	if isDigit(text[0]) {
		number, err := value.ParseNumber(text)
		if errors.Is(err, value.ErrNumberRange) {
			fail(pos, "write it as a string if it is an id", "%v", err)
		} else if err != nil {
			fail(pos, "write a number like 12, 0.5 or 1e9, with no unit or separator", "%q is not a number", shorten(text))
		}
		return number
	}
	if inside := text[1 : len(text)-1]; text[0] == '`' || !strings.Contains(inside, `\`) {
		return value.String(strings.ReplaceAll(inside, "\r\n", "\n"))
	}
	if b.souffle {
		return unescapeSouffle(pos, text[1:len(text)-1])
	}
	decoded, err := value.ParseString(strings.ReplaceAll(text, "\t", `\t`))
	if err != nil {
		fail(pos, "strings have JSON's escapes; put a regular expression or a Windows path in backticks, as in `\\d+`",
			"this string has an invalid escape")
	}
	return decoded
}
