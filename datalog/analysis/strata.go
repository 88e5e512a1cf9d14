package analysis

import (
	"slices"
	"strings"

	"github.com/forebear-dev/forebear/datalog/ir"
	"github.com/forebear-dev/forebear/datalog/syntax"
)

// MaxLayers bounds how many relations may be defined one on top of another.
const MaxLayers = 1000

// A use is one mention of a derived relation in the rules of another.
type use struct {
	by, of   *ir.Relation
	atom     *syntax.Atom
	negative bool
}

// A stratifier finds strongly connected components by Tarjan's algorithm, which emits each one after
// all that it uses.
type stratifier struct {
	uses    map[*ir.Relation][]use
	reached map[*ir.Relation]int
	layer   map[*ir.Stratum]int
	open    []*ir.Relation
	strata  []*ir.Stratum
}

func (a *Analysis) stratify() []*ir.Stratum {
	s := &stratifier{uses: map[*ir.Relation][]use{}, reached: map[*ir.Relation]int{}, layer: map[*ir.Stratum]int{}}
	for _, relation := range a.derived {
		record := func(of *ir.Relation, atom *syntax.Atom, negative bool) {
			if of.Source == nil {
				s.uses[relation] = append(s.uses[relation], use{relation, of, atom, negative})
			}
		}
		for _, rule := range relation.Written {
			a.references(rule.Body, false, record)
			for _, arg := range rule.Head.Args {
				a.references(arg, false, record)
			}
		}
	}
	for _, relation := range a.derived {
		if s.reached[relation] == 0 {
			s.visit(relation)
		}
	}
	return s.strata
}

// visit returns the earliest open relation that this one leads back to.
func (s *stratifier) visit(relation *ir.Relation) int {
	s.reached[relation] = len(s.reached) + 1
	earliest, start := s.reached[relation], len(s.open)
	s.open = append(s.open, relation)
	for _, use := range s.uses[relation] {
		if s.reached[use.of] == 0 {
			earliest = min(earliest, s.visit(use.of))
		} else if use.of.Stratum == nil {
			earliest = min(earliest, s.reached[use.of])
		}
	}
	if earliest == s.reached[relation] {
		s.close(&ir.Stratum{Relations: slices.Clone(s.open[start:])})
		s.open = s.open[:start]
	}
	return earliest
}

func (s *stratifier) close(stratum *ir.Stratum) {
	for _, relation := range stratum.Relations {
		relation.Stratum = stratum
	}
	for _, relation := range stratum.Relations {
		for _, use := range s.uses[relation] {
			switch {
			case use.of.Stratum != stratum:
				s.layer[stratum] = max(s.layer[stratum], s.layer[use.of.Stratum]+1)
			case use.negative:
				fail(syntax.Errorf(use.atom.Pos, "%s depends on itself through a negation or an aggregate: %s", relation.Name, s.cycle(use)).
					WithHint("a relation under ! or an aggregate must be complete first, so it cannot use the one that tests it"))
			default:
				stratum.Recursive = true
			}
			if s.layer[stratum] > MaxLayers || len(stratum.Relations) > MaxLayers {
				fail(syntax.Errorf(use.atom.Pos, "more than %d relations are defined one through another", MaxLayers))
			}
		}
	}
	s.strata = append(s.strata, stratum)
}

// cycle prints the shortest way from a use back to its user: "a -> !b -> c -> a".
func (s *stratifier) cycle(first use) string {
	via := map[*ir.Relation]use{first.of: first}
	for queue := []*ir.Relation{first.of}; len(queue) > 0; queue = queue[1:] {
		for _, next := range s.uses[queue[0]] {
			if _, seen := via[next.of]; !seen {
				via[next.of], queue = next, append(queue, next.of)
			}
		}
	}
	var steps []string
	for step := via[first.by]; ; step = via[step.by] {
		name := step.of.Name
		if step.negative {
			name = "!" + name
		}
		if steps = append(steps, name); step == first {
			break
		}
	}
	steps = append(steps, first.by.Name)
	slices.Reverse(steps)
	return strings.Join(steps, " -> ")
}
