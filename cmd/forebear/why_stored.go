package main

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

// stored finds the decisions that the flags ask for, on a server or in a data folder, and explains them.
func (r *whyRun) stored(ctx context.Context, server *client.Client) error {
	explain := func(session string, decision uint64) error {
		from := monitor.Viewpoint{Decision: decision, Request: r.supposed, Policy: r.policy}
		return r.print(server.Attach(session).Why(ctx, from, why.Options{MaxHops: r.Hops}))
	}
	sessions, err := r.sessions(ctx, server)
	if err != nil {
		return err
	}
	if len(sessions) > 0 && (r.supposed != nil || r.Decision != 0) {
		return explain(sessions[0].Id, r.Decision)
	}
	var best *pb.StoredDecision
	bestRank := 0
	for _, session := range sessions {
		if bestRank == 2 && session.Updated.AsTime().Before(best.Time.AsTime()) {
			break
		}
		for stored, err := range r.decisions(ctx, server, session.Id) {
			if err != nil {
				return err
			}
			rank := r.rank(stored.Decision.Id, stored.Call.GetId(), wire.DecodeVerdict(stored.Decision.Verdict))
			if r.All {
				if err := explain(session.Id, stored.Decision.Id); err != nil {
					return err
				}
			} else if rank > bestRank || rank == 2 && stored.Time.AsTime().After(best.Time.AsTime()) {
				best, bestRank = stored, rank
			}
			if rank == 2 && !r.All {
				break
			}
		}
	}
	switch {
	case r.explained > 0:
		return nil
	case best == nil:
		return r.noMatch()
	}
	return explain(best.Session, best.Decision.Id)
}

// sessions lists those to look in, the last written first.
func (r *whyRun) sessions(ctx context.Context, server *client.Client) (sessions []*pb.Session, err error) {
	if r.Session != "" {
		return []*pb.Session{{Id: r.Session}}, nil
	}
	for session, err := range server.Sessions(ctx) {
		if err != nil {
			return nil, err
		}
		sessions = append(sessions, session)
	}
	slices.SortStableFunc(sessions, func(a, b *pb.Session) int { return b.Updated.AsTime().Compare(a.Updated.AsTime()) })
	if r.Decision != 0 && len(sessions) > 1 {
		return nil, errors.New("each session numbers its own decisions, so --decision needs --session")
	}
	return sessions, nil
}

// decisions yields a session's candidates: the stopped calls for --all, and otherwise all from the newest.
func (r *whyRun) decisions(ctx context.Context, server *client.Client, session string) iter.Seq2[*pb.StoredDecision, error] {
	request := &pb.ListDecisionsRequest{Session: session, NewestFirst: !r.All}
	if r.All {
		request.Verdicts = []pb.Verdict{pb.Verdict_VERDICT_DENY, pb.Verdict_VERDICT_ASK}
	}
	return client.All(func(token string) ([]*pb.StoredDecision, string, error) {
		request.PageToken = token
		response, err := server.ListDecisions(ctx, request)
		return response.GetDecisions(), response.GetNextPageToken(), err
	})
}
