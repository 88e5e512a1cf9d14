// Package pick finds the calls that someone wants explained, in traces or among stored decisions, and
// explains them.
package pick

import "github.com/forebear-dev/forebear/monitor"

// A Choice says which calls to explain. The zero Choice is the last that was stopped or, if none was, the last.
type Choice struct {
	Session string // Look only here.

	// At most one of these is set.
	Call     string           // The last call with this id.
	Decision uint64           // The decision with this number.
	All      bool             // Every call that was not allowed.
	Supposed *monitor.Request // A call that was never made.

	// Policy is what traces are replayed under. For stored decisions, it replaces those of their time if it is not nil.
	Policy  *monitor.Policy
	MaxHops int // As in why.Options.
}

// A fit is how well a decision answers a Choice.
type fit int

const (
	unfit    fit = iota
	fallback     // An allowed call, which serves if none was stopped.
	wanted
)

func (c Choice) fit(decision uint64, call string, verdict monitor.Verdict) fit {
	switch {
	case c.Decision != 0 && decision != c.Decision, c.Call != "" && call != c.Call, c.All && verdict == monitor.Allow:
		return unfit
	case c.Decision == 0 && c.Call == "" && verdict == monitor.Allow:
		return fallback
	}
	return wanted
}
