package proof

import (
	"cmp"
	"slices"

	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/syntax"
)

// maxRetries bounds the failed conditions that are each given a turn at going first.
const maxRetries = 4

// An attempt is the largest part of a body that has a row.
type attempt struct {
	body
	truth   Truth
	witness answer
	truths  []Truth // For each part: True if the witness covers it, or else False or Untried.
	aside   bool    // The body is about another kind of request.
}

func (a attempt) count(truth Truth) (n int) {
	for _, each := range a.truths {
		if each == truth {
			n++
		}
	}
	return n
}

// compareAttempts puts the nearer attempt first.
func compareAttempts(a, b attempt) int {
	if a.aside != b.aside {
		if a.aside {
			return 1
		}
		return -1
	}
	return cmp.Or(
		cmp.Compare(len(a.parts)-a.count(True), len(b.parts)-b.count(True)),
		cmp.Compare(b.count(True), a.count(True)),
	)
}

// attempt finds a row of the whole body or, failing that, of as much of it as it can.
func (p *Prover) attempt(b body) attempt {
	if whole, ok := p.satisfy(b); ok {
		return whole
	}
	return p.nearest(b)
}

func (p *Prover) satisfy(b body) (attempt, bool) {
	witness := p.witness(b.parts, b.known)
	truths := slices.Repeat([]Truth{True}, len(b.parts))
	return attempt{body: b, truth: witness.truth, witness: witness, truths: truths}, witness.truth > False
}

// nearest is the attempt for a body that has no row. Adding conditions greedily gives a part that cannot
// grow, but an early choice may have shut out several later conditions. So where more than one failed,
// each is tried first in turn.
func (p *Prover) nearest(b body) attempt {
	subject := p.subject(b.parts)
	order := p.order(b, subject)
	best := p.grow(b, order, subject)
	if best.count(False) < 2 {
		return best
	}
	var failed []int
	for _, i := range order {
		if best.truths[i] == False && len(failed) < maxRetries {
			failed = append(failed, i)
		}
	}
	for _, i := range failed {
		rest := slices.DeleteFunc(slices.Clone(order), func(j int) bool { return j == i })
		other := p.grow(b, slices.Insert(rest, len(subject), i), subject)
		if other.truths[i] == True && compareAttempts(other, best) < 0 {
			best = other
		}
	}
	return best
}

// subject lists the parts that say which requests a body is about: those that read the request's
// payload, and the tests of a column by which rules are dispatched.
func (p *Prover) subject(parts []part) (subject []int) {
	var selectors []string
	for i, part := range parts {
		atom, source := p.sourceOf(part.asked)
		if source == nil || source.Scope != schema.Requested {
			continue
		}
		if slices.ContainsFunc(source.Columns, func(c schema.Column) bool { return c.Selects || c.Bulky }) {
			subject = append(subject, i)
		}
		for j, column := range source.Columns {
			if column.Selects {
				selectors = append(selectors, variables(atom.Args[j])...)
			}
		}
	}
	for i, part := range parts {
		names := variables(part.asked)
		if len(names) == 1 && slices.Contains(selectors, names[0]) && !slices.Contains(subject, i) {
			subject = append(subject, i)
		}
	}
	return subject
}

// order is the order in which to add parts: the subject, then the rest as written, then the recursive
// ones, which on their own would match rows that have nothing to do with the question.
func (p *Prover) order(b body, subject []int) []int {
	order := slices.Clone(subject)
	for _, recursive := range []bool{false, true} {
		for i, part := range b.parts {
			if !slices.Contains(subject, i) && p.recurses(b.rule, part.asked) == recursive {
				order = append(order, i)
			}
		}
	}
	return order
}

// grow adds each part that leaves the conjunction with a row, as soon as its variables have values.
func (p *Prover) grow(b body, order, subject []int) attempt {
	a := attempt{body: b, truth: False, witness: answer{truth: True, scope: b.known}, truths: make([]Truth, len(b.parts))}
	shared := outerVariables(conjunction(b.parts))
	var kept []part
	var lost []string // Variables that a failed part was to supply.
	for next := 0; next < len(order) && !a.aside; next++ {
		i := order[next]
		candidate := b.parts[i]
		if a.truths[i] != Untried || waits(candidate.asked, a.witness.scope, shared, lost) {
			continue
		}
		// The row at hand usually serves, and testing it reads no history.
		found := p.witness([]part{candidate}, a.witness.scope)
		if found.truth == Untried {
			continue
		}
		if found.truth == False && sharesAny(candidate.asked, a.witness.scope, b.known) {
			found = p.witness(append(slices.Clip(kept), candidate), b.known)
		} else {
			found.truth = min(found.truth, a.witness.truth)
		}
		if found.truth > False {
			a.truths[i], a.witness, kept = True, found, append(kept, candidate)
		} else {
			a.truths[i], a.aside = False, slices.Contains(subject, i)
			lost = append(lost, unsettled(outerVariables(candidate.asked), a.witness.scope)...)
		}
		next = -1 // A part that was passed over may be ready now.
	}
	return a
}

// waits reports whether a condition would change its meaning if it were asked now: it uses a lost
// variable, or a negation or aggregate in it would take a shared variable for one of its own.
func waits(cond syntax.Cond, known scope, shared, lost []string) bool {
	own := outerVariables(cond)
	return slices.ContainsFunc(unsettled(variables(cond), known), func(name string) bool {
		return slices.Contains(lost, name) || slices.Contains(shared, name) && !slices.Contains(own, name)
	})
}

// sharesAny reports whether cond uses a variable that the witness chose, so that another choice might help.
func sharesAny(cond syntax.Cond, witness, given scope) bool {
	free := unsettled(variables(cond), given)
	return len(unsettled(free, witness)) < len(free)
}

func unsettled(names []string, known scope) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		_, settled := known[name]
		return settled
	})
}
