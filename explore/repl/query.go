package repl

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/forebear-dev/forebear/internal/term"
	pb "github.com/forebear-dev/forebear/rpc/gen/forebear/v1"
)

func (s *Shell) queryAll(ctx context.Context, goal string) error {
	if goal == "" {
		return errors.New("usage: :all GOAL")
	}
	return s.query(ctx, goal, true)
}

func (s *Shell) queryRequest(goal string, scratch []string) *pb.QueryRequest {
	request := s.source.NewQuery(goal, scratch)
	request.Session = s.session
	return request
}

// query has no token to page by, so :more asks again for more rows and skips those already shown.
func (s *Shell) query(ctx context.Context, goal string, everywhere bool) error {
	request := s.queryRequest(strings.TrimPrefix(strings.TrimSpace(goal), "?-"), s.scratch)
	switch {
	case everywhere:
		request.Session, request.AllSessions = "", true
	case s.decision != nil:
		request.DecisionId = s.decision.GetDecision().GetId()
	default:
		request.Inputs = s.inputs()
	}
	shown := map[string]bool{}
	var next func(context.Context) error
	next = func(ctx context.Context) error {
		s.more, request.Limit = nil, uint32(len(shown)+s.limit)
		answer, err := s.client().Query(ctx, request)
		if err != nil {
			return err
		}
		rows := slices.DeleteFunc(answer.GetRows(), func(row *pb.Row) bool {
			key := row.GetSession() + "\x00" + strings.Join(row.GetValuesJson(), "\x00")
			defer func() { shown[key] = true }()
			return shown[key]
		})
		s.printRows(answer.GetColumns(), rows, everywhere)
		switch {
		case answer.GetTruncated():
			s.more = next
			s.note("%s so far; :more goes on", term.Count(len(shown), "row"))
		case everywhere || len(answer.GetColumns()) > 0:
			s.note("%s", term.Count(len(shown), "row"))
		}
		return nil
	}
	return next(ctx)
}

func (s *Shell) printRows(columns []string, rows []*pb.Row, withSession bool) {
	if len(columns) == 0 && !withSession {
		switch {
		case len(rows) == 0:
			s.printf("false\n")
		case rows[0].GetDoubt() != "":
			s.printf("%s: %s\n", s.colors.Yellow("unknown"), term.Line(rows[0].GetDoubt()))
		default:
			s.printf("true\n")
		}
		return
	}
	table := term.Table{Header: slices.Clone(columns)}
	if withSession {
		table.Header = slices.Insert(table.Header, 0, "session")
	}
	var doubts []string
	for _, row := range rows {
		cells := slices.Clone(row.GetValuesJson())
		for _, cell := range cells {
			if id, err := strconv.Unquote(cell[:min(len(cell), 100)]); err == nil {
				s.remember(id)
			}
		}
		if withSession {
			cells = slices.Insert(cells, 0, quoteWord(row.GetSession()))
		}
		if doubt := row.GetDoubt(); doubt != "" {
			if !slices.Contains(doubts, doubt) {
				doubts = append(doubts, doubt)
			}
			cells = append(cells, "?"+strconv.Itoa(slices.Index(doubts, doubt)+1))
		}
		table.Rows = append(table.Rows, cells)
	}
	if len(doubts) > 0 {
		table.Header = append(table.Header, "unknown")
	}
	if len(rows) > 0 {
		s.table(table)
	}
	for i, doubt := range doubts {
		s.printf("%s %s\n", s.colors.Yellow("?"+strconv.Itoa(i+1)), term.Line(doubt))
	}
}
