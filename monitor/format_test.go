package monitor

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/forebear-dev/forebear/datalog/value"
)

// Each folder under testdata is a store and its backup, as the release that introduced that format wrote
// them. They are never written again: every later release must read them all.
var freeze = flag.Bool("freeze", false, "write the sample of the current format version, if it has none")

const (
	frozenRules = payOnce + `allow :- http(_, _, _, _).
credential("key") :- http(_, _, _, _).
ask("large") :- call("pay", p), p.amount > 100.
deny("tainted") :- call("send", _), output(_, "fetch", _, _).`
	frozenSessionRules = `allow. warn(l) :- config("limit", l).`
)

var frozenEvents = []Event{
	{ID: "u", Role: RoleUser, Text: "héllo", Writer: "pat", Metadata: `{"k":1}`, Time: time.Unix(5, 0).UTC(), Inputs: []string{}},
	{ID: "a", Role: RoleAssistant, Agent: "bot", Calls: []Call{{ID: "c", Tool: "fetch", Args: `{"n":1}`}}},
	{ID: "r", Role: RoleTool, Call: "c", Error: true, Text: "no"},
	{ID: "x", Origin: "import", Inputs: []string{"u", "r"}},
	{ID: "y", Role: RoleSystem, Shared: Prefix{Node: "x", Count: 1}, Inputs: []string{"a"}},
}

func writeSample(t *testing.T, dir string) {
	options := Options{Policy: policyOf(frozenRules), Shadow: policyOf(`deny("all").`), Now: new(clock).now, NoDecisionLog: true}
	m := open(t, dir, options)
	s := must(m.Tenant("acme").Create("s", SessionOptions{Opener: "pat", Members: []string{"sam"}, Policy: configured(frozenSessionRules, 3)}))
	noError(errors.Join(s.Record(ctx, frozenEvents...), m.Tenant("acme").Bucket("keys").Put("k", []byte("v"))))
	wantVerdict(t, s, pay("unlogged", 1), Allow)
	noError(errors.Join(must(m.Session("over")).End(), m.Close()))

	// Opening again turns the log into a table, so the sample has both kinds of file.
	options.NoDecisionLog = false
	m = open(t, dir, options)
	s = must(m.Tenant("acme").Find("s"))
	wantVerdict(t, s, under("r1", pay("7", 1)), Allow)
	wantVerdict(t, s, Request{Tool: "send", Inputs: []string{"x"}}, Deny, "tainted")
	wantVerdict(t, s, Request{
		HTTP: &HTTP{Method: "GET", URL: "https://a.example/", Headers: map[string]string{"A": "b"}}, Agent: "bot", Caller: "pat", Roles: []string{"r"},
		Context: contextOf(`{"n":[1.5],"s":"text"}`), Facts: map[string][][]value.Value{"extra": {{value.Int(1)}}},
	}, Allow)
	for _, id := range []string{"used", "approved"} {
		must(m.Tenant("acme").Approve(wantVerdict(t, s, pay(id, 500), Ask, "large").Approval, "boss", "fine"))
	}
	wantVerdict(t, s, under("r2", pay("used", 500)), Allow)
	backup := must(os.Create(filepath.Join(dir, "backup.gz")))
	noError(errors.Join(m.Backup(ctx, backup), backup.Close(), m.Close()))
}

func TestEveryFormatVersionOpens(t *testing.T) {
	current := filepath.Join("testdata", "format-"+formatVersion)
	if _, err := os.Stat(current); err != nil && *freeze {
		writeSample(t, current)
	} else if err != nil {
		t.Fatal("the current format has no sample: run this test with -freeze")
	}
	for _, sample := range must(filepath.Glob("testdata/format-*")) {
		copied, restored, backup := t.TempDir(), t.TempDir(), must(os.Open(filepath.Join(sample, "backup.gz")))
		noError(errors.Join(os.CopyFS(copied, os.DirFS(sample)), Restore(restored, backup), backup.Close()))
		t.Run(filepath.Base(sample)+" folder", func(t *testing.T) { readSample(t, copied) })
		t.Run(filepath.Base(sample)+" backup", func(t *testing.T) { readSample(t, restored) })
	}
}

func readSample(t *testing.T, dir string) {
	c := new(clock)
	m := open(t, dir, Options{Policy: policyOf(frozenRules), Now: c.now, MustExist: true})
	s := must(m.Tenant("acme").Find("s"))
	wantEqual(t, must(s.Info()), SessionInfo{
		Tenant: "acme", ID: "s", Opener: "pat", Members: []string{"sam"}, Policy: configured(frozenSessionRules, 3).Hash(),
		Created: c.now(), Updated: c.now(), Nodes: 5, Decisions: 7, Denials: 1,
	})
	wantEqual(t, must(must(m.Session("over")).Info()).Ended, c.now())
	wantEqual(t, must(m.Tenant("acme").Bucket("keys").Get("k")), []byte("v"))

	noError(s.Record(ctx, frozenEvents...)) // It would be refused if any field had been read wrongly.
	wantEqual(t, must(s.Node("u")).Event, frozenEvents[0])
	wantEqual(t, answers(s, `parent("y", p)`), "a|u")

	wantEqual(t, must(s.Verify(ctx)).Entries, 7)
	for _, entry := range collect(s.Decisions(0))[:5] {
		wantEqual(t, must(s.Derive(ctx, Viewpoint{Decision: entry.Seq})), entry.Outcome)
	}
	http := must(s.Decision(4))
	q := http.Request
	wantEqual(t, fmt.Sprint(*q.HTTP, q.Agent, q.Caller, q.Roles, q.Inputs, q.Context, q.Facts, http.Credentials, http.Warnings, http.Shadow.Verdict),
		`{GET https://a.example/ map[A:b] }botpat[r] [y] map[n:[1.5] s:"text"] map[extra:[[1]]] [key] [3 (policy.dl:1)] deny`)

	wantVerdict(t, s, pay("unlogged", 1), Deny, "already paid")
	wantVerdict(t, s, under("r1", pay("7", 1)), Allow)
	wantVerdict(t, s, under("r2", pay("used", 500)), Allow)
	wantEqual(t, collect(m.Tenant("acme").Approvals(Approved, ""))[0].Note, "fine")
	wantVerdict(t, s, pay("approved", 500), Allow)
	wantEqual(t, countGrants(s), "4")
	must(s.Verify(ctx))
}
