package wire

import (
	"github.com/forebear-dev/forebear/monitor"
	pb "github.com/forebear-dev/forebear/rpc/gen/forebear/v1"
	"github.com/forebear-dev/forebear/workbench/why"
)

// EncodeExplanation makes an explanation.
func EncodeExplanation(e *why.Explanation) *pb.Explanation {
	verdict := monitor.Deny
	for _, other := range []monitor.Verdict{monitor.Ask, monitor.Allow} {
		if e.Verdict == other.String() {
			verdict = other
		}
	}
	return &pb.Explanation{
		Verdict: EncodeVerdict(verdict), Session: e.Session, Decision: e.Decision, Action: e.Action, Inputs: e.Inputs,
		Causes: Each(e.Causes, func(c why.Cause) *pb.Cause {
			return &pb.Cause{
				Effect: c.Effect, Reason: c.Reason, Summary: c.Summary, Proof: Each(c.Proof, encodeStep),
				Paths: Each(c.Paths, func(p why.Path) *pb.ProofPath { return &pb.ProofPath{Hops: Each(p.Hops, encodeHop)} }),
			}
		}),
	}
}

// DecodeExplanation reads an explanation.
func DecodeExplanation(e *pb.Explanation) *why.Explanation {
	return &why.Explanation{
		Verdict: DecodeVerdict(e.GetVerdict()).String(), Session: e.GetSession(), Decision: e.GetDecision(),
		Action: e.GetAction(), Inputs: e.GetInputs(),
		Causes: Each(e.GetCauses(), func(c *pb.Cause) why.Cause {
			return why.Cause{
				Effect: c.Effect, Reason: c.Reason, Summary: c.Summary, Proof: Each(c.Proof, decodeStep),
				Paths: Each(c.Paths, func(p *pb.ProofPath) why.Path { return why.Path{Hops: Each(p.Hops, decodeHop)} }),
			}
		}),
	}
}

func encodeStep(s why.Step) *pb.ProofStep {
	return &pb.ProofStep{
		Truth: s.Truth, IsRule: s.IsRule, Text: s.Text, Place: encodePlace(s.Place), Node: s.Node, Note: s.Note,
		Values: Each(s.Values, func(v why.Value) *pb.ProofValue { return &pb.ProofValue{Name: v.Name, Text: v.Text} }),
		Steps:  Each(s.Steps, encodeStep),
	}
}

func decodeStep(s *pb.ProofStep) why.Step {
	return why.Step{
		Truth: s.Truth, IsRule: s.IsRule, Text: s.Text, Place: decodePlace(s.Place), Node: s.Node, Note: s.Note,
		Values: Each(s.Values, func(v *pb.ProofValue) why.Value { return why.Value{Name: v.Name, Text: v.Text} }),
		Steps:  Each(s.Steps, decodeStep),
	}
}

func encodeHop(h why.Hop) *pb.ProofHop {
	return &pb.ProofHop{
		Skipped: uint32(h.Skipped), Node: h.Node, Role: h.Role, Agent: h.Agent, Tool: h.Tool, Text: h.Text,
		Condition: h.Condition, Rule: h.Rule, Place: encodePlace(h.Place),
	}
}

func decodeHop(h *pb.ProofHop) why.Hop {
	return why.Hop{
		Skipped: int(h.Skipped), Node: h.Node, Role: h.Role, Agent: h.Agent, Tool: h.Tool, Text: h.Text,
		Condition: h.Condition, Rule: h.Rule, Place: decodePlace(h.Place),
	}
}

func encodePlace(p why.Place) *pb.Position {
	if p.File == "" {
		return nil
	}
	return &pb.Position{File: p.File, Line: uint32(p.Line)}
}

func decodePlace(p *pb.Position) why.Place {
	return why.Place{File: p.GetFile(), Line: int(p.GetLine())}
}
