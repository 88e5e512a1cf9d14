// Package scenario tests a policy: it plays short scripts of messages and calls, compares each verdict
// with the expected one, and keeps count of the rules that never fired. docs/testing.md has the format.
package scenario

import (
	"time"

	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/monitor"
)

// A File is the tests of one policy.
type File struct {
	path  string
	cover []string // The std modules whose rules count towards coverage.
	tests []test
}

type test struct {
	name string
	line int
	settings
	steps []step
}

// settings are what a file gives its tests.
type settings struct {
	policy string
	rules  []snippet
	config map[string]value.Value
	start  time.Time
	actor
}

// A snippet is policy text within a test file.
type snippet struct {
	line int
	text string
}

// An actor is who takes a step.
type actor struct {
	agent, writer, caller string
	roles                 []string
	context               map[string]value.Value
}

type step struct {
	pos syntax.Pos
	actor
	id       string
	inputs   []string // Nil means the step before.
	metadata string
	time     time.Time
	wait     time.Duration
	repeat   int

	role, text, origin string // Role is empty for a step that only waits.

	tool, args string
	http       *monitor.HTTP
	returns    *string // Nil if no result is recorded.
	failed     bool

	expect *expectation // Nil if nothing is checked.
}
