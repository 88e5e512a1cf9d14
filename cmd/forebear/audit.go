package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/forebear-dev/forebear/internal/term"
	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/rpc/auth"
	"github.com/forebear-dev/forebear/rpc/client"
	pb "github.com/forebear-dev/forebear/rpc/gen/forebear/v1"
	"github.com/forebear-dev/forebear/rpc/service"
	"github.com/forebear-dev/forebear/rpc/wire"
)

func init() { register("audit", "Read and verify the stored decisions.", &auditCommand{}) }

type auditCommand struct {
	Log    auditLog    `cmd:"" help:"List a session's decisions."`
	Verify auditVerify `cmd:"" help:"Check the hash chain of each session, and exit with 1 if one is broken."`
}

type auditLog struct {
	Session string `arg:""`
	listFlags
}

func (c *auditLog) Run(ctx context.Context, console *console) error {
	return c.with(auth.Admin, func(server *client.Client) error {
		decisions := client.All(func(token string) ([]*pb.StoredDecision, string, error) {
			page, err := server.ListDecisions(ctx, &pb.ListDecisionsRequest{Session: c.Session, PageToken: token, PageSize: service.MaxPageSize})
			return page.GetDecisions(), page.GetNextPageToken(), err
		})
		return printList(console, c.JSON, decisions, "ID\tTIME\tCALLER\tVERDICT\tACTION\tREASONS", func(stored *pb.StoredDecision) []string {
			decision, action := wire.DecodeDecision(stored.Decision), stored.Call.GetTool()
			if stored.Http != nil {
				action = stored.Http.Method + " " + stored.Http.Url
			}
			reasons := strings.Join(wire.Each(decision.Reasons, monitor.Reason.String), "; ")
			return []string{fmt.Sprint(decision.Seq), localTime(stored.Time), stored.Caller, decision.Verdict.String(), term.Clip(action, 60), reasons}
		})
	})
}

type auditVerify struct {
	Sessions []string `arg:"" optional:"" name:"session" help:"The default is all of the tenant's."`
	targetFlags
}

func (c *auditVerify) Run(ctx context.Context, console *console) error {
	return c.with(auth.Admin, func(server *client.Client) (outcome error) {
		sessions := c.Sessions
		if len(sessions) == 0 {
			for session, err := range server.Sessions(ctx) {
				if err != nil {
					return err
				}
				sessions = append(sessions, session.Id)
			}
		}
		for _, session := range sessions {
			audit, err := server.VerifyAudit(ctx, &pb.VerifyAuditRequest{Session: session})
			if err != nil {
				return err
			}
			status, detail := console.colors.Green("ok    "), term.Count(int(audit.DecisionCount), "decision")+"  "+audit.Head
			if audit.Fault != "" {
				status, detail, outcome = console.colors.Red("BROKEN"), audit.Fault, exitFinding
			}
			fmt.Fprintf(console.out, "%s  %s  %s\n", status, term.Line(session), term.Line(strings.TrimSpace(detail)))
		}
		if len(sessions) == 0 {
			fmt.Fprintln(console.err, "There are no sessions.")
		}
		return outcome
	})
}
