//go:build unix

package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/forebear-dev/forebear/rpc/client"
	pb "github.com/forebear-dev/forebear/rpc/gen/forebear/v1"
)

var soakTime = flag.Duration("soak", 3*time.Second, "how long TestSoak applies its load; past a few minutes, raise -timeout too")

const (
	soakTenants       = 3
	soakAgents        = 2   // In each tenant.
	soakLeastSteps    = 250 // For each agent, so that a slow machine still meets every kind of verdict.
	soakCanary        = "canary-"
	soakStandInServer = "http://127.0.0.1:1" // The transport puts the running server in its place.
)

// A soak is a server that is killed, stopped and reconfigured while agents work it.
type soak struct {
	t            *testing.T
	data, policy string
	server       *serverProcess
	transport    *http.Transport
	tokens       []string

	host   atomic.Pointer[string] // Nil while no server runs.
	outage atomic.Int64           // Goes up before and after each restart, so it is odd during one.
	kills  atomic.Int64
	// The policy's version lies between the last that was seen in force and the last that was written.
	oldest, newest atomic.Int64

	mu     sync.Mutex
	counts map[string]int
}

// TestSoak compares every verdict of a mixed load with a model, through crashes, restarts and reloads.
// The second half has no restart, so that a leak of memory or descriptors has time to show.
//
//	go test ./cmd/forebear -run TestSoak -v -soak 10m -timeout 20m
func TestSoak(t *testing.T) {
	s := &soak{
		t: t, data: t.TempDir(), policy: filepath.Join(t.TempDir(), "policy.dl"), counts: map[string]int{},
		transport: &http.Transport{DisableCompression: true, MaxIdleConnsPerHost: 32},
	}
	s.writePolicy()
	s.start()
	agents := s.enrol()

	var working sync.WaitGroup
	var stopped atomic.Bool
	finish := func() { stopped.Store(true); working.Wait() }
	defer finish()
	for _, a := range agents {
		working.Go(func() {
			for step := 0; !t.Failed() && (step < soakLeastSteps || !stopped.Load()); step++ {
				if err := a.step(); err != nil {
					t.Errorf("%s of %s, at step %d: %v", a.name, a.tenant, step, err)
				}
				time.Sleep(min(*soakTime/1000, 40*time.Millisecond))
			}
		})
	}
	began, pause, random := time.Now(), min(*soakTime/15, 5*time.Second), rand.New(rand.NewPCG(0, 0))
	upsets := []func(){s.crash, s.reload, s.restart, s.crash}
	for round := 0; !t.Failed() && (round < len(upsets) || time.Since(began) < *soakTime/2); round++ {
		time.Sleep(pause/2 + time.Duration(random.Int64N(int64(pause))))
		upsets[round%len(upsets)]()
	}
	var samples []map[string]float64
	for !t.Failed() && (len(samples) < 6 || time.Since(began) < *soakTime) {
		if time.Sleep(pause); len(samples)%6 == 5 {
			s.reload()
		}
		samples = append(samples, s.metrics())
	}
	finish()
	if t.Failed() {
		t.FailNow()
	}
	s.expectNoGrowth(samples)

	s.crash()
	for _, a := range agents {
		fatalIf(t, a.verifyAll())
	}
	s.stop(syscall.SIGTERM)
	for _, name := range slices.Sorted(maps.Keys(s.counts)) {
		t.Logf("%8d  %s", s.counts[name], name)
	}
	for _, name := range soakMustSee {
		if s.counts[name] == 0 {
			t.Errorf("the load had no %q", name)
		}
	}
}

func (s *soak) count(name string, n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.counts[name] += n
}

func (s *soak) start() {
	s.server = startServerProcess(s.t, s.data, serveLine(s.data, "--policy="+s.policy, "--cache-mib=1", "--log-level=debug")...)
	s.host.Store(new(strings.TrimPrefix(s.server.admin.URL, "http://")))
}

// stop ends the server, and reads its log.
func (s *soak) stop(signal syscall.Signal) {
	fatalIf(s.t, s.server.Process.Signal(signal))
	s.host.Store(nil)
	err, log := s.server.Wait(), s.server.log.String()
	if status := s.server.ProcessState.Sys().(syscall.WaitStatus); err != nil && (signal != syscall.SIGKILL || status.Signal() != signal) {
		s.t.Errorf("the server ended with %v:\n%s", err, log[max(0, len(log)-3000):])
	}
	s.transport.CloseIdleConnections()
	s.expectNoSecret("log", log)
	s.count("log lines searched", strings.Count(log, "\n"))
	s.server.log.Reset()
}

func (s *soak) crash()   { s.replace(syscall.SIGKILL); s.count("kills", 1) }
func (s *soak) restart() { s.replace(syscall.SIGTERM); s.count("graceful restarts", 1) }

func (s *soak) replace(signal syscall.Signal) {
	s.outage.Add(1)
	defer s.outage.Add(1) // Even if the start fails, so that the agents give up.
	if signal == syscall.SIGKILL {
		s.kills.Add(1)
		defer s.kills.Add(1)
	}
	s.stop(signal)
	s.start()
}

