package monitor

import (
	"cmp"
	"context"
	"slices"

	"github.com/forebear-dev/forebear/datalog"
	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/stdlib"
)

// A Query is a question about a session. It may name the relations of one policy: the Viewpoint's, else
// the session's, else the monitor's, else none.
type Query struct {
	Viewpoint
	Goal  string // The body of a rule.
	Rules string // Scratch rules, added to the policy for this query.
	Limit int    // Zero means no limit.
}

// An Answer is the distinct rows that satisfy a goal.
type Answer struct {
	Columns   []string
	Rows      []Row
	Truncated bool // There are more rows than the Limit.
}

// A Row has a value for each column.
type Row struct {
	Values []value.Value
	Doubt  string // Why the row is unknown. Empty if it is true.
}

// Query answers a query. A fault in its text is a *syntax.Error.
func (s *Session) Query(ctx context.Context, query Query) (answer Answer, err error) {
	err = s.locked(func(l *live) error {
		answer, err = l.query(ctx, &query)
		return err
	})
	return answer, err
}

func (l *live) query(ctx context.Context, query *Query) (Answer, error) {
	st, err := l.locate(query.Viewpoint)
	if err != nil {
		return Answer{}, err
	}
	policy, err := l.monitor.policies.withRules(cmp.Or(st.policies.session, st.policies.server), query.Rules)
	if err != nil {
		return Answer{}, err
	}
	plan, err := l.monitor.policies.prepare(policy, query.Goal)
	if err != nil {
		return Answer{}, err
	}
	st.policies = lineup{server: policy}
	scene, err := l.stand(st, plan.namesLedger)
	if err != nil {
		return Answer{}, err
	}
	if scene.refusal != "" && st.entry == nil {
		return Answer{}, refuse(ErrInvalid, "%s", scene.refusal)
	}
	if err := scene.checkFacts(policy); err != nil {
		return Answer{}, err
	}
	answer := Answer{Columns: slices.Clone(plan.Columns)}
	err = l.use(policy, func(v *view) error {
		return v.state.Query(ctx, plan.Query, scene, nil, func(values []value.Value, doubt *datalog.Doubt) bool {
			if answer.Truncated = query.Limit > 0 && len(answer.Rows) == query.Limit; answer.Truncated {
				return false
			}
			row := Row{Values: value.Array(values...).Clone().Elements()}
			if doubt != nil {
				row.Doubt = doubt.String()
			}
			answer.Rows = append(answer.Rows, row)
			return true
		})
	})
	if err != nil {
		return Answer{}, err
	}
	return answer, nil
}

type preparedGoal struct {
	*datalog.Query
	namesLedger bool
}

// prepare plans a goal. The last few are remembered, since a hook or a proxy asks the same one for each call.
func (s *policyStore) prepare(policy *Policy, text string) (preparedGoal, error) {
	if plan, found := s.goals.Get(policyText{policy, text}); found {
		return plan, nil
	}
	goal, err := policy.Source().ParseGoal(&syntax.Source{Name: "query", Text: text})
	if err != nil {
		return preparedGoal{}, err
	}
	plan := preparedGoal{namesLedger: policy.mentionsLedger(goal)}
	if plan.Query, err = policy.Prepare(datalog.Goal{Cond: goal}); err == nil {
		s.goals.Add(policyText{policy, text}, plan)
	}
	return plan, err
}

// withRules is a policy with scratch rules. A nil base is the empty policy. The last few are remembered,
// so that a run of queries builds its indexes once.
func (s *policyStore) withRules(base *Policy, rules string) (*Policy, error) {
	if base != nil && rules == "" {
		return base, nil
	}
	if policy, found := s.scratch.Get(policyText{base, rules}); found {
		return policy, nil
	}
	policy, err := s.compileRules(base, rules)
	if err == nil {
		s.scratch.Add(policyText{base, rules}, policy)
	}
	return policy, err
}

func (s *policyStore) compileRules(base *Policy, rules string) (*Policy, error) {
	const name = "rules"
	if base == nil {
		source, err := stdlib.FromText(name, rules)
		if err != nil {
			return nil, err
		}
		return Compile(source, stdlib.Options{Functions: s.functions})
	}
	file, err := syntax.Parse(&syntax.Source{Name: name, Text: rules})
	if err != nil {
		return nil, err
	}
	if len(file.Imports) > 0 {
		return nil, syntax.Errorf(file.Imports[0].Pos, "scratch rules cannot import").WithHint("put the import in the policy")
	}
	options := base.options
	options.Extra = append(slices.Clone(options.Extra), file)
	return Compile(base.Source(), options)
}
