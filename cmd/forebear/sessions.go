package main

import (
	"context"
	"fmt"

	"github.com/forebear-dev/forebear/rpc/auth"
	"github.com/forebear-dev/forebear/rpc/client"
	pb "github.com/forebear-dev/forebear/rpc/gen/forebear/v1"
)

func init() { register("sessions", "List, share, end and delete sessions.", &sessionsCommand{}) }

type sessionsCommand struct {
	List   sessionsList   `cmd:"" default:"withargs" help:"List the sessions."`
	Share  sessionsShare  `cmd:"" help:"Let another principal use a session."`
	End    sessionsEnd    `cmd:"" help:"Close a session to new events and checks."`
	Delete sessionsDelete `cmd:"" help:"Erase a session, with its decisions and approvals."`
}

type sessionsList struct{ listFlags }

func (c *sessionsList) Run(ctx context.Context, console *console) error {
	return c.with(auth.Admin, func(server *client.Client) error {
		const heading = "ID\tOWNER\tSTATE\tEVENTS\tDECISIONS\tDENIALS\tUPDATED"
		return printList(console, c.JSON, server.Sessions(ctx), heading, func(s *pb.Session) []string {
			state := "open"
			if s.Ended {
				state = "ended"
			}
			return []string{s.Id, s.Owner, state, fmt.Sprint(s.NodeCount), fmt.Sprint(s.DecisionCount), fmt.Sprint(s.DenialCount), localTime(s.Updated)}
		})
	})
}

type sessionsShare struct {
	Session   string `arg:""`
	Principal string `arg:""`
	targetFlags
}

func (c *sessionsShare) Run(ctx context.Context) error {
	return c.with(auth.Admin, func(server *client.Client) error {
		_, err := server.AddSessionMember(ctx, &pb.AddSessionMemberRequest{Session: c.Session, Principal: c.Principal})
		return err
	})
}

type sessionsEnd struct {
	Session string `arg:""`
	targetFlags
}

func (c *sessionsEnd) Run(ctx context.Context) error {
	return c.with(auth.Admin, func(server *client.Client) error { return server.Attach(c.Session).End(ctx) })
}

type sessionsDelete struct {
	Session string `arg:""`
	targetFlags
}

func (c *sessionsDelete) Run(ctx context.Context) error {
	return c.with(auth.Admin, func(server *client.Client) error {
		_, err := server.DeleteSession(ctx, &pb.DeleteSessionRequest{Session: c.Session})
		return err
	})
}
