package main

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/diff"
)

// TestTutorial runs each sh block of the tutorial in turn, in one folder. Its output must be the text block
// that follows, or nothing, and it must succeed unless it has the comment "# exits with 1".
func TestTutorial(t *testing.T) {
	page, err := os.ReadFile("../../docs/tutorial.md")
	if err != nil {
		t.Fatal(err)
	}
	blocks := regexp.MustCompile("(?ms)^```(\\w+)\n(.*?)^```$").FindAllStringSubmatch(strings.ReplaceAll(string(page), "\r\n", "\n"), -1)
	folder, ran := t.TempDir(), 0
	for i, block := range blocks {
		if block[1] != "sh" {
			continue
		}
		want, wantStatus := "", 0
		if i+1 < len(blocks) && blocks[i+1][1] == "text" {
			want = blocks[i+1][2]
		}
		if strings.Contains(block[2], "# exits with 1") {
			wantStatus = 1
		}
		shell := exec.CommandContext(t.Context(), "sh", "-e", "-c", block[2]) // TestMain puts forebear on the PATH.
		shell.Dir, shell.Env = folder, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + folder}
		got, err := shell.CombinedOutput()
		if shell.ProcessState.ExitCode() != wantStatus || string(got) != want {
			t.Fatalf("%s\nended with %v, want status %d\n%s", block[2], err, wantStatus, diff.Diff("the page", []byte(want), "the run", got))
		}
		ran++
	}
	if ran == 0 {
		t.Fatal("the tutorial has no commands")
	}
}
