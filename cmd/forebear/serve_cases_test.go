package main

import (
	"testing"

	"github.com/forebear-dev/forebear/rpc/servertest"
)

func TestCasesThroughTheServer(t *testing.T) {
	eachCase(t, func(t *testing.T, dir string) {
		s := servertest.Start(t, servertest.Options{})
		replayCase(t, dir, "--server", s.URL, "--token", s.AgentToken)
	})
}
