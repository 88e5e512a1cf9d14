package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/rpc/auth"
	"github.com/forebear-dev/forebear/rpc/client"
	"github.com/forebear-dev/forebear/rpc/mcpproxy"
	"github.com/forebear-dev/forebear/rpc/server"
	"github.com/forebear-dev/forebear/rpc/target"
)

func init() {
	register("mcp", "Check every tool call between an MCP client and its servers.", &mcpCommand{})
}

type mcpCommand struct {
	Command []string `arg:"" optional:"" passthrough:"" name:"server" help:"After --, the server's command line or its URL."`

	Policy  string `placeholder:"FILE" help:"The policy. It may be left out if the Forebear server has one."`
	Servers string `placeholder:"FILE" help:"Several servers, as {\"mcpServers\": {…}}. Their tools are named SERVER__TOOL."`
	Listen  string `placeholder:"HOST:PORT" help:"Serve streamable HTTP on this loopback address, in place of standard input and output."`
	Session string `placeholder:"ID" help:"Keep one history across connections and restarts. The default is one for each connection."`
	Wait    period `default:"10m" placeholder:"TIME" help:"How long an ask waits for an approver. The default is ${default}."`
	configFlags
	targetFlags
}

func (c *mcpCommand) Run(ctx context.Context, console *console) (err error) {
	proxy := &mcpproxy.Proxy{Stderr: console.err}
	if proxy.Servers, err = c.servers(); err != nil {
		return err
	}
	var policy *monitor.Policy
	if c.Policy != "" {
		if policy, err = c.load(c.Policy); err != nil {
			return err
		}
	}
	open, release, err := c.engine(policy)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, release()) }()
	proxy.Guard = func(ctx context.Context) (*mcpproxy.Guard, error) {
		session, err := open(ctx)
		return &mcpproxy.Guard{Session: session, Shared: c.Session != "", Wait: time.Duration(c.Wait)}, err
	}
	if c.Listen == "" {
		return proxy.Serve(ctx, &mcp.StdioTransport{})
	}
	listener, url, err := server.Listen(c.Listen, server.TLSFiles{})
	if err != nil {
		return err
	}
	fmt.Fprintln(console.out, url)
	return proxy.Listen(ctx, listener)
}

func (c *mcpCommand) servers() ([]mcpproxy.Server, error) {
	words := c.Command
	if len(words) > 0 && words[0] == "--" {
		words = slices.Delete(words, 0, 1)
	}
	switch {
	case (len(words) == 0) == (c.Servers == ""):
		return nil, errors.New("name one server after --, or several with --servers")
	case c.Servers != "":
		return mcpproxy.ReadServers(c.Servers)
	}
	return []mcpproxy.Server{mcpproxy.ServerOf(words)}, nil
}

// engine is the Forebear server if one is named or running, and otherwise a private store that is removed
// at exit.
func (c *mcpCommand) engine(policy *monitor.Policy) (open func(context.Context) (client.Recorder, error), release func() error, err error) {
	remote, err := c.target().Dial(auth.Agent)
	if err == nil {
		return func(ctx context.Context) (client.Recorder, error) { return remote.Session(ctx, c.Session, policy) },
			func() error { remote.Close(); return nil }, nil
	}
	if !errors.Is(err, target.ErrNoServer) || c.Data != "" || c.Session != "" {
		return nil, nil, err
	}
	if policy == nil {
		return nil, nil, errors.New("there is no policy: give --policy, or start `forebear serve --policy FILE`")
	}
	private, err := monitor.OpenTemporary(monitor.Options{Policy: policy, NoApprovals: true})
	if err != nil {
		return nil, nil, err
	}
	return func(context.Context) (client.Recorder, error) { return private.Session(client.NewRequestID()) }, private.Close, nil
}
