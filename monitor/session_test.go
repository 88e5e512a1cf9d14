package monitor

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/internal/kv"
)

func TestASessionsLife(t *testing.T) {
	c := new(clock)
	m := open(t, "", Options{Policy: policyOf(askFirst), Now: c.now})
	tenant, created := m.Tenant("acme"), c.now()
	wantError(t, failure(tenant.Find("s")), ErrNotFound)
	wantError(t, failure(tenant.Session("a\x00b")), ErrInvalid)
	wantError(t, failure(m.Tenant("a\x00").Session("b")), ErrInvalid)
	wantEqual(t, m.Stats().CachedSessions, 0)

	s := must(tenant.Create("s", SessionOptions{Opener: "pat", Members: []string{"sam"}}))
	wantError(t, failure(tenant.Create("s", SessionOptions{})), ErrConflict)
	wantError(t, failure(m.Tenant("acm").Find("s")), ErrNotFound)
	noError(s.AddMembers("kim", "sam"))
	wantEqual(t, []bool{s.Admits("pat"), s.Admits("kim"), s.Admits("lee"), s.Admits("")}, []bool{true, true, false, false})
	noError(s.Record(ctx, said("m1", "hello")))
	wantVerdict(t, s, pay("7", 500), Ask, "large")

	c.advance(time.Minute)
	noError(errors.Join(s.End(), s.End()))
	wantError(t, s.Record(ctx, said("m2", "")), ErrEnded)
	wantError(t, failure(s.Check(ctx, pay("7", 1))), ErrEnded)
	wantEqual(t, must(s.Node("m1")).Text, "hello")
	wantEqual(t, collect(tenant.Sessions("")), []SessionInfo{{
		Tenant: "acme", ID: "s", Opener: "pat", Members: []string{"kim", "sam"},
		Created: created, Updated: c.now(), Ended: c.now(), Nodes: 1, Decisions: 1,
	}})
	wantEqual(t, collect(m.Tenant("acm").Sessions("")), nil)

	noError(s.Delete())
	noError(m.db.Scan(nil, nil, func(key, _ []byte) (bool, error) {
		if key[0] != policySpace && key[0] != versionSpace {
			t.Errorf("the key %q is left", key)
		}
		return true, nil
	}))
	wantEqual(t, must(must(tenant.Session("s")).Info()).Nodes, 0)
	wantError(t, s.Record(ctx, said("m2", "")), ErrNotFound) // The old handle does not reach the new session.
}

func TestListsAndRetention(t *testing.T) {
	const each = listPage + 3
	c := new(clock)
	m := open(t, "", Options{Policy: policyOf(allowAll), Now: c.now})
	for i := range each {
		must(m.Tenant("a").Session(fmt.Sprintf("%03d", i)))
		must(m.Tenant("ab").Session(fmt.Sprintf("%03d", i)))
	}
	wantEqual(t, must(m.Tenants()), []string{"a", "ab"})
	wantEqual(t, len(collect(m.Tenant("a").Sessions("001"))), each-2)

	c.advance(time.Hour)
	backdated := said("m", "")
	backdated.Time = time.Unix(1, 0)
	noError(must(m.Tenant("a").Find("005")).Record(ctx, backdated))
	wantVerdict(t, must(m.Tenant("ab").Find("006")), pay("7", 1), Allow)
	wantEqual(t, must(m.Prune(ctx, c.now().Add(-time.Minute))), 2*each-2)
	wantEqual(t, collect(m.Tenant("a").Sessions(""))[0].ID, "005")
	wantEqual(t, collect(m.Tenant("ab").Sessions(""))[0].ID, "006")
}

func TestBuckets(t *testing.T) {
	m := open(t, "", Options{})
	keys := m.Tenant("a").Bucket("keys")
	noError(errors.Join(keys.Put("k1", []byte("one")), keys.Put("k2", nil), keys.Put("k3", []byte("x")), keys.Delete("k3")))
	wantEqual(t, must(keys.Get("k1")), []byte("one"))
	wantEqual(t, len(must(keys.All())), 2)
	for _, other := range []Bucket{m.Bucket("keys"), m.Tenant("b").Bucket("keys"), m.Tenant("a").Bucket("key")} {
		wantError(t, failure(other.Get("k1")), ErrNotFound)
		wantEqual(t, len(must(other.All())), 0)
	}
}

func TestOpen(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "data")
	wantError(t, failure(Open(dir, Options{MustExist: true})), ErrNotFound)
	wantError(t, failure(os.Stat(dir)), fs.ErrNotExist)
	m := open(t, dir, Options{})
	wantEqual(t, must(os.Stat(dir)).Mode().Perm(), 0o700)
	wantError(t, failure(Open(dir, Options{})), ErrLocked)

	noError(m.db.Write(func(b kv.Batch) { b.Set(key(versionSpace), []byte("2")) }))
	noError(m.Close())
	if _, err := Open(dir, Options{}); !strings.Contains(fmt.Sprint(err), "newer release") {
		t.Errorf("a later format gave %v", err)
	}

	temporary := must(OpenTemporary(Options{}))
	noError(must(temporary.Session("s")).Record(ctx, said("m", "")))
	noError(temporary.Close())
	wantError(t, failure(os.Stat(temporary.temporary)), fs.ErrNotExist)
}

