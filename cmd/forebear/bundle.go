package main

import (
	"github.com/forebear-dev/forebear/rpc/wire"
	"github.com/forebear-dev/forebear/stdlib"
)

func init() {
	register("bundle", "Print a policy and its imports as the JSON that a server takes.", &bundleCommand{})
}

type bundleCommand struct {
	Policy string `arg:"" help:"A .dl policy, a .yaml constitution or a std module."`
}

func (c *bundleCommand) Run(console *console) error {
	policy, err := stdlib.Load(c.Policy)
	if err != nil {
		return err
	}
	return printMessage(console, wire.EncodePolicy(policy))
}
