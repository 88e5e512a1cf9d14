package monitor

import (
	"encoding/hex"
	"maps"
	"slices"

	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/internal/wire"
)

// A record is a decision on its way to the journal. This file is its encoding, in format version 1.
type record struct {
	seq      uint64
	nodes    int
	request  *Request
	decision *Decision
	policies lineup
	whole    bool // If not, only what the ledger needs is kept.
}

// grants reports whether a decision adds to `granted`, unless it is a retry.
func grants(request *Request, decision *Decision) bool {
	return decision.Verdict == Allow && request.Tool != "" && !request.DryRun
}

// encode puts what the ledger needs first, so that rebuilding it reads no further.
func (r *record) encode(dst []byte) []byte {
	q, d := r.request, r.decision
	dst = wire.AppendFlags(dst, grants(q, d), r.whole, q.DryRun, q.HTTP != nil, d.Shadow != nil)
	dst = wire.AppendTime(wire.AppendInt(wire.AppendInt(dst, int(r.seq)), r.nodes), q.Time)
	for _, field := range [...]string{q.Tool, q.Args, q.CallID, q.RequestID, q.Caller} {
		dst = wire.AppendString(dst, field)
	}
	if !r.whole {
		return dst
	}
	dst = wire.AppendStrings(wire.AppendString(dst, q.Agent), q.Roles)
	dst = wire.AppendStrings(wire.AppendInt(wire.AppendString(dst, q.Shared.Node), q.Shared.Count), q.Inputs)
	dst = appendMap(appendMap(dst, q.Context, appendValue), q.Facts, appendRows)
	if q.HTTP != nil {
		dst = appendHTTP(dst, q.HTTP)
	}
	for _, policy := range r.policies.all() {
		dst = wire.AppendString(dst, policy.Hash())
	}
	dst = appendOutcome(wire.AppendString(dst, d.Approval), &d.Outcome)
	if d.Shadow != nil {
		dst = appendOutcome(dst, d.Shadow)
	}
	return dst
}

// recordFlags is the first field of a record.
type recordFlags struct{ grant, whole, dryRun, http, shadow bool }

func readFlags(r *wire.Reader) (f recordFlags) {
	r.Flags(&f.grant, &f.whole, &f.dryRun, &f.http, &f.shadow)
	return f
}

// readGrant reads the fields that follow the flags in every record.
func readGrant(r *wire.Reader, e *Entry) {
	q := &e.Request
	e.Seq, e.Nodes, q.Time = uint64(r.Int()), r.Int(), r.Time()
	q.Tool, q.Args, q.CallID, q.RequestID, q.Caller = r.Text(), r.Text(), r.Text(), r.Text(), r.Text()
}

func readEntry(r *wire.Reader) (e Entry, whole bool) {
	flags, q := readFlags(r), &e.Request
	if readGrant(r, &e); !flags.whole {
		return e, false
	}
	q.DryRun, q.Agent, q.Roles = flags.dryRun, r.Text(), wire.List(r, (*wire.Reader).Text)
	q.Shared = Prefix{Node: r.Text(), Count: r.Int()}
	q.Inputs = append([]string{}, wire.List(r, (*wire.Reader).Text)...) // Nil would mean the default.
	q.Context, q.Facts = readMap(r, readValue), readMap(r, readRows)
	if flags.http {
		q.HTTP = &HTTP{Method: r.Text(), URL: r.Text(), Headers: readMap(r, (*wire.Reader).Text), Body: r.Text()}
	}
	e.Policy, e.SessionPolicy, e.ShadowPolicy = r.Text(), r.Text(), r.Text()
	e.Approval, e.Outcome = r.Text(), readOutcome(r)
	if flags.shadow {
		e.Shadow = new(readOutcome(r))
	}
	return e, true
}

func (k link) decode() (_ Entry, whole bool, _ error) {
	r := wire.NewReader(k.record())
	entry, whole := readEntry(r)
	if r.Err() != nil || entry.Seq != k.seq {
		return Entry{}, false, damagedEntry(k.seq, "does not decode")
	}
	entry.Hash = hex.EncodeToString(k.hash)
	return entry, whole, nil
}

func appendHTTP(dst []byte, http *HTTP) []byte {
	dst = wire.AppendString(wire.AppendString(dst, http.Method), http.URL)
	return wire.AppendString(appendMap(dst, http.Headers, wire.AppendString[string]), http.Body)
}

func appendOutcome(dst []byte, o *Outcome) []byte {
	dst = wire.AppendInt(dst, int(o.Verdict))
	for _, reasons := range [...][]Reason{o.Reasons, o.Warnings, o.Suggestions} {
		dst = wire.AppendInt(dst, len(reasons))
		for _, reason := range reasons {
			dst = wire.AppendInt(wire.AppendString(wire.AppendString(dst, reason.Text), reason.File), reason.Line)
		}
	}
	return wire.AppendStrings(dst, o.Credentials)
}

func readOutcome(r *wire.Reader) (o Outcome) {
	if verdict := r.Int(); verdict <= int(Allow) {
		o.Verdict = Verdict(verdict)
	} else {
		r.Fail()
	}
	reason := func(r *wire.Reader) Reason { return Reason{Text: r.Text(), File: r.Text(), Line: r.Int()} }
	o.Reasons, o.Warnings, o.Suggestions = wire.List(r, reason), wire.List(r, reason), wire.List(r, reason)
	o.Credentials = wire.List(r, (*wire.Reader).Text)
	return o
}

// appendMap writes in order of key, so that equal maps give equal bytes.
func appendMap[T any](dst []byte, m map[string]T, element func([]byte, T) []byte) []byte {
	if dst = wire.AppendInt(dst, len(m)); len(m) == 0 {
		return dst
	}
	for _, key := range slices.Sorted(maps.Keys(m)) {
		dst = element(wire.AppendString(dst, key), m[key])
	}
	return dst
}

func readMap[T any](r *wire.Reader, element func(*wire.Reader) T) map[string]T {
	n := r.Count()
	if n == 0 {
		return nil
	}
	m := make(map[string]T, n)
	for range n {
		key := r.Text()
		m[key] = element(r)
	}
	return m
}

// The forms of a stored value. A string is kept byte for byte, which JSON would not do for bad UTF-8.
const (
	jsonForm = iota
	stringForm
	unknownForm
	absentForm
)

func appendValue(dst []byte, v value.Value) []byte {
	switch v.Kind() {
	case value.KindString:
		return wire.AppendString(append(dst, stringForm), v.Text())
	case value.KindUnknown:
		return wire.AppendString(append(dst, unknownForm), v.Cause())
	case value.KindAbsent:
		return wire.AppendString(append(dst, absentForm), "")
	default:
		return wire.AppendString(append(dst, jsonForm), v.AppendJSON(nil))
	}
}

func readValue(r *wire.Reader) value.Value {
	switch form, text := r.Int(), r.Text(); form {
	case stringForm:
		return value.String(text)
	case unknownForm:
		return value.Unknown(text)
	case absentForm:
		return value.Absent()
	default:
		return parseJSON(text)
	}
}

func appendRows(dst []byte, rows [][]value.Value) []byte {
	dst = wire.AppendInt(dst, len(rows))
	for _, row := range rows {
		dst = wire.AppendInt(dst, len(row))
		for _, v := range row {
			dst = appendValue(dst, v)
		}
	}
	return dst
}

func readRows(r *wire.Reader) [][]value.Value {
	return wire.List(r, func(r *wire.Reader) []value.Value { return wire.List(r, readValue) })
}
