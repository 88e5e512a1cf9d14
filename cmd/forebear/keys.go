package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/forebear-dev/forebear/internal/term"
	"github.com/forebear-dev/forebear/rpc/auth"
	"github.com/forebear-dev/forebear/rpc/client"
	pb "github.com/forebear-dev/forebear/rpc/gen/forebear/v1"
)

func init() { register("keys", "Make, list and revoke a server's keys.", &keysCommand{}) }

type keysCommand struct {
	List   keysList   `cmd:"" default:"withargs" help:"List the keys."`
	Create keysCreate `cmd:"" help:"Make a key and print its token, which cannot be shown again."`
	Revoke keysRevoke `cmd:"" help:"Stop a key from working."`
}

type keysList struct{ listFlags }

func (c *keysList) Run(ctx context.Context, console *console) error {
	return c.with(auth.Admin, func(server *client.Client) error {
		keys := client.All(func(string) ([]*pb.Key, string, error) {
			list, err := server.ListKeys(ctx, &pb.ListKeysRequest{})
			return list.GetKeys(), "", err
		})
		return printList(console, c.JSON, keys, "ID\tTENANT\tPRINCIPAL\tROLES\tCREATED\tEXPIRES", func(key *pb.Key) []string {
			identity, expires := key.Identity, localTime(key.Expires)
			if key.Revoked {
				expires = "revoked"
			}
			return []string{key.Id, identity.GetTenant(), identity.GetPrincipal(), strings.Join(identity.GetRoles(), ","), localTime(key.Created), expires}
		})
	})
}

type keysCreate struct {
	Principal string   `arg:"" help:"Whose key it is."`
	Role      []string `default:"agent" help:"agent, approver, auditor, admin, operator, metrics, or any that a policy reads."`
	Tenant    string   `placeholder:"NAME" help:"The default is the caller's."`
	Expires   period   `placeholder:"TIME" help:"How long it lasts, such as 90d. The default is for ever."`
	targetFlags
}

func (c *keysCreate) Run(ctx context.Context, console *console) error {
	request := &pb.CreateKeyRequest{Identity: &pb.Identity{Principal: c.Principal, Tenant: c.Tenant, Roles: c.Role}}
	if c.Expires > 0 {
		request.Expires = timestamppb.New(time.Now().Add(time.Duration(c.Expires)))
	}
	return c.with(auth.Admin, func(server *client.Client) error {
		created, err := server.CreateKey(ctx, request)
		if err != nil {
			return err
		}
		fmt.Fprintf(console.err, "Made the key %s. Its token is shown only this once.\n", term.Line(created.Key.GetId()))
		_, err = fmt.Fprintln(console.out, term.Line(created.Token))
		return err
	})
}

type keysRevoke struct {
	ID string `arg:"" help:"The key's id."`
	targetFlags
}

func (c *keysRevoke) Run(ctx context.Context) error {
	return c.with(auth.Admin, func(server *client.Client) error {
		_, err := server.RevokeKey(ctx, &pb.RevokeKeyRequest{Id: c.ID})
		return err
	})
}
