package main

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/forebear-dev/forebear/internal/term"
	"github.com/forebear-dev/forebear/workbench/project"
)

func init() { register("fmt", "Lay out policy files in the standard style.", &fmtCommand{}) }

type fmtCommand struct {
	Paths []string `arg:"" name:"path" optional:"" help:"A .dl file or a folder of them. The default is the current folder. - filters standard input."`
	Check bool     `help:"Change nothing. List the files that would change, and exit with 1 if there are any."`
}

func (c *fmtCommand) Run(console *console) error {
	if slices.Equal(c.Paths, []string{"-"}) {
		return c.filter(console)
	}
	files, err := project.Find(c.Paths, project.IsDatalog)
	if err != nil {
		return err
	}
	var faults []error
	untidy := false
	for _, path := range files {
		changed, err := project.FormatFile(path, !c.Check)
		switch {
		case errors.Is(err, project.ErrOtherDialect):
			fmt.Fprintf(console.err, "%s: left as it is: %v\n", term.Line(path), err)
		case err != nil:
			faults = append(faults, err)
		case changed:
			untidy = true
			fmt.Fprintln(console.out, term.Line(path))
		}
	}
	if len(faults) == 0 && untidy && c.Check {
		return exitFinding
	}
	return errors.Join(faults...)
}

// filter serves an editor, which puts what it is given in place of the file.
func (c *fmtCommand) filter(console *console) error {
	before, after, err := project.Format("standard input", console.in)
	switch {
	case err != nil && !errors.Is(err, project.ErrOtherDialect):
		return err
	case c.Check && before != after:
		return exitFinding
	case c.Check:
		return nil
	case term.IsTerminal(console.out):
		after = term.Text(after)
	}
	_, err = io.WriteString(console.out, after)
	return err
}
