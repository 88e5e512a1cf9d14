package client

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"connectrpc.com/connect/v2"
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
	return c.open(ctx, &pb.OpenSessionRequest{Session: id}, policy)
}

// NewSession is Session, but fails with monitor.ErrConflict if the id is taken.
func (c *Client) NewSession(ctx context.Context, id string, policy *monitor.Policy) (*Session, error) {
	session, err := c.open(ctx, &pb.OpenSessionRequest{Session: id, MustBeNew: true}, policy)
	if connect.CodeOf(err) == connect.CodeAlreadyExists {
		err = fmt.Errorf("%w: %w", monitor.ErrConflict, err)
	}
	return session, err
}

func (c *Client) open(ctx context.Context, request *pb.OpenSessionRequest, policy *monitor.Policy) (*Session, error) {
	request.Policy, request.ConfigJson = bundle(policy)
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
// stays an ask if the wait passes or the approval expires.
func (s *Session) CheckAndWait(ctx context.Context, request monitor.Request, wait time.Duration) (monitor.Decision, error) {
	deadline := time.Now().Add(wait)
	decision, err := s.Check(ctx, request)
	for err == nil && decision.Verdict == monitor.Ask && decision.Approval != "" && time.Now().Before(deadline) {
		var response *pb.GetApprovalResponse
		response, err = s.client.GetApproval(ctx, &pb.GetApprovalRequest{Id: decision.Approval, Wait: durationpb.New(time.Until(deadline))})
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

// End closes the session to new events and checks.
func (s *Session) End(ctx context.Context) error {
	_, err := s.client.EndSession(ctx, &pb.EndSessionRequest{Session: s.id})
	return err
}

// NewRequestID is a fresh id for one check and its retries.
func NewRequestID() string { return rand.Text() }
