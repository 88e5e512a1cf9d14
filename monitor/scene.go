package monitor

import (
	"cmp"
	"slices"
	"strings"

	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/graph"
	"github.com/forebear-dev/forebear/internal/posset"
	"github.com/forebear-dev/forebear/stdlib/vocabulary"
)

// A scene is one request and the part of the session that it sees, as the evaluator's Facts. A live has
// one, which it reuses so that a check allocates nothing for it.
type scene struct {
	live    *live
	policy  *Policy // The one being evaluated.
	request Request
	args    value.Value
	refusal string // Why the request is denied whatever the policies say.

	inputs        graph.List
	everything    bool // It has no inputs, and sees the whole session as its ancestry.
	nodes, grants posset.Set
	places        []value.Value
	call          digest // Set only if the session has a ledger.

	positions []int32 // Scratch space.
	ids       []string
}

// stage sets the scene for a request, now. It takes the ledger as it is: load that first if it is needed.
func (l *live) stage(request *Request) *scene {
	s := &l.scene
	s.live, s.request, s.nodes, s.places = l, *request, l.graph.All(), l.places.each
	s.request.Events = nil
	if request.Tool != "" {
		var err error
		if s.args, err = l.parser.Borrow(cmp.Or(request.Args, "{}")); err != nil {
			s.args, s.refusal = value.Unknown(err.Error()), "the arguments cannot be read: "+err.Error()
		}
	}
	if request.HTTP != nil && headers(request.HTTP).Kind() == value.KindUnknown {
		s.refusal = "the request repeats a header"
	}
	var err error
	if s.inputs, err = l.graph.Resolve(request.Shared, request.Inputs, s.inputs); err != nil {
		s.refusal = err.Error()
	} else if request.Inputs == nil && request.Shared == (Prefix{}) {
		_, s.ids = l.graph.Name(s.ids[:0], s.inputs)
		s.request.Inputs = s.ids
	}
	if l.ledger != nil {
		s.call = callDigest(request.Tool, request.Args, s.args)
		s.seeGrants(l.ledger.all)
	}
	return s
}

// seeGrants sets the ledger's scope, which for a retry leaves out its own grant.
func (s *scene) seeGrants(grants posset.Set) {
	if own, retry := s.live.ledger.ownGrant(&s.request, s.call); retry {
		grants = grants.Without(own)
	}
	s.grants = grants
}

func (s *scene) reset() {
	if s.live != nil {
		*s = scene{inputs: s.inputs, positions: s.positions, ids: s.ids}
	}
}

func (s *scene) size() int { return 8*cap(s.positions) + 16*cap(s.ids) }

// Scope implements schema.Facts.
func (s *scene) Scope(scope schema.Scope) posset.Set {
	switch {
	case scope == schema.Ledger:
		return s.grants
	case scope == schema.Session || s.everything:
		return s.nodes
	case scope == schema.Earlier:
		return s.live.graph.Before(s.inputs)
	default:
		return s.live.graph.Reach(s.inputs)
	}
}

// Ambient implements schema.Facts.
func (s *scene) Ambient(name string) value.Value {
	if name == schema.PastAmbient {
		return value.Array(s.places...)
	}
	return s.request.Context[name]
}

// AppendRows implements schema.Facts.
func (s *scene) AppendRows(dst []value.Value, source int) []value.Value {
	if rows := s.policy.requestRows[source]; rows != nil {
		return rows(dst, s)
	}
	rows := slices.Clone(s.request.Facts[s.policy.Prelude.Sources[source].Name])
	slices.SortFunc(rows, func(a, b []value.Value) int { return slices.CompareFunc(a, b, value.Compare) })
	for _, row := range slices.CompactFunc(rows, func(a, b []value.Value) bool { return slices.EqualFunc(a, b, value.Equal) }) {
		dst = append(dst, row...)
	}
	return dst
}

// checkFacts refuses rows that do not fit the sources of a policy, since the evaluator trusts its host.
func (s *scene) checkFacts(policy *Policy) error {
	if len(s.request.Facts) == 0 {
		return nil
	}
	for _, source := range policy.Prelude.Sources {
		for _, row := range s.request.Facts[source.Name] {
			if !slices.EqualFunc(row, source.Columns, func(v value.Value, c schema.Column) bool { return c.Kinds.Has(v.Kind()) }) {
				return refuse(ErrInvalid, "a row does not fit the columns of %s", source.Name)
			}
		}
	}
	return nil
}

// requestRows appends the rows that a request gives a source.
type requestRows func(dst []value.Value, s *scene) []value.Value

// requestSources has the producer of each Requested source, by name. Any other takes Request.Facts.
var requestSources = map[string]requestRows{
	"call": func(dst []value.Value, s *scene) []value.Value {
		if s.request.Tool == "" {
			return dst
		}
		return append(dst, value.String(s.request.Tool), s.args)
	},
	"http": func(dst []value.Value, s *scene) []value.Value {
		http := s.request.HTTP
		if http == nil {
			return dst
		}
		return append(dst, value.String(http.Method), value.String(http.URL), headers(http), parseText(http.Body))
	},
	"input": func(dst []value.Value, s *scene) []value.Value {
		s.positions = s.live.graph.Distinct(s.positions, s.inputs)
		for _, position := range s.positions {
			dst = append(dst, s.live.entry(int(position)))
		}
		return dst
	},
	"agent":  func(dst []value.Value, s *scene) []value.Value { return appendName(dst, s.request.Agent) },
	"caller": func(dst []value.Value, s *scene) []value.Value { return appendName(dst, s.request.Caller) },
	"role": func(dst []value.Value, s *scene) []value.Value {
		for i, role := range s.request.Roles {
			if !slices.Contains(s.request.Roles[:i], role) {
				dst = appendName(dst, role)
			}
		}
		return dst
	},
	"context": func(dst []value.Value, s *scene) []value.Value {
		// In order of key, so that a decision derived again gives its reasons in the same order.
		for _, member := range value.ObjectOf(s.request.Context).Members() {
			dst = append(dst, value.String(member.Key), member.Value)
		}
		return dst
	},
	"now": func(dst []value.Value, s *scene) []value.Value { return append(dst, vocabulary.Time(s.request.Time)) },
}

func appendName(dst []value.Value, name string) []value.Value {
	if name == "" {
		return dst
	}
	return append(dst, value.String(name))
}

// headers is Unknown if two names differ only in case.
func headers(http *HTTP) value.Value {
	members := make([]value.Member, 0, len(http.Headers))
	for name, text := range http.Headers {
		members = append(members, value.Member{Key: strings.ToLower(name), Value: value.String(text)})
	}
	return value.Object(members...)
}
