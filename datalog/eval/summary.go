package eval

import (
	"cmp"
	"slices"

	"github.com/forebear-dev/forebear/datalog/ir"
	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/internal/posset"
)

// A summary is an aggregate of some rows, in a form that can be merged with that of others.
type summary struct {
	count  int         // The true rows.
	doubt  *Doubt      // That of some unknown row.
	amount value.Value // The sum, least or greatest of the true rows.
	latest []posting   // The rows that no other depends on, newest first.
}

type reducer struct {
	op      ir.AggregateOp
	pos     syntax.Pos
	history schema.History
}

// single summarises one row, given as a slice that the summary may keep.
func (r reducer) single(row []posting, amount value.Value) summary {
	switch {
	case r.op == ir.Latest:
		return summary{latest: row}
	case row[0].doubt != nil:
		return summary{doubt: row[0].doubt}
	}
	return summary{count: 1, amount: amount}
}

// merge joins two summaries. For Latest, every row of older must be older than every row of newer.
func (r reducer) merge(older, newer summary) summary {
	if r.op == ir.Latest {
		return summary{latest: r.supersede(older.latest, newer.latest)}
	}
	merged := summary{count: older.count + newer.count, doubt: either(newer.doubt, older.doubt), amount: newer.amount}
	switch {
	case older.count == 0 || r.op == ir.Any || r.op == ir.Count || merged.doubt != nil:
	case newer.count == 0:
		merged.amount = older.amount
	case r.op == ir.Sum:
		merged.amount = value.Add(older.amount, newer.amount)
		merged.doubt = doubtOf(r.pos, merged.amount)
	case older.amount.Kind() != newer.amount.Kind():
		merged.doubt = &Doubt{Pos: r.pos, Cause: "a number cannot be ordered against a string"}
	case value.Compare(older.amount, newer.amount) < 0 == (r.op == ir.Min):
		merged.amount = older.amount
	}
	return merged
}

func (r reducer) supersede(older, newer []posting) []posting {
	if len(newer) == 0 {
		return older
	}
	if len(older) == 0 {
		return newer
	}
	covered := r.history.Ancestors(int(newer[0].position))
	if !slices.ContainsFunc(older, func(p posting) bool { return !covered.Has(int(p.position)) }) {
		return newer
	}
	return r.maximal(slices.Concat(newer, older))
}

// maximal keeps, in place, the rows that no other depends on. They must be newest first, and among
// those of one node a true one first.
//
// An unknown row may hide others too. If it stays, the aggregate is unknown anyway; if it goes, whatever
// supersedes it supersedes them.
func (r reducer) maximal(rows []posting) []posting {
	var covered posset.Set
	return slices.DeleteFunc(rows, func(p posting) bool {
		if covered.Has(int(p.position)) {
			return true
		}
		covered = posset.Union(covered, r.history.Ancestors(int(p.position)))
		return false
	})
}

func newestFirst(a, b posting) int {
	if order := cmp.Compare(b.position, a.position); order != 0 || (a.doubt == nil) == (b.doubt == nil) {
		return order
	}
	if a.doubt == nil {
		return -1
	}
	return 1
}
