package monitor

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/internal/kv"
	"github.com/forebear-dev/forebear/internal/wire"
)

func TestADecisionIsStoredWhole(t *testing.T) {
	c, dir := new(clock), t.TempDir()
	server, own := policyOf(`allow. warn("w"). suggest("s"). credential("key").`), configured("allow.", 3)
	options := Options{Policy: server, Shadow: policyOf(`deny("no").`), Now: c.now}
	m := open(t, dir, options)
	s := must(m.Tenant("").Create("s", SessionOptions{Policy: own}))
	request := Request{
		HTTP:   &HTTP{Method: "GET", URL: "u", Headers: map[string]string{"A": "b"}, Body: "\xff"},
		Events: []Event{said("m1", "")}, Agent: "bot", Caller: "pat", Roles: []string{"r"}, CallID: "c", RequestID: "q", DryRun: true,
		Context: contextOf(`{"a":[1.5,null],"b":"text"}`),
	}
	decision := wantVerdict(t, s, request, Allow)
	noError(m.Close())

	m = open(t, dir, Options{})
	entry := must(must(m.Session("s")).Decision(decision.Seq))
	wantEqual(t, value.ObjectOf(entry.Request.Context).String(), `{"a":[1.5,null],"b":"text"}`)
	request.Events, request.Inputs, request.Time, request.Context = nil, []string{"m1"}, c.now(), entry.Request.Context
	wantEqual(t, entry, Entry{
		Decision: decision, Request: request, Nodes: 1, Hash: must(must(m.Session("s")).Verify(ctx)).Head,
		Policy: server.Hash(), SessionPolicy: own.Hash(), ShadowPolicy: options.Shadow.Hash(),
	})
	wantEqual(t, must(m.StoredPolicy(entry.SessionPolicy)).Config()["limit"].String(), "3")
	wantError(t, failure(m.StoredPolicy("0123")), ErrNotFound)
	wantError(t, failure(must(m.Session("s")).Decision(2)), ErrNotFound)
}

func TestDecisionsInBothDirections(t *testing.T) {
	const total = 400 // Several chunks.
	s := start(t, allowAll+`deny("odd") :- call(_, p), p.amount % 2 = 1.`)
	for i := 1; i <= total; i++ {
		wantEqual(t, must(s.Check(ctx, pay("x", i))).Seq, uint64(i))
	}
	forwards := collect(s.Decisions(0))
	for i, entry := range forwards {
		wantEqual(t, entry.Request.Args, pay("x", i+1).Args)
	}
	wantEqual(t, collect(s.Decisions(total-2)), forwards[total-2:])
	wantEqual(t, collect(s.Decisions(total+5)), nil)
	slices.Reverse(forwards)
	wantEqual(t, collect(s.LatestDecisions(0)), forwards)
	wantEqual(t, collect(s.LatestDecisions(3)), forwards[total-2:])
	wantEqual(t, collect(s.LatestDecisions(1)), nil)
	info := must(s.Info())
	wantEqual(t, [2]uint64{info.Decisions, info.Denials}, [2]uint64{total, total / 2})
}

