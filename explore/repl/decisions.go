package repl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/forebear-dev/forebear/internal/term"
	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/rpc/drawing"
	pb "github.com/forebear-dev/forebear/rpc/gen/forebear/v1"
	"github.com/forebear-dev/forebear/rpc/wire"
	"github.com/forebear-dev/forebear/workbench/why"
)

func (s *Shell) listDecisions(ctx context.Context, words []string) error {
	var verdicts []pb.Verdict
	for _, word := range words {
		verdict := pb.Verdict(pb.Verdict_value["VERDICT_"+strings.ToUpper(word)])
		if verdict == pb.Verdict_VERDICT_UNSPECIFIED {
			return fmt.Errorf("%q is not allow, ask or deny", word)
		}
		verdicts = append(verdicts, verdict)
	}
	list := pager[*pb.StoredDecision]{empty: "no decisions", print: s.printDecisions}
	list.fetch = func(ctx context.Context, size uint32, token string) ([]*pb.StoredDecision, string, error) {
		page, err := s.client().ListDecisions(ctx, &pb.ListDecisionsRequest{
			Session: s.session, NewestFirst: true, Verdicts: verdicts, PageSize: size, PageToken: token,
		})
		return page.GetDecisions(), page.GetNextPageToken(), err
	}
	return list.show(ctx, s)
}

func (s *Shell) printDecisions(decisions []*pb.StoredDecision) {
	table := term.Table{Header: []string{"#", "verdict", "tool", "arguments", "reasons"}}
	for _, stored := range decisions {
		decision := stored.GetDecision()
		tool, args := drawing.Action(stored)
		table.Rows = append(table.Rows, []string{
			strconv.FormatUint(decision.GetId(), 10), wire.DecodeVerdict(decision.GetVerdict()).String(), tool, term.Gist(args, 200),
			strings.Join(wire.Each(decision.GetReasons(), (*pb.Reason).GetText), "; "),
		})
	}
	table.Paint = func(row, column int, cell string) string {
		if column == 1 {
			return s.colors.Verdict(table.Rows[row][column], cell)
		}
		return cell
	}
	s.table(table)
}

func (s *Shell) standAtDecision(ctx context.Context, words []string) error {
	id, err := number(words[0], "a decision's number")
	if err != nil {
		return err
	}
	response, err := s.client().GetDecision(ctx, &pb.GetDecisionRequest{Session: s.session, Id: uint64(id)})
	if err != nil {
		return err
	}
	s.nodes, s.decision = nil, response.GetDecision()
	s.printDecisions([]*pb.StoredDecision{s.decision})
	return nil
}

func (s *Shell) why(ctx context.Context, words []string) error {
	from := monitor.Viewpoint{Decision: s.decision.GetDecision().GetId()}
	if len(words) > 0 {
		id, err := number(words[0], "a decision's number")
		if err != nil {
			return err
		}
		from.Decision = uint64(id)
	}
	if from.Decision == 0 {
		page, err := s.client().ListDecisions(ctx, &pb.ListDecisionsRequest{
			Session: s.session, NewestFirst: true, PageSize: 1, Verdicts: []pb.Verdict{pb.Verdict_VERDICT_DENY, pb.Verdict_VERDICT_ASK},
		})
		if err != nil {
			return err
		}
		if len(page.GetDecisions()) == 0 {
			return errors.New("nothing in this session was denied or asked about; give a number from :decisions")
		}
		from.Decision = page.GetDecisions()[0].GetDecision().GetId()
	}
	return s.explain(ctx, from)
}

func (s *Shell) try(ctx context.Context, text string) error {
	tool, args, err := cutWord(text)
	if err != nil {
		return err
	}
	from := monitor.Viewpoint{Policy: s.source.Policy}
	switch {
	case tool != "":
		from.Request, err = s.suppose(ctx, tool, args)
	case s.decision != nil:
		from.Decision = s.decision.GetDecision().GetId()
	default:
		err = errors.New(`usage: :try pay {"id": "7", "amount": 120}`)
	}
	if err == nil && len(s.scratch) > 0 {
		from.Policy, err = s.scratchPolicy(ctx)
	}
	if err != nil {
		return err
	}
	return s.explain(ctx, from)
}

func (s *Shell) suppose(ctx context.Context, tool, args string) (request *monitor.Request, err error) {
	request = &monitor.Request{Tool: tool, Args: args}
	request.Shared, request.Inputs = wire.DecodeInputs(s.inputs())
	if request.Context, err = wire.DecodeObject("the context", s.decision.GetContextJson()); err != nil {
		return nil, err
	}
	request.Agent, err = s.agent(ctx)
	return request, err
}

// agent is who would make a call from here: the decision's agent, or else the one that wrote the last node.
func (s *Shell) agent(ctx context.Context) (agent string, err error) {
	if s.decision != nil {
		return s.decision.GetAgent(), nil
	}
	var nodes []*pb.Node
	if len(s.nodes) > 0 {
		nodes, err = s.getNodes(ctx, s.nodes)
	} else {
		var page *pb.ListNodesResponse
		page, err = s.client().ListNodes(ctx, &pb.ListNodesRequest{Session: s.session, NewestFirst: true, PageSize: 1})
		nodes = page.GetNodes()
	}
	for _, node := range nodes {
		agent = cmp.Or(node.GetEvent().GetAgent(), agent)
	}
	return agent, err
}

func (s *Shell) explain(ctx context.Context, from monitor.Viewpoint) error {
	explanation, err := s.client().Attach(s.session).Why(ctx, from, why.Options{})
	if err != nil {
		return err
	}
	for _, path := range drawing.Deciding(explanation) {
		for _, hop := range path.Hops {
			s.remember(hop.Node)
		}
	}
	return why.Write(s.out, explanation, s.colors)
}
