package monitor

import (
	"context"
	"errors"
	"slices"

	"github.com/forebear-dev/forebear/datalog"
	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/stdlib/vocabulary"
)

// MaxReasons bounds each list of an Outcome. A rule may give a reason for every message of a session.
const MaxReasons = 100

// The reasons that no rule gives.
const (
	reasonNoPolicy   = "there is no policy, so nothing is allowed"
	reasonNotAllowed = "no rule allowed the call"
)

func denial(reason string) Outcome { return Outcome{Reasons: []Reason{{Text: reason}}} }

// decide is what the enforced policies say together: the stricter verdict, with the reasons for it.
func (s *scene) decide(ctx context.Context, policies lineup) (Outcome, error) {
	switch {
	case policies.server == nil && policies.session == nil:
		return denial(reasonNoPolicy), nil
	case policies.session == nil:
		return s.evaluate(ctx, policies.server)
	}
	own, err := s.evaluate(ctx, policies.session)
	own.Credentials = nil // Or a client could name any credential for itself.
	if err != nil || policies.server == nil {
		return own, err
	}
	outcome, err := s.evaluate(ctx, policies.server)
	if own.Verdict < outcome.Verdict {
		outcome.Verdict, outcome.Reasons = own.Verdict, nil
	}
	if own.Verdict == outcome.Verdict {
		outcome.Reasons = addReasons(outcome.Reasons, own.Reasons...)
	}
	outcome.Warnings = addReasons(outcome.Warnings, own.Warnings...)
	outcome.Suggestions = addReasons(outcome.Suggestions, own.Suggestions...)
	return outcome, err
}

// decideInShadow cannot fail, since a shadow policy must change nothing.
func (s *scene) decideInShadow(ctx context.Context, policy *Policy) *Outcome {
	outcome, err := s.evaluate(ctx, policy)
	if err != nil {
		outcome = denial(err.Error())
	}
	outcome.Credentials = nil
	return &outcome
}

// limitCredentials leaves credentials only with an allowed HTTP request.
func (s *scene) limitCredentials(o *Outcome) {
	if o.Verdict != Allow || s.request.HTTP == nil {
		o.Credentials = nil
	}
}

// evaluate is what one policy says.
func (s *scene) evaluate(ctx context.Context, policy *Policy) (Outcome, error) {
	if s.refusal != "" {
		return denial(s.refusal), nil
	}
	if err := s.checkFacts(policy); err != nil {
		return Outcome{}, err
	}
	l := s.live
	err := l.use(policy, func(v *view) (err error) {
		l.findings, err = v.state.Decide(ctx, s, l.findings[:0])
		return err
	})
	defer clear(l.findings)
	if errors.Is(err, datalog.ErrBudget) {
		l.grew()
		return denial(err.Error()), nil
	} else if err != nil {
		return Outcome{}, err
	}
	return weigh(l.findings), nil
}

// weigh applies three-valued logic: a call is allowed only if `allow` is true and every `deny` and `ask`
// is false. An unknown that would decide denies; one that would not is left out.
func weigh(findings []datalog.Finding) (o Outcome) {
	var sure, doubted [vocabulary.OutputCount]bool
	for i := range findings {
		if f := &findings[i]; f.Output < vocabulary.OutputCount && f.Doubt == nil {
			sure[f.Output] = true
		} else if f.Output < vocabulary.OutputCount {
			doubted[f.Output] = true
		}
	}
	add := func(list []Reason, output int, doubts bool) []Reason {
		if doubts && doubted[output] || !doubts && sure[output] {
			for i := range findings {
				if f := &findings[i]; f.Output == output && (f.Doubt != nil) == doubts && len(list) < MaxReasons {
					list = addReasons(list, explain(f))
				}
			}
		}
		return list
	}
	const facts, doubts = false, true
	switch allowed := sure[vocabulary.Allow]; {
	case !allowed && !doubted[vocabulary.Allow]:
		o.Reasons = append(add(nil, vocabulary.Deny, facts), Reason{Text: reasonNotAllowed})
	case sure[vocabulary.Deny]:
		o.Reasons = add(nil, vocabulary.Deny, facts)
	case !allowed:
		o.Reasons = add(add(nil, vocabulary.Allow, doubts), vocabulary.Deny, doubts)
	case doubted[vocabulary.Deny]:
		o.Reasons = add(nil, vocabulary.Deny, doubts)
	case sure[vocabulary.Ask]:
		// The approver settles the doubted ones too, so is shown them.
		o.Verdict, o.Reasons = Ask, add(add(nil, vocabulary.Ask, facts), vocabulary.Ask, doubts)
	case doubted[vocabulary.Ask]:
		o.Reasons = add(nil, vocabulary.Ask, doubts)
	default:
		o.Verdict = Allow
	}
	o.Warnings, o.Suggestions = add(nil, vocabulary.Warn, facts), add(nil, vocabulary.Suggest, facts)
	for _, credential := range add(nil, vocabulary.Credential, facts) {
		if !slices.Contains(o.Credentials, credential.Text) {
			o.Credentials = append(o.Credentials, credential.Text)
		}
	}
	return o
}

func addReasons(list []Reason, more ...Reason) []Reason {
	for _, reason := range more {
		if len(list) < MaxReasons && !slices.Contains(list, reason) {
			list = append(list, reason)
		}
	}
	return list
}

func explain(f *datalog.Finding) (r Reason) {
	if f.Rule != nil {
		r.File, r.Line = f.Rule.File(), f.Rule.Line
	}
	known := len(f.Values) > 0 && value.JSON.Has(f.Values[0].Kind())
	if known {
		if r.Text = f.Values[0].Text(); f.Values[0].Kind() != value.KindString {
			r.Text = f.Values[0].String()
		}
	}
	switch {
	case f.Doubt == nil:
	case f.Output == vocabulary.Allow:
		r.Text = reasonNotAllowed + " for certain: " + f.Doubt.String()
	case known:
		r.Text = `cannot rule out "` + r.Text + `": ` + f.Doubt.String()
	default:
		r.Text = "cannot tell whether a rule applies: " + f.Doubt.String()
	}
	return r
}
