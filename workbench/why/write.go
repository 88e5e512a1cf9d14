package why

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/forebear-dev/forebear/internal/term"
)

// Write prints an explanation for a terminal. Nothing in it can act as a control sequence.
func Write(w io.Writer, explanation *Explanation, colors term.Colors) error {
	p := &printer{colors: colors}
	var where []string
	if explanation.Session != "" {
		where = append(where, "session "+explanation.Session)
	}
	if explanation.Decision != 0 {
		where = append(where, fmt.Sprint("decision ", explanation.Decision))
	}
	p.line(0, colors.Verdict(explanation.Verdict, term.Line(explanation.Verdict)),
		colors.Bold(term.Line(explanation.Action)), p.aside(strings.Join(where, ", ")))
	for _, cause := range explanation.Causes {
		p.cause(cause)
	}
	_, err := io.WriteString(w, p.String())
	return err
}

type printer struct {
	strings.Builder
	colors term.Colors
}

func (p *printer) line(depth int, parts ...string) {
	separator := strings.Repeat("  ", depth)
	for _, part := range parts {
		if part != "" {
			p.WriteString(separator + part)
			separator = "  "
		}
	}
	p.WriteByte('\n')
}

func (p *printer) aside(text string) string {
	if text == "" {
		return ""
	}
	return p.colors.Dim("(" + term.Line(text) + ")")
}

func (p *printer) cause(cause Cause) {
	p.line(0)
	heading := term.Line(cause.Effect + ": " + cause.Reason)
	if cause.Effect == "warn" || cause.Effect == "suggest" {
		p.line(0, p.colors.Yellow(heading))
	} else {
		p.line(0, p.colors.Verdict(cause.Effect, heading))
	}
	for _, sentence := range cause.Summary {
		p.line(1, p.colors.Bold(term.Line(sentence)))
	}
	if len(cause.Proof) > 0 {
		p.line(0)
	}
	for _, step := range cause.Proof {
		p.step(1, step)
	}
	for _, path := range cause.Paths {
		p.line(0)
		p.path(path)
	}
}

func (p *printer) step(depth int, step Step) {
	var details []string
	if step.Node != "" {
		details = append(details, "at "+step.Node)
	}
	for _, v := range step.Values {
		details = append(details, v.Name+": "+v.Text)
	}
	detail := p.colors.Cyan(term.Line(strings.Join(details, ", ")))
	if step.IsRule {
		p.line(depth, p.colors.Bold(term.Line(step.Text)), detail, p.aside(step.Place.String()), p.aside(step.Note))
	} else {
		p.line(depth, p.mark(step.Truth)+" "+term.Line(step.Text), detail, p.aside(step.Note))
	}
	for _, inner := range step.Steps {
		p.step(depth+1, inner)
	}
}

func (p *printer) mark(truth string) string {
	switch truth {
	case "true":
		return p.colors.Green("✓")
	case "false":
		return p.colors.Red("✗")
	case "unknown":
		return p.colors.Yellow("?")
	}
	return p.colors.Dim("·")
}

func (p *printer) path(path Path) {
	const excerptWidth = 60
	for i, hop := range path.Hops {
		if i == 0 {
			p.line(1, "from "+term.Line(hop.Node)+" to the call:")
		}
		if hop.Skipped > 0 {
			p.line(2, p.colors.Dim("⋮ "+term.Count(hop.Skipped, "message")))
		}
		what := cmp.Or(hop.Agent, hop.Role)
		if hop.Role == "tool" {
			what = hop.Tool + " returns"
		} else if hop.Tool != "" {
			what += " calls " + hop.Tool
		}
		excerpt, condition := "", ""
		if hop.Text != "" {
			excerpt = p.colors.Dim(`"` + term.Clip(hop.Text, excerptWidth) + `"`)
		}
		if hop.Condition != "" {
			condition = p.colors.Cyan(term.Line("← " + hop.Condition))
		}
		p.line(2, p.colors.Bold(term.Line(hop.Node)), term.Line(what), excerpt, condition)
	}
}

// String is "file:line", or "" for the zero Place.
func (p Place) String() string {
	if p.File == "" {
		return ""
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}
