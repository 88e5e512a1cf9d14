package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/forebear-dev/forebear/internal/term"
	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/rpc/auth"
	"github.com/forebear-dev/forebear/rpc/client"
	pb "github.com/forebear-dev/forebear/rpc/gen/forebear/v1"
	"github.com/forebear-dev/forebear/rpc/target"
	"github.com/forebear-dev/forebear/rpc/wire"
)

func init() {
	register("check", "Check one call, and exit with 0 only if it is allowed.", &checkCommand{})
}

type checkCommand struct {
	Tool string `arg:""`
	Args string `arg:"" optional:"" help:"The arguments, as JSON. - is standard input."`

	Session   string   `short:"s" placeholder:"ID" help:"The session, which is opened if it is new. The default is a new one."`
	Input     []string `sep:"none" placeholder:"ID" help:"A message that the call was computed from. The default is the newest."`
	Agent     string   `placeholder:"NAME" help:"The calling agent's label."`
	Context   string   `placeholder:"JSON" help:"An object, for the policy's context relation."`
	RequestID string   `placeholder:"ID" help:"Repeat it in a retry, which is then not charged twice."`
	DryRun    bool     `xor:"dry" help:"Decide, but grant and store nothing."`
	Wait      period   `xor:"dry" placeholder:"TIME" help:"On ask, wait this long for an approver."`
	Timeout   period   `default:"30s" help:"Fail if the server takes longer than this."`
	Policy    string   `placeholder:"FILE" help:"Make this the session's own policy."`
	JSON      bool     `help:"Print the decision as JSON."`
	configFlags
	targetFlags
}

func (c *checkCommand) Run(ctx context.Context, console *console) (err error) {
	request := monitor.Request{Tool: c.Tool, Args: c.Args, Inputs: c.Input, Agent: c.Agent, RequestID: c.RequestID, DryRun: c.DryRun}
	if c.Args == "-" {
		if request.Args, err = readInput(console); err != nil {
			return err
		}
	}
	if request.Context, err = wire.DecodeObject("--context", c.Context); err != nil {
		return err
	}
	var policy *monitor.Policy
	switch {
	case c.Policy != "" && c.DryRun && c.Session != "":
		err = errors.New("--policy would change the session, which a dry run must not: try a policy with `forebear repl` or `forebear diff`")
	case c.Policy != "":
		policy, err = c.load(c.Policy)
	case len(c.Config) > 0:
		err = errors.New("--config needs --policy")
	}
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Duration(c.Timeout+c.Wait))
	defer cancel()
	var id string
	var decision monitor.Decision
	decide := func(server *client.Client) error {
		session, err := server.Session(ctx, c.Session, policy)
		if err == nil {
			id = session.ID()
			decision, err = session.CheckAndWait(ctx, request, time.Duration(c.Wait))
		}
		return err
	}
	// A policy alone can judge a call that has no history, so that needs no server.
	if err = c.with(auth.Agent, decide); errors.Is(err, target.ErrNoStore) && policy != nil && c.Session == "" && c.Data == "" {
		err = withEmptyStore(decide)
	}
	if err == nil {
		err = c.print(console, id, decision)
	}
	if err == nil && !decision.Allowed() {
		return exitFinding
	}
	return err
}

func withEmptyStore(use func(*client.Client) error) error {
	m, err := monitor.Open("", monitor.Options{NoApprovals: true, NoDecisionLog: true})
	if err != nil {
		return err
	}
	defer m.Close()
	server, stop, err := target.Embed(m, auth.Agent)
	if err != nil {
		return err
	}
	defer stop()
	return use(server)
}

func (c *checkCommand) print(console *console, session string, decision monitor.Decision) error {
	if c.JSON {
		return printMessage(console, &pb.StoredDecision{Session: session, Decision: wire.EncodeDecision(decision)})
	}
	verdict := decision.Verdict.String()
	text := console.colors.Verdict(verdict, verdict) + "\n"
	add := func(label string, reasons []monitor.Reason) {
		for _, reason := range reasons {
			text += "  " + label + term.Line(reason.String()) + "\n"
		}
	}
	add("", decision.Reasons)
	add("warning: ", decision.Warnings)
	add("suggestion: ", decision.Suggestions)
	if decision.Verdict == monitor.Ask && decision.Approval != "" {
		text += fmt.Sprintf("  to allow it: forebear approvals approve %s, then check again with --session %s\n", term.Line(decision.Approval), term.Line(session))
	}
	_, err := io.WriteString(console.out, text)
	return err
}

// readInput is standard input, less a byte-order mark and the space around it.
func readInput(console *console) (string, error) {
	text, err := io.ReadAll(console.in)
	trimmed := strings.TrimSpace(strings.TrimPrefix(string(text), "\uFEFF"))
	if err == nil && trimmed == "" {
		err = errors.New("standard input is empty")
	}
	return trimmed, err
}
