//go:build unix

package main

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/rpc/auth"
	"github.com/forebear-dev/forebear/rpc/client"
	"github.com/forebear-dev/forebear/rpc/folder"
	pb "github.com/forebear-dev/forebear/rpc/gen/forebear/v1"
)

// A serverProcess is `forebear serve`, running.
type serverProcess struct {
	*exec.Cmd
	agent, admin *client.Client
	stdin        io.Closer
	log          *strings.Builder // Read it only after Wait.
}

// startServerProcess runs a command line that ends up serving, with the tokens of a data folder.
func startServerProcess(t *testing.T, data string, args ...string) *serverProcess {
	t.Helper()
	p := &serverProcess{Cmd: exec.Command(args[0], args[1:]...), log: new(strings.Builder)}
	p.Stderr = p.log
	stdout, err := p.StdoutPipe()
	fatalIf(t, err)
	p.stdin, err = p.StdinPipe()
	fatalIf(t, err)
	fatalIf(t, p.Start())
	t.Cleanup(func() { p.kill() })
	url, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		t.Fatalf("the server did not start: %v\n%s", p.Wait(), p.log)
	}
	for role, c := range map[string]**client.Client{auth.Agent: &p.agent, auth.Admin: &p.admin} {
		token, err := folder.Folder(data).Token(role)
		fatalIf(t, err)
		*c, err = client.New(strings.TrimSpace(url), client.Options{Token: token})
		fatalIf(t, err)
	}
	return p
}

func (p *serverProcess) kill() {
	_ = p.Process.Kill() // It may have ended already.
	_ = p.stdin.Close()  // That ends a server under a shell.
	_ = p.Wait()
}

func serveLine(data string, flags ...string) []string {
	return append([]string{"forebear", "serve", "--listen=127.0.0.1:0", "--until-stdin-closes", "--data=" + data}, flags...)
}

func fatalIf(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A ledger works a server until it fails, and notes all that it acknowledged.
type ledger struct {
	mu       sync.Mutex
	checks   []func(context.Context, *serverProcess) error
	sessions atomic.Int64
}

const ledgerPolicy = `allow :- call(_, _).
deny("already paid") :- call("pay", p), granted(_, "pay", earlier), earlier.id = p.id.
ask("a person decides") :- call("refund", _).`

func (l *ledger) note(check func(context.Context, *serverProcess) error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.checks = append(l.checks, check)
}

func (l *ledger) size() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.checks)
}

// load returns when every client has had an error.
func (l *ledger) load(t *testing.T, p *serverProcess, textBytes int) {
	policy, err := monitor.ParsePolicy("ledger.dl", ledgerPolicy)
	if err != nil {
		t.Error(err)
		return
	}
	var clients sync.WaitGroup
	for range 8 {
		clients.Go(func() {
			session, err := p.agent.Session(t.Context(), fmt.Sprint("s", l.sessions.Add(1)), policy)
			for step := 0; err == nil; step++ {
				err = l.step(t, p, session, strconv.Itoa(step), textBytes)
			}
		})
	}
	clients.Wait()
}

// step records an event, is granted a payment, and has two refunds approved, of which it spends one.
func (l *ledger) step(t *testing.T, p *serverProcess, session *client.Session, id string, textBytes int) error {
	ctx, noise := t.Context(), make([]byte, textBytes/2)
	rand.Read(noise)
	text := fmt.Sprintf("%x", noise)
	if err := session.Record(ctx, monitor.Event{ID: id, Role: "user", Text: text}); err != nil {
		return err
	}
	l.note(func(ctx context.Context, p *serverProcess) error {
		found, err := p.agent.GetNodes(ctx, &pb.GetNodesRequest{Session: session.ID(), Ids: []string{id}})
		if err == nil && (len(found.Nodes) != 1 || found.Nodes[0].Event.Text != text) {
			err = fmt.Errorf("the event %s of %s was lost", id, session.ID())
		}
		return err
	})

	check := func(request monitor.Request, want monitor.Verdict) (monitor.Decision, error) {
		decision, err := session.Check(ctx, request)
		if err == nil && decision.Verdict != want {
			t.Errorf("%+v got %+v, want %v", request, decision, want)
			err = errors.New("a wrong verdict")
		}
		return decision, err
	}
	expectLater := func(request monitor.Request, want monitor.Verdict) {
		l.note(func(ctx context.Context, p *serverProcess) error {
			decision, err := p.agent.Attach(session.ID()).Check(ctx, request)
			if err == nil && decision.Verdict != want {
				err = fmt.Errorf("in %s, %+v got %+v, want %v", session.ID(), request, decision, want)
			}
			return err
		})
	}
	payment := monitor.Request{Tool: "pay", Args: `{"id":` + id + `}`}
	if _, err := check(payment, monitor.Allow); err != nil {
		return err
	}
	expectLater(payment, monitor.Deny)

	for _, spend := range []bool{false, true} {
		refund := monitor.Request{Tool: "refund", Args: fmt.Sprintf(`{"spend":%v}`, spend), Inputs: []string{id}}
		asked, err := check(refund, monitor.Ask)
		if err != nil {
			return err
		}
		if _, err := p.admin.SettleApproval(ctx, &pb.SettleApprovalRequest{Id: asked.Approval, Approve: true}); err != nil {
			return err
		}
		if !spend {
			expectLater(refund, monitor.Allow)
		} else if _, err := check(refund, monitor.Allow); err != nil {
			return err
		} else {
			expectLater(refund, monitor.Ask)
		}
	}
	return nil
}

