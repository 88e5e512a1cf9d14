package monitor

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/stdlib"
)

var ctx = context.Background()

func must[T any](result T, err error) T {
	noError(err)
	return result
}

func noError(err error) {
	if err != nil {
		panic(err)
	}
}

func failure[T any](_ T, err error) error { return err }

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("got the error %v, want %v", got, want)
	}
}

func wantEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func collect[T any](items iter.Seq2[T, error]) (list []T) {
	for item, err := range items {
		list = append(list, must(item, err))
	}
	return list
}

const allowAll = "allow :- call(_, _).\n"

func policyOf(text string) *Policy { return must(ParsePolicy("policy.dl", text)) }

func configured(text string, limit int64) *Policy {
	return must(Compile(must(stdlib.FromText("policy.dl", text)), stdlib.Options{Config: map[string]value.Value{"limit": value.Int(limit)}}))
}

func open(t *testing.T, dir string, options Options) *Monitor {
	m := must(Open(dir, options))
	t.Cleanup(func() { _ = m.Close() })
	return m
}

// start is a session in memory under a policy.
func start(t *testing.T, policy string) *Session {
	return must(open(t, "", Options{Policy: policyOf(policy)}).Session("s"))
}

// A clock moves only when it is told to.
type clock struct{ elapsed atomic.Int64 }

func (c *clock) now() time.Time {
	return time.Unix(1_800_000_000, 0).Add(time.Duration(c.elapsed.Load())).UTC()
}

func (c *clock) advance(d time.Duration) { c.elapsed.Add(int64(d)) }

func pay(id string, amount int) Request {
	return Request{Tool: "pay", Args: fmt.Sprintf(`{"id":%q,"amount":%d}`, id, amount)}
}

func said(id, text string, inputs ...string) Event {
	return Event{ID: id, Role: RoleUser, Text: text, Inputs: append([]string{}, inputs...)}
}

func ran(id, tool, args string) Event { return Event{ID: id, Role: RoleTool, Tool: tool, Args: args} }

// wantVerdict checks a request. Each part must be in the reason at its place, and there must be no others.
func wantVerdict(t *testing.T, s *Session, request Request, verdict Verdict, parts ...string) Decision {
	t.Helper()
	d := must(s.Check(ctx, request))
	if d.Verdict != verdict || !slices.EqualFunc(d.Reasons, parts, func(r Reason, part string) bool { return strings.Contains(r.String(), part) }) {
		t.Errorf("%s %.80s: got %v %q, want %v %q", request.Tool, request.Args, d.Verdict, d.Reasons, verdict, parts)
	}
	return d
}

// rows is the answer to a query, sorted, with `|` between rows.
func rows(s *Session, query Query) string {
	var lines []string
	for _, row := range must(s.Query(ctx, query)).Rows {
		line := strings.Trim(fmt.Sprint(row.Values), "[]")
		if row.Doubt != "" {
			line += "?"
		}
		lines = append(lines, strings.ReplaceAll(line, `"`, ""))
	}
	slices.Sort(lines)
	return strings.Join(lines, "|")
}

func answers(s *Session, goal string) string { return rows(s, Query{Goal: goal}) }

func countGrants(s *Session) string { return answers(s, "n = count : { granted(_, _, _) }") }

func contextOf(object string) map[string]value.Value {
	facts := map[string]value.Value{}
	for _, member := range must(value.ParseString(object)).Members() {
		facts[member.Key] = member.Value
	}
	return facts
}
