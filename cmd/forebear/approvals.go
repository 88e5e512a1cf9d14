package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/forebear-dev/forebear/internal/term"
	"github.com/forebear-dev/forebear/rpc/auth"
	"github.com/forebear-dev/forebear/rpc/client"
	pb "github.com/forebear-dev/forebear/rpc/gen/forebear/v1"
	"github.com/forebear-dev/forebear/rpc/wire"
)

func init() {
	register("approvals", "List, approve and reject the calls that wait for a person.", &approvalsCommand{})
}

type approvalsCommand struct {
	List    approvalsList    `cmd:"" default:"withargs" help:"Show each pending call, with its exact arguments."`
	Approve approvalsApprove `cmd:"" help:"Let a call run, once."`
	Reject  approvalsReject  `cmd:"" help:"Refuse a call."`
}

type approvalsList struct {
	Session string `short:"s" placeholder:"ID" help:"Only this session's."`
	All     bool   `help:"Also those that are no longer pending."`
	listFlags
}

func (c *approvalsList) Run(ctx context.Context, console *console) error {
	return c.with(auth.Admin, func(server *client.Client) error {
		count := 0
		for approval, err := range client.All(func(token string) ([]*pb.Approval, string, error) {
			page, err := server.ListApprovals(ctx, &pb.ListApprovalsRequest{Session: c.Session, IncludeSettled: c.All, PageToken: token})
			return page.GetApprovals(), page.GetNextPageToken(), err
		}) {
			if count++; err == nil && c.JSON {
				err = printMessage(console, approval)
			} else if err == nil {
				err = printApproval(console, approval)
			}
			if err != nil {
				return err
			}
		}
		if count == 0 && !c.JSON {
			fmt.Fprintln(console.err, "No call is waiting.")
		}
		return nil
	})
}

// printApproval clips nothing: a person must see all that they approve.
func printApproval(console *console, approval *pb.Approval) error {
	var text strings.Builder
	field := func(name, value string) {
		if value != "" {
			fmt.Fprintf(&text, "  %-8s %s\n", name, term.Exact(value))
		}
	}
	state := strings.ToLower(strings.TrimPrefix(approval.State.String(), "APPROVAL_STATE_"))
	fmt.Fprintf(&text, "%s  %s\n", console.colors.Bold(term.Line(approval.Id)), state)
	field("tool", approval.Call.GetTool())
	field("args", approval.Call.GetArgsJson())
	if http := approval.Http; http != nil {
		field("request", http.Method+" "+http.Url)
		for _, header := range http.Headers {
			field("header", header.Name+": "+header.Value)
		}
		field("body", string(http.Body))
	}
	for _, reason := range approval.Reasons {
		field("reason", wire.DecodeReason(reason).String())
	}
	field("session", approval.Session)
	field("agent", approval.Agent)
	field("asker", approval.Requester)
	field("expires", localTime(approval.Expires))
	field("settler", approval.SettledBy)
	field("note", approval.Note)
	_, err := fmt.Fprint(console.out, text.String())
	return err
}

type settleFlags struct {
	ID   string `arg:"" help:"The approval's id."`
	Note string `placeholder:"TEXT" help:"Kept with the approval."`
	targetFlags
}

type (
	approvalsApprove struct{ settleFlags }
	approvalsReject  struct{ settleFlags }
)

func (c *approvalsApprove) Run(ctx context.Context, console *console) error {
	return c.settle(ctx, console, true)
}

func (c *approvalsReject) Run(ctx context.Context, console *console) error {
	return c.settle(ctx, console, false)
}

func (f settleFlags) settle(ctx context.Context, console *console, approve bool) error {
	return f.with(auth.Admin, func(server *client.Client) error {
		settled, err := server.SettleApproval(ctx, &pb.SettleApprovalRequest{Id: f.ID, Approve: approve, Note: f.Note})
		if err != nil {
			return err
		}
		return printApproval(console, settled.Approval)
	})
}
