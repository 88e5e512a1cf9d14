package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"

	"github.com/forebear-dev/forebear/ingest"
	"github.com/forebear-dev/forebear/internal/term"
	"github.com/forebear-dev/forebear/monitor"
)

func init() { register("replay", "Check every call in a trace against a policy.", &replayCommand{}) }

type replayCommand struct {
	Policy string   `arg:"" help:"A .dl policy or a .yaml constitution."`
	Traces []string `arg:"" name:"trace" help:"Forebear events, or OpenAI or Anthropic messages. - is standard input."`

	JSON   bool    `help:"Print one JSON object for each call."`
	Quiet  bool    `short:"q" help:"Leave out calls that were allowed without a warning."`
	FailOn *string `enum:"deny,ask" placeholder:"deny|ask" help:"Exit with 1 if a call gets this verdict or a stricter one."`
	Data   string  `placeholder:"DIR" xor:"target" help:"Keep the sessions and decisions in this data folder."`
	configFlags
}

func (c *replayCommand) Run(ctx context.Context, console *console) (err error) {
	policy, err := c.load(c.Policy)
	if err != nil {
		return err
	}
	create, release, err := c.target(policy)
	if err != nil {
		return err
	}
	report := &replayReport{colors: console.colors, width: cmp.Or(term.Width(console.out), 120), path: policy.Source().Path}
	if err := errors.Join(c.replay(ctx, console, create, report), release()); err != nil {
		return err
	}
	if c.FailOn != nil && (report.tally[monitor.Deny] > 0 || *c.FailOn == "ask" && report.tally[monitor.Ask] > 0) {
		return exitFinding
	}
	return nil
}

func (c *replayCommand) target(policy *monitor.Policy) (create ingest.Creator, release func() error, err error) {
	var m *monitor.Monitor
	if c.Data == "" {
		m, err = monitor.OpenTemporary(monitor.Options{NoApprovals: true, NoDecisionLog: true})
	} else {
		m, err = monitor.Open(c.Data, monitor.Options{NoApprovals: true, NoSync: true})
	}
	if err != nil {
		return nil, nil, err
	}
	return ingest.Into(m.Tenant(""), monitor.SessionOptions{Policy: policy}), m.Close, nil
}

func (c *replayCommand) replay(ctx context.Context, console *console, create ingest.Creator, report *replayReport) (err error) {
	files := &ingest.Files{Paths: c.Traces, Stdin: console.in}
	progress := term.StartProgress(console.err, files.Progress)
	defer progress.Stop()
	report.out = progress.Above(console.out)
	if !term.IsTerminal(console.out) {
		buffered := bufio.NewWriterSize(console.out, 64<<10)
		defer func() { err = cmp.Or(err, buffered.Flush()) }()
		report.out = buffered
	}
	show := report.text
	if c.JSON {
		show = report.json
	}
	err = ingest.Replay(ctx, files.Entries(), create, func(checked ingest.Checked) error {
		report.tally[checked.Decision.Verdict]++
		if c.Quiet && checked.Decision.Allowed() && len(checked.Decision.Warnings) == 0 {
			return nil
		}
		return show(checked)
	})
	if err != nil || c.JSON {
		return err
	}
	return report.summary()
}
