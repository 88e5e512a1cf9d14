// Package schema is the contract between the Datalog engine and the program that hosts it: which
// relations and functions the host supplies, and how the engine reads their rows.
package schema

import (
	"math/bits"

	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/internal/posset"
)

// A Prelude is a vocabulary: everything that a policy may use without defining it.
type Prelude struct {
	Sources   []Source // History and Facts name a source by its index here.
	Outputs   []Output
	Functions []Function

	// PlainEquality turns off the rule that a value is Unknown against constants of other kinds, for
	// dialects whose logic has two values.
	PlainEquality bool
}

// A Source is a relation whose rows the host supplies. A policy cannot define it.
type Source struct {
	Name    string
	Columns []Column
	Scope   Scope
	Shape   Shape
	Doc     string
}

// A Column is one column of a Source or an Output.
type Column struct {
	Name string

	// Kinds has every kind that the column can hold, with value.Unknowns if the host may supply one.
	Kinds value.Kinds

	// Selects marks a cheap string column, such as a tool's name, by which rules are dispatched: a
	// rule that compares it with constants costs nothing when it holds another value.
	Selects bool

	// Bulky marks a column that is better read again from its entry than copied into an index.
	Bulky bool
}

// A Scope says which rows of a Source a request sees.
//
// From Earlier on, each row belongs to one immutable entry of an append-only log and has that entry's
// id in its first column. The request then sees the rows of a set of entries.
type Scope uint8

// The scopes. Earlier, Ancestry and Session are sets of nodes, each within the next.
const (
	Configured Scope = iota // Fixed when the policy is compiled.
	Requested               // Sent with the request.
	Earlier                 // What the request's inputs depend on.
	Ancestry                // That, and the inputs themselves.
	Session                 // Every node.
	Ledger                  // Entries of the second log, which have no order of dependence.

	ScopeCount
)

// Logged reports whether the scope's rows belong to log entries.
func (s Scope) Logged() bool { return s >= Earlier }

// Log is the log that a Logged scope selects from.
func (s Scope) Log() Log {
	if s == Ledger {
		return LedgerLog
	}
	return NodeLog
}

// A Log is one of a history's two append-only logs.
type Log uint8

// The logs.
const (
	NodeLog Log = iota
	LedgerLog

	LogCount
)

// A Shape tells the planner what a Source means in the graph of nodes.
type Shape uint8

// The shapes.
const (
	Rows     Shape = iota // If logged, an entry gives it at most one row, unless no policy can name it.
	Inputs                // (node): the request's inputs, from which Ancestry is reached.
	Members               // (node): every node in the scope. The host is never asked for its rows.
	Edges                 // (node, input): direct dependencies.
	Precedes              // (earlier, later): transitive ones. The host is never asked for its rows.
)

// An Output is a relation that the host reads. A policy may leave it undefined, and then it is empty.
type Output struct {
	Name    string
	Columns []Column
	Doc     string
}

// A Function computes a value from values. One whose Result is value.Bools is also a condition.
// Functions may share a name if they take different numbers of arguments. A relation that a policy
// defines hides a condition of the same name, so a new function breaks no policy.
type Function struct {
	Name string

	// Params has the kinds that each argument may have. The engine answers Unknown for any other, so
	// Call need not check. Include value.Absents to be called with an absent argument.
	Params []value.Kinds

	// Variadic lets the last parameter repeat.
	Variadic bool

	// Result has the kinds that Call returns, apart from Unknown, which it may always return.
	Result value.Kinds

	// Elements has the kinds of the elements of an array Result. Zero means any.
	Elements value.Kinds

	// Ambient names values of the request that the result depends on, such as a working directory.
	// They follow the arguments in each Call, unchecked, and Absent where the request has none.
	Ambient []string

	// Call must be pure and safe for concurrent use, and must not keep args.
	Call Call

	// Prepare, if set, runs once for each place that uses the function, with the arguments that are
	// constants there and Absent for the rest. It returns the Call to use in that place, or nil for the
	// general one. Its error is a compile error.
	Prepare func(constants []value.Value) (Call, error)

	Doc string
}

// PastAmbient is an ambient value of the engine's own: an array with an object for each set of ambient values
// that the history may have been made under. A name that one leaves out has not changed.
const PastAmbient = "\x00past"

// Param is the kinds that the i-th argument may have.
func (f *Function) Param(i int) value.Kinds { return f.Params[min(i, len(f.Params)-1)] }

// A Call is the body of a Function.
type Call func(args []value.Value) value.Value

// Columns is a set of column numbers.
type Columns uint64

// Has reports whether column is in the set.
func (c Columns) Has(column int) bool { return c&(1<<column) != 0 }

// Len counts the columns in the set.
func (c Columns) Len() int { return bits.OnesCount64(uint64(c)) }

// A History is the two logs of one session. Entries never change, and a node's inputs come before it.
type History interface {
	// Len is the number of entries in a log.
	Len(log Log) int

	// ID is the id of the entry at a position.
	ID(log Log, position int) string

	// Position finds an entry by its id.
	Position(log Log, id string) (position int, found bool)

	// Ancestors is the node at a position and every node that it depends on.
	Ancestors(position int) posset.Set

	// AppendRows appends, column after column, the distinct rows that one entry gives a source. Only
	// the wanted columns need a value, so the host parses nothing that goes unread. Ids should be made
	// with value.Entry. Indexing asks for positions in rising order, several times each.
	AppendRows(dst []value.Value, source, position int, wanted Columns) ([]value.Value, error)
}

// Facts is what comes with one request.
type Facts interface {
	// AppendRows appends, column after column, the distinct rows of a Requested source.
	AppendRows(dst []value.Value, source int) []value.Value

	// Ambient is the value that a Function's Ambient names, or Absent.
	Ambient(name string) value.Value

	// Scope is the set of entries that a Logged scope holds. It is asked for only if a rule reaches
	// it, and at most once. Sets that share subtrees with those of earlier requests cost the least.
	Scope(scope Scope) posset.Set
}
