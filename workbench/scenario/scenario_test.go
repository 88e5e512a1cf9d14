package scenario

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func run(t *testing.T, runner *Runner, text string) []Result {
	t.Helper()
	file, err := Parse(filepath.Join(t.TempDir(), "p_test.yaml"), []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	results, err := runner.Run(t.Context(), file)
	if err != nil {
		t.Fatal(err)
	}
	return results
}

func mustPass(t *testing.T, results []Result) {
	t.Helper()
	for _, result := range results {
		if f := result.Failure; f != nil {
			t.Errorf("%s:%d: %s: %s", result.File, f.Line, result.Name, f.Message)
		}
	}
	if len(results) == 0 {
		t.Error("no test ran")
	}
}

// TestRepository runs every file of scenarios in the checkout: those of the std modules, the examples, the
// starter policy and this package.
func TestRepository(t *testing.T) {
	err := filepath.WalkDir("../..", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && (entry.Name() == "sdk" || strings.HasPrefix(entry.Name(), ".") && path != "../..") {
			return fs.SkipDir
		}
		if err != nil || !isTestFile(path) {
			return err
		}
		t.Run(strings.TrimPrefix(filepath.ToSlash(path), "../../"), func(t *testing.T) {
			file, err := Load(path)
			if err != nil {
				t.Fatal(err)
			}
			results, err := new(Runner).Run(t.Context(), file)
			if err != nil {
				t.Fatal(err)
			}
			mustPass(t, results)
		})
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestSavedOnWindows(t *testing.T) {
	text, err := os.ReadFile("testdata/everything_test.yaml")
	if err != nil {
		t.Fatal(err)
	}
	mustPass(t, run(t, new(Runner), "\ufeff"+strings.ReplaceAll(string(text), "\n", "\r\n")+"\r\n\r\n"))
}

func TestEachMismatchFails(t *testing.T) {
	const head = `rules: |
  allow.
  deny("one") :- call("both", _).
  deny("two") :- call("both", _).
  warn("noted") :- call("noisy", _).
  deny("again") :- call("once", _), granted(_, "once", _).
tests:
  t:
    - user: hello
    - `
	for step, want := range map[string]string{
		`deny: fine`:                        "expected deny, got allow",
		`ask: both`:                         "expected ask, got deny",
		`{deny: both, reason: three}`:       `expected a reason with "three", got ["one" "two"]`,
		`{deny: both, reasons: [one]}`:      `did not expect the reason "two"`,
		`{allow: noisy, warnings: []}`:      `did not expect the warning "noted"`,
		`{allow: fine, suggestion: try}`:    `expected a suggestion with "try"`,
		`{allow: fine, credential: github}`: `expected a credential with "github"`,
		`{allow: once, repeat: 3}`:          "in round 2 of 3",
	} {
		failure := run(t, new(Runner), head+step)[0].Failure
		if failure == nil || failure.Line != 10 || !strings.Contains(failure.Message, want) || len(failure.Explanation.Causes) == 0 {
			t.Errorf("%s gave %+v, want %q on line 10, explained", step, failure, want)
		}
	}
}

func TestFaultsNameTheirPlace(t *testing.T) {
	const head = "rules: allow.\ntests:\n  t:\n    - "
	bomb := "config:\n  a0: &a0 [x, x]\n"
	for i := 1; i < 40; i++ {
		bomb += fmt.Sprintf("  a%d: &a%[1]d [*a%d, *a%[2]d]\n", i, i-1)
	}
	for text, want := range map[string]string{
		"":                                        "there are no tests",
		"rules: allow.":                           "1:1: there are no tests",
		"test: {}":                                `1:1: unknown key "test"`,
		"tests: [":                                "line 1",
		"tests: {t: [allow: a]}":                  "there is no policy",
		"cover: [std/none]":                       "cover names std modules",
		head + "allow: a\n---\ntests: {}":         "one YAML document",
		head + "allow: a\n  t:\n    - allow: b":   "5:3: each key of tests must be text, and appear once",
		head + "user: hi":                         "3:3: this test checks nothing",
		head + "alow: a":                          "4:7: this step does nothing",
		head + "{allow: a, deny: b}":              "both allow and deny",
		head + "{deny: a, resaon: b}":             `cannot have "resaon"`,
		head + "{deny: a, reason: b, c}":          "needs quotes",
		head + "{deny: a, reason: }":              "expected text",
		head + "{allow: a, approved: true}":       `cannot have "approved"`,
		head + "{allow: a, inputs: [x]}":          `no earlier step has the id "x"`,
		head + "{allow: a, args: {zip: 02134}}":   "02134 could be a number or text",
		head + "{allow: a, args: {n: 1, n: 2}}":   "appear once",
		head + "{allow: a, args: &a {n: *a}}":     "nests more than",
		head + "{allow: a, time: 01/02/2025}":     "this is not a time",
		head + "{allow: a, repeat: 0}":            "repeat must be",
		head + "wait: soon":                       "not a length of time",
		head + "allow: {tool: a}":                 `unknown key "tool"`,
		head + "allow: a\n" + bomb:                "expands to more than",
		"tests: {t: [allow: a]}\nrules: |\n  a(.": "(rules):3:",
		"tests: {t: [allow: a]}\npolicy: gone.dl": "gone.dl",
	} {
		file, err := Parse("p_test.yaml", []byte(text))
		if err == nil {
			_, err = new(Runner).Run(t.Context(), file)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.200s\ngave %v, want %q", text, err, want)
		}
	}
}

func TestCoverage(t *testing.T) {
	policy := filepath.Join(t.TempDir(), "p.dl")
	rules := "allow :- call(_, _).\nlimit(5).\ndeny(\"large\") :- call(_, p), limit(n), p.n > n.\nseen :- output(_, _, _, _).\nask(\"seen\") :- seen.\n"
	if err := os.WriteFile(policy, []byte(rules), 0o600); err != nil {
		t.Fatal(err)
	}
	text := fmt.Sprintf("policy: %q\nrules: warn(1) :- agent(_).\ntests:\n  odd: [deny: a]\n  seen: [ran: a, {ask: a, args: {n: 1}}]\n", policy)
	runner := &Runner{Filter: regexp.MustCompile("odd")}
	for _, want := range []string{"[3 4 5]", "[3]"} { // A rule that was only unknown has not fired.
		mustPass(t, run(t, runner, text))
		unfired, total := runner.Coverage()
		var lines []int
		for _, rule := range unfired {
			lines = append(lines, rule.Line)
		}
		if fmt.Sprint(lines) != want || total != 4 {
			t.Errorf("the unfired rules are on lines %v, of %d; want %s, of 4", lines, total, want)
		}
		runner.Filter = nil
	}
}

func FuzzParse(f *testing.F) {
	f.Add("rules: allow.\ntests: {t: [{ran: a, id: x, args: &a {n: 1}}, {<<: {allow: b}, args: *a, inputs: [x]}, wait: 1s]}")
	f.Fuzz(func(t *testing.T, text string) {
		if file, err := Parse("p_test.yaml", []byte(text)); err == nil && len(file.tests) == 0 {
			t.Error("a file with no tests was accepted")
		}
	})
}
