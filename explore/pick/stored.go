package pick

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/rpc/client"
	pb "github.com/forebear-dev/forebear/rpc/gen/forebear/v1"
	"github.com/forebear-dev/forebear/rpc/wire"
	"github.com/forebear-dev/forebear/workbench/why"
)

// InStore gives visit the explanation of each chosen call, on a server or in a data folder.
func (c Choice) InStore(ctx context.Context, server *client.Client, visit func(*why.Explanation) error) error {
	explain := func(session string, decision uint64) error {
		from := monitor.Viewpoint{Decision: decision, Request: c.Supposed, Policy: c.Policy}
		explanation, err := server.Attach(session).Why(ctx, from, why.Options{MaxHops: c.MaxHops})
		if err != nil {
			return err
		}
		return visit(explanation)
	}
	sessions, err := c.sessions(ctx, server)
	if err != nil {
		return err
	}
	if len(sessions) > 0 && (c.Supposed != nil || c.Decision != 0) {
		return explain(sessions[0].Id, c.Decision)
	}
	var best *pb.StoredDecision
	bestFit := unfit
	for _, session := range sessions {
		if bestFit == wanted && session.Updated.AsTime().Before(best.Time.AsTime()) {
			break
		}
		for stored, err := range c.decisions(ctx, server, session.Id) {
			if err != nil {
				return err
			}
			fit := c.fit(stored.Decision.Id, stored.Call.GetId(), wire.DecodeVerdict(stored.Decision.Verdict))
			if c.All {
				if err := explain(session.Id, stored.Decision.Id); err != nil {
					return err
				}
			} else if fit > bestFit || fit == wanted && stored.Time.AsTime().After(best.Time.AsTime()) {
				best, bestFit = stored, fit
			}
			if fit == wanted && !c.All {
				break
			}
		}
	}
	if best == nil {
		return nil
	}
	return explain(best.Session, best.Decision.Id)
}

// sessions lists those to look in, the last written first.
func (c Choice) sessions(ctx context.Context, server *client.Client) (sessions []*pb.Session, err error) {
	if c.Session != "" {
		return []*pb.Session{{Id: c.Session}}, nil
	}
	for session, err := range server.Sessions(ctx) {
		if err != nil {
			return nil, err
		}
		sessions = append(sessions, session)
	}
	slices.SortStableFunc(sessions, func(a, b *pb.Session) int { return b.Updated.AsTime().Compare(a.Updated.AsTime()) })
	if c.Decision != 0 && len(sessions) > 1 {
		return nil, errors.New("each session numbers its own decisions, so --decision needs --session")
	}
	return sessions, nil
}

// decisions yields a session's candidates: the stopped calls for All, and otherwise all from the newest.
func (c Choice) decisions(ctx context.Context, server *client.Client, session string) iter.Seq2[*pb.StoredDecision, error] {
	request := &pb.ListDecisionsRequest{Session: session, NewestFirst: !c.All}
	if c.All {
		request.Verdicts = []pb.Verdict{pb.Verdict_VERDICT_DENY, pb.Verdict_VERDICT_ASK}
	}
	return client.All(func(token string) ([]*pb.StoredDecision, string, error) {
		request.PageToken = token
		response, err := server.ListDecisions(ctx, request)
		return response.GetDecisions(), response.GetNextPageToken(), err
	})
}
