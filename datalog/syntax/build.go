package syntax

import (
	"slices"

	"github.com/alecthomas/participle/v2/lexer"
)

// A builder turns what the grammar matched into statements and conditions.
type builder struct {
	source  *Source
	souffle bool
}

func (b builder) pos(at lexer.Position) Pos { return Pos{b.source, at.Line, at.Column} }

func (b builder) file(parsed *fileSyntax) *File {
	file := &File{Source: b.source}
	for _, statement := range parsed.Statements {
		pos := b.pos(statement.Pos)
		switch {
		case statement.Import != nil:
			file.Imports = append(file.Imports, &Import{pos, b.text(*statement.Import)})
		case statement.Decl != nil:
			columns := b.columns(statement.Decl.Columns)
			for _, name := range statement.Decl.Names {
				file.Decls = append(file.Decls, &Decl{pos, name, columns, statement.Decl.Qualifiers})
			}
		case statement.Souffle != nil:
			b.souffleStatement(file, pos, statement.Souffle)
		default:
			file.Rules = append(file.Rules, b.rules(pos, statement.Rule)...)
		}
	}
	return file
}

func (b builder) columns(parsed []*columnSyntax) []Column {
	var columns []Column
	for _, column := range parsed {
		columns = append(columns, Column{b.pos(column.Pos), column.Name, column.Type})
	}
	return columns
}

// rules gives a rule for each head. They share the body.
func (b builder) rules(pos Pos, parsed *ruleSyntax) []*Rule {
	if len(parsed.Head.Rest) > 0 && (!b.souffle || parsed.Body == nil || slices.Contains(parsed.Head.Connectors, ";")) {
		fail(b.pos(parsed.Head.Rest[0].read().First.Pos), "write one rule for each head, with :- before its conditions", "a rule has one head")
	}
	rules := []*Rule{{Pos: pos, End: b.pos(parsed.End.Pos), Head: b.head(parsed.Head.First)}}
	if parsed.Body != nil {
		rules[0].Body = b.body(parsed.Body)
	}
	if len(parsed.Head.Rest) >= MaxDepth {
		fail(pos, "split it into several rules", "a rule has more than %d heads", MaxDepth)
	}
	for _, head := range parsed.Head.Rest {
		rules = append(rules, &Rule{pos, rules[0].End, b.head(head), rules[0].Body})
	}
	return rules
}

func (b builder) head(term *termSyntax) *Atom {
	term = term.read()
	if b.souffle && slices.Equal(term.Operators, []string{"<="}) {
		panic(Unsupported(b.pos(term.First.Pos), "subsumption (<=)", "keep the best rows with min or max in a second relation"))
	}
	head := b.atom(term.First)
	if head == nil || len(term.Rest) > 0 {
		fail(b.pos(term.First.Pos), ruleHint, "a rule must start with a relation")
	}
	return head
}

// atom is nil unless the operand is a name, with or without arguments.
func (b builder) atom(operand *operandSyntax) *Atom {
	name := operand.Name + operand.Callee
	if _, constant := namedConstant(name); name == "" || name == "_" || constant && !b.souffle || name[0] == '@' || name[0] == '$' || len(operand.Selectors) > 0 {
		return nil
	}
	return &Atom{b.pos(operand.Pos), name, b.values(operand.Args)}
}

func (b builder) body(parsed *bodySyntax) Cond {
	var alternatives []Cond
	conds := []Cond{b.condition(*parsed.First.read())}
	for i, term := range parsed.Rest {
		if parsed.Connectors[i] == ";" {
			alternatives, conds = append(alternatives, AllOf(conds...)), nil
		}
		conds = append(conds, b.condition(*term.read()))
	}
	if alternatives == nil {
		return AllOf(conds...)
	}
	return &Or{alternatives[0].Position(), append(alternatives, AllOf(conds...))}
}

func (b builder) condition(term termSyntax) Cond {
	first, pos := term.First, b.pos(term.First.Pos)
	if first.Prefix == "!" {
		term.First = first.Operand
		return &Not{pos, b.condition(term)}
	}
	if i := slices.IndexFunc(term.Operators, isComparison); i >= 0 {
		left := termSyntax{nil, first, term.Operators[:i], term.Rest[:i]}
		right := termSyntax{nil, term.Rest[i], term.Operators[i+1:], term.Rest[i+1:]}
		if slices.ContainsFunc(right.Operators, isComparison) {
			fail(pos, "write a < b, b < c", "comparisons cannot be chained")
		}
		return &Compare{pos, term.Operators[i], b.value(&left), b.value(&right)}
	}
	if len(term.Rest) == 0 {
		if first.Group != nil && len(first.Selectors) == 0 {
			return b.body(first.Group)
		}
		if atom := b.atom(first); atom != nil {
			return atom
		}
	}
	fail(pos, "compare it with something, as in args.force = true; after a rule's final dot, leave a space",
		"expected a condition, found a value")
	return nil
}

func isComparison(operator string) bool { return precedence(operator) == comparing }
