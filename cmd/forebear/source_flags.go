package main

import (
	"cmp"
	"context"
	"errors"

	"github.com/forebear-dev/forebear/explore/source"
)

// sourceFlags say what to explore: traces, or else a data folder or a server.
type sourceFlags struct {
	Trace  []string `sep:"none" placeholder:"FILE" help:"A trace, in place of a data folder or a server. It may be repeated; - is standard input."`
	Policy string   `placeholder:"FILE" help:"The policy to replay a trace under, or to use in place of those in force."`
	configFlags
	targetFlags
}

var errPolicyNeedsTrace = errors.New("--policy needs --trace: stored decisions are shown under the policy of their time")

func (f sourceFlags) explore(ctx context.Context, console *console, use func(*source.Source) error) error {
	switch {
	case len(f.Trace) > 0 && (f.Server != "" || f.Data != ""):
		return errors.New("--trace cannot go with --server or --data")
	case len(f.Config) > 0 && f.Policy == "":
		return errors.New("--config needs --policy")
	}
	s, err := source.Open(ctx, source.Options{
		Traces: f.Trace, Target: f.target(), Policy: f.Policy, Load: f.load, Stdin: console.in, Progress: console.err,
	})
	if err != nil {
		return err
	}
	return cmp.Or(use(s), s.Close())
}
