package client

import (
	"errors"
	"fmt"

	"github.com/forebear-dev/forebear/monitor"
)

// BlockedMark begins what a model is told of a call that did not run.
const BlockedMark = "[BLOCKED]"

// Refusal says why a call may not run, given what CheckAndWait or Check returned. It is nil only for an
// allowed call.
func Refusal(decision monitor.Decision, err error) error {
	switch {
	case err != nil:
		return Unchecked(err)
	case decision.Allowed():
		return nil
	case decision.Verdict != monitor.Ask:
		return errors.New(decision.Summary())
	case decision.Approval == "":
		return fmt.Errorf("the call needs an approval, and there is no queue without `forebear serve`: %s", decision.Summary())
	}
	return fmt.Errorf("nobody approved the call in time: %s", decision.Summary())
}

// Unchecked is the refusal of a call that a failure kept from being decided.
func Unchecked(cause error) error { return fmt.Errorf("the call could not be checked: %w", cause) }
