package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"time"

	"github.com/forebear-dev/forebear/internal/term"
	"github.com/forebear-dev/forebear/rpc/auth"
	"github.com/forebear-dev/forebear/rpc/client"
	"github.com/forebear-dev/forebear/rpc/folder"
	pb "github.com/forebear-dev/forebear/rpc/gen/forebear/v1"
	"github.com/forebear-dev/forebear/rpc/hook"
	"github.com/forebear-dev/forebear/rpc/wire"
	"github.com/forebear-dev/forebear/stdlib"
)

func init() { register("hook", "Answer a tool hook of Claude Code or OpenHands.", &hookCommand{}) }

type hookCommand struct {
	Settings string `enum:",claude-code,openhands" default:"" placeholder:"HOST" help:"Print the settings to add to claude-code or openhands, with these flags."`
	Policy   string `default:"std/coding" placeholder:"FILE" help:"The policy. The default is std/coding."`
	Timeout  period `default:"5s" placeholder:"TIME" help:"How long the server may take. The default is 5s."`
	Wait     period `default:"30s" placeholder:"TIME" help:"How long an ask waits for an approver, where the host cannot ask. The default is 30s."`
	configFlags
	targetFlags
}

// Run ends every failure with status 2, the only one that stops the tool, and in its own time.
func (c *hookCommand) Run(ctx context.Context, console *console) error {
	if c.Settings != "" {
		return c.printSettings(console)
	}
	debug.SetGCPercent(-1) // The process is over before a collection could pay.
	answered := make(chan error, 1)
	go func() { answered <- c.answer(ctx, console) }()
	var err error
	select {
	case err = <-answered:
	case <-time.After(c.longest()):
		err = errors.New("the hook ran out of time")
	}
	if err == nil {
		return nil
	}
	fmt.Fprintln(console.err, client.BlockedMark, term.Text(err.Error()))
	return exitFault
}

func (c *hookCommand) longest() time.Duration { return time.Duration(3*c.Timeout + c.Wait) }

func (c *hookCommand) answer(ctx context.Context, console *console) error {
	input, err := io.ReadAll(io.LimitReader(console.in, hook.MaxPayloadBytes))
	if err != nil {
		return err
	}
	data, err := folder.Named(c.Data)
	if err != nil {
		return err
	}
	output, err := hook.Hook{
		Connect: c.connect, Spool: filepath.Join(string(data), "hook"), Timeout: time.Duration(c.Timeout), Wait: time.Duration(c.Wait),
	}.Handle(ctx, input)
	if err == nil {
		_, err = console.out.Write(output)
	}
	return err
}

// connect leaves compiling the policy to the server, which does it once.
func (c *hookCommand) connect() (*client.Client, *pb.OpenSessionRequest, error) {
	policy := &pb.Policy{Sources: []*pb.PolicySource{{Name: c.Policy}}} // The server has the modules.
	if !stdlib.IsModule(c.Policy) {
		source, err := stdlib.Load(c.Policy)
		if err != nil {
			return nil, nil, err
		}
		policy = wire.EncodePolicy(source)
	}
	config, err := c.config()
	if err != nil {
		return nil, nil, err
	}
	server, err := c.target().Dial(auth.Agent)
	return server, &pb.OpenSessionRequest{Policy: policy, ConfigJson: wire.EncodeObject(config)}, err
}

// printSettings writes every path in full, since a hook runs in the agent's folder, and leaves out the token.
func (c *hookCommand) printSettings(console *console) error {
	if _, err := c.load(c.Policy); err != nil {
		return err
	}
	program, err := os.Executable()
	if err != nil {
		return err
	}
	command := []string{program, "hook", "--timeout", time.Duration(c.Timeout).String(), "--wait", time.Duration(c.Wait).String()}
	for _, flag := range [][2]string{{"--policy", c.Policy}, {"--data", c.Data}, {"--tls-ca", c.CA}, {"--tls-cert", c.Cert}, {"--tls-key", c.Key}} {
		path := flag[1]
		if path == "" {
			continue
		}
		if !stdlib.IsModule(path) {
			if path, err = filepath.Abs(path); err != nil {
				return err
			}
		}
		command = append(command, flag[0], path)
	}
	if c.Server != "" {
		command = append(command, "--server", c.Server)
	}
	for _, setting := range c.Config {
		command = append(command, "--config", setting)
	}
	settings, err := hook.Settings(c.Settings, command, c.longest())
	if err == nil {
		_, err = fmt.Fprintf(console.out, "%s\n", settings)
	}
	return err
}
