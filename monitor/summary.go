package monitor

import "strings"

// Summary is the reasons and suggestions in one line, as a model whose call was stopped is told them.
func (o Outcome) Summary() string {
	var texts []string
	for _, reason := range o.Reasons {
		texts = append(texts, reason.Text)
	}
	for _, suggestion := range o.Suggestions {
		texts = append(texts, "suggestion: "+suggestion.Text)
	}
	return strings.Join(texts, "; ")
}
