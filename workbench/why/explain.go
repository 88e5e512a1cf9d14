package why

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/forebear-dev/forebear/datalog"
	"github.com/forebear-dev/forebear/datalog/proof"
	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/internal/term"
	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/stdlib"
	"github.com/forebear-dev/forebear/stdlib/vocabulary"
)

// The limits on an explanation's size.
const (
	DefaultMaxHops = 10
	maxInputs      = 100
	maxProofs      = 20  // Later causes have a reason but no proof.
	maxValueWidth  = 160 // In characters.
)

// Options are the settings of one explanation.
type Options struct {
	// MaxHops is the length past which a path keeps only its ends and the nodes that the proof names.
	// Zero means DefaultMaxHops.
	MaxHops int
	// DiskPaths names a policy's files by where they were loaded from, and not relative to its main file.
	DiskPaths bool
}

// Explain explains a stored decision, under the policies and with the history of its time, or else a
// hypothetical request. It stores and grants nothing.
func Explain(ctx context.Context, session *monitor.Session, from monitor.Viewpoint, options Options) (*Explanation, error) {
	if from.Decision == 0 && (from.Request == nil || from.Request.Tool == "" && from.Request.HTTP == nil) {
		return nil, fmt.Errorf("%w: there is no decision or call to explain", monitor.ErrInvalid)
	}
	outcome, request, err := outcomeOf(ctx, session, from)
	if err != nil {
		return nil, err
	}
	var causes []Cause
	inputs := request.Inputs
	err = session.Inspect(ctx, from, func(view monitor.Evaluation) error {
		e := &explainer{Evaluation: view, Options: options}
		own, err := e.causes(ctx, outcome.Verdict)
		// The server and the session may have one policy, or import the same module.
		own = slices.DeleteFunc(own, func(cause Cause) bool { return slices.ContainsFunc(causes, cause.repeats) })
		inputs, causes = e.inputs(), append(causes, own...)
		return err
	})
	if err != nil {
		return nil, err
	}
	return &Explanation{
		Verdict: outcome.Verdict.String(), Session: session.ID(), Decision: from.Decision,
		Action: actionOf(request), Inputs: inputs[max(len(inputs)-maxInputs, 0):], Causes: settle(causes, outcome),
	}, nil
}

// repeats reports whether two causes say the same, wherever their rules are written.
func (c Cause) repeats(other Cause) bool {
	return c.Effect == other.Effect && c.Reason == other.Reason && slices.EqualFunc(c.Proof, other.Proof, Step.repeats)
}

func (s Step) repeats(other Step) bool {
	return s.Truth == other.Truth && s.Text == other.Text && s.Node == other.Node &&
		slices.Equal(s.Values, other.Values) && slices.EqualFunc(s.Steps, other.Steps, Step.repeats)
}

// outcomeOf is the answer that was given or, for a request or a policy that is only supposed, would be.
func outcomeOf(ctx context.Context, session *monitor.Session, from monitor.Viewpoint) (monitor.Outcome, monitor.Request, error) {
	if from.Decision == 0 {
		outcome, err := session.Derive(ctx, from)
		return outcome, *from.Request, err
	}
	entry, err := session.Decision(from.Decision)
	if err == nil && from.Policy != nil {
		entry.Outcome, err = session.Derive(ctx, from)
	}
	return entry.Outcome, entry.Request, err
}

// settle adds what the verdict owes to something other than a rule, and puts the deciding causes first.
func settle(causes []Cause, outcome monitor.Outcome) []Cause {
	verdict := outcome.Verdict.String()
	for _, reason := range outcome.Reasons {
		if !slices.ContainsFunc(causes, func(cause Cause) bool { return cause.Reason == reason.Text }) {
			causes = append(causes, Cause{Effect: verdict, Reason: reason.Text})
		}
	}
	if outcome.Allowed() && slices.ContainsFunc(causes, func(cause Cause) bool { return cause.Effect == "ask" }) {
		causes = slices.Insert(causes, 0, Cause{Effect: verdict, Reason: "a person approved the call"})
	}
	rank := func(cause Cause) int {
		return slices.Index([]string{verdict, "deny", "ask", "allow", "warn", "suggest"}, cause.Effect)
	}
	slices.SortStableFunc(causes, func(a, b Cause) int { return rank(a) - rank(b) })
	return causes
}

func actionOf(request monitor.Request) string {
	if request.HTTP != nil {
		return term.Clip(request.HTTP.Method+" "+request.HTTP.URL, 4*maxValueWidth)
	}
	return term.Clip(request.Tool, maxValueWidth) + " " + term.Clip(cmp.Or(request.Args, "{}"), 4*maxValueWidth)
}

// An explainer explains what one policy says.
type explainer struct {
	monitor.Evaluation
	Options
	prover *proof.Prover
	proofs int
	sasy   writtenRules // Nil unless the policy is SASY's.
}

