package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/forebear-dev/forebear/explore/pick"
	"github.com/forebear-dev/forebear/ingest"
	"github.com/forebear-dev/forebear/internal/term"
	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/rpc/auth"
	"github.com/forebear-dev/forebear/rpc/client"
	"github.com/forebear-dev/forebear/rpc/wire"
	"github.com/forebear-dev/forebear/workbench/why"
)

func init() {
	register("why", "Explain a verdict: by default, that of the last call to be stopped.", &whyCommand{})
}

type whyCommand struct {
	Files []string `arg:"" name:"file" optional:"" help:"A policy and then traces, as for replay. With none, stored decisions are explained."`

	Policy string   `placeholder:"FILE" help:"The policy. For a stored decision, one to try in place of the policy of its time."`
	Trace  []string `sep:"none" placeholder:"FILE" help:"A trace to replay."`

	Session  string `short:"s" placeholder:"ID" group:"Which call" help:"Look only in this session."`
	Call     string `xor:"which" placeholder:"ID" group:"Which call" help:"The last call with this id."`
	Decision uint64 `xor:"which" placeholder:"N" group:"Which call" help:"The decision with this number in its session."`
	All      bool   `xor:"which" group:"Which call" help:"Every call that was not allowed."`

	Tool    string   `xor:"which" placeholder:"NAME" group:"A call to suppose" help:"Its tool. Nothing is stored or granted."`
	Args    string   `placeholder:"JSON" group:"A call to suppose" help:"Its arguments."`
	Input   []string `sep:"none" placeholder:"ID" group:"A call to suppose" help:"A message that it is computed from. The default is the newest."`
	Agent   string   `placeholder:"NAME" group:"A call to suppose" help:"The calling agent's label."`
	Context string   `placeholder:"JSON" group:"A call to suppose" help:"An object, for the policy's context relation."`

	Hops int  `placeholder:"N" help:"Show a path in full if it has at most this many messages. The default is 10."`
	JSON bool `help:"Print one JSON object for each call."`
	configFlags
	targetFlags
}

func (c *whyCommand) Run(ctx context.Context, console *console) error {
	if c.Policy == "" && len(c.Files) > 0 {
		c.Policy, c.Files = c.Files[0], c.Files[1:]
	}
	c.Trace = append(c.Trace, c.Files...)
	choice, err := c.choice()
	if err != nil {
		return err
	}
	traces := &ingest.Files{Paths: c.Trace, Stdin: console.in}
	out, explained := console.out, 0
	show := func(explanation *why.Explanation) error {
		switch explained++; {
		case c.JSON:
			return printJSONLine(out, explanation)
		case explained > 1:
			fmt.Fprint(out, "\n\n")
		}
		return why.Write(out, explanation, console.colors)
	}
	// A supposed call under a given policy needs no history at all.
	if len(c.Trace) > 0 || c.Tool != "" && c.Policy != "" && c.Session+c.Server+c.Data == "" {
		progress := term.StartProgress(console.err, traces.Progress)
		out = progress.Above(out)
		err = choice.InTraces(ctx, traces, show)
		progress.Stop()
	} else {
		err = c.with(auth.Admin, func(server *client.Client) error { return choice.InStore(ctx, server, show) })
	}
	switch {
	case err != nil || explained > 0:
		return err
	case c.All:
		_, err = fmt.Fprintln(console.err, "no call was stopped")
		return err
	}
	return errors.New("there is no such call to explain\nhint: name a policy and a trace, or a data folder with --data; check --session, --call and --decision")
}

func (c *whyCommand) choice() (choice pick.Choice, err error) {
	choice = pick.Choice{Session: c.Session, Call: c.Call, Decision: c.Decision, All: c.All, MaxHops: c.Hops}
	switch {
	case c.Tool == "" && (c.Args != "" || c.Input != nil || c.Agent != "" || c.Context != ""):
		err = errors.New("--args, --input, --agent and --context describe a call to suppose, which needs --tool")
	case c.Policy == "" && (len(c.Trace) > 0 || len(c.Config) > 0):
		err = errors.New("a trace or --config needs a policy\nhint: forebear why POLICY TRACE")
	case len(c.Trace) > 0 && (c.Server != "" || c.Data != ""):
		err = errors.New("give traces or stored sessions, not both")
	case c.Tool != "":
		choice.Supposed = &monitor.Request{Tool: c.Tool, Args: c.Args, Inputs: c.Input, Agent: c.Agent}
		choice.Supposed.Context, err = wire.DecodeObject("--context", c.Context)
	}
	if err == nil && c.Policy != "" {
		choice.Policy, err = c.load(c.Policy)
	}
	return choice, err
}
