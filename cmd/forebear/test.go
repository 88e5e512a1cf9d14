package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/forebear-dev/forebear/internal/term"
	"github.com/forebear-dev/forebear/workbench/project"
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

type testReport struct {
	Tests   []scenario.Result `json:"tests"`
	Passed  int               `json:"passed"`
	Failed  int               `json:"failed"`
	Rules   int               `json:"rules"`
	Unfired []scenario.Rule   `json:"unfired"`
}

func (c *testCommand) Run(ctx context.Context, console *console) error {
	report, err := c.runAll(ctx)
	if err != nil {
		return err
	}
	if c.JSON {
		err = printJSONLine(console, report)
	} else {
		err = c.print(console, report)
	}
	if err == nil && (report.Failed > 0 || c.FailOnUnfired && len(report.Unfired) > 0) {
		return exitFinding
	}
	return err
}

func (c *testCommand) runAll(ctx context.Context) (report testReport, err error) {
	paths, err := project.Find(c.Paths, scenario.IsTestFile)
	if err != nil {
		return report, err
	}
	for i, path := range paths {
		if paths[i], err = scenario.TestFileOf(path); err != nil {
			return report, err
		}
	}
	slices.Sort(paths)
	runner := scenario.Runner{Filter: c.Filter}
	for _, path := range slices.Compact(paths) {
		file, err := scenario.Load(path)
		if err != nil {
			return report, err
		}
		results, err := runner.Run(ctx, file)
		if err != nil {
			return report, err
		}
		report.Tests = append(report.Tests, results...)
	}
	if len(report.Tests) == 0 {
		return report, errors.New("there is no test to run\nhint: tests are in NAME_test.yaml beside NAME.dl; `forebear init` writes a pair")
	}
	for _, result := range report.Tests {
		if result.Failure != nil {
			report.Failed++
		}
	}
	report.Passed = len(report.Tests) - report.Failed
	report.Unfired, report.Rules = runner.Coverage()
	return report, nil
}

func (c *testCommand) print(console *console, report testReport) error {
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
