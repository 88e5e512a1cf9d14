package client

import (
	"context"
	"crypto/rand"
	"errors"
	"iter"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/forebear-dev/forebear/monitor"
	pb "github.com/forebear-dev/forebear/rpc/gen/forebear/v1"
	"github.com/forebear-dev/forebear/rpc/wire"
)

// A Recorder is what a Session and a monitor.Session have in common.
type Recorder interface {
	ID() string
	Record(ctx context.Context, events ...monitor.Event) error
	Check(ctx context.Context, request monitor.Request) (monitor.Decision, error)
}

var _, _ Recorder = (*Session)(nil), (*monitor.Session)(nil)

// A Session is a session on a server, which stamps the writer, caller, roles and time itself.
type Session struct {
	client *Client
	id     string
}

// Session opens a session, or resumes it. An empty id has the server make one. The policy, with its
// config, becomes the session's own; nil leaves the session with the one it has, if any.
func (c *Client) Session(ctx context.Context, id string, policy *monitor.Policy) (*Session, error) {
	request := &pb.OpenSessionRequest{Session: id}
	if policy != nil {
		request.Policy, request.ConfigJson = wire.EncodePolicy(policy.Source()), wire.EncodeObject(policy.Config())
	}
	response, err := c.OpenSession(ctx, request)
	if err != nil {
		return nil, err
	}
	return c.Attach(response.Session.GetId()), nil
}

// Attach is a handle on a session that is already open. It makes no call.
func (c *Client) Attach(id string) *Session { return &Session{c, id} }

// ID is the session's id.
func (s *Session) ID() string { return s.id }

// Record adds events, all or none, and returns once they are on the server's disk.
func (s *Session) Record(ctx context.Context, events ...monitor.Event) error {
	_, err := s.client.Record(ctx, &pb.RecordRequest{Session: s.id, Events: wire.Each(events, wire.EncodeEvent)})
	return err
}

// Check decides a request. An error comes with a Decision that denies. To retry after one without being
// charged twice, set the request's RequestID, to NewRequestID for example.
func (s *Session) Check(ctx context.Context, request monitor.Request) (monitor.Decision, error) {
	if len(request.Facts) > 0 {
		return monitor.Decision{}, errors.New("a request's Facts cannot be sent to a server")
	}
	response, err := s.client.Check(ctx, wire.EncodeCheck(s.id, request))
	return wire.DecodeDecision(response.GetDecision()), err
}

// CheckAndWait is Check, but an ask waits for its approval to be settled and is then checked again. It
// stays an ask if the approval expires. If ctx ends first, the ask is returned with the error.
func (s *Session) CheckAndWait(ctx context.Context, request monitor.Request) (monitor.Decision, error) {
	decision, err := s.Check(ctx, request)
	for err == nil && decision.Verdict == monitor.Ask && decision.Approval != "" {
		var response *pb.GetApprovalResponse
		response, err = s.client.GetApproval(ctx, &pb.GetApprovalRequest{Id: decision.Approval, Wait: durationpb.New(approvalPoll)})
		switch approval := response.GetApproval(); {
		case err != nil || approval.GetState() == pb.ApprovalState_APPROVAL_STATE_EXPIRED:
			return decision, err
		case approval.GetState() != pb.ApprovalState_APPROVAL_STATE_PENDING:
			// The default inputs may have moved on since, and the approval is bound to those of the ask.
			request.Shared, request.Inputs = wire.DecodeInputs(approval.GetInputs())
			request.Events = nil
			decision, err = s.Check(ctx, request)
		}
	}
	return decision, err
}

const approvalPoll = 30 * time.Second

// End closes the session to new events and checks.
func (s *Session) End(ctx context.Context) error {
	_, err := s.client.EndSession(ctx, &pb.EndSessionRequest{Session: s.id})
	return err
}

// NewRequestID is a fresh id for one check and its retries.
func NewRequestID() string { return rand.Text() }

// All yields every item of a paged list, given a function that fetches the page for a token.
func All[Item any](fetch func(token string) (items []Item, next string, err error)) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		for token, more := "", true; more; more = token != "" {
			items, next, err := fetch(token)
			if err != nil {
				yield(*new(Item), err)
				return
			}
			for _, item := range items {
				if !yield(item, nil) {
					return
				}
			}
			token = next
		}
	}
}

// Sessions yields every session that the caller can reach.
func (c *Client) Sessions(ctx context.Context) iter.Seq2[*pb.Session, error] {
	return All(func(token string) ([]*pb.Session, string, error) {
		page, err := c.ListSessions(ctx, &pb.ListSessionsRequest{PageToken: token})
		return page.GetSessions(), page.GetNextPageToken(), err
	})
}