func (e *explainer) causes(ctx context.Context, verdict monitor.Verdict) ([]Cause, error) {
	if e.Refused {
		return nil, nil // No rule ran, and the outcome's reason says why.
	}
	findings, err := e.State.Decide(ctx, e.Facts, nil)
	if errors.Is(err, datalog.ErrBudget) {
		return nil, nil // The outcome's reason says so, and a proof would only spend it again.
	} else if err != nil {
		return nil, err
	}
	for i := range findings {
		findings[i].Values = slices.Clone(findings[i].Values) // The prover's queries may reuse their memory.
	}
	e.prover = proof.New(ctx, e.Policy.Program.Program, e.State, e.Facts)
	e.prover.Weaker = map[string]string{"result": "output"}
	if source := e.Policy.Source(); source.IsSASY() {
		e.sasy = writtenRulesOf(source.Files())
	}

	var causes []Cause
	add := func(effect string, reasons []monitor.Reason) {
		for _, reason := range reasons {
			if err == nil {
				var cause Cause
				cause, err = e.cause(effect, reason, findings)
				causes = append(causes, cause)
			}
		}
	}
	add(e.Outcome.Verdict.String(), e.Outcome.Reasons)
	if i := slices.IndexFunc(findings, allows); i >= 0 && verdict == monitor.Allow {
		rule := findings[i].Rule
		add("allow", []monitor.Reason{{Text: "a rule allows the call", File: rule.File(), Line: rule.Line}})
		if e.Outcome.Allowed() {
			add("allow", []monitor.Reason{{Text: "no rule stops it"}})
		}
	}
	add("warn", e.Outcome.Warnings)
	add("suggest", e.Outcome.Suggestions)
	return causes, err
}

func allows(finding datalog.Finding) bool {
	return finding.Output == vocabulary.Allow && finding.Doubt == nil
}

func (e *explainer) cause(effect string, reason monitor.Reason, findings []datalog.Finding) (Cause, error) {
	cause := Cause{Effect: effect, Reason: reason.Text}
	if e.proofs++; e.proofs > maxProofs {
		return cause, nil
	}
	steps, err := e.prove(effect, reason, findings)
	if errors.Is(err, datalog.ErrBudget) {
		cause.Summary = []string{"rebuilding the proof would take more than the work budget"}
		return cause, nil
	} else if err != nil {
		return cause, err
	}
	if e.sasy != nil {
		steps = e.sasy.restate(steps)
	}
	for _, step := range steps {
		cause.Proof = append(cause.Proof, e.present(step))
	}
	cause.Summary = e.summarise(steps)
	cause.Paths, err = e.paths(steps)
	return cause, err
}

func (e *explainer) prove(effect string, reason monitor.Reason, findings []datalog.Finding) ([]*proof.Step, error) {
	// No rule gives the lack of an allow, or the lack of a deny.
	if reason.File == "" && effect == "allow" {
		return e.nearestStops()
	} else if reason.File == "" {
		return e.prover.Relation("allow", nil)
	}
	finding, found := e.findingOf(effect, reason, findings)
	if !found {
		return nil, nil
	}
	step, err := e.prover.Rule(finding.Rule, finding.Values)
	if step == nil {
		return nil, err
	}
	return []*proof.Step{step}, err
}

// nearestStops is the rules about this kind of call that came nearest to stopping it.
func (e *explainer) nearestStops() (steps []*proof.Step, err error) {
	for _, relation := range []string{"deny", "ask"} {
		nearest, err := e.prover.Relation(relation, []value.Value{value.Absent()})
		if err != nil {
			return nil, err
		}
		// A keyword is either there or not, so no rule of a constitution is nearer than another.
		steps = append(steps, slices.DeleteFunc(nearest, func(step *proof.Step) bool {
			return step.Aside || stdlib.IsConstitution(step.Rule.File()) || e.sasy != nil && e.sasy.behind(step.Rule) == nil
		})...)
	}
	return steps, nil
}

// findingOf finds the row behind a reason. One line may give several, so it prefers the row with the
// reason's text, then an unknown one, whose reason has other words, and then a row of the same relation.
func (e *explainer) findingOf(effect string, reason monitor.Reason, findings []datalog.Finding) (best datalog.Finding, found bool) {
	bestScore := -1
	for _, finding := range findings {
		if finding.Rule.File() != reason.File || finding.Rule.Line != reason.Line {
			continue
		}
		score := 0
		if e.Policy.Prelude.Outputs[finding.Output].Name == effect {
			score++
		}
		if finding.Doubt != nil {
			score += 2
		} else if len(finding.Values) > 0 && cmp.Or(finding.Values[0].Text(), finding.Values[0].String()) == reason.Text {
			score += 4
		}
		if score > bestScore {
			best, bestScore = finding, score
		}
	}
	return best, bestScore >= 0
}
