package main

import (
	"bytes"
	"fmt"
	"io"
	"strconv"

	"github.com/forebear-dev/forebear/ingest"
	"github.com/forebear-dev/forebear/internal/term"
	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/rpc/wire"
)

// A replayReport prints each verdict as it is reached, in one write.
type replayReport struct {
	out     io.Writer
	colors  term.Colors
	width   int
	path    func(policyFile string) string
	session string
	tally   [monitor.Allow + 1]int
	buffer  bytes.Buffer
}

type replayRecord struct {
	Session     string   `json:"session"`
	Call        string   `json:"call"`
	Tool        string   `json:"tool"`
	Verdict     string   `json:"verdict"`
	Reasons     []string `json:"reasons"`
	Warnings    []string `json:"warnings"`
	Suggestions []string `json:"suggestions"`
	Rules       []string `json:"rules"` // The place of each reason's rule, or "".
	Node        string   `json:"node"`
	Decision    uint64   `json:"decision,omitzero"`
	File        string   `json:"file"`
	Line        int      `json:"line"`
}

func (r *replayReport) json(c ingest.Checked) error {
	return printJSONLine(r.out, &replayRecord{
		Session: c.Session.ID(), Call: c.Request.CallID, Tool: c.Request.Tool, Verdict: c.Decision.Verdict.String(),
		Reasons: textsOf(c.Decision.Reasons), Warnings: textsOf(c.Decision.Warnings), Suggestions: textsOf(c.Decision.Suggestions),
		Rules: wire.Each(c.Decision.Reasons, r.rule), Node: c.Request.Inputs[0], Decision: c.Decision.Seq, File: c.File, Line: c.Line,
	})
}

func textsOf(reasons []monitor.Reason) []string {
	return wire.Each(reasons, func(reason monitor.Reason) string { return reason.Text })
}

func (r *replayReport) rule(reason monitor.Reason) string {
	if reason.File == "" {
		return ""
	}
	return r.path(reason.File) + ":" + strconv.Itoa(reason.Line)
}

func (r *replayReport) text(c ingest.Checked) error {
	r.buffer.Reset()
	if id := c.Session.ID(); id != r.session {
		if r.session != "" {
			r.buffer.WriteByte('\n')
		}
		r.session = id
		fmt.Fprintln(&r.buffer, r.colors.Dim("session"), r.colors.Bold(term.Line(id)))
	}
	verdict := c.Decision.Verdict.String()
	call, tool := term.Clip(c.Request.CallID, 40), term.Clip(c.Request.Tool, 80)
	room := max(r.width-len("  allow  ")-len(call)-len(tool)-4, 24)
	fmt.Fprintf(&r.buffer, "  %s  %s  %s %s\n", r.colors.Verdict(verdict, fmt.Sprintf("%-5s", verdict)),
		r.colors.Dim(call), r.colors.Bold(tool), term.Gist(c.Request.Args, room))
	r.reasons(c.Decision.Reasons, func(text string) string { return r.colors.Verdict(verdict, text) })
	r.reasons(c.Decision.Warnings, func(text string) string { return r.colors.Yellow("warning: ") + text })
	r.reasons(c.Decision.Suggestions, func(text string) string { return r.colors.Cyan("suggestion: ") + text })
	_, err := r.out.Write(r.buffer.Bytes())
	return err
}

func (r *replayReport) reasons(reasons []monitor.Reason, style func(string) string) {
	for _, reason := range reasons {
		r.buffer.WriteString("         " + style(term.Line(reason.Text)))
		if rule := r.rule(reason); rule != "" {
			r.buffer.WriteString("  " + r.colors.Dim("("+term.Line(rule)+")"))
		}
		r.buffer.WriteByte('\n')
	}
}

func (r *replayReport) calls() int {
	return r.tally[monitor.Allow] + r.tally[monitor.Ask] + r.tally[monitor.Deny]
}

func (r *replayReport) summary() error {
	allowed, asked, denied := r.tally[monitor.Allow], r.tally[monitor.Ask], r.tally[monitor.Deny]
	count := func(verdict string, n int, label string) string {
		text := fmt.Sprintf("%d %s", n, label)
		if n == 0 {
			return text
		}
		return r.colors.Verdict(verdict, text)
	}
	gap := ""
	if r.session != "" {
		gap = "\n"
	}
	_, err := fmt.Fprintf(r.out, "%s%s: %s, %s, %s\n", gap, term.Count(r.calls(), "call"),
		count("allow", allowed, "allowed"), count("ask", asked, "asked"), count("deny", denied, "denied"))
	return err
}
