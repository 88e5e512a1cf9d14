package main

import (
	"bytes"
	"fmt"
	"io"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/forebear-dev/forebear/ingest"
	"github.com/forebear-dev/forebear/internal/term"
	"github.com/forebear-dev/forebear/monitor"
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
	text := func(reason monitor.Reason) string { return reason.Text }
	record := replayRecord{
		Session: c.Session.ID(), Call: c.Request.CallID, Tool: c.Request.Tool, Verdict: c.Decision.Verdict.String(),
		Reasons:     eachReason(c.Decision.Reasons, text),
		Warnings:    eachReason(c.Decision.Warnings, text),
		Suggestions: eachReason(c.Decision.Suggestions, text),
		Rules:       eachReason(c.Decision.Reasons, r.rule),
		Node:        c.Request.Inputs[0], Decision: c.Decision.Seq, File: c.File, Line: c.Line,
	}
	r.buffer.Reset()
	if err := json.MarshalWrite(&r.buffer, &record, jsontext.AllowInvalidUTF8(true)); err != nil {
		return err
	}
	r.buffer.WriteByte('\n')
	_, err := io.WriteString(r.out, term.JSON(r.buffer.String()))
	return err
}

func eachReason(reasons []monitor.Reason, part func(monitor.Reason) string) (parts []string) {
	for _, reason := range reasons {
		parts = append(parts, part(reason))
	}
	return parts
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
