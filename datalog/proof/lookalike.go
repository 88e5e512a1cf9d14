package proof

import (
	"slices"

	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/internal/posset"
)

// lookalikes finds the entries that would satisfy a false body if they were in the request's ancestry,
// or if a source had all the rows of its weaker twin.
func (p *Prover) lookalikes(b body) []Lookalike {
	ids := p.entryVariables(b.parts, b.known)
	if len(ids) == 0 {
		return nil
	}
	var found []Lookalike
	for i, part := range b.parts {
		atom, source := p.sourceOf(part.asked)
		if source == nil || p.Weaker[source.Name] == "" {
			continue
		}
		weakened := slices.Clone(b.parts)
		weakened[i].asked = &syntax.Atom{Pos: atom.Pos, Name: p.Weaker[source.Name], Args: atom.Args}
		if near := p.ask(conjunction(weakened), b.known, ids); near.truth == True {
			found = append(found, Lookalike{Entry: p.rowOf(atom, source, near.scope).Entry, Wanted: source.Name})
		}
	}
	if p.facts.Scope(schema.Ancestry).Len() == p.facts.Scope(schema.Session).Len() {
		return found
	}

	facts := p.facts
	p.facts = everywhere{facts}
	near := p.ask(conjunction(b.parts), b.known, ids)
	p.facts = facts
	if near.truth != True {
		return found
	}
	for _, id := range ids {
		if entry := near.scope[id].Value; p.outside(b.parts, id, entry.PositionHint()) {
			found = append(found, Lookalike{Entry: entry.Text()})
		}
	}
	return found
}

// outside reports whether a variable stands for a node that the condition reading it cannot see.
func (p *Prover) outside(parts []part, id string, position int) bool {
	return position >= 0 && slices.ContainsFunc(parts, func(part part) bool {
		atom, source := p.sourceOf(part.asked)
		return source != nil && source.Scope == schema.Ancestry &&
			slices.Contains(variables(atom.Args[0]), id) && !p.facts.Scope(schema.Ancestry).Has(position)
	})
}

// everywhere is a request whose ancestry is the whole session.
type everywhere struct{ schema.Facts }

func (e everywhere) Scope(scope schema.Scope) posset.Set {
	if scope == schema.Ancestry {
		scope = schema.Session
	}
	return e.Facts.Scope(scope)
}
