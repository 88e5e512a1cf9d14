// Package mcpproxy stands between an MCP client and its servers. It checks each tool call and records
// what the servers return.
//
// It relays JSON-RPC messages rather than act as a client and a server of its own, so that what it does
// not guard passes through unread, exact numbers and later additions to the protocol included.
package mcpproxy

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/forebear-dev/forebear/rpc/client"
)

// MaxInFlight bounds the requests of one client that await an answer.
const MaxInFlight = 10_000

// The methods that the proxy looks at.
const (
	methodCall      = "tools/call"
	methodTools     = "tools/list"
	methodCancelled = "notifications/cancelled"
	methodDiscover  = "server/discover"
)

// A Proxy is the servers that each client is given, and how its calls are guarded.
type Proxy struct {
	Servers []Server

	// Guard starts the history of one connection.
	Guard func(ctx context.Context) (*Guard, error)

	Stderr io.Writer // Takes the servers' own.
}

// A relay is one client's connection, and its connections to the servers.
type relay struct {
	client  mcp.Connection
	guard   *Guard
	servers []*upstream
	hub     *hub // Nil if there is one server with no name, which the client then talks to as it is.

	mu       sync.Mutex
	inFlight map[jsonrpc.ID]context.CancelFunc // The client's requests.
	asked    map[jsonrpc.ID]question           // The servers' requests, by the id that the client sees.
}

type question struct {
	server *upstream
	id     jsonrpc.ID
}

// Serve relays one client until it or a server disconnects.
func (p *Proxy) Serve(ctx context.Context, transport mcp.Transport) error {
	conn, err := transport.Connect(ctx)
	if err != nil {
		return err
	}
	return p.serve(ctx, conn)
}

func (p *Proxy) serve(ctx context.Context, conn mcp.Connection) (err error) {
	r := &relay{client: conn, inFlight: map[jsonrpc.ID]context.CancelFunc{}, asked: map[jsonrpc.ID]question{}}
	if r.guard, err = p.Guard(ctx); err != nil {
		return errors.Join(err, conn.Close())
	}
	defer func() {
		if failure := r.guard.flush(context.WithoutCancel(ctx)); failure != nil {
			err = errors.Join(err, fmt.Errorf("the last results could not be recorded: %w", failure))
		}
	}()
	var work sync.WaitGroup
	defer work.Wait()
	defer conn.Close()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	for _, server := range p.Servers {
		connected, err := server.connect(ctx, p.Stderr)
		if err != nil {
			return fmt.Errorf("cannot start %s: %w", server, err)
		}
		defer connected.conn.Close()
		r.servers = append(r.servers, connected)
	}
	if p.Servers[0].Name != "" {
		r.hub = newHub(r)
	}
	for _, server := range r.servers {
		work.Go(func() { stop(fmt.Errorf("%s disconnected: %w", server, server.listen(ctx, r.fromServer))) })
	}
	for {
		message, err := conn.Read(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			stop(err)
			return context.Cause(ctx)
		}
		r.fromClient(ctx, message, &work)
	}
}

// fromClient keeps notifications in order, and answers requests concurrently.
func (r *relay) fromClient(ctx context.Context, message jsonrpc.Message, work *sync.WaitGroup) {
	switch message := message.(type) {
	case *jsonrpc.Response:
		r.mu.Lock()
		asked, known := r.asked[message.ID]
		delete(r.asked, message.ID)
		r.mu.Unlock()
		if known {
			asked.server.send(ctx, &jsonrpc.Response{ID: asked.id, Result: message.Result, Error: message.Error})
		}
	case *jsonrpc.Request:
		if !message.IsCall() {
			r.notifyServers(ctx, message)
			return
		}
		waiting, release, err := r.admit(ctx, message.ID)
		work.Go(func() {
			var result json.RawMessage
			if err == nil {
				result, err = r.answer(ctx, waiting, message)
				release()
			}
			// A client that is gone is noticed by the next read.
			_ = r.client.Write(ctx, &jsonrpc.Response{ID: message.ID, Result: result, Error: err})
		})
	}
}

// admit refuses an id that is in use, or a result could be recorded against the wrong call. The context
// that it gives ends if the client cancels the request.
func (r *relay) admit(ctx context.Context, id jsonrpc.ID) (waiting context.Context, release func(), err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.inFlight[id] != nil || len(r.inFlight) >= MaxInFlight {
		return nil, nil, refusal(jsonrpc.CodeInvalidRequest, "the request's id is in use, or %d requests await an answer", MaxInFlight)
	}
	waiting, cancel := context.WithCancel(ctx)
	r.inFlight[id] = cancel
	return waiting, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.inFlight, id)
		cancel()
	}, nil
}

func (r *relay) answer(ctx, waiting context.Context, request *jsonrpc.Request) (json.RawMessage, error) {
	if request.Method == methodTools {
		for _, server := range r.servers {
			server.forgetTools() // The client may be about to learn of a change that nobody announced.
		}
	}
	switch method := request.Method; {
	case method == methodCall:
		return r.callTool(ctx, waiting, request)
	case strings.EqualFold(strings.TrimSpace(method), methodCall):
		return nil, refusal(jsonrpc.CodeMethodNotFound, "the proxy does not serve %q", method)
	case r.hub != nil:
		return r.hub.answer(ctx, request)
	}
	return r.forward(ctx, r.servers[0], request)
}

// forward relays a request that is not a tool call. What may reach the model is recorded first.
func (r *relay) forward(ctx context.Context, server *upstream, request *jsonrpc.Request) (json.RawMessage, error) {
	result, err := server.roundTrip(ctx, request)
	if failure := r.guard.returned(ctx, server.Name, request, result, err); failure != nil {
		return nil, refusal(jsonrpc.CodeInternalError, "%s the answer could not be recorded: %v", client.BlockedMark, failure)
	}
	return result, err
}

// notifyServers drops a message with no id unless it is a notification by name too, since a lenient
// server might run it.
func (r *relay) notifyServers(ctx context.Context, notification *jsonrpc.Request) {
	if !strings.HasPrefix(notification.Method, "notifications/") {
		return
	}
	if id, cancels := cancelledID(notification); cancels {
		r.mu.Lock()
		if cancel := r.inFlight[id]; cancel != nil {
			cancel()
		}
		r.mu.Unlock()
	}
	for _, server := range r.servers {
		server.send(ctx, notification)
	}
}

// fromServer relays a server's own request or notification. Two servers may use one id, so each is renamed.
func (r *relay) fromServer(ctx context.Context, server *upstream, request *jsonrpc.Request) {
	renamed := func(id jsonrpc.ID) jsonrpc.ID { return textID(fmt.Sprintf("%s:%#v", server.Name, id.Raw())) }
	if id, cancels := cancelledID(request); cancels {
		request.Params = replaced(request.Params, "requestId", renamed(id).Raw())
	}
	if !request.IsCall() {
		_ = r.client.Write(ctx, request) // Over HTTP, the client may not be listening.
		return
	}
	relayed := &jsonrpc.Request{ID: renamed(request.ID), Method: request.Method, Params: request.Params}
	err := r.guard.returned(ctx, server.Name, request, request.Params, nil)
	if err == nil {
		r.mu.Lock()
		r.asked[relayed.ID] = question{server, request.ID}
		r.mu.Unlock()
		err = r.client.Write(ctx, relayed)
	}
	if err != nil {
		server.send(ctx, &jsonrpc.Response{ID: request.ID, Error: refusal(jsonrpc.CodeInternalError, "the request did not reach the client")})
	}
}
