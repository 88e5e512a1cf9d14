package main

import (
	"context"
	"errors"
	"strings"

	"github.com/forebear-dev/forebear/internal/term"
	"github.com/forebear-dev/forebear/rpc/auth"
	"github.com/forebear-dev/forebear/rpc/client"
	pb "github.com/forebear-dev/forebear/rpc/gen/forebear/v1"
)

func init() {
	register("credentials", "Store the secrets that the server adds to outgoing requests.", &credentialsCommand{})
}

type credentialsCommand struct {
	List   credentialsList   `cmd:"" default:"withargs" help:"List the credentials, without their secrets."`
	Put    credentialsPut    `cmd:"" help:"Store a credential, whose secret is standard input."`
	Delete credentialsDelete `cmd:"" help:"Remove a credential."`
}

type credentialsList struct{ listFlags }

func (c *credentialsList) Run(ctx context.Context, console *console) error {
	return c.with(auth.Admin, func(server *client.Client) error {
		credentials := client.All(func(string) ([]*pb.Credential, string, error) {
			list, err := server.ListCredentials(ctx, &pb.ListCredentialsRequest{})
			return list.GetCredentials(), "", err
		})
		return printList(console, c.JSON, credentials, "NAME\tHEADER\tHOSTS", func(credential *pb.Credential) []string {
			return []string{credential.Name, credential.Header + ": " + credential.Prefix + "…", strings.Join(credential.Hosts, ",")}
		})
	})
}

type credentialsPut struct {
	Name   string   `arg:"" help:"What the policy calls it, in credential(name)."`
	Host   []string `required:"" help:"A host that it may be sent to, by HTTPS unless it begins http://."`
	Header string   `placeholder:"NAME" help:"The header that carries it. The default is Authorization."`
	Prefix *string  `placeholder:"TEXT" help:"What precedes it. The default is \"Bearer \" in Authorization, and otherwise nothing."`
	targetFlags
}

func (c *credentialsPut) Run(ctx context.Context, console *console) error {
	if term.IsTerminal(console.in) {
		return errors.New("pipe the secret in, so that it is not shown on the screen")
	}
	secret, err := readInput(console)
	if err != nil {
		return err
	}
	credential := &pb.Credential{Name: c.Name, Hosts: c.Host, Header: c.Header}
	if c.Prefix != nil {
		credential.Prefix = *c.Prefix
	} else if c.Header == "" || strings.EqualFold(c.Header, "Authorization") {
		credential.Prefix = "Bearer "
	}
	return c.with(auth.Admin, func(server *client.Client) error {
		_, err := server.PutCredential(ctx, &pb.PutCredentialRequest{Credential: credential, Secret: secret})
		return err
	})
}

type credentialsDelete struct {
	Name string `arg:""`
	targetFlags
}

func (c *credentialsDelete) Run(ctx context.Context) error {
	return c.with(auth.Admin, func(server *client.Client) error {
		_, err := server.DeleteCredential(ctx, &pb.DeleteCredentialRequest{Name: c.Name})
		return err
	})
}
