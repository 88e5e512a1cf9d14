package mcpproxy

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/rpc/client"
)

// A Guard checks one connection's calls, and keeps its history.
type Guard struct {
	History

	// Wait is how long an ask waits for its approval. It needs a session on a server.
	Wait time.Duration

	mu    sync.Mutex
	tasks map[string]call // Calls whose results are fetched later, by task.
}

// A call is a tool call that was allowed.
type call struct {
	id, tool, args string
	inputs         []string
}

// allow gives an error unless the call may run.
func (g *Guard) allow(ctx context.Context, tool, args string) (allowed call, err error) {
	ctx, cancel := context.WithTimeout(ctx, engineTimeout+g.Wait)
	defer cancel()
	allowed = call{id: rand.Text(), tool: tool, args: args}
	if allowed.inputs, err = g.inputs(ctx); err != nil {
		return call{}, client.Unchecked(err)
	}
	request := monitor.Request{Tool: tool, Args: args, Inputs: allowed.inputs, CallID: allowed.id, RequestID: allowed.id}
	var decision monitor.Decision
	if remote, hasQueue := g.Session.(*client.Session); hasQueue {
		decision, err = remote.CheckAndWait(ctx, request, g.Wait)
	} else {
		decision, err = g.Session.Check(ctx, request)
	}
	return allowed, client.Refusal(decision, cmp.Or(err, ctx.Err()))
}

// finished records what a tool returned. It depends on what the call did, and not on calls made beside it.
func (g *Guard) finished(ctx context.Context, c call, result json.RawMessage, failure error) error {
	event := monitor.Event{Role: monitor.RoleTool, Call: c.id, Tool: c.tool, Args: c.args, Inputs: c.inputs}
	if task := describe(&event, result, failure); task != "" {
		// The call goes on, so its grant must stay open for the result.
		event.Call = task
		g.mu.Lock()
		if g.tasks == nil {
			g.tasks = map[string]call{}
		}
		g.tasks[task] = c
		g.mu.Unlock()
	}
	return g.recordSoon(ctx, event)
}

// The answers that hold no content for the model, or only the servers' own descriptions of themselves.
var contentFree = []string{
	"initialize", methodDiscover, "ping", "logging/setLevel", "completion/complete", "subscriptions/listen", "roots/list",
	methodTools, "prompts/list", "resources/list", "resources/templates/list", "resources/subscribe", "resources/unsubscribe",
	"tasks/get", "tasks/list", "tasks/cancel",
}

// returned records any other content from a server, such as a resource, a prompt or a request for
// sampling. Nothing says who wrote it, so it is unattributed.
func (g *Guard) returned(ctx context.Context, server string, request *jsonrpc.Request, content json.RawMessage, failure error) error {
	isResult := request.Method == "tasks/result"
	if request.Method == "tasks/get" && failure == nil {
		// Under the tasks extension, the answer to a poll brings the task's outcome or its questions.
		switch task := members(content); {
		case task["result"] != nil:
			content, isResult = task["result"], true
		case len(task) > 0 && task["error"] == nil && task["inputRequests"] == nil:
			return nil
		}
	} else if slices.Contains(contentFree, request.Method) {
		return nil
	}
	g.mu.Lock()
	c, known := g.tasks[members(request.Params).text("taskId")]
	g.mu.Unlock()
	if known && isResult {
		return g.finished(ctx, c, content, failure)
	}
	event := monitor.Event{Role: monitor.RoleTool, Tool: request.Method, Args: string(request.Params), Origin: "mcp " + request.Method}
	if server != "" {
		event.Tool = server + separator + request.Method
	}
	describe(&event, content, failure)
	var err error
	if event.Inputs, err = g.inputs(ctx); err != nil {
		return err
	}
	return g.record(ctx, event)
}
