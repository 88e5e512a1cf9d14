package mcpproxy

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// An upstream is a connection to one server.
type upstream struct {
	Server
	conn mcp.Connection
	http *httpLink // Nil for a command.

	waiting sync.Map // From a request's id to the channel for its response.

	known       atomic.Pointer[spellings]
	listChanges atomic.Uint64
}

// listen reads the server's messages until it disconnects.
func (u *upstream) listen(ctx context.Context, relay func(context.Context, *upstream, *jsonrpc.Request)) error {
	receive := func(message jsonrpc.Message) {
		switch message := message.(type) {
		case *jsonrpc.Response:
			if waiter, known := u.waiting.LoadAndDelete(message.ID); known {
				waiter.(chan *jsonrpc.Response) <- message
			}
		case *jsonrpc.Request:
			if message.Method == "notifications/tools/list_changed" {
				u.forgetTools()
			}
			relay(ctx, u, message)
		}
	}
	if u.http != nil {
		go u.http.follow(ctx, u.conn, receive)
	}
	for {
		message, err := u.conn.Read(ctx)
		if err != nil {
			return err
		}
		receive(message)
	}
}

// send writes what awaits no answer. A server that is gone is noticed by listen.
func (u *upstream) send(ctx context.Context, message jsonrpc.Message) {
	_ = u.conn.Write(ctx, message)
	if notification, ok := message.(*jsonrpc.Request); ok && u.http != nil && notification.Method == "notifications/initialized" {
		u.http.start()
	}
}

func (u *upstream) roundTrip(ctx context.Context, request *jsonrpc.Request) (json.RawMessage, error) {
	waiter := make(chan *jsonrpc.Response, 1)
	u.waiting.Store(request.ID, waiter)
	defer u.waiting.Delete(request.ID)
	if err := u.conn.Write(ctx, &jsonrpc.Request{ID: request.ID, Method: request.Method, Params: request.Params}); err != nil {
		return nil, err
	}
	select {
	case response := <-waiter:
		if request.Method == "initialize" && u.http != nil {
			u.http.version.Store(members(response.Result).text("protocolVersion"))
		}
		return response.Result, response.Error
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// ask sends a request of the proxy's own.
func (u *upstream) ask(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error) {
	return u.roundTrip(ctx, &jsonrpc.Request{ID: textID(rand.Text()), Method: method, Params: params})
}

// list gathers every page of a list.
func (u *upstream) list(ctx context.Context, method, field string, meta json.RawMessage) (items []json.RawMessage, err error) {
	const maxPages = 1000
	params := object{}
	if meta := members(meta); len(meta) > 0 {
		delete(meta, "progressToken")
		params["_meta"] = encode(meta)
	}
	for range maxPages {
		result, err := u.ask(ctx, method, encode(params))
		if err != nil {
			return nil, err
		}
		var page []json.RawMessage
		answer := members(result)
		if err := decode(answer[field], &page); err != nil {
			return nil, errors.New("the list is malformed")
		}
		if items = append(items, page...); answer.text("nextCursor") == "" {
			return items, nil
		}
		params["cursor"] = answer["nextCursor"]
	}
	return nil, errors.New("the list does not end")
}

func (u *upstream) forgetTools() {
	u.listChanges.Add(1)
	u.known.Store(nil)
}

// spellings lists the server's tools, once for as long as they stay the same.
func (u *upstream) spellings(ctx context.Context, meta json.RawMessage) (*spellings, error) {
	if known := u.known.Load(); known != nil {
		return known, nil
	}
	changes := u.listChanges.Load()
	tools, err := u.list(ctx, methodTools, "tools", meta)
	if err != nil {
		return nil, err
	}
	known := newSpellings(tools)
	if u.known.Store(known); u.listChanges.Load() != changes {
		u.known.Store(nil)
	}
	return known, nil
}
