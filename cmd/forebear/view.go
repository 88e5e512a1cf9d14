package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/forebear-dev/forebear/explore/source"
	"github.com/forebear-dev/forebear/rpc/page"
	"github.com/forebear-dev/forebear/rpc/server"
)

func init() {
	register("view", "Open sessions, verdicts and their graphs in a web page.", &viewCommand{})
}

type viewCommand struct {
	Port uint16 `placeholder:"PORT" help:"The loopback port to listen on. The default is any free one."`
	sourceFlags
}

func (c *viewCommand) Run(ctx context.Context, console *console) error {
	if c.Policy != "" && len(c.Trace) == 0 {
		return errPolicyNeedsTrace
	}
	return c.explore(ctx, console, func(s *source.Source) error {
		listener, url, err := server.Listen(fmt.Sprintf("127.0.0.1:%d", c.Port), server.TLSFiles{})
		if err != nil {
			return err
		}
		viewer, err := page.NewViewer(s.Client)
		if err != nil {
			return errors.Join(err, listener.Close())
		}
		fmt.Fprintln(console.out, viewer.Link(url))
		fmt.Fprintln(console.err, "Open this link in a browser. It works until you press Ctrl-C.")
		return viewer.Serve(ctx, listener)
	})
}
