package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/forebear-dev/forebear/ingest"
	"github.com/forebear-dev/forebear/internal/term"
	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/rpc/auth"
	"github.com/forebear-dev/forebear/rpc/client"
	"github.com/forebear-dev/forebear/workbench/diff"
)

func init() {
	register("diff", "List the calls whose verdict a new policy would change.", &diffCommand{})
}

type diffCommand struct {
	Old    string   `arg:"" help:"The policy as it is."`
	New    string   `arg:"" help:"The policy as it would be."`
	Traces []string `arg:"" name:"trace" optional:"" help:"Traces to replay. With none, the stored sessions' decisions are compared."`

	Session []string `short:"s" sep:"none" placeholder:"ID" help:"Compare only this stored session."`
	JSON    bool     `help:"Print one JSON object for each change."`
	FailOn  *string  `enum:"change,looser,stricter" placeholder:"change|looser|stricter" help:"Exit with 1 if there is such a change."`
	configFlags
	targetFlags
}

func (c *diffCommand) Run(ctx context.Context, console *console) (err error) {
	report := &diffReport{console: *console, json: c.JSON}
	if report.Old, err = c.load(c.Old); err != nil {
		return err
	}
	if report.New, err = c.load(c.New); err != nil {
		return err
	}
	switch {
	case len(c.Traces) == 0:
		err = c.with(auth.Admin, func(server *client.Client) error { return c.stored(ctx, server, report) })
	case len(c.Session) > 0 || c.Server != "" || c.Data != "":
		err = errors.New("give traces or stored sessions, not both")
	default:
		files := &ingest.Files{Paths: c.Traces, Stdin: console.in}
		progress := term.StartProgress(console.err, files.Progress)
		report.console.out = progress.Above(console.out)
		err = report.Traces(ctx, files.Entries(), func(comparison diff.Comparison) error {
			report.compared++
			return report.add(comparison)
		})
		if progress.Stop(); err == nil && report.compared == 0 {
			warnOfNoCalls(console, c.Traces)
		}
	}
	if err == nil && !c.JSON {
		err = report.summary(console.out)
	}
	counts := map[string]int{"change": report.looser + report.stricter, "looser": report.looser, "stricter": report.stricter}
	if err == nil && c.FailOn != nil && counts[*c.FailOn] > 0 {
		return exitFinding
	}
	return err
}

func (c *diffCommand) stored(ctx context.Context, server *client.Client, report *diffReport) error {
	ids := c.Session
	if len(ids) == 0 {
		for session, err := range server.Sessions(ctx) {
			if err != nil {
				return err
			}
			if session.DecisionCount > 0 {
				ids = append(ids, session.Id)
			}
		}
	}
	for _, id := range ids {
		compared, err := server.Attach(id).Diff(ctx, report.Policies, report.add)
		if err != nil {
			return err
		}
		report.compared += compared
	}
	if report.compared == 0 {
		return errors.New("there is no stored decision to compare\nhint: name a trace, or a data folder with --data")
	}
	return nil
}

// A diffReport prints each change as it is found.
type diffReport struct {
	diff.Policies
	console console
	json    bool

	session                    string
	compared, looser, stricter int
}

type diffRecord struct {
	Session    string   `json:"session"`
	Call       string   `json:"call"`
	Tool       string   `json:"tool"`
	Old        string   `json:"old"`
	New        string   `json:"new"`
	OldReasons []string `json:"old_reasons"`
	NewReasons []string `json:"new_reasons"`
	Decision   uint64   `json:"decision,omitzero"`
	File       string   `json:"file,omitzero"`
	Line       int      `json:"line,omitzero"`
}

func (r *diffReport) add(c diff.Comparison) error {
	switch {
	case !c.Changed():
		return nil
	case c.Loosened():
		r.looser++
	default:
		r.stricter++
	}
	tool, args := c.Request.Tool, c.Request.Args
	if http := c.Request.HTTP; http != nil {
		tool, args = http.Method, http.URL
	}
	old, changed := c.Old.Verdict.String(), c.New.Verdict.String()
	if r.json {
		return printJSONLine(r.console.out, diffRecord{
			c.Session, c.Request.CallID, tool, old, changed,
			textsOf(c.Old.Reasons), textsOf(c.New.Reasons), c.Decision, c.Place.File, c.Place.Line,
		})
	}
	var text strings.Builder
	colors := r.console.colors
	if c.Session != r.session {
		r.session = c.Session
		fmt.Fprintln(&text, colors.Dim("session"), colors.Bold(term.Line(c.Session)))
	}
	call := cmp.Or(term.Clip(c.Request.CallID, 40), "-")
	if c.Decision != 0 {
		call = fmt.Sprint("decision ", c.Decision)
	}
	fmt.Fprintf(&text, "  %s → %s  %s  %s %s\n", colors.Verdict(old, old), colors.Verdict(changed, changed),
		colors.Dim(call), colors.Bold(term.Clip(tool, 80)), term.Clip(args, 80))
	list := func(label string, policy *monitor.Policy, reasons []monitor.Reason) {
		for _, reason := range reasons {
			if reason.File != "" {
				reason.File = policy.Source().Path(reason.File)
			}
			fmt.Fprintln(&text, "     ", colors.Dim(label), term.Line(reason.String()))
		}
	}
	list("was:", r.Old, c.Old.Reasons)
	list("now:", r.New, c.New.Reasons)
	_, err := io.WriteString(r.console.out, text.String())
	return err
}

func (r *diffReport) summary(out io.Writer) error {
	if r.session != "" {
		fmt.Fprintln(out)
	}
	_, err := fmt.Fprintf(out, "%s: %d changed, %d stricter, %d looser\n", term.Count(r.compared, "call"), r.looser+r.stricter, r.stricter, r.looser)
	return err
}
