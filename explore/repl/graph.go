package repl

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/forebear-dev/forebear/internal/term"
	"github.com/forebear-dev/forebear/rpc/drawing"
	pb "github.com/forebear-dev/forebear/rpc/gen/forebear/v1"
)

func (s *Shell) listSessions(ctx context.Context, words []string) error {
	part := strings.Join(words, "")
	list := pager[*pb.Session]{empty: "no sessions", print: s.printSessions}
	list.fetch = func(ctx context.Context, size uint32, token string) ([]*pb.Session, string, error) {
		page, err := s.client().ListSessions(ctx, &pb.ListSessionsRequest{PageSize: max(size, 500), PageToken: token})
		matches := slices.DeleteFunc(page.GetSessions(), func(session *pb.Session) bool { return !strings.Contains(session.GetId(), part) })
		return matches, page.GetNextPageToken(), err
	}
	return list.show(ctx, s)
}

func (s *Shell) printSessions(sessions []*pb.Session) {
	table := term.Table{Header: []string{"session", "nodes", "decisions", "denied", "updated"}}
	count := func(n uint64) string { return strconv.FormatUint(n, 10) }
	for _, session := range sessions {
		table.Rows = append(table.Rows, []string{
			quoteWord(session.GetId()), count(session.GetNodeCount()), count(session.GetDecisionCount()),
			count(session.GetDenialCount()), session.GetUpdated().AsTime().Local().Format(time.DateTime),
		})
	}
	s.table(table)
}

func (s *Shell) use(ctx context.Context, words []string) error { return s.enter(ctx, words[0]) }

func (s *Shell) enter(ctx context.Context, session string) error {
	if _, err := s.client().GetSession(ctx, &pb.GetSessionRequest{Session: session}); err != nil {
		return err
	}
	s.session, s.nodes, s.decision, s.more, s.seen = session, nil, nil, nil, nil
	return nil
}

func (s *Shell) at(ctx context.Context, ids []string) error {
	if len(ids) > 0 {
		nodes, err := s.getNodes(ctx, ids)
		if err != nil {
			return err
		}
		s.printNodes(nodes)
	}
	s.nodes, s.decision = ids, nil
	return nil
}

const shownInputs = 20

func (s *Shell) getNodes(ctx context.Context, ids []string) ([]*pb.Node, error) {
	response, err := s.client().GetNodes(ctx, &pb.GetNodesRequest{Session: s.session, Ids: ids, ParentLimit: shownInputs})
	if err != nil {
		return nil, err
	}
	found := map[string]bool{}
	for _, node := range response.GetNodes() {
		found[node.GetEvent().GetId()] = true
	}
	for _, id := range ids {
		if !found[id] {
			return nil, fmt.Errorf("this session has no node %q", id)
		}
	}
	return response.GetNodes(), nil
}

// orHere is the nodes named, or else those that the shell stands at.
func (s *Shell) orHere(ctx context.Context, ids []string) ([]string, error) {
	switch {
	case len(ids) > 0:
		return ids, nil
	case s.inputs() == nil:
		return nil, errors.New("name a node, or stand at one with :at")
	default:
		return drawing.Roots(ctx, s.client(), s.session, s.inputs())
	}
}

func (s *Shell) pageNodes(ctx context.Context, fetch func(context.Context, uint32, string) ([]*pb.Node, string, error)) error {
	list := pager[*pb.Node]{empty: "no nodes", fetch: fetch, print: s.printNodes}
	return list.show(ctx, s)
}

func (s *Shell) listNodes(ctx context.Context, _ []string) error {
	return s.pageNodes(ctx, func(ctx context.Context, size uint32, token string) ([]*pb.Node, string, error) {
		page, err := s.client().ListNodes(ctx, &pb.ListNodesRequest{Session: s.session, NewestFirst: true, PageSize: size, PageToken: token})
		return page.GetNodes(), page.GetNextPageToken(), err
	})
}

func (s *Shell) ancestors(ctx context.Context, words []string) error {
	ids, err := s.orHere(ctx, words)
	if err != nil {
		return err
	}
	return s.pageNodes(ctx, func(ctx context.Context, size uint32, token string) ([]*pb.Node, string, error) {
		page, err := s.client().ListAncestors(ctx, &pb.ListAncestorsRequest{Session: s.session, Nodes: ids, PageSize: size, PageToken: token})
		return page.GetNodes(), page.GetNextPageToken(), err
	})
}

