package syntax

import (
	"math/big"
	"slices"
	"strings"

	"github.com/forebear-dev/forebear/datalog/value"
)

// ParseSouffle reads a program in Soufflé's core, with the grammar of Parse and Soufflé's words. Its
// error is an *Error. The tree must be translated before it is compiled, since it may also hold:
//
//   - Types and Directives, and the Qualifiers of a Decl;
//   - a Call named "@functor" or "$Branch", and `as(x, Type)` and `nil` as a Call and a Var;
//   - the atoms true and false, the aggregate mean, and the operators ^, band, lnot and the like;
//   - to_float and to_unsigned around literals such as 1.0 and 1u, whose spelling gives their type.
//
// An include is an Import, and a rule with several heads is one Rule for each.
func ParseSouffle(source *Source) (*File, error) { return parseFile(source, true) }

// ParseSouffleGoal is ParseGoal with the words of ParseSouffle.
func ParseSouffleGoal(source *Source) (Cond, error) { return parseGoal(source, true) }

// A Type is `.type name …`: a record, a set of branches, or a name for other types.
type Type struct {
	Pos
	Name     string
	Record   bool
	Fields   []Column // A record's.
	Branches []*Decl
	Bases    []string // The types that it is a subtype or a union of.
}

// A Directive is `.input`, `.output` or `.printsize` with a relation, `.functor` with a functor's name,
// or `.pragma` with its key.
type Directive struct {
	Pos
	Name, Subject string
}

// Unsupported is the error for a feature of Soufflé or SASY that is left out.
func Unsupported(pos Pos, feature, hint string) *Error {
	return &Error{Pos: pos, Message: feature + " is not supported", Hint: hint}
}

func isSouffleDirective(word string) bool {
	return slices.Contains([]string{
		"type", "functor", "input", "output", "printsize", "pragma", "plan", "include", "once",
		"comp", "init", "override", "lattice", "limitsize", "number_type", "symbol_type",
	}, word)
}

func isQualifier(word string) bool {
	switch word {
	case "eqrel", "inline", "no_inline", "magic", "no_magic", "brie", "btree", "btree_delete", "overridable", "stateful":
		return true
	}
	return false
}

func (s *scanner) refuse(feature, hint string) { panic(Unsupported(s.pos(s.at), feature, hint)) }

// scanSouffle scans the next token if Soufflé reads it differently, and reports whether it did.
func (s *scanner) scanSouffle() bool {
	switch first := s.rest[0]; {
	case first == '#':
		s.scanPreprocessor()
	case first == '.':
		s.scanSouffleDot()
	case first == '^':
		s.emit(operatorToken, 1)
	case first == '|':
		s.emit(markToken, 1)
	case strings.HasPrefix(s.rest, "<:"):
		s.emit(markToken, 2)
	case strings.HasPrefix(s.rest, "=="):
		s.emit(operatorToken, 1)
		s.take(1)
	case strings.HasPrefix(s.rest, "choice-domain"):
		s.refuse("choice (choice-domain)", "pick one row with min or max")
	case first == '@' || first == '$':
		length := souffleWordLength(s.rest[1:])
		if length == 0 && first == '$' {
			s.refuse("the counter $", "its numbers depend on the order of evaluation")
		}
		if length > 0 {
			s.scanSouffleWord(1 + length)
		}
		return length > 0
	default:
		length := souffleWordLength(s.rest)
		if length > 0 {
			s.scanSouffleWord(length)
		}
		return length > 0
	}
	return true
}

func (s *scanner) scanSouffleWord(length int) {
	switch word := s.rest[:length]; {
	case precedence(word) != comparing:
		s.emit(operatorToken, length)
	case word == "bnot" || word == "lnot":
		s.emit(prefixToken, length)
	case isQualifier(word) && (s.afterOperand() || s.last().Type == qualifierToken):
		s.emit(qualifierToken, length)
	case strings.HasPrefix(trimBlanks(s.rest[length:]), "("):
		s.emit(calleeToken, length)
	default:
		s.emit(nameToken, length)
	}
}

