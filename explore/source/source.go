// Package source opens what an exploring command looks at: traces, a data folder or a server. Each is
// reached through a client, so a command is written once.
package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"connectrpc.com/connect/v2"

	"github.com/forebear-dev/forebear/ingest"
	"github.com/forebear-dev/forebear/internal/term"
	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/rpc/auth"
	"github.com/forebear-dev/forebear/rpc/client"
	pb "github.com/forebear-dev/forebear/rpc/gen/forebear/v1"
	"github.com/forebear-dev/forebear/rpc/target"
	"github.com/forebear-dev/forebear/rpc/wire"
)

// Options say what to open.
type Options struct {
	// Traces, if there are any, are replayed into a temporary store, under the policy if there is one.
	Traces []string
	Target target.Target

	Policy string // A path, or empty.
	Load   func(path string) (*monitor.Policy, error)

	Stdin    io.Reader
	Progress io.Writer // Where to show a bar, if it is a terminal.
}

// A Source is open until Close. Reload may replace its fields.
type Source struct {
	Client *client.Client

	// Policy is for a request to bring in place of the policies in force. It is nil if none was named, and
	// for traces, where the one named is in force.
	Policy *monitor.Policy

	options Options
	release func() error
}

// Open opens a source.
func Open(ctx context.Context, options Options) (*Source, error) {
	s := &Source{options: options, release: func() error { return nil }}
	if err := s.load(ctx, options.Policy); err != nil {
		return nil, err
	}
	if len(options.Traces) > 0 {
		return s, nil
	}
	var err error
	s.Client, s.release, err = options.Target.Open(auth.Admin)
	return s, err
}

// Close releases the store, and removes it if it is temporary.
func (s *Source) Close() error { return s.release() }

// Replays reports whether the source is traces, whose decisions Reload makes afresh.
func (s *Source) Replays() bool { return len(s.options.Traces) > 0 }

// Reload reads the policy again, or the one at path if that is not empty. If it fails, nothing changes.
func (s *Source) Reload(ctx context.Context, path string) error {
	switch path = cmp.Or(path, s.options.Policy); {
	case path == "" && !s.Replays():
		return errors.New("no policy file was named, and a server reloads its own")
	case slices.Contains(s.options.Traces, "-"):
		return errors.New("standard input cannot be read again")
	}
	return s.load(ctx, path)
}

func (s *Source) load(ctx context.Context, path string) (err error) {
	var policy *monitor.Policy
	if path != "" {
		if policy, err = s.options.Load(path); err != nil {
			return err
		}
	}
	if s.Replays() {
		err = s.replay(ctx, policy)
	} else {
		s.Policy = policy
	}
	if err == nil {
		s.options.Policy = path
	}
	return err
}

func (s *Source) replay(ctx context.Context, policy *monitor.Policy) error {
	m, err := monitor.OpenTemporary(monitor.Options{NoApprovals: true})
	if err != nil {
		return err
	}
	var check func(ingest.Checked) error
	if policy != nil {
		check = func(ingest.Checked) error { return nil }
	}
	files := &ingest.Files{Paths: s.options.Traces, Stdin: s.options.Stdin}
	progress := term.StartProgress(s.options.Progress, files.Progress)
	err = ingest.Replay(ctx, files.Entries(), ingest.Into(m.Tenant(""), monitor.SessionOptions{Policy: policy}), check)
	progress.Stop()
	if err != nil {
		return errors.Join(err, m.Close())
	}
	c, stop, err := target.Embed(m, auth.Admin)
	if err != nil {
		return errors.Join(err, m.Close())
	}
	previous := s.release
	s.Client, s.release = c, func() error { stop(); return m.Close() }
	return previous()
}

// NewQuery starts a request for a goal that may use the source's policy and some scratch rules.
func (s *Source) NewQuery(goal string, rules []string) *pb.QueryRequest {
	request := &pb.QueryRequest{Goal: goal, Rules: strings.Join(rules, "\n")}
	if s.Policy != nil {
		request.Policy, request.PolicyConfigJson = wire.EncodePolicy(s.Policy.Source()), wire.EncodeObject(s.Policy.Config())
	}
	return request
}

// The ways in which Session finds no single one.
var (
	ErrNone    = errors.New("there are no sessions")
	ErrSeveral = errors.New("there are several sessions")
)

// Session is the named session or, with no name, the only one.
func (s *Source) Session(ctx context.Context, name string) (string, error) {
	if name != "" {
		return name, nil
	}
	page, err := s.Client.ListSessions(ctx, &pb.ListSessionsRequest{PageSize: 5})
	switch ids := wire.Each(page.GetSessions(), (*pb.Session).GetId); {
	case err != nil:
		return "", err
	case len(ids) == 0:
		return "", ErrNone
	case len(ids) > 1:
		return "", fmt.Errorf("%w: pick one with --session, such as %s", ErrSeveral, strings.Join(ids, ", "))
	default:
		return ids[0], nil
	}
}

// Plain drops the RPC code from the errors whose text says it all.
func Plain(err error) error {
	failure, ok := errors.AsType[*connect.Error](err)
	if ok && (failure.Code() == connect.CodeInvalidArgument || failure.Code() == connect.CodeNotFound) {
		return errors.New(strings.Replace(err.Error(), failure.Error(), failure.Message(), 1))
	}
	return err
}
