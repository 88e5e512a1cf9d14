package mcpproxy

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// separator joins a server's name to that of a tool or prompt. Policies see the joined name, so one server
// cannot pass its results off as another's.
const separator = "__"

// A hub shows several servers to the client as one.
type hub struct {
	*relay

	mu           sync.Mutex
	capabilities map[*upstream]object
	resources    map[string]*upstream // By URI, and by URI template.
}

func newHub(r *relay) *hub {
	return &hub{relay: r, capabilities: map[*upstream]object{}, resources: map[string]*upstream{}}
}

// A listing is one of the lists that are gathered from every server.
type listing struct {
	capability, field string
	address           string // The member that a resource is found by. Empty if items are found by name.
}

var listings = map[string]listing{
	methodTools:                {"tools", "tools", ""},
	"prompts/list":             {"prompts", "prompts", ""},
	"resources/list":           {"resources", "resources", "uri"},
	"resources/templates/list": {"resources", "resourceTemplates", "uriTemplate"},
}

func (h *hub) answer(ctx context.Context, request *jsonrpc.Request) (json.RawMessage, error) {
	params := members(request.Params)
	if list, isList := listings[request.Method]; isList {
		items, err := h.gather(ctx, request.Method, params["_meta"])
		return encode(map[string]any{list.field: items}), err
	}
	switch request.Method {
	case "initialize":
		return h.initialize(ctx, request)
	case "ping":
		return encode(object{}), nil
	case "logging/setLevel":
		for _, server := range h.offering("logging") {
			if _, err := server.ask(ctx, request.Method, request.Params); err != nil {
				return nil, err
			}
		}
		return encode(object{}), nil
	case "prompts/get", "resources/read", "resources/subscribe", "resources/unsubscribe":
		server, routed, err := h.route(ctx, request.Params)
		if err != nil {
			return nil, err
		}
		return h.forward(ctx, server, &jsonrpc.Request{ID: request.ID, Method: request.Method, Params: routed})
	case "completion/complete":
		server, ref, err := h.route(ctx, params["ref"])
		if err != nil {
			return nil, err
		}
		return h.forward(ctx, server, &jsonrpc.Request{ID: request.ID, Method: request.Method, Params: replaced(request.Params, "ref", ref)})
	}
	return nil, refusal(jsonrpc.CodeMethodNotFound, "with several servers, the proxy cannot tell which one %q is for", request.Method)
}

// initialize offers what any server does, in the oldest protocol version among them.
func (h *hub) initialize(ctx context.Context, request *jsonrpc.Request) (json.RawMessage, error) {
	merged := map[string]map[string]bool{}
	var versions, instructions []string
	for _, server := range h.servers {
		result, err := server.ask(ctx, request.Method, request.Params)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", server, err)
		}
		answer := members(result)
		offered := members(answer["capabilities"])
		h.mu.Lock()
		h.capabilities[server] = offered
		h.mu.Unlock()
		for _, name := range []string{"tools", "prompts", "resources", "logging", "completions"} {
			if merged[name] == nil && offered[name] != nil {
				merged[name] = map[string]bool{}
			}
			for option, setting := range members(offered[name]) {
				merged[name][option] = merged[name][option] || string(setting) == "true"
			}
		}
		if versions = append(versions, answer.text("protocolVersion")); answer.text("instructions") != "" {
			instructions = append(instructions, server.Name+": "+answer.text("instructions"))
		}
	}
	return encode(map[string]any{
		"protocolVersion": slices.Min(versions), "capabilities": merged, "instructions": strings.Join(instructions, "\n\n"),
		"serverInfo": map[string]string{"name": "forebear", "version": "1"},
	}), nil
}

func (h *hub) offering(capability string) []*upstream {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(h.servers), func(server *upstream) bool { return h.capabilities[server][capability] == nil })
}

func (h *hub) gather(ctx context.Context, method string, meta json.RawMessage) ([]json.RawMessage, error) {
	list, all := listings[method], []json.RawMessage{}
	for _, server := range h.offering(list.capability) {
		items, err := server.list(ctx, method, list.field, meta)
		if refused, ok := err.(*jsonrpc.Error); ok && refused.Code == jsonrpc.CodeMethodNotFound { //nolint:errorlint // It is never wrapped.
			continue // Many servers have resources and no templates.
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", server, err)
		}
		for _, item := range items {
			if list.address == "" {
				item = replaced(item, "name", server.Name+separator+members(item).text("name"))
			} else {
				h.claim(members(item).text(list.address), server)
			}
			all = append(all, item)
		}
	}
	return all, nil
}

// claim leaves an address with the first server that listed it.
func (h *hub) claim(address string, server *upstream) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.resources[address] == nil {
		h.resources[address] = server
	}
}

// owner splits the name of a tool or prompt.
func (h *hub) owner(name string) (*upstream, string, error) {
	prefix, own, _ := strings.Cut(name, separator)
	for _, server := range h.servers {
		if server.Name == prefix && own != "" {
			return server, own, nil
		}
	}
	return nil, "", refusal(jsonrpc.CodeInvalidParams, "no server has %q", name)
}

// route finds the server of an object that has a "uri" or a "name", and gives the object as that server knows it.
func (h *hub) route(ctx context.Context, reference json.RawMessage) (*upstream, json.RawMessage, error) {
	named := members(reference)
	uri := named.text("uri")
	if uri == "" {
		server, own, err := h.owner(named.text("name"))
		return server, replaced(reference, "name", own), err
	}
	if offering := h.offering("resources"); len(offering) == 1 {
		return offering[0], reference, nil
	}
	if h.holder(uri) == nil {
		for _, method := range []string{"resources/list", "resources/templates/list"} {
			if _, err := h.gather(ctx, method, nil); err != nil {
				return nil, nil, err
			}
		}
	}
	if server := h.holder(uri); server != nil {
		return server, reference, nil
	}
	return nil, nil, refusal(jsonrpc.CodeInvalidParams, "no server lists that resource or a template for it")
}

// holder is the server that lists a URI, or else the one whose template shares the longest start with it.
func (h *hub) holder(uri string) (server *upstream) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if server = h.resources[uri]; server != nil {
		return server
	}
	longest := ""
	for address, owner := range h.resources {
		if start, _, isTemplate := strings.Cut(address, "{"); isTemplate && strings.HasPrefix(uri, start) && len(start) > len(longest) {
			server, longest = owner, start
		}
	}
	return server
}
