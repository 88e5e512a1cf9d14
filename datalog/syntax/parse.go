package syntax

import (
	"errors"

	"github.com/alecthomas/participle/v2"
	"github.com/alecthomas/participle/v2/lexer"
)

// Parse reads a policy. Its error is an *Error. A node's position is where its text starts.
func Parse(source *Source) (*File, error) { return parseFile(source, false) }

// ParseGoal reads a condition such as a rule's body, with or without a final dot. Its error is an *Error.
func ParseGoal(source *Source) (Cond, error) { return parseGoal(source, false) }

func parseFile(source *Source, souffle bool) (file *File, err error) {
	defer Catch(&err)
	scanned := scan(source, souffle)
	file = builder{source, souffle}.file(parseTokens(fileParser(), scanned))
	file.Comments = scanned.comments
	return file, nil
}

func parseGoal(source *Source, souffle bool) (goal Cond, err error) {
	defer Catch(&err)
	return builder{source, souffle}.body(parseTokens(goalParser(), scan(source, souffle)).Body), nil
}

func parseTokens[Grammar any](parser *participle.Parser[Grammar], scanned *scanner) *Grammar {
	unread := scanned.tokens
	tokens, _ := lexer.Upgrade(&unread) // A tokenList never fails.
	tree, err := parser.ParseFromLexer(tokens)
	if err != nil {
		at := tokens.Peek().Pos
		if located, ok := errors.AsType[participle.Error](err); ok {
			at = located.Position()
		}
		panic(scanned.unexpected(at))
	}
	return tree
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