func TestVerifyFindsTampering(t *testing.T) {
	chunkKey := func(s *Session, seq uint64) []byte { return s.serial.key(journalPart, seqKey(seq)...) }
	for want, tamper := range map[string]func(s *Session, chunks [][]byte, b kv.Batch){
		"entry 2 of the decision log does not match its hash": func(s *Session, chunks [][]byte, b kv.Batch) {
			b.Set(chunkKey(s, 2), bytes.Replace(chunks[2], []byte(`"amount":2`), []byte(`"amount":9`), 1))
		},
		"entry 2 of the decision log is missing":   func(s *Session, _ [][]byte, b kv.Batch) { b.Delete(chunkKey(s, 2)) },
		"entry 3 of the decision log is missing":   func(s *Session, _ [][]byte, b kv.Batch) { b.Delete(chunkKey(s, 3)) },
		"entry 3 of the decision log is cut short": func(s *Session, chunks [][]byte, b kv.Batch) { b.Set(chunkKey(s, 3), chunks[3][:50]) },
		"entry 1 of the decision log lies past":    func(s *Session, _ [][]byte, b kv.Batch) { b.Delete(s.serial.key(headPart)) },
		"entry 1 of the decision log does not follow": func(s *Session, chunks [][]byte, b kv.Batch) {
			b.Set(chunkKey(s, 1), chunks[2])
			b.Set(chunkKey(s, 2), chunks[1])
		},
		"entry 3 of the decision log is not the one": func(s *Session, chunks [][]byte, b kv.Batch) {
			forged := bytes.Replace(chunks[3], []byte(`"amount":3`), []byte(`"amount":9`), 1)
			b.Set(chunkKey(s, 3), seal(forged, head{seq: 2, hash: [hashSize]byte(forged)})[0].bytes)
		},
	} {
		s, chunks := start(t, allowAll), make([][]byte, 4)
		for seq := uint64(1); seq <= 3; seq++ {
			wantVerdict(t, s, pay("x", int(seq)), Allow)
			wantEqual(t, must(s.Verify(ctx)).Entries, seq)
			chunks[seq] = must(s.monitor.db.Get(chunkKey(s, seq)))
		}
		noError(s.monitor.db.Write(func(b kv.Batch) { tamper(s, chunks, b) }))
		_, err := s.Verify(ctx)
		if wantError(t, err, ErrCorrupt); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestADecisionIsDerivedAgainAsOfItsTime(t *testing.T) {
	s := start(t, payOnce)
	early := Request{Tool: "t", Inputs: []string{"late"}}
	decisions := []Decision{
		wantVerdict(t, s, under("r", pay("7", 1)), Allow),
		wantVerdict(t, s, under("r", pay("7", 1)), Allow),
		wantVerdict(t, s, pay("7", 1), Deny, "already paid"),
		wantVerdict(t, s, early, Deny, "never recorded"),
	}
	noError(s.Record(ctx, ran("late", "pay", pay("8", 1).Args)))
	noError(s.monitor.SetPolicy(policyOf(`deny("closed").`)))
	for _, d := range decisions {
		wantEqual(t, must(s.Derive(ctx, Viewpoint{Decision: d.Seq})), d.Outcome)
	}
	wantEqual(t, must(s.Derive(ctx, Viewpoint{Decision: 3, Policy: policyOf(allowAll)})).Verdict, Allow)
	wantEqual(t, rows(s, Query{Decision: 3, Goal: "granted(_, _, a), id = a.id"}), "{amount:1,id:7} 7")

	var seen []string
	noError(s.Inspect(ctx, Viewpoint{Decision: 3}, func(e Evaluation) error {
		seen = append(seen, e.Policy.Hash(), e.Outcome.Verdict.String(), strconv.Itoa(len(must(e.State.Decide(ctx, e.Facts, nil)))))
		return nil
	}))
	wantEqual(t, seen, []string{policyOf(payOnce).Hash(), "deny", "2"})
	wantEqual(t, must(s.Info()).Decisions, 4)
}

func FuzzReadEntry(f *testing.F) {
	request := &Request{Tool: "t", Context: contextOf(`{"a":[1]}`), HTTP: &HTTP{}, Inputs: []string{"m"}}
	f.Add((&record{request: request, decision: &Decision{Outcome: denial("no"), Shadow: &Outcome{}}, whole: true}).encode(nil))
	f.Fuzz(func(t *testing.T, stored []byte) {
		_, _ = appendLinks(nil, seqKey(1), stored)
		_, _ = decodeHeader(stored)
		r := wire.NewReader(stored)
		if entry, _ := readEntry(r); r.Err() == nil && entry.Verdict > Allow {
			t.Errorf("read the verdict %d", entry.Verdict)
		}
	})
}
