package server

import (
	"context"
	"os"
	"time"

	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/rpc/service"
	"github.com/forebear-dev/forebear/stdlib"
)

// reloadInterval is how often a policy's files are read. Reading them, unlike a file system's
// notifications, also sees renames, swapped symbolic links and network mounts.
const reloadInterval = 250 * time.Millisecond

// Follow keeps a slot equal to a policy's files until ctx ends, given the policy now pinned there and a
// way to load it again. An edit that does not compile leaves the slot as it was.
func (s *Server) Follow(ctx context.Context, slot service.Slot, current *monitor.Policy, load func() (*monitor.Policy, error)) {
	var previous, reported string // What the last round found, and the last fault that was logged.
	for sleep(ctx, reloadInterval) {
		if unchanged(current.Source()) {
			previous, reported = "", ""
			continue
		}
		edited, err := load()
		var found string
		if err != nil {
			found = err.Error()
		} else {
			found = edited.Hash()
		}
		// Half of a file that is being written may well compile, with its allow rules but not its deny
		// rules. So an edit counts only once two rounds have found the same.
		if found != previous || found == reported || found == current.Hash() {
			previous = found
			continue
		}
		if err == nil {
			err = s.Service.Pin(slot, edited)
		}
		if err != nil {
			reported = found
			s.telemetry.reloads.WithLabelValues("failed").Inc()
			s.log.Error("kept the old policy", "slot", string(slot), "error", err.Error())
			continue
		}
		current, reported = edited, ""
		s.telemetry.reloads.WithLabelValues("ok").Inc()
		s.log.Info("reloaded the policy", "slot", string(slot), "hash", edited.Hash())
	}
}

func unchanged(policy *stdlib.Policy) bool {
	for name, text := range policy.Texts() {
		if now, err := os.ReadFile(policy.Path(name)); err != nil || string(now) != text {
			return false
		}
	}
	return true
}
