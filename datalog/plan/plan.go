// Package plan decides how each rule is evaluated, so that a check need not read the history.
//
// Log entries never change and a node's inputs come before it. So whatever a rule says about one entry
// (its columns, functions of them, static facts) can be worked out once, when the entry is appended. The
// planner gathers each such group of literals into a View, an index from the values that the rest of the
// rule needs to the positions of the entries that have them. What is left of the rule runs on demand: it
// passes the values that it knows into views and into other relations as keys.
//
// A plan is data. Package eval turns it into code.
package plan

import (
	"github.com/forebear-dev/forebear/datalog/ir"
	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/syntax"
)

// A Procedure derives the rows of a relation that match some keys.
type Procedure struct {
	Params []*ir.Var // One for each key.
	Rules  []*Rule
	Scans  []Scan
}

// A Rule yields Head for each way through Body.
type Rule struct {
	Relation *ir.Relation
	Written  *syntax.Rule
	Guard    *Guard // Nil if the rule must always be tried.
	Body     Body
	Head     []*ir.Expr // Only the columns that the caller wants.
}

// A Guard says that a rule derives nothing unless a column of a source holds one of some strings. The
// row is the request's, or that of the entry being indexed.
type Guard struct {
	Source *ir.Relation
	Column int
	Values []string
}

// A Scan is a step whose cost grows with history.
type Scan struct {
	Rule *syntax.Rule
	Pos  syntax.Pos
	Why  string
}

// A View indexes a log. Its Rule runs once for each entry; the view maps each distinct head to the
// positions that gave it.
type View struct {
	Key  string // Equal for views that hold the same thing.
	Log  schema.Log
	Rule *Rule

	Op      ir.AggregateOp // What the view folds its positions into.
	Amount  *ir.Expr       // What Sum, Min and Max take from each row.
	Bag     bool           // An entry that gives one head twice counts twice.
	Keyed   schema.Columns // Columns that are matched, so that a row absent there need not be kept.
	Carried bool           // The view holds a recursive relation, and reads its own earlier rows.
	Ambient []string       // The ambient values that its rows depend on.
}

// A Fixpoint derives every row of a stratum, semi-naively: Seeds once, then Rounds until nothing is new.
type Fixpoint struct {
	Stratum       *ir.Stratum
	Seeds, Rounds []*Rule
	Scans         []Scan
}

// A Body is a nest of loops: each step runs the rest once for each of its rows.
type Body []Step

// A Step is one of the types below.
type Step any

// A Match says which rows of a relation or view a step wants, and what it takes from them.
type Match struct {
	Keys  []Key
	Binds []Bind
}

// A Key compares a column with a value that is already known.
type Key struct {
	Pos      syntax.Pos
	Column   int
	Of       *ir.Expr // The column, for messages.
	Value    *ir.Expr
	Equality ir.Equality
}

// A Bind makes a column the value of a variable, or of an expression that a view worked out ahead.
type Bind struct {
	Column int
	Expr   *ir.Expr
}

// Compute runs a literal that needs only the values of its variables.
type Compute struct{ *ir.Literal }

// Read matches rows that are all at hand: a static relation's, the request's or a Fixpoint's.
type Read struct {
	Match
	Relation *ir.Relation
	Fixpoint *Fixpoint // Set for a relation that is derived in full.
	Delta    bool      // Only the rows that the last round added.
	Once     bool      // Any one row will do.
}

// ReadEntry matches the rows that one entry gives a source.
type ReadEntry struct {
	Match
	Source *ir.Relation
	Entry  *ir.Var // Nil for the entry being indexed.
}

// Call runs a derived relation's rules and matches their rows. Match counts the columns of their heads.
type Call struct {
	Match
	Args      []Key // The keys that the procedure takes as parameters.
	Procedure *Procedure
	Width     int
}

// Probe matches the rows of a view that belong to entries in a scope.
type Probe struct {
	Match
	View  *View
	Scope schema.Scope

	At     *ir.Var // Only this entry.
	Before *ir.Var // Only what this node depends on.
	After  *ir.Var // Entries older than this node may be skipped.
	Entry  *ir.Var // Bound to the id of each row's entry.
	Bag    bool    // Duplicates count.
}

// Locate finds an entry in a scope: the one that Key names, or the one that Entry already holds if Bound,
// or else each in turn.
type Locate struct {
	Entry *ir.Var
	Scope schema.Scope
	Bound bool
	Key   *Key
	After *ir.Var // As in Probe.
}

// Here binds a variable to the id of the entry being indexed.
type Here struct {
	Entry *ir.Var
	Log   schema.Log
}

// Precede holds if Later is in Scope and depends on Earlier. Unless Bound, it binds each Earlier in turn.
type Precede struct {
	Earlier, Later *ir.Var
	Scope          schema.Scope
	Bound          bool
}

// Exists holds if there is a way through one of Bodies, or if Negated none.
type Exists struct {
	Bodies  []Body
	Negated bool
}

// Aggregate reduces every way through Plans to the value of the literal's variable. A plan that ends
// in a Fold contributes many rows at once.
type Aggregate struct {
	*ir.Literal
	Plans []Body
}

// Fold is a Probe whose rows go straight into the enclosing Aggregate.
type Fold struct{ *Probe }