// retry repeats a call for as long as a restart can explain its failure.
func (s *soak) retry(call func() error) error {
	for {
		before := s.outage.Load()
		if err := call(); err == nil || before%2 == 0 && s.outage.Load() == before {
			return err
		}
		for s.outage.Load()%2 == 1 {
			time.Sleep(time.Millisecond)
		}
		s.count("calls retried after a restart", 1)
	}
}

func (s *soak) writePolicy() string {
	text := soakPolicy(s.newest.Add(1))
	fatalIf(s.t, errors.Join(os.WriteFile(s.policy+".new", []byte(text), 0o600), os.Rename(s.policy+".new", s.policy)))
	return text
}

func (s *soak) reload() {
	text := s.writePolicy()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		response, err := s.server.admin.GetPolicy(s.t.Context(), &pb.GetPolicyRequest{})
		fatalIf(s.t, err)
		if response.Policy.Sources[0].Text == text {
			s.oldest.Store(s.newest.Load())
			s.count("policy reloads", 1)
			return
		}
	}
	s.t.Fatal("the edited policy never came into force")
}

// enrol makes the agents. Every tenant uses the same names for principals, sessions and events.
func (s *soak) enrol() (agents []*soakAgent) {
	for number := range soakTenants {
		tenant := fmt.Sprint("tenant", number)
		approver := s.connect(tenant, "approver", "approver")
		for index := range soakAgents {
			name := fmt.Sprint("agent", index)
			agents = append(agents, &soakAgent{
				soak: s, tenant: tenant, name: name, client: s.connect(tenant, name, "agent"), approver: approver,
				random: rand.New(rand.NewPCG(uint64(number), uint64(index))),
			})
		}
	}
	for index, a := range agents {
		a.foreigner, a.colleague = agents[(index+soakAgents)%len(agents)].approver, agents[index^1].client
	}
	return agents
}

func (s *soak) connect(tenant, principal, role string) *client.Client {
	key, err := s.server.admin.CreateKey(s.t.Context(), &pb.CreateKeyRequest{
		Identity: &pb.Identity{Tenant: tenant, Principal: principal, Roles: []string{role}},
	})
	fatalIf(s.t, err)
	s.tokens = append(s.tokens, key.Token)
	c, err := client.New(soakStandInServer, client.Options{Token: key.Token, Transport: soakTransport{s, tenant}})
	fatalIf(s.t, err)
	return c
}

// A soakTransport follows the server from port to port, and searches each answer for other tenants' canaries.
type soakTransport struct {
	*soak
	tenant string
}

func (s soakTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	host := s.host.Load()
	if host == nil {
		return nil, errors.New("no server is running")
	}
	request = request.Clone(request.Context())
	request.URL.Host, request.Host = *host, *host
	request.Header.Del("Accept-Encoding")
	response, err := s.transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	own := bytes.Count(body, []byte(soakCanary+s.tenant))
	if bytes.Count(body, []byte(soakCanary)) != own {
		s.t.Errorf("%s gave %s another tenant's text: %.500q", request.URL.Path, s.tenant, body)
	}
	s.count("answers searched", 1)
	s.count("canaries in their own tenant's answers", own)
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}

func (s *soak) expectNoSecret(where, text string) {
	for _, secret := range append([]string{soakCanary}, s.tokens...) {
		if at := strings.Index(text, secret); at >= 0 {
			s.t.Errorf("the %s holds a canary or a token: %.400s", where, text[max(0, at-200):])
		}
	}
}

func (s *soak) metrics() map[string]float64 {
	request, err := http.NewRequestWithContext(s.t.Context(), http.MethodGet, s.server.admin.URL+"/metrics", nil)
	fatalIf(s.t, err)
	response, err := s.server.admin.HTTP.Do(request)
	fatalIf(s.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	fatalIf(s.t, err)
	s.expectNoSecret("page of metrics", string(body))
	s.count("pages of metrics searched", 1)
	values := map[string]float64{}
	for line := range strings.Lines(string(body)) {
		if fields := strings.Fields(line); len(fields) == 2 {
			values[fields[0]], err = strconv.ParseFloat(fields[1], 64)
			fatalIf(s.t, err)
		}
	}
	return values
}

// expectNoGrowth compares the least value in the last third of the samples with the least in the first.
// Bursts and garbage come and go, but a leak raises the floor.
func (s *soak) expectNoGrowth(samples []map[string]float64) {
	third, last := len(samples)/3, samples[len(samples)-1]
	for name, slack := range map[string]float64{
		"go_memstats_heap_alloc_bytes": 16 << 20, "process_resident_memory_bytes": 48 << 20, "go_goroutines": 40, "process_open_fds": 60,
	} {
		var values []float64
		for _, sample := range samples {
			values = append(values, sample[name])
		}
		early, late := slices.Min(values[:third]), slices.Min(values[len(values)-third:])
		s.t.Logf("%s: a floor of %.0f, then of %.0f, and a peak of %.0f", name, early, late, slices.Max(values))
		// Not every system reports on the process.
		if late > early+slack || late == 0 && strings.HasPrefix(name, "go_") {
			s.t.Errorf("%s went from %.0f to %.0f", name, early, late)
		}
	}
	s.count("evictions since the last restart", int(last["forebear_cache_evictions_total"]))
	s.count("KiB on disk", int(last["forebear_disk_bytes"])>>10)
}