func (s *Shell) descendants(ctx context.Context, words []string) error {
	ids, err := s.orHere(ctx, words)
	if err != nil {
		return err
	}
	if len(ids) != 1 {
		return errors.New("name one node")
	}
	return s.pageNodes(ctx, func(ctx context.Context, size uint32, token string) ([]*pb.Node, string, error) {
		page, err := s.client().ListDescendants(ctx, &pb.ListDescendantsRequest{Session: s.session, Node: ids[0], PageSize: size, PageToken: token})
		return page.GetNodes(), page.GetNextPageToken(), err
	})
}

func (s *Shell) path(ctx context.Context, words []string) error {
	later, err := s.orHere(ctx, words[1:])
	if err != nil {
		return err
	}
	found, err := s.client().FindPath(ctx, &pb.FindPathRequest{Session: s.session, Earlier: words[0], Later: later})
	if err == nil && len(found.GetIds()) == 0 && len(later) == 1 {
		found, err = s.client().FindPath(ctx, &pb.FindPathRequest{Session: s.session, Earlier: later[0], Later: words[:1]})
	}
	if err != nil {
		return err
	}
	ids := found.GetIds()
	if len(ids) == 0 {
		s.note("no path: neither depends on the other")
		return nil
	}
	s.note("%s, from %s to %s", term.Count(len(ids)-1, "step"), ids[0], ids[len(ids)-1])
	return s.pageNodes(ctx, func(ctx context.Context, size uint32, token string) ([]*pb.Node, string, error) {
		start, _ := strconv.Atoi(token) // The first page has no token.
		end, next := min(start+int(size), len(ids)), ""
		if end < len(ids) {
			next = strconv.Itoa(end)
		}
		nodes, err := s.getNodes(ctx, ids[start:end])
		return nodes, next, err
	})
}

func (s *Shell) printNodes(nodes []*pb.Node) {
	table := term.Table{Header: []string{"node", "role", "agent", "inputs", "tool", "text"}}
	for _, node := range nodes {
		event := node.GetEvent()
		tool, text := drawing.Describe(event, 200)
		table.Rows = append(table.Rows, []string{quoteWord(event.GetId()), roleOf(event), event.GetAgent(), inputsOf(node, 3), tool, text})
		s.remember(event.GetId())
	}
	s.table(table)
}

func roleOf(event *pb.Event) string {
	if event.GetError() {
		return event.GetRole() + " (failed)"
	}
	return event.GetRole()
}

// inputsOf lists the last few of a node's inputs.
func inputsOf(node *pb.Node, most int) string {
	ids := node.GetEvent().GetInputs().GetIds()
	var words []string
	for _, id := range ids[max(len(ids)-most, 0):] {
		words = append(words, quoteWord(id))
	}
	if others := int(node.GetParentCount()) - len(words); others > 0 {
		words = append(words, fmt.Sprintf("+%d", others))
	}
	return strings.Join(words, " ")
}

func (s *Shell) show(ctx context.Context, words []string) error {
	ids, err := s.orHere(ctx, words)
	if err != nil {
		return err
	}
	nodes, err := s.getNodes(ctx, ids)
	for _, node := range nodes {
		event := node.GetEvent()
		s.printf("%s\n", s.colors.Bold(term.Line(event.GetId())))
		s.field("role", roleOf(event))
		s.field("agent", event.GetAgent())
		s.field("origin", event.GetOrigin())
		s.field("inputs", inputsOf(node, shownInputs))
		s.field("writer", node.GetWriter())
		s.field("recorded", node.GetRecorded().AsTime().Local().Format(time.RFC3339))
		s.field("answers", strings.TrimSpace(event.GetCall()+" "+event.GetTool()+" "+event.GetArgsJson()))
		for _, call := range event.GetCalls() {
			s.field("calls", call.GetId()+" "+call.GetTool()+" "+call.GetArgsJson())
		}
		s.field("metadata", event.GetMetadataJson())
		s.field("text", event.GetText())
	}
	return err
}

// field indents every line, so that no text can pass for a field or a prompt.
func (s *Shell) field(name, text string) {
	if text != "" {
		s.printf("  %s %s\n", s.colors.Dim(fmt.Sprintf("%-9s", name)), strings.ReplaceAll(term.Text(text), "\n", "\n            "))
	}
}
