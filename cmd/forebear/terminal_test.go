//go:build unix

package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/forebear-dev/forebear/rpc/page"
)

// A pseudoTerminal runs forebear as a person would.
type pseudoTerminal struct {
	t       *testing.T
	process *exec.Cmd
	keys    *os.File

	mu     sync.Mutex
	screen []byte
	seen   int
}

func startInTerminal(t *testing.T, home string, args ...string) *pseudoTerminal {
	t.Helper()
	p := &pseudoTerminal{t: t, process: exec.CommandContext(t.Context(), "forebear", args...)} // TestMain puts it on PATH.
	p.process.Env = append(os.Environ(), "TERM=xterm", "NO_COLOR=", "TMPDIR="+home, "FOREBEAR_HISTORY="+home+"/history")
	var err error
	if p.keys, err = pty.StartWithSize(p.process, &pty.Winsize{Rows: 40, Cols: 100}); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { p.keys.Close() })
	go func() {
		buffer := make([]byte, 4096)
		for err := error(nil); err == nil; {
			var n int
			n, err = p.keys.Read(buffer)
			p.mu.Lock()
			p.screen = append(p.screen, buffer[:n]...)
			p.mu.Unlock()
		}
	}()
	return p
}

func (p *pseudoTerminal) all() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return string(p.screen)
}

// press types keys, and waits for each of the texts to be printed in turn.
func (p *pseudoTerminal) press(keys string, wanted ...string) {
	p.t.Helper()
	if _, err := p.keys.WriteString(keys); err != nil {
		p.t.Fatal(err)
	}
	for deadline := time.Now().Add(time.Minute); len(wanted) > 0; {
		if at := strings.Index(p.all()[p.seen:], wanted[0]); at >= 0 {
			p.seen, wanted = p.seen+at+len(wanted[0]), wanted[1:]
		} else if time.Sleep(5 * time.Millisecond); time.Now().After(deadline) {
			p.t.Fatalf("after %q, %q did not appear in %q", keys, wanted[0], p.all()[p.seen:])
		}
	}
}

// exits also checks that the temporary store is gone.
func (p *pseudoTerminal) exits(home string) {
	p.t.Helper()
	if err := p.process.Wait(); err != nil {
		p.t.Fatalf("%v: %q", err, p.all())
	}
	if left, _ := filepath.Glob(home + "/forebear*"); len(left) > 0 {
		p.t.Errorf("left behind: %v", left)
	}
}

const (
	quickstartPolicy = "../../examples/quickstart/policy.dl"
	quickstartTrace  = "../../examples/quickstart/trace.jsonl"

	keyUp, keyLeft, keyHome = "\x1b[A", "\x1b[D", "\x01"
	keyCtrlC, keyCtrlD      = "\x03", "\x04"
)

func TestREPLInATerminal(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	args := []string{"repl", "--trace", quickstartTrace, "--policy", quickstartPolicy}
	p := startInTerminal(t, home, args...)
	p.press("", "invoices> ")

	// Completion of commands, sessions, relations, tools and nodes.
	p.press(":us\tres\t\r", "\nresearch> ")
	p.press("resu\tn, \"read_\t, _, _)\r", "\x1b[1mn\x1b[0m", `"m5"`, "1 row", "\nresearch> ")
	p.press(":at m\t\t", "m1", "m9")
	p.press("3\r", "\nresearch @m3> ")

	// Editing and history.
	p.press("untusted"+strings.Repeat(keyLeft, 5)+"r"+keyHome+"!\r", "\nfalse", "> ")
	p.press(":at m6\r", "\nresearch @m6> ")
	p.press(keyUp+keyUp+"\r", "\ntrue", "> ")

	// A rule over several lines, and one that Ctrl-C abandons.
	p.press("read(path) :- // any file\r", "... ")
	p.press("  result(_, \"read_file\", f, _),\r", "\n", "... ")
	p.press("  path = f.path.\r", "1 scratch rule", "> ")
	p.press("broken :-\r", "\n", "... ")
	p.press(keyCtrlC, "research @m6> ")
	p.press("read(p)\r", `"/srv/secret/prices.csv"`, "> ")
	p.press("nonsense(\r", "... ")
	p.press("\r", "error:", "> ")

	p.press(":why\r", "\x1b[1;31mdeny", "outside recipient", "research @m6> ")
	p.press(keyCtrlD)
	p.exits(home)

	// The history outlives the process, with the rule on one line.
	p = startInTerminal(t, home, args...)
	p.press("", "invoices> ")
	p.press("read(pa"+keyUp+"\r", "1 scratch rule", "invoices> ")
	if err := p.process.Process.Signal(syscall.SIGHUP); err != nil {
		t.Fatal(err)
	}
	p.exits(home)
	if info, err := os.Stat(home + "/history"); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the history is not private: %v, %v", info, err)
	}
}

func TestREPLCancelsAndKeepsEscapesAsText(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	var trace strings.Builder
	trace.WriteString(`{"id":"m\u202e","role":"user","agent":"\u009b1m","text":"\u001b]0;owned\u0007\u001b[2J"}` + "\n")
	for i := range 1000 {
		fmt.Fprintf(&trace, `{"id":"m%d","role":"user","text":"%sx{2}%d"}`+"\n", i, strings.Repeat("a?", 500), i)
	}
	if err := os.WriteFile(home+"/t.jsonl", []byte(trace.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	p := startInTerminal(t, home, "repl", "--trace", home+"/t.jsonl")
	p.press("", "> ")
	p.press(`:at "m\u202e"`+"\r", `\x1b]0;owned`, `@m\u202e> `)
	p.press(":show\r", `\u009b1m`, `\x1b]0;owned\a\x1b[2J`, "> ")
	p.press("message(n, _, a, t)\r", "owned", "> ")
	if screen := p.all(); strings.Contains(screen, "\x1b]") || strings.Contains(screen, "\x1b[2J") || strings.ContainsAny(screen, "\u202e\u009b") {
		t.Errorf("an escape reached the terminal: %q", screen)
	}

	p.press(":at\r", "\n", "> ")
	// A million slow searches, none of which finds anything.
	p.press("message(a, _, _, s), message(b, _, _, t), matches(s, t), a > b\r", "\n")
	time.Sleep(200 * time.Millisecond)
	p.press(keyCtrlC, "cancelled", "> ")
	p.press("1 = 1\r", "\ntrue", "> ")
	p.press(":quit\r")
	p.exits(home)
}

func TestViewServesATrace(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	p := startInTerminal(t, home, "view", "--trace", quickstartTrace, "--policy", quickstartPolicy)
	p.press("", "http://127.0.0.1:", "Ctrl-C")
	url, token, _ := strings.Cut(strings.Fields(p.all()[strings.Index(p.all(), "http://"):])[0], "/#token=")
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, url+page.ViewPath, strings.NewReader(`{"session":"invoices","decision":3,"limit":9}`))
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if view, _ := io.ReadAll(response.Body); !strings.Contains(string(view), "already paid") {
		t.Errorf("got %s", view)
	}
	p.press(keyCtrlC)
	p.exits(home)
}

func TestReplayInATerminal(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	pipe := home + "/slow.jsonl"
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	p := startInTerminal(t, home, "replay", quickstartPolicy, quickstartTrace, pipe)
	p.press("", "\x1b[32mallow", "\x1b[1;31mdeny", "already paid", "MB read")
	if err := os.WriteFile(pipe, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	p.press("", "\r\x1b[K", "7 calls")
	p.exits(home)
}
