package main

import (
	"regexp"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

func init() {
	scriptCommands["await"] = awaitText
	scriptCommands["capture"] = captureText
}

// awaitText is "await REGEXP PROGRAM ARG...": it runs the program until its output matches.
func awaitText(ts *testscript.TestScript, _ bool, args []string) {
	pattern, err := regexp.Compile(args[0])
	ts.Check(err)
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		failure := ts.Exec(args[1], args[2:]...)
		if pattern.MatchString(ts.ReadFile("stdout")) {
			return
		}
		if time.Now().After(deadline) {
			ts.Fatalf("no match for %s; the last run gave %v", pattern, failure)
		}
	}
}

// captureText is "capture NAME REGEXP": it sets a variable to the first group of a match in the last output.
func captureText(ts *testscript.TestScript, _ bool, args []string) {
	pattern, err := regexp.Compile("(?m)" + args[1])
	ts.Check(err)
	match := pattern.FindStringSubmatch(ts.ReadFile("stdout"))
	if len(match) < 2 {
		ts.Fatalf("no match for %s", pattern)
	}
	ts.Setenv(args[0], match[1])
}