func (s *scanner) scanSouffleDot() {
	length := wordLength(s.rest[1:])
	word, last := s.rest[1:1+length], s.last()
	isCall := strings.HasPrefix(trimBlanks(s.rest[1+length:]), "(")
	switch {
	case length > 0 && !isCall && (last.Type == nameToken || last.Type == fieldToken) && s.touches(last):
		s.emit(selectorToken, 1)
		s.emit(fieldToken, length)
	case isCall || word != "decl" && !isSouffleDirective(word):
		s.emit(markToken, 1)
	case word == "comp" || word == "init" || word == "override":
		s.refuse("a component (."+word+")", "write its relations out under names of their own")
	case word == "lattice" || word == "limitsize" || word == "number_type" || word == "symbol_type":
		s.refuse("the directive ."+word, "remove it; declare a type as .type Name <: number")
	case word == "once":
		s.take(1 + length) // Every file is read once.
	default:
		s.emit(directiveToken, 1+length)
	}
}

func (s *scanner) scanPreprocessor() {
	line, _, _ := strings.Cut(s.rest[1:], "\n")
	rest := trimBlanks(line)
	word := rest[:wordLength(rest)]
	switch {
	case word == "include":
		s.emit(directiveToken, 1+len(line)-len(rest)+len(word))
		s.tokens[len(s.tokens)-1].Value = ".include"
	case slices.Equal(strings.Fields(rest), []string{"pragma", "once"}):
		s.take(1 + len(line))
	default:
		s.refuse("the preprocessor's #"+shorten(word), "only #include is read; state a constant as a fact")
	}
}

// souffleWordLength is wordLength where "?" is a letter.
func souffleWordLength(text string) int {
	length := wordLength(text)
	for length < len(text) && (text[length] == '?' || length > 0 && isDigit(text[length])) {
		length++
		length += wordLength(text[length:])
	}
	return length
}

func (b builder) souffleStatement(file *File, pos Pos, parsed *souffleSyntax) {
	switch {
	case parsed.Type != nil:
		file.Types = append(file.Types, b.souffleType(pos, parsed.Type))
	case parsed.Pragma != nil:
		file.Directives = append(file.Directives, &Directive{pos, "pragma", b.text(*parsed.Pragma)})
	case parsed.Directive != "":
		for _, subject := range parsed.Subjects {
			file.Directives = append(file.Directives, &Directive{pos, parsed.Directive[1:], subject})
		}
	}
}

func (b builder) souffleType(pos Pos, parsed *typeSyntax) *Type {
	declared := &Type{Pos: pos, Name: parsed.Name, Record: parsed.Record, Fields: b.columns(parsed.Fields)}
	for _, branch := range parsed.Branches {
		if branch.Braces {
			declared.Branches = append(declared.Branches, &Decl{Pos: b.pos(branch.Pos), Name: branch.Name, Columns: b.columns(branch.Fields)})
		} else {
			declared.Bases = append(declared.Bases, branch.Name)
		}
	}
	if declared.Branches != nil && declared.Bases != nil {
		fail(pos, "give every branch its braces, as in Leaf {} | Node {left: Tree}", "the type %s mixes branches and other types", parsed.Name)
	}
	return declared
}

func (b builder) souffleNumber(pos Pos, text string) Expr {
	digits, unsigned := strings.CutSuffix(text, "u")
	if len(digits) < value.MaxDigits && (strings.HasPrefix(digits, "0x") || strings.HasPrefix(digits, "0b")) {
		if whole, ok := new(big.Int).SetString(digits, 0); ok {
			digits = whole.String()
		}
	}
	number := &Const{pos, b.literal(pos, digits)}
	switch {
	case unsigned:
		return &Call{pos, "to_unsigned", []Expr{number}}
	case strings.Contains(digits, "."):
		return &Call{pos, "to_float", []Expr{number}}
	}
	return number
}

// unescapeSouffle reads the inside of a string, whose escapes are a part of C's.
func unescapeSouffle(pos Pos, inside string) value.Value {
	const written, meant = `"'\abfnrtv`, "\"'\\\a\b\f\n\r\t\v"
	var text strings.Builder
	for {
		before, after, found := strings.Cut(inside, `\`)
		if text.WriteString(before); !found {
			return value.String(text.String())
		}
		escape := strings.IndexByte(written, after[0])
		if escape < 0 {
			fail(pos, `write \\ for a backslash`, "this string has an invalid escape")
		}
		text.WriteByte(meant[escape])
		inside = after[1:]
	}
}
