package scenario

import (
	"fmt"
	"slices"
	"strings"

	"github.com/forebear-dev/forebear/monitor"
)

// An expectation is what a check should answer.
type expectation struct {
	verdict  string
	lists    []expectedList
	approved bool // A person then approves the call.
}

// An expectedList has parts of the texts of one kind: reason, warning, suggestion or credential.
type expectedList struct {
	kind  string
	parts []string
	exact bool // No other text may be there.
}

// mismatch says how an outcome differs from the expectation, and is "" if it does not.
func (e *expectation) mismatch(outcome monitor.Outcome) string {
	if got := outcome.Verdict.String(); got != e.verdict {
		return fmt.Sprintf("expected %s, got %s", e.verdict, got)
	}
	for _, list := range e.lists {
		got := textsOf(outcome, list.kind)
		for _, part := range list.parts {
			if !slices.ContainsFunc(got, func(text string) bool { return strings.Contains(text, part) }) {
				return fmt.Sprintf("expected a %s with %q, got %q", list.kind, part, got)
			}
		}
		for _, text := range got {
			if list.exact && !slices.ContainsFunc(list.parts, func(part string) bool { return strings.Contains(text, part) }) {
				return fmt.Sprintf("did not expect the %s %q", list.kind, text)
			}
		}
	}
	return ""
}

func textsOf(outcome monitor.Outcome, kind string) (texts []string) {
	if kind == "credential" {
		return outcome.Credentials
	}
	reasons := map[string][]monitor.Reason{"reason": outcome.Reasons, "warning": outcome.Warnings, "suggestion": outcome.Suggestions}
	for _, reason := range reasons[kind] {
		texts = append(texts, reason.Text)
	}
	return texts
}
