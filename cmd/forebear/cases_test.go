package main

import (
	"bytes"
	"encoding/json/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/rpc/servertest"
)

// commandOutput runs a command in this process.
func commandOutput(t testing.TB, args ...string) string {
	t.Helper()
	var out, errOut bytes.Buffer
	if err := dispatch(t.Context(), args, &console{in: strings.NewReader(""), out: &out, err: &errOut}); err != nil {
		t.Fatalf("forebear %s: %v\n%s", strings.Join(args, " "), err, &errOut)
	}
	return out.String()
}

// eachCase runs a subtest for every case folder, and for the recorded airline conversations.
func eachCase(t *testing.T, test func(t *testing.T, dir string)) {
	expectations, _ := filepath.Glob("testdata/cases/*/expected.tsv")
	if len(expectations) == 0 {
		t.Fatal("there are no cases")
	}
	for _, expected := range expectations {
		dir := filepath.Dir(expected)
		t.Run(filepath.Base(dir), func(t *testing.T) { test(t, dir) })
	}
	t.Run("airline", func(t *testing.T) {
		const dir = "../../../shared/airline"
		if _, err := os.Stat(dir); err != nil {
			t.Skip("the tau-bench conversations are not part of the project, and ../shared/airline is absent")
		}
		test(t, dir)
	})
}

func TestCases(t *testing.T) {
	eachCase(t, func(t *testing.T, dir string) { replayCase(t, dir) })
}

func replayCase(t *testing.T, dir string, flags ...string) {
	policies, _ := filepath.Glob(dir + "/policy.*")
	traces, _ := filepath.Glob(dir + "/*.jsonl")
	expected, err := os.ReadFile(dir + "/expected.tsv")
	if err != nil {
		t.Fatal(err)
	}
	want := slices.Collect(strings.Lines(string(expected)))
	got := slices.Collect(strings.Lines(commandOutput(t, slices.Concat([]string{"replay", "--json"}, flags, policies, traces)...)))
	if len(got) != len(want) {
		t.Fatalf("%d verdicts, want %d", len(got), len(want))
	}
	for i, line := range got {
		var record replayRecord
		if err := json.Unmarshal([]byte(line), &record); err != nil {
			t.Fatal(err)
		}
		fields := append(strings.Split(strings.TrimRight(want[i], "\r\n"), "\t"), "")
		right := record.Call == fields[0] && record.Verdict == fields[1]
		for reason := range strings.SplitSeq(fields[2], " | ") {
			right = right && strings.Contains(strings.Join(record.Reasons, "\n"), reason)
		}
		if !right {
			t.Errorf("row %d: got %swant %s", i+1, line, want[i])
		}
	}
}

func TestCasesThroughAServer(t *testing.T) {
	s := servertest.Start(t, servertest.Options{Monitor: monitor.Options{NoSync: true}})
	eachCase(t, func(t *testing.T, dir string) { replayCase(t, dir, "--server", s.URL, "--token", s.AgentToken) })
}
