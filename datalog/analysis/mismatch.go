package analysis

import (
	"github.com/forebear-dev/forebear/datalog/ir"
	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
)

// Types are checked only for conditions that can never hold. An expression with no kinds at all reads
// an empty relation, which is no fault.

func (n *normaliser) expectKinds(pos syntax.Pos, expr *ir.Expr, wanted value.Kinds, who string) {
	if has := expr.Type.Kinds & value.JSON; has != 0 && has&wanted == 0 {
		n.noteMismatch(syntax.Errorf(pos, "types cannot match: %s is %s, but %s %s", expr.Label(), has, who, wanted))
	}
}

func (n *normaliser) expectComparable(pos syntax.Pos, left, right *ir.Expr) {
	if a, b := left.Type.Kinds&value.JSON, right.Type.Kinds&value.JSON; a != 0 && b != 0 && a&b == 0 {
		n.noteMismatch(syntax.Errorf(pos, "types cannot match: %s is %s, but %s is %s", left.Label(), a, right.Label(), b))
	}
}

func (n *normaliser) noteMismatch(fault *syntax.Error) {
	if n.mismatch == nil && !n.Prelude.PlainEquality {
		n.mismatch = fault.WithHint("check the order of the columns or arguments, and whether a constant needs quotes")
	}
}

func (n *normaliser) reportMismatch() {
	if n.mismatch != nil {
		fail(n.mismatch)
	}
}
