package scenario

import (
	"context"
	"errors"
	"regexp"
	"slices"

	"github.com/forebear-dev/forebear/workbench/project"
)

// A Report is how the tests of several files went.
type Report struct {
	Tests   []Result `json:"tests"`
	Passed  int      `json:"passed"`
	Failed  int      `json:"failed"`
	Rules   int      `json:"rules"`
	Unfired []Rule   `json:"unfired"`
}

// RunAll runs the tests whose names match the filter, which may be nil. Each path is a test file, a policy or a folder.
func RunAll(ctx context.Context, paths []string, filter *regexp.Regexp) (report Report, err error) {
	if paths, err = project.Find(paths, isTestFile); err != nil {
		return report, err
	}
	for i, path := range paths {
		if paths[i], err = testFileOf(path); err != nil {
			return report, err
		}
	}
	slices.Sort(paths)
	runner := Runner{Filter: filter}
	for _, path := range slices.Compact(paths) {
		file, err := Load(path)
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
