// Package hook answers the tool hooks of Claude Code and OpenHands.
//
// Each hook event is a process of its own, so the history lives on a server. Neither host says what one
// agent passed to another, so a call depends on all that its session recorded before it, in any sub-agent.
package hook

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/rpc/client"
	pb "github.com/forebear-dev/forebear/rpc/gen/forebear/v1"
)

// A Hook handles one event.
type Hook struct {
	// Connect reaches the server, and gives the session's own policy and config.
	Connect func() (*client.Client, *pb.OpenSessionRequest, error)

	Spool string // The folder for events that could not be recorded.

	Timeout time.Duration // For the server's answers.
	Wait    time.Duration // For an approval, where the host cannot ask.
}

// Handle gives what the host should read from standard output. Any error must block.
func (h Hook) Handle(ctx context.Context, input []byte) (output []byte, err error) {
	p, err := readPayload(input)
	if err != nil {
		return nil, err
	}
	id := p.host() + ":" + p.Session
	waiting := spoolOf(h.Spool, id)
	quick, cancel := context.WithTimeout(ctx, h.Timeout)
	defer cancel()
	session, resumed, err := h.open(quick, id)
	event, has := p.message(resumed)
	if err == nil {
		err = waiting.drain(quick, session)
	}
	switch {
	case p.event() == beforeTool && err != nil:
		return nil, client.Unchecked(err)
	case p.event() == beforeTool:
		return h.check(ctx, quick, session, p, event)
	case !has:
		return nil, err
	case err == nil:
		err = record(quick, session, event)
	}
	if err != nil {
		// The model has read it all the same, so it must reach the history before the next call does.
		return nil, errors.Join(fmt.Errorf("the event could not be recorded yet: %w", err), waiting.keep(event))
	}
	return nil, nil
}

func (h Hook) open(ctx context.Context, id string) (session *client.Session, resumed bool, err error) {
	server, request, err := h.Connect()
	if err != nil {
		return nil, false, err
	}
	request.Session = id
	response, err := server.OpenSession(ctx, request)
	return server.Attach(id), response.GetResumed(), err
}

// record adds an event after all that the session holds. A result follows its call alone where that was
// recorded, so that parallel calls stay unordered.
func record(ctx context.Context, session *client.Session, event monitor.Event) (err error) {
	if event.Inputs = nil; event.Role != monitor.RoleTool {
		if event.Inputs, err = session.Tips(ctx); err != nil {
			return err
		}
	}
	return session.Record(ctx, event)
}

func (h Hook) check(ctx, quick context.Context, session *client.Session, p *payload, call monitor.Event) (output []byte, err error) {
	if call.Inputs, err = session.Tips(quick); err != nil {
		return nil, client.Unchecked(err)
	}
	request := monitor.Request{
		Tool: p.Tool, Args: string(p.Input), Agent: p.AgentType, CallID: p.callID(), RequestID: call.ID,
		Events: []monitor.Event{call}, Inputs: []string{call.ID}, Context: map[string]value.Value{},
	}
	home, _ := os.UserHomeDir() // Without one, a path under ~ is unknown.
	for key, path := range map[string]string{"cwd": cmp.Or(p.Cwd, p.WorkingDir), "home": home} {
		if path != "" {
			request.Context[key] = value.String(path)
		}
	}
	decision, err := session.Check(quick, request)
	if err == nil && decision.Verdict == monitor.Ask && !p.canAsk() {
		patient, cancel := context.WithTimeout(ctx, h.Wait+h.Timeout)
		defer cancel()
		request.Events = nil
		decision, err = session.CheckAndWait(patient, request, h.Wait)
	}
	if err != nil || decision.Verdict != monitor.Ask || !p.canAsk() {
		return nil, client.Refusal(decision, err) // To answer "allow" would skip the host's own prompt.
	}
	return json.Marshal(map[string]any{"hookSpecificOutput": map[string]string{
		"hookEventName": beforeTool, "permissionDecision": "ask", "permissionDecisionReason": decision.Summary(),
	}}, json.Deterministic(true))
}