// verify checks, once, all that was noted, and the hash chain of every session.
func (l *ledger) verify(t *testing.T, p *serverProcess) {
	t.Helper()
	if len(l.checks) < 8 {
		t.Fatalf("only %d writes were acknowledged", len(l.checks))
	}
	for _, check := range l.checks {
		fatalIf(t, check(t.Context(), p))
	}
	l.checks = nil
	for session, err := range p.admin.Sessions(t.Context()) {
		fatalIf(t, err)
		if audit, err := p.admin.VerifyAudit(t.Context(), &pb.VerifyAuditRequest{Session: session.Id}); err != nil || audit.Fault != "" {
			t.Errorf("the audit of %s gave %v and %v", session.Id, audit, err)
		}
	}
}

func TestKillingTheServerUnderLoadLosesNothing(t *testing.T) {
	data, written := t.TempDir(), new(ledger)
	p := startServerProcess(t, data, serveLine(data)...)
	for _, writes := range []int{40, 300, 90, 170, 23} {
		loaded := make(chan struct{})
		go func() {
			defer close(loaded)
			written.load(t, p, 2000)
		}()
		for written.size() < writes {
			select {
			case <-loaded:
				p.kill()
				t.Fatalf("the load ended by itself:\n%s", p.log)
			case <-time.After(time.Millisecond):
			}
		}
		p.kill()
		<-loaded
		if url, err := folder.Folder(data).URL(); url != "" || err != nil {
			t.Errorf("the dead server is still announced at %q, with the error %v", url, err)
		}
		p = startServerProcess(t, data, serveLine(data)...)
		written.verify(t, p)
	}
}

func TestAFullDiskLosesNothingAndStopsTheServer(t *testing.T) {
	for name, shell := range map[string][]string{
		"a limit on file size": {"sh", "-c", `ulimit -f 2048 && exec "$@"`},
		// The mount is private to the shell, so the data goes in before the run and comes out after it.
		"a small file system": {"unshare", "--user", "--map-root-user", "--mount", "sh", "-c", `
			mkdir "$0.small" && mount -t tmpfs -o size=6m tmpfs "$0.small" && cp -r "$0/." "$0.small" || exit 9
			"$@" --data="$0.small"; status=$?
			rm -r "$0" && cp -r "$0.small" "$0" && exit $status`},
	} {
		t.Run(name, func(t *testing.T) {
			if shell[0] == "unshare" {
				if output, err := exec.Command("unshare", "--user", "--map-root-user", "--mount", "mount", "-t", "tmpfs", "tmpfs", t.TempDir()).CombinedOutput(); err != nil {
					t.Skipf("this system does not allow a private mount: %v %s", err, output)
				}
			}
			data, written := filepath.Join(t.TempDir(), "data"), new(ledger)
			first := startServerProcess(t, data, serveLine(data)...)
			fatalIf(t, errors.Join(first.stdin.Close(), first.Wait()))

			p := startServerProcess(t, data, slices.Concat(shell, []string{data}, serveLine(data))...)
			written.load(t, p, 20_000)
			if err := p.Wait(); p.ProcessState.ExitCode() != int(exitFault) || !strings.Contains(p.log.String(), "forebear: "+monitor.ErrStorage.Error()) {
				t.Errorf("the server ended with %v:\n%.3000s", err, p.log)
			}
			written.verify(t, startServerProcess(t, data, serveLine(data)...))
		})
	}
}

func TestASignalEndsWaitsAndKeepsTheDecisionLog(t *testing.T) {
	data := t.TempDir()
	p := startServerProcess(t, data, serveLine(data)...)
	policy, err := monitor.ParsePolicy("p.dl", `allow :- call(_, _). ask("why not") :- call("refund", _).`)
	fatalIf(t, err)
	session, err := p.agent.Session(t.Context(), "s", policy)
	fatalIf(t, err)
	asked, err := session.Check(t.Context(), monitor.Request{Tool: "refund"})
	fatalIf(t, err)
	go p.agent.GetApproval(t.Context(), &pb.GetApprovalRequest{Id: asked.Approval, Wait: durationpb.New(time.Minute)}) //nolint:errcheck // It only has to be waiting.
	for range 50 {
		_, err = session.Check(t.Context(), monitor.Request{Tool: "read"})
		fatalIf(t, err)
	}
	fatalIf(t, errors.Join(p.Process.Signal(syscall.SIGTERM), p.Wait()))
	if strings.Contains(p.log.String(), "cut off") {
		t.Errorf("the shutdown sat out a wait:\n%s", p.log)
	}
	audit, err := startServerProcess(t, data, serveLine(data)...).admin.VerifyAudit(t.Context(), &pb.VerifyAuditRequest{Session: "s"})
	if audit.GetDecisionCount() != 51 {
		t.Errorf("after a restart, the audit is %v, with the error %v", audit, err)
	}
}

func TestATemporaryServerEndsWithItsParentAndLeavesNothing(t *testing.T) {
	data := filepath.Join(t.TempDir(), "private")
	p := startServerProcess(t, data, serveLine(data, "--temporary")...)
	if info, err := os.Stat(data); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the folder is %v, with the error %v", info, err)
	}
	fatalIf(t, errors.Join(p.stdin.Close(), p.Wait()))
	if _, err := os.Stat(data); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the folder is still there: %v", err)
	}
}
