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
	return c.with(auth.Agent, func(server *client.Client) error {
		session, err := server.Session(ctx, c.Session, policy)
		if err != nil {
			return err
		}
		decision, err := c.decide(ctx, session, request)
		if err != nil {
			return err
		}
		if err := c.print(console, session.ID(), decision); err != nil || decision.Allowed() {
			return err
		}
		return exitFinding
	})
}

func (c *checkCommand) decide(ctx context.Context, session *client.Session, request monitor.Request) (monitor.Decision, error) {
	if c.Wait == 0 {
		return session.Check(ctx, request)
	}
	return session.CheckAndWait(ctx, request, time.Duration(c.Wait))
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
