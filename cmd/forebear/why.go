package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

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

// A whyRun is one run of the command, once its flags are read.
type whyRun struct {
	*whyCommand
	console   *console
	policy    *monitor.Policy
	supposed  *monitor.Request
	explained int
}

func (c *whyCommand) Run(ctx context.Context, console *console) (err error) {
	if c.Policy == "" && len(c.Files) > 0 {
		c.Policy, c.Files = c.Files[0], c.Files[1:]
	}
	c.Trace = append(c.Trace, c.Files...)
	r := &whyRun{whyCommand: c, console: console}
	switch {
	case c.Tool == "" && (c.Args != "" || c.Input != nil || c.Agent != "" || c.Context != ""):
		return errors.New("--args, --input, --agent and --context describe a call to suppose, which needs --tool")
	case c.Policy == "" && (len(c.Trace) > 0 || len(c.Config) > 0):
		return errors.New("a trace or --config needs a policy\nhint: forebear why POLICY TRACE")
	case len(c.Trace) > 0 && (c.Server != "" || c.Data != ""):
		return errors.New("give traces or stored sessions, not both")
	case c.Tool != "":
		r.supposed = &monitor.Request{Tool: c.Tool, Args: c.Args, Inputs: c.Input, Agent: c.Agent}
		r.supposed.Context, err = wire.DecodeObject("--context", c.Context)
	}
	if err == nil && c.Policy != "" {
		r.policy, err = c.load(c.Policy)
	}
	if err != nil {
		return err
	}
	// A supposed call under a given policy needs no history at all.
	if len(c.Trace) > 0 || r.supposed != nil && r.policy != nil && c.Session+c.Server+c.Data == "" {
		return r.replayed(ctx)
	}
	return c.with(auth.Admin, func(server *client.Client) error { return r.stored(ctx, server) })
}

// rank says how well a decision fits the flags: 0 if it does not, and 2 if it is just what they ask for.
func (r *whyRun) rank(number uint64, call string, verdict monitor.Verdict) int {
	switch {
	case r.Decision != 0 && number != r.Decision, r.Call != "" && call != r.Call, r.All && verdict == monitor.Allow:
		return 0
	case r.Decision == 0 && r.Call == "" && verdict == monitor.Allow:
		return 1
	}
	return 2
}

func (r *whyRun) print(explanation *why.Explanation, err error) error {
	switch r.explained++; {
	case err != nil:
		return err
	case r.JSON:
		return printJSONLine(r.console, explanation)
	case r.explained > 1:
		fmt.Fprint(r.console.out, "\n\n")
	}
	return why.Write(r.console.out, explanation, r.console.colors)
}

func (r *whyRun) noMatch() error {
	if r.All {
		_, err := fmt.Fprintln(r.console.err, "no call was stopped")
		return err
	}
	return errors.New("there is no such call to explain\nhint: name a policy and a trace, or a data folder with --data; check --session, --call and --decision")
}

func (r *whyRun) replayed(ctx context.Context) (err error) {
	m, err := monitor.OpenTemporary(monitor.Options{Policy: r.policy, NoApprovals: true})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, m.Close()) }()

	var session *monitor.Session
	from, best := monitor.Viewpoint{Request: r.supposed}, 0
	explain := func() error {
		return r.print(why.Explain(ctx, session, from, why.Options{MaxHops: r.Hops, DiskPaths: true}))
	}
	create := func(_ context.Context, id string) (ingest.Session, error) {
		created, err := m.Tenant("").Create(id, monitor.SessionOptions{})
		if r.supposed != nil && err == nil && cmp.Or(r.Session, id) == id {
			session = created
		}
		return created, err
	}
	files := &ingest.Files{Paths: r.Trace, Stdin: r.console.in}
	stopProgress := sync.OnceFunc(term.StartProgress(r.console.err, files.Progress).Stop)
	err = ingest.Replay(ctx, files.Entries(), create, func(c ingest.Checked) error {
		rank := r.rank(c.Decision.Seq, c.Request.CallID, c.Decision.Verdict)
		if r.supposed != nil || rank < max(best, 1) || r.Session != "" && c.Session.ID() != r.Session {
			return nil
		}
		session, from.Decision, best = c.Session.(*monitor.Session), c.Decision.Seq, rank
		if r.All {
			stopProgress()
			return explain()
		}
		return nil
	})
	stopProgress()
	if err == nil && len(r.Trace) == 0 {
		session, err = m.Session("empty")
	}
	switch {
	case err != nil || r.explained > 0:
		return err
	case session == nil:
		return r.noMatch()
	}
	return explain()
}