func TestBackupWhileWriting(t *testing.T) {
	options := Options{Policy: policyOf(payOnce)}
	m := open(t, t.TempDir(), options)
	s := must(m.Session("s"))
	step := func(i int) {
		request := pay(fmt.Sprint(i), 1)
		request.Events = []Event{said(fmt.Sprint("a", i), ""), said(fmt.Sprint("b", i), "")}
		wantVerdict(t, s, request, Allow)
	}
	step(0)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for i := 1; i < 20; i++ {
			step(i)
		}
	}()
	var backup bytes.Buffer
	noError(m.Backup(ctx, &backup))
	<-done

	dir, whole := t.TempDir(), backup.Bytes()
	// One bit of the contents, under the old checksum. A bit of the compressed stream might change nothing.
	contents := must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(whole)))))
	contents[len(contents)-1] ^= 1
	var recompressed bytes.Buffer
	compressor := gzip.NewWriter(&recompressed)
	must(compressor.Write(contents))
	noError(compressor.Close())
	const trailer = 8
	altered := append(recompressed.Bytes()[:recompressed.Len()-trailer], whole[len(whole)-trailer:]...)
	for _, bad := range [][]byte{nil, []byte("not a backup"), whole[:len(whole)/2], whole[:len(whole)-1], altered} {
		if err := Restore(dir, bytes.NewReader(bad)); err == nil || len(must(os.ReadDir(dir))) > 0 {
			t.Fatalf("a bad backup of %d bytes gave %v and left %v", len(bad), err, must(os.ReadDir(dir)))
		}
	}
	noError(Restore(dir, bytes.NewReader(whole)))
	wantError(t, Restore(dir, bytes.NewReader(whole)), ErrConflict)

	restored := must(open(t, dir, options).Tenant("").Find("s"))
	must(restored.Verify(ctx))
	wantEqual(t, must(restored.Info()).Nodes%2, 0)
	wantVerdict(t, restored, pay("0", 1), Deny, "already paid")
}

func TestBrowsing(t *testing.T) {
	s := start(t, allowAll)
	noError(s.Record(ctx, said("a", ""), said("b", "", "a"), said("side", "", "a"), said("c", "", "b"), said("d", "", "c", "b", "a")))
	ids := func(nodes []Node, err error) (joined string) {
		for _, node := range must(nodes, err) {
			joined += " " + node.ID
		}
		return strings.TrimSpace(joined)
	}
	wantEqual(t, ids(s.Nodes(Page{After: "a", Limit: 2})), "b side")
	wantEqual(t, ids(s.Ancestors(Page{})), "d c side b a")
	wantEqual(t, ids(s.Ancestors(Page{Limit: 2}, "d")), "d c")
	wantEqual(t, ids(s.Ancestors(Page{After: "c"}, "d")), "b a")
	wantEqual(t, ids(s.Descendants(Page{}, "b")), "c d")
	wantEqual(t, ids(s.Descendants(Page{After: "side"}, "a")), "c d")
	wantEqual(t, must(s.Path("a", "c")), []string{"a", "b", "c"})
	wantEqual(t, must(s.Path("a", "c", "d")), []string{"a", "d"})
	wantEqual(t, must(s.Path("side", "d")), []string{})
	wantEqual(t, must(s.Inputs("d", 0)), []string{"c", "b", "a"})
	wantEqual(t, must(s.Inputs("d", 2)), []string{"b", "a"})
	wantEqual(t, must(s.Known("d", "x", "a")), []string{"d", "a"})
	wantError(t, failure(s.Ancestors(Page{}, "x")), ErrNotFound)
	wantError(t, failure(s.Node("x")), ErrNotFound)
}

func TestQueries(t *testing.T) {
	s := start(t, allowAll+`greeting(n) :- message(n, _, _, "hello").`)
	noError(s.Record(ctx, said("a", "hello"), said("b", "bye", "a"), said("c", "hello")))
	wantEqual(t, answers(s, "greeting(n)"), "a|c")
	wantEqual(t, rows(s, Query{Goal: "greeting(n)", Request: &Request{Inputs: []string{"b"}}}), "a")
	wantEqual(t, rows(s, Query{Goal: "reply(n)", Rules: "reply(n) :- greeting(g), parent(n, g)."}), "b")
	wantEqual(t, rows(s, Query{Goal: "mine(n)", Policy: policyOf("mine(1).")}), "1")

	limited := must(s.Query(ctx, Query{Goal: "ancestor(n)", Limit: 2}))
	wantEqual(t, fmt.Sprint(limited.Columns, len(limited.Rows), limited.Truncated), "[n] 2 true")
	wantEqual(t, must(s.Query(ctx, Query{Goal: "ancestor(n)", Limit: 3})).Truncated, false)

	for _, query := range []Query{{Goal: "greeting("}, {Goal: "greting(n)"}, {Goal: "x", Rules: "x :-"}} {
		if _, isFault := errors.AsType[*syntax.Error](failure(s.Query(ctx, query))); !isFault {
			t.Errorf("%+v gave %v", query, failure(s.Query(ctx, query)))
		}
	}
	wantError(t, failure(s.Query(ctx, Query{Goal: "ancestor(n)", Request: &Request{Inputs: []string{"x"}}})), ErrInvalid)

	noError(s.monitor.SetPolicy(nil))
	wantEqual(t, rows(s, Query{Goal: "root(n)", Rules: "root(n) :- ancestor(n), !parent(n, _)."}), "a|c")
}
