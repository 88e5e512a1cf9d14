package mcpproxy

import (
	"encoding/json"
	"encoding/json/jsontext"
	strict "encoding/json/v2"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// An object keeps its members as they were written.
type object map[string]json.RawMessage

// decode matches keys exactly and refuses one that repeats, but lets a server cut a character in half.
func decode(text json.RawMessage, into any) error {
	return strict.Unmarshal(text, into, jsontext.AllowInvalidUTF8(true))
}

// members is empty for anything but an object.
func members(text json.RawMessage) object {
	var found object
	if decode(text, &found) != nil || found == nil {
		return object{}
	}
	return found
}

// text is a member that is a string, or else "".
func (o object) text(key string) (text string) {
	if decode(o[key], &text) != nil {
		return ""
	}
	return text
}

func encode(v any) json.RawMessage {
	text, err := json.Marshal(v)
	if err != nil {
		panic(err) // Only strings, and text that was decoded before, are ever encoded.
	}
	return text
}

func replaced(text json.RawMessage, key string, v any) json.RawMessage {
	changed := members(text)
	changed[key] = encode(v)
	return encode(changed)
}

func refusal(code int64, format string, args ...any) error {
	return &jsonrpc.Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func textID(text string) jsonrpc.ID {
	id, _ := jsonrpc.MakeID(text) // Every string is an id.
	return id
}

func cancelledID(notification *jsonrpc.Request) (id jsonrpc.ID, cancels bool) {
	var raw any
	if notification.Method != methodCancelled || decode(members(notification.Params)["requestId"], &raw) != nil {
		return id, false
	}
	id, err := jsonrpc.MakeID(raw)
	return id, err == nil
}
