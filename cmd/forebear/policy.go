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

func init() { register("policy", "Show or change the policy of a server.", &policyCommand{}) }

type policyCommand struct {
	Show  policyShow  `cmd:"" help:"Print the server's policy, or one that a session has used."`
	Set   policySet   `cmd:"" help:"Upload the policy of every session."`
	Clear policyClear `cmd:"" help:"Remove the server's policy, which leaves each session to its own."`
}

type policyShow struct {
	Hash    string `arg:"" optional:"" help:"A hash from a stored decision."`
	Session string `short:"s" placeholder:"ID" help:"The session of that decision."`
	targetFlags
}

func (c *policyShow) Run(ctx context.Context, console *console) error {
	return c.with(auth.Admin, func(server *client.Client) error {
		stored, err := server.GetPolicy(ctx, &pb.GetPolicyRequest{Hash: c.Hash, Session: c.Session})
		if err != nil {
			return err
		}
		text := "// hash " + stored.Hash + "\n"
		if stored.ConfigJson != "" {
			text += "// config " + stored.ConfigJson + "\n"
		}
		for _, source := range stored.Policy.GetSources() {
			text += "\n// " + term.Line(source.Name) + "\n" + source.Text
		}
		_, err = fmt.Fprintln(console.out, strings.TrimRight(term.Text(text), "\n"))
		return err
	})
}

type policyClear struct {
	Shadow bool `help:"The shadow policy, in place of the enforced one."`
	targetFlags
}

func (c *policyClear) Run(ctx context.Context) error {
	return c.with(auth.Admin, func(server *client.Client) error {
		_, err := server.SetServerPolicy(ctx, &pb.SetServerPolicyRequest{Shadow: c.Shadow})
		return err
	})
}

type policySet struct {
	File   string `arg:"" help:"A .dl policy, a .yaml constitution or a std module."`
	Shadow bool   `help:"Evaluate and log it, but do not enforce it."`
	configFlags
	targetFlags
}

func (c *policySet) Run(ctx context.Context, console *console) error {
	policy, err := c.load(c.File)
	if err != nil {
		return err
	}
	return c.with(auth.Admin, func(server *client.Client) error {
		set, err := server.SetServerPolicy(ctx, &pb.SetServerPolicyRequest{
			Policy: wire.EncodePolicy(policy.Source()), ConfigJson: wire.EncodeObject(policy.Config()), Shadow: c.Shadow,
		})
		if err != nil {
			return err
		}
		_, err = fmt.Fprintln(console.out, term.Line(set.Hash))
		return err
	})
}
