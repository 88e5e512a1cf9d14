package monitor

import (
	"cmp"
	"maps"

	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/stdlib/sasy"
)

// The rows of SASY's relations. They hold JSON as text, which its functors read.
func init() {
	maps.Copy(nodeSources, map[string]nodeRows{
		sasy.SentMessage: func(dst []value.Value, n nodeInHand) []value.Value {
			if !n.wanted.Has(1) {
				return append(dst, n.id(), value.Absent())
			}
			return append(dst, n.id(), sasyMessage(n))
		},
		sasy.ToolResult: func(dst []value.Value, n nodeInHand) []value.Value {
			if !n.Succeeded() {
				return dst
			}
			return append(dst, n.id(), value.String(n.Tool), value.String(cmp.Or(n.Args, "{}")))
		},
		sasy.MessageMetadata: func(dst []value.Value, n nodeInHand) []value.Value {
			if metadata := sasy.ReadRecord(n.Metadata).Metadata; metadata != nil {
				return n.appendLabel(dst, *metadata)
			}
			return dst
		},
		sasy.SessionParent: func(dst []value.Value, n nodeInHand) []value.Value {
			for _, input := range n.live.graph.Distinct(nil, n.live.graph.Inputs(n.position)) {
				dst = append(dst, n.id(), n.live.entry(int(input)))
			}
			return dst
		},
		sasy.EdgeDetails: func(dst []value.Value, n nodeInHand) []value.Value {
			record, seen := sasy.ReadRecord(n.Metadata), map[int32]bool{}
			inputs := n.live.graph.Expand(nil, n.live.graph.Inputs(n.position))
			for i, edge := range record.EdgesUpTo(len(inputs)) {
				if !seen[inputs[i]] {
					dst, seen[inputs[i]] = append(dst, n.id(), n.live.entry(int(inputs[i])), edge.Data(), value.String(edge.Entity)), true
				}
			}
			return dst
		},
	})
	requestSources[sasy.TenantID] = func(dst []value.Value, s *scene) []value.Value { return appendName(dst, s.live.name.tenant) }
	requestSources[sasy.Actions] = func(dst []value.Value, s *scene) []value.Value {
		switch request := &s.request; {
		case request.HTTP != nil:
			return append(dst, value.Int(0), sasy.HTTPRequest(request.HTTP.URL, request.HTTP.Body, headers(request.HTTP)))
		case request.Tool != "":
			return append(dst, value.Int(0), sasy.CallTool(request.Tool, cmp.Or(request.Args, "{}")))
		}
		return dst
	}
}

func sasyMessage(n nodeInHand) value.Value {
	record, calls := sasy.ReadRecord(n.Metadata), make([]sasy.ToolCall, len(n.Calls))
	for i, call := range n.Calls {
		calls[i] = sasy.ToolCall{Name: call.Tool, Arguments: cmp.Or(call.Args, "{}")}
	}
	return sasy.Message(n.Text, calls, n.Agent, record.AgentRole(n.Role, n.Origin), record.Entity, n.Writer)
}
