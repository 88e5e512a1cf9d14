package main

import (
	"fmt"

	"github.com/forebear-dev/forebear/internal/term"
	"github.com/forebear-dev/forebear/workbench/project"
)

func init() { register("init", "Write a starter policy and its test.", &initCommand{}) }

type initCommand struct {
	Folder string `arg:"" optional:"" default:"." help:"Where to write them. The default is the current folder."`
}

func (c *initCommand) Run(console *console) error {
	paths, err := project.Init(c.Folder)
	if err != nil {
		return err
	}
	for _, path := range paths {
		fmt.Fprintln(console.out, "wrote", term.Line(path))
	}
	_, err = fmt.Fprintln(console.out, "next: forebear test", term.Line(paths[0]))
	return err
}
