package main

import (
	"errors"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"forebear": main}) }

// scriptCommands are the commands that scripts have besides testscript's own. A test file may add to
// them in its init.
var scriptCommands = map[string]func(ts *testscript.TestScript, negated bool, args []string){
	"status": expectStatus,
}

// TestScripts runs testdata/script/*.txtar. In a script, $REPO is the root of the checkout.
func TestScripts(t *testing.T) {
	repo, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/script",
		Cmds:                scriptCommands,
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("REPO", repo)
			env.Setenv("HOME", filepath.Join(env.WorkDir, ".home"))
			return nil
		},
	})
}

func TestVersionNamesTheBuild(t *testing.T) {
	commit := []debug.BuildSetting{{Key: "vcs.revision", Value: "42cfc67"}}
	for want, build := range map[string]*debug.BuildInfo{
		"forebear v1.2.0+dirty commit 42cfc67 go": {Main: debug.Module{Version: "v1.2.0+dirty"}, Settings: commit},
		"forebear v1.2.0 go":                      {Main: debug.Module{Version: "v1.2.0"}},
		"forebear (revision not recorded) go":     {Main: debug.Module{Version: "(devel)"}},
	} {
		if got := version(build); !strings.HasPrefix(got, want) {
			t.Errorf("got %q, want it to begin %q", got, want)
		}
	}
}

// expectStatus is "status CODE PROGRAM ARG...": like exec, but the program must exit with that code.
func expectStatus(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		ts.Fatalf("usage: status CODE PROGRAM ARG...")
	}
	got := 0
	var exit *exec.ExitError
	if err := ts.Exec(args[1], args[2:]...); errors.As(err, &exit) {
		got = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(got) != args[0] {
		ts.Fatalf("exit status %d, want %s", got, args[0])
	}
}
