package mcpproxy

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/rpc/client"
)

// blocked is a tool error, which the model reads, and not a protocol error.
func blocked(format string, args ...any) (json.RawMessage, error) {
	text := client.BlockedMark + " " + fmt.Sprintf(format, args...)
	return encode(map[string]any{"isError": true, "resultType": "complete", "content": []map[string]string{{"type": "text", "text": text}}}), nil
}

// callTool checks a call, forwards the very text that it checked, and adds the result to the history
// before the client can see it.
func (r *relay) callTool(ctx, waiting context.Context, request *jsonrpc.Request) (json.RawMessage, error) {
	parsed, err := readCall(request.Params)
	if err != nil {
		return blocked("%v", err)
	}
	name, params := parsed.Field("name").Text(), members(request.Params)
	server, ownName := r.servers[0], name
	if r.hub != nil {
		if server, ownName, err = r.hub.owner(name); err != nil {
			return nil, err
		}
		request = &jsonrpc.Request{ID: request.ID, Method: methodCall, Params: replaced(request.Params, "name", ownName)}
	}
	tools, err := server.spellings(waiting, params["_meta"])
	if err != nil {
		return blocked("the server's tools could not be listed: %v", err)
	}
	if err := tools.check(ownName, parsed.Field("arguments")); err != nil {
		return blocked("%v", err)
	}
	args := "{}"
	if parsed.Field("arguments").Kind() == value.KindObject {
		args = string(params["arguments"])
	}
	call, err := r.guard.allow(waiting, name, args)
	if err != nil {
		return blocked("%v", err)
	}
	result, err := server.roundTrip(ctx, request)
	if failure := r.guard.finished(ctx, call, result, err); failure != nil {
		return blocked("the tool ran, but its result could not be recorded and is withheld: %v", failure)
	}
	return result, err
}

// readCall refuses parameters that two JSON readers could take for different calls. Some keep the last of
// two equal keys, and some ignore case.
func readCall(params json.RawMessage) (value.Value, error) {
	parsed, err := value.Parse(params)
	if err != nil {
		return parsed, fmt.Errorf("the call cannot be read: %w", err)
	}
	if parsed.Field("name").Text() == "" || !(value.Objects | value.Nulls | value.Absents).Has(parsed.Field("arguments").Kind()) {
		return parsed, errors.New("a call needs a name, and its arguments must be an object")
	}
	for nested := range parsed.Walk() {
		if len(nested.Members()) < 2 {
			continue
		}
		keys := spelling{}
		for _, member := range nested.Members() {
			if keys.misspells(member.Key) {
				return parsed, errors.New("two keys of one object differ only in case")
			}
			keys.add(member.Key)
		}
	}
	for _, member := range parsed.Members() {
		for _, key := range []string{"name", "arguments"} {
			if member.Key != key && strings.EqualFold(member.Key, key) {
				return parsed, fmt.Errorf("the key %q is written in another case", key)
			}
		}
	}
	return parsed, nil
}

// A spelling is a set of names, by their case-folded form.
type spelling map[string]map[string]bool

func fold(name string) string {
	return strings.Map(func(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }, name)
}

func (s spelling) add(name string) {
	if s[fold(name)] == nil {
		s[fold(name)] = map[string]bool{}
	}
	s[fold(name)][name] = true
}

func (s spelling) misspells(name string) bool {
	known := s[fold(name)]
	return known != nil && !known[name]
}

// spellings is how a server spells its tools and their fields. A policy sees no `force` in {"Force": true},
// though a server that ignores case does.
type spellings struct {
	tools  spelling
	fields map[string]spelling
}

func newSpellings(tools []json.RawMessage) *spellings {
	s := &spellings{tools: spelling{}, fields: map[string]spelling{}}
	for _, text := range tools {
		tool, fields := members(text), spelling{}
		s.tools.add(tool.text("name"))
		s.fields[tool.text("name")] = fields
		var schema any
		if decode(tool["inputSchema"], &schema) == nil {
			addProperties(schema, fields)
		}
	}
	return s
}

func addProperties(schema any, fields spelling) {
	switch schema := schema.(type) {
	case []any:
		for _, nested := range schema {
			addProperties(nested, fields)
		}
	case map[string]any:
		properties, _ := schema["properties"].(map[string]any)
		for name := range properties {
			fields.add(name)
		}
		for _, nested := range schema {
			addProperties(nested, fields)
		}
	}
}

func (s *spellings) check(tool string, args value.Value) error {
	if s.tools.misspells(tool) {
		return errors.New("the tool's name is not in the case that its server lists")
	}
	for nested := range args.Walk() {
		for _, member := range nested.Members() {
			if s.fields[tool].misspells(member.Key) {
				return errors.New("an argument's key is not in the case that the tool's schema gives")
			}
		}
	}
	return nil
}
