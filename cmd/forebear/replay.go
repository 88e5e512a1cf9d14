package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/forebear-dev/forebear/ingest"
	"github.com/forebear-dev/forebear/internal/term"
	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/rpc/auth"
	"github.com/forebear-dev/forebear/rpc/target"
)

func init() { register("replay", "Check every call in a trace against a policy.", &replayCommand{}) }

type replayCommand struct {
	Policy string   `arg:"" help:"A .dl policy or a .yaml constitution."`
	Traces []string `arg:"" name:"trace" help:"Forebear events, or OpenAI or Anthropic messages. - is standard input."`

	JSON   bool    `help:"Print one JSON object for each call."`
	Quiet  bool    `short:"q" help:"Leave out calls that were allowed without a warning."`
	FailOn *string `enum:"deny,ask" placeholder:"deny|ask" help:"Exit with 1 if a call gets this verdict or a stricter one."`
	configFlags

	// These are targetFlags, but a replay stays in the process unless a flag says otherwise.
	Server string `placeholder:"URL" help:"Replay into this server."`
	Token  string `env:"FOREBEAR_TOKEN" help:"With --server, a key or JWT. The default is agent.token in the data folder."`
	Data   string `placeholder:"DIR" help:"Keep the sessions and decisions in this data folder. With --server, the folder that has its token."`
	CA     string `name:"tls-ca" env:"FOREBEAR_TLS_CA" placeholder:"FILE" help:"The CA that signed the server's certificate."`
	Cert   string `name:"tls-cert" env:"FOREBEAR_TLS_CLIENT_CERT" placeholder:"FILE" help:"A client certificate."`
	Key    string `name:"tls-key" env:"FOREBEAR_TLS_CLIENT_KEY" placeholder:"FILE" help:"Its private key."`
}

func (c *replayCommand) Run(ctx context.Context, console *console) (err error) {
	policy, err := c.load(c.Policy)
	if err != nil {
		return err
	}
	create, release, err := c.open(policy)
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

func (c *replayCommand) open(policy *monitor.Policy) (create ingest.Creator, release func() error, err error) {
	if c.Server != "" {
		server, err := target.Target{Server: c.Server, Token: c.Token, Data: c.Data, CA: c.CA, Cert: c.Cert, Key: c.Key}.Dial(auth.Agent)
		if err != nil {
			return nil, nil, err
		}
		create = func(ctx context.Context, id string) (ingest.Session, error) {
			return server.NewSession(ctx, id, policy)
		}
		return create, func() error { server.Close(); return nil }, nil
	}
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
	if progress.Stop(); err == nil && report.calls() == 0 {
		warnOfNoCalls(console, c.Traces)
	}
	if err != nil || c.JSON {
		return err
	}
	return report.summary()
}

// warnOfNoCalls points out what is most likely a failed export, which --fail-on would pass.
func warnOfNoCalls(console *console, traces []string) {
	fmt.Fprintln(console.err, "warning: there are no tool calls in", term.Line(strings.Join(traces, ", ")))
}
