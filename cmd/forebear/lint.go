package main

import (
	"errors"
	"fmt"

	"github.com/forebear-dev/forebear/internal/term"
	"github.com/forebear-dev/forebear/workbench/lint"
	"github.com/forebear-dev/forebear/workbench/project"
)

func init() { register("lint", "Find likely mistakes in policies.", &lintCommand{}) }

type lintCommand struct {
	Paths []string `arg:"" name:"path" optional:"" help:"A policy or a folder of them. The default is the current folder."`
	Tools []string `sep:"none" placeholder:"FILE" help:"Tool schemas in MCP's or OpenAI's JSON, to check tool and field names against."`
	JSON  bool     `help:"Print one JSON object for each finding."`
}

func (c *lintCommand) Run(console *console) error {
	tools, err := lint.ReadTools(c.Tools)
	if err != nil {
		return err
	}
	files, err := project.Find(c.Paths, project.IsDatalog)
	if err != nil {
		return err
	}
	if len(files) == 0 {
		return errors.New("there is no .dl file here\nhint: name a policy, or write one with `forebear init`")
	}
	programs, faults := project.Compile(files)
	findings := lint.Check(tools, programs...)
	for _, finding := range findings {
		if c.JSON {
			err = printJSONLine(console.out, finding)
		} else {
			_, err = fmt.Fprintf(console.out, "%s\n\n", term.Text(finding.String()))
		}
		if err != nil {
			return err
		}
	}
	if len(faults) > 0 {
		return errors.Join(faults...)
	}
	if !c.JSON {
		_, err = fmt.Fprintln(console.out, term.Count(len(findings), "finding"))
	}
	if len(findings) > 0 {
		return exitFinding
	}
	return err
}
