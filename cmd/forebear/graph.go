package main

import (
	"context"
	"fmt"
	"io"

	"github.com/forebear-dev/forebear/explore/source"
	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/rpc/drawing"
	"github.com/forebear-dev/forebear/workbench/why"
)

func init() {
	register("graph", "Write a session's dependency graph as DOT or Mermaid.", &graphCommand{})
}

type graphCommand struct {
	Format   string `enum:"dot,mermaid" default:"dot" help:"dot or mermaid."`
	Session  string `short:"s" placeholder:"ID" help:"The session to draw, if there are several."`
	At       string `placeholder:"NODE" xor:"place" help:"Draw only this node and its ancestry."`
	Decision uint64 `placeholder:"N" xor:"place" help:"Draw this decision's ancestry, and highlight the paths behind its verdict."`
	Limit    int    `default:"200" help:"The most nodes to draw. The newest are kept."`
	sourceFlags
}

func (c *graphCommand) Run(ctx context.Context, console *console) error {
	if c.Policy != "" && len(c.Trace) == 0 {
		return errPolicyNeedsTrace
	}
	return c.explore(ctx, console, func(s *source.Source) error {
		session, err := s.Session(ctx, c.Session)
		if err != nil {
			return err
		}
		focus := drawing.Focus{Session: session, Node: c.At, Decision: c.Decision, Limit: c.Limit}
		if c.Decision != 0 {
			explanation, err := s.Client.Attach(session).Why(ctx, monitor.Viewpoint{Decision: c.Decision}, why.Options{})
			if err != nil {
				return err
			}
			focus.Paths = drawing.Deciding(explanation)
		}
		drawn, err := drawing.Fetch(ctx, s.Client, focus)
		if err != nil {
			return err
		}
		if drawn.Shown >= c.Limit && drawn.Shown < drawn.Total {
			fmt.Fprintf(console.err, "This is %d of the session's %d nodes. Raise --limit for more.\n", drawn.Shown, drawn.Total)
		}
		write := drawn.DOT
		if c.Format == "mermaid" {
			write = drawn.Mermaid
		}
		_, err = io.WriteString(console.out, write())
		return err
	})
}
