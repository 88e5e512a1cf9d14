package syntax

import (
	"errors"
	"runtime"

	"github.com/alecthomas/participle/v2"
	"github.com/alecthomas/participle/v2/lexer"
	"golang.org/x/sync/errgroup"
)

// Parse reads a policy. Its error is an *Error. A node's position is where its text starts.
func Parse(source *Source) (*File, error) { return parseFile(source, false) }

// ParseGoal reads a condition such as a rule's body, with or without a final dot. Its error is an *Error.
func ParseGoal(source *Source) (Cond, error) { return parseGoal(source, false) }

func parseFile(source *Source, souffle bool) (file *File, err error) {
	defer Catch(&err)
	scanned := scan(source, souffle)
	file = builder{source, souffle}.file(parseStatements(scanned))
	file.Comments = scanned.comments
	return file, nil
}

func parseGoal(source *Source, souffle bool) (goal Cond, err error) {
	defer Catch(&err)
	scanned := scan(source, souffle)
	tree, fault := parseTokens(goalParser(), scanned, scanned.tokens)
	if fault != nil {
		return nil, fault
	}
	return builder{source, souffle}.body(tree.Body), nil
}

// parseStatements parses runs of statements side by side, since Participle takes much of the time that a
// long policy needs to compile.
func parseStatements(scanned *scanner) *fileSyntax {
	runs := scanned.tokens.runs()
	trees, faults := make([]*fileSyntax, len(runs)), make([]*Error, len(runs))
	var parsing errgroup.Group
	parsing.SetLimit(runtime.GOMAXPROCS(0))
	for i, run := range runs {
		parsing.Go(func() error {
			trees[i], faults[i] = parseTokens(fileParser(), scanned, run)
			return nil
		})
	}
	_ = parsing.Wait() // The fault to report is the first in the text, not the first in time.
	whole := &fileSyntax{}
	for i, tree := range trees {
		if faults[i] != nil {
			panic(faults[i])
		}
		whole.Statements = append(whole.Statements, tree.Statements...)
	}
	return whole
}

// runs cuts the tokens after some of the dots that end statements.
func (l tokenList) runs() (runs []tokenList) {
	const shortest = 400
	start, depth := 0, 0
	for i, token := range l {
		switch {
		case token.Type != markToken:
		case token.Value == "(":
			depth++
		case token.Value == ")":
			depth--
		case token.Value == "." && depth == 0 && i-start >= shortest:
			runs, start = append(runs, l[start:i+1]), i+1
		}
	}
	return append(runs, l[start:])
}

func parseTokens[Grammar any](parser *participle.Parser[Grammar], scanned *scanner, unread tokenList) (*Grammar, *Error) {
	tokens, _ := lexer.Upgrade(&unread) // A tokenList never fails.
	tree, err := parser.ParseFromLexer(tokens)
	if err != nil {
		at := tokens.Peek().Pos
		if located, ok := errors.AsType[participle.Error](err); ok {
			at = located.Position()
		}
		return nil, scanned.unexpected(at)
	}
	return tree, nil
}

// fail abandons the parse. Only the first fault is reported, so it unwinds straight to Catch.
func fail(pos Pos, hint, format string, args ...any) {
	fault := Errorf(pos, format, args...)
	fault.Hint = hint
	panic(fault)
}

// Catch, when deferred, stores in err an *Error that the function panicked with.
func Catch(err *error) {
	switch recovered := recover().(type) {
	case nil:
	case *Error:
		*err = recovered
	default:
		panic(recovered)
	}
}
