package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/forebear-dev/forebear/explore/repl"
	"github.com/forebear-dev/forebear/explore/source"
	"github.com/forebear-dev/forebear/internal/term"
)

func init() { register("repl", "Explore sessions and try rules interactively.", &replCommand{}) }

type replCommand struct {
	Session string `short:"s" placeholder:"ID" help:"The session to start in. The default is the first."`
	History string `env:"FOREBEAR_HISTORY" placeholder:"FILE" help:"Where to keep past lines. The default is forebear/history in the user's config folder."`
	sourceFlags
}

func (c *replCommand) Run(ctx context.Context, console *console) error {
	if slices.Contains(c.Trace, "-") {
		return errors.New("the REPL reads statements from standard input, so the trace must be a file")
	}
	if config, err := os.UserConfigDir(); c.History == "" && err == nil {
		c.History = filepath.Join(config, "forebear", "history")
	}
	return c.explore(ctx, console, func(s *source.Source) error {
		shell, err := repl.New(ctx, s, c.Session, console.out)
		switch {
		case err != nil:
			return err
		case term.IsTerminal(console.in) && term.IsTerminal(console.out):
			return shell.Interact(ctx, c.History)
		default:
			return shell.Script(ctx, console.in)
		}
	})
}
