package monitor

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/graph"
	"github.com/forebear-dev/forebear/internal/posset"
	"github.com/forebear-dev/forebear/stdlib/vocabulary"
)

// A history is a session's graph and ledger, as rows of one policy's sources.
type history struct {
	live   *live
	policy *Policy
}

func (h *history) Len(log schema.Log) int {
	switch {
	case log == schema.NodeLog:
		return h.live.graph.Len()
	case h.live.ledger == nil:
		return 0
	default:
		return len(h.live.ledger.grants)
	}
}

func (h *history) ID(log schema.Log, position int) string {
	if log == schema.NodeLog {
		return h.live.graph.ID(position)
	}
	return grantID(position)
}

func (h *history) Position(log schema.Log, id string) (int, bool) {
	switch {
	case log == schema.NodeLog:
		return h.live.graph.Position(id)
	case h.live.ledger == nil:
		return 0, false
	default:
		return h.live.ledger.position(id)
	}
}

func (h *history) Ancestors(position int) posset.Set { return h.live.graph.Ancestors(position) }

func (h *history) AppendRows(dst []value.Value, source, position int, wanted schema.Columns) ([]value.Value, error) {
	l := h.live
	switch source {
	case vocabulary.Granted, vocabulary.GrantedAt:
		return l.appendGrant(dst, source, position, wanted)
	case vocabulary.Parent: // The skeleton has these, so the disk is not read.
		l.scene.positions = l.graph.Distinct(l.scene.positions, l.graph.Inputs(position))
		for _, input := range l.scene.positions {
			dst = append(dst, l.entry(position), l.entry(int(input)))
		}
		return dst, nil
	case vocabulary.Result, vocabulary.Output:
		if !l.graph.MayBeResult(position) {
			return dst, nil
		}
	}
	rows := h.policy.nodeRows[source]
	if rows == nil {
		return dst, fmt.Errorf("the monitor has no rows for %s", h.policy.Prelude.Sources[source].Name)
	}
	body, err := l.graph.Body(position)
	if err != nil {
		return dst, err
	}
	if l.parsed.body != body {
		l.parsed = parsed{body: body}
	}
	return rows(dst, nodeInHand{Body: body, live: l, position: position, wanted: wanted}), nil
}

func (l *live) entry(position int) value.Value { return value.Entry(l.graph.ID(position), position) }

func (l *live) appendGrant(dst []value.Value, source, position int, wanted schema.Columns) ([]value.Value, error) {
	g := &l.ledger.grants[position]
	var id, args value.Value
	if wanted.Has(0) {
		id = value.Entry(grantID(position), position)
	}
	if source == vocabulary.GrantedAt {
		return append(dst, id, vocabulary.Time(time.UnixMicro(g.time))), nil
	}
	if wanted.Has(2) {
		if l.parsed.grant != position+1 {
			text, err := l.grantArgs(g)
			if err != nil {
				return dst, err
			}
			l.parsed.grant, l.parsed.grantArgs = position+1, parseArgs(text)
		}
		args = l.parsed.grantArgs
	}
	return append(dst, id, value.String(g.tool), args), nil
}

// parsed is the JSON of the last node and grant read, since several rules of several policies ask for it.
type parsed struct {
	body                  *graph.Body
	args, value, metadata value.Value

	grant     int // Its position, plus one.
	grantArgs value.Value
}

// A nodeInHand is a node whose rows are being asked for.
type nodeInHand struct {
	*graph.Body
	live     *live
	position int
	wanted   schema.Columns
}

func (n nodeInHand) id() value.Value { return n.live.entry(n.position) }

// column parses text if a column is wanted, at most once.
func (n nodeInHand) column(column int, memo *value.Value, parse func(string) value.Value, text string) value.Value {
	if n.wanted.Has(column) && memo.Kind() == value.KindAbsent {
		*memo = parse(text)
	}
	return *memo
}

func (n nodeInHand) appendReturned(dst []value.Value, holds bool) []value.Value {
	if !holds {
		return dst
	}
	memo := &n.live.parsed
	return append(dst, n.id(), value.String(n.Tool),
		n.column(2, &memo.args, parseArgs, n.Args), n.column(3, &memo.value, parseText, n.Text))
}

func (n nodeInHand) appendLabel(dst []value.Value, label string) []value.Value {
	if label == "" {
		return dst
	}
	return append(dst, n.id(), value.String(label))
}

// nodeRows appends the rows that one node gives a source.
type nodeRows func(dst []value.Value, n nodeInHand) []value.Value

// nodeSources has the producer of each source that reads a node's body, by name.
var nodeSources = map[string]nodeRows{
	"message": func(dst []value.Value, n nodeInHand) []value.Value {
		role := n.Role
		if n.Origin != "" {
			role = RoleExternal
		}
		return append(dst, n.id(), value.String(role), value.String(n.Agent), value.String(n.Text))
	},
	"result":       func(dst []value.Value, n nodeInHand) []value.Value { return n.appendReturned(dst, n.Succeeded()) },
	"output":       func(dst []value.Value, n nodeInHand) []value.Value { return n.appendReturned(dst, n.Tool != "") },
	"unattributed": func(dst []value.Value, n nodeInHand) []value.Value { return n.appendLabel(dst, n.Origin) },
	"author":       func(dst []value.Value, n nodeInHand) []value.Value { return n.appendLabel(dst, n.Agent) },
	"writer":       func(dst []value.Value, n nodeInHand) []value.Value { return n.appendLabel(dst, n.Writer) },
	"recorded": func(dst []value.Value, n nodeInHand) []value.Value {
		return append(dst, n.id(), vocabulary.Time(n.Time))
	},
	"metadata": func(dst []value.Value, n nodeInHand) []value.Value {
		if n.Metadata == "" {
			return dst
		}
		return append(dst, n.id(), n.column(1, &n.live.parsed.metadata, parseJSON, n.Metadata))
	},
}

// parseJSON is Unknown for anything but JSON with a single reading.
func parseJSON(text string) value.Value {
	v, err := value.ParseString(text)
	if err != nil {
		return value.Unknown(err.Error())
	}
	return v
}

func parseArgs(text string) value.Value { return parseJSON(cmp.Or(text, "{}")) }

// parseText is the parsed text when that is JSON, and otherwise the text.
func parseText(text string) value.Value {
	v, err := value.ParseString(text)
	if errors.Is(err, value.ErrSyntax) {
		return value.String(text)
	} else if err != nil {
		return value.Unknown(err.Error())
	}
	return v
}
