package main

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/forebear-dev/forebear/internal/term"
	"github.com/forebear-dev/forebear/workbench/scenario"
	"github.com/forebear-dev/forebear/workbench/why"
)

func init() { register("test", "Run the scenarios beside a policy.", &testCommand{}) }

type testCommand struct {
	Paths []string `arg:"" name:"path" optional:"" help:"A test file, a policy, or a folder with *_test.yaml files. The default is the current folder."`

	Filter        *regexp.Regexp `name:"run" placeholder:"REGEX" help:"Run only the tests whose names match."`
	Verbose       bool           `short:"v" help:"List the tests that pass too."`
	JSON          bool           `help:"Print the results as one JSON object."`
	FailOnUnfired bool           `help:"Exit with 1 if there is a rule that no test fired."`
}

func (c *testCommand) Run(ctx context.Context, console *console) error {
	report, err := scenario.RunAll(ctx, c.Paths, c.Filter)
	if err != nil {
		return err
	}
	if c.JSON {
		err = printJSONLine(console.out, report)
	} else {
		err = c.print(console, report)
	}
	if err == nil && (report.Failed > 0 || c.FailOnUnfired && len(report.Unfired) > 0) {
		return exitFinding
	}
	return err
}

func (c *testCommand) print(console *console, report scenario.Report) error {
	colors := console.colors
	for _, result := range report.Tests {
		if failure := result.Failure; failure != nil {
			var explanation strings.Builder
			if err := why.Write(&explanation, failure.Explanation, colors); err != nil {
				return err
			}
			fmt.Fprintf(console.out, "%s %s\n  %s:%d: %s\n\n", colors.Red("FAIL"), colors.Bold(term.Line(result.Name)),
				term.Line(result.File), failure.Line, term.Line(failure.Message))
			for line := range strings.Lines(explanation.String() + "\n") {
				fmt.Fprintln(console.out, strings.TrimRight("    "+line, " \n"))
			}
		} else if c.Verbose {
			fmt.Fprintln(console.out, colors.Green("ok  "), term.Line(result.Name))
		}
	}
	if len(report.Unfired) > 0 && (c.Filter == nil || c.FailOnUnfired) {
		fmt.Fprintln(console.out, colors.Yellow("no test fired:"))
		for _, rule := range report.Unfired {
			fmt.Fprintf(console.out, "  %s:%d  %s\n", term.Line(rule.File), rule.Line, colors.Dim(term.Clip(rule.Text, 100)))
		}
	}
	tally := colors.Green(fmt.Sprint(report.Passed, " passed"))
	if report.Failed > 0 {
		tally += ", " + colors.Red(fmt.Sprint(report.Failed, " failed"))
	}
	_, err := fmt.Fprintf(console.out, "%s; %d of %s fired\n", tally, report.Rules-len(report.Unfired), term.Count(report.Rules, "rule"))
	return err
}
