package hook

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"

	"github.com/forebear-dev/forebear/monitor"
)

// The hosts.
const (
	ClaudeCode = "claude-code"
	OpenHands  = "openhands"
)

// The events that add to a history. Both hosts spell them alike.
const (
	beforeTool   = "PreToolUse"
	afterTool    = "PostToolUse"
	afterFailure = "PostToolUseFailure"
	prompted     = "UserPromptSubmit"
	started      = "SessionStart"
)

// MaxPayloadBytes is as much of an event as is read. It is well under a server's limit on a request, since a
// result that the server refused would block its session for good.
const MaxPayloadBytes = 16 << 20

// A payload is what either host writes to a hook.
type payload struct {
	Session  string         `json:"session_id"`
	Tool     string         `json:"tool_name"`
	Input    jsontext.Value `json:"tool_input"`
	Response jsontext.Value `json:"tool_response"`

	// Claude Code's.
	HookEvent      string `json:"hook_event_name"`
	Cwd            string `json:"cwd"`
	ToolUseID      string `json:"tool_use_id"`
	AgentID        string `json:"agent_id"`
	AgentType      string `json:"agent_type"`
	Error          string `json:"error"`
	Prompt         string `json:"prompt"`
	Source         string `json:"source"`
	PermissionMode string `json:"permission_mode"`

	// OpenHands'.
	EventType  string `json:"event_type"`
	WorkingDir string `json:"working_dir"`
	Message    string `json:"message"`

	partial bool // It is a result, and could be read only up to some point.
}

// A host cuts long output short, at times in the middle of a character, and a result must be recorded
// whatever it holds. The engine reads the arguments strictly.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

func readPayload(text []byte) (*payload, error) {
	p := &payload{}
	// A result that is too long or too deep has still reached the model, so its call must leave its taint.
	p.partial = json.Unmarshal(text, p, lenient) != nil
	if p.partial && p.event() != afterTool && p.event() != afterFailure {
		return nil, errors.New("the input is not the JSON of a hook event") // The cause might quote a secret.
	}
	usesTool := p.event() == beforeTool || p.event() == afterTool || p.event() == afterFailure
	if p.event() == "" || p.Session == "" || usesTool && (p.Tool == "" || p.Input.Kind() != '{') {
		return nil, errors.New("the hook event lacks its name, its session_id, or its tool_name and tool_input")
	}
	return p, nil
}

func (p *payload) event() string { return cmp.Or(p.HookEvent, p.EventType) }

func (p *payload) host() string {
	if p.HookEvent != "" {
		return ClaudeCode
	}
	return OpenHands
}

// canAsk reports whether the host will put a question to its user.
func (p *payload) canAsk() bool {
	return p.host() == ClaudeCode && p.PermissionMode != "bypassPermissions"
}

// callID pairs a result with its call. OpenHands sends no id, so there the call stands for itself.
func (p *payload) callID() string {
	if p.ToolUseID != "" {
		return p.ToolUseID
	}
	digest := sha256.Sum256(fmt.Appendf(nil, "%q%s", p.Tool, []byte(p.Input)))
	return hex.EncodeToString(digest[:16])
}

// message is the event to record, without its inputs. Some hook events have none.
func (p *payload) message(knownSession bool) (event monitor.Event, has bool) {
	// A result has the same metadata as its call, so that a policy can tell whose it is.
	metadata, _ := json.Marshal(map[string]string{"agent_id": p.AgentID}, lenient) // Strings always encode.
	event = monitor.Event{ID: rand.Text(), Agent: p.AgentType, Metadata: string(metadata)}
	switch p.event() {
	case beforeTool:
		event.Role, event.Calls = monitor.RoleAssistant, []monitor.Call{{ID: p.callID(), Tool: p.Tool, Args: string(p.Input)}}
	case afterTool, afterFailure:
		event.Role, event.Call, event.Tool, event.Args = monitor.RoleTool, p.callID(), p.Tool, string(p.Input)
		if event.Text, event.Error = p.result(); p.partial {
			event.Error, event.Origin = true, "a result that could not be read"
		}
	case prompted:
		event.Role, event.Text = monitor.RoleUser, cmp.Or(p.Prompt, p.Message)
		if p.Source != "" && p.Source != "user" && p.Source != "sdk" {
			event.Origin = "a prompt that no person typed (" + p.Source + ")"
		}
	case started:
		event.Origin = "a conversation that began out of sight (" + p.Source + ")"
		return event, p.Source == "fork" || !knownSession && (p.Source == "resume" || p.Source == "compact")
	default:
		return event, false
	}
	return event, true
}

func (p *payload) result() (text string, failed bool) {
	if p.event() == afterFailure {
		return p.Error, true
	}
	if json.Unmarshal(p.Response, &text, lenient) == nil {
		return text, false
	}
	var flags struct {
		IsError     bool `json:"is_error"`
		IsMCPError  bool `json:"isError"`
		Interrupted bool `json:"interrupted"`

		// A command that failed in OpenHands, or is still running in either host, sets none of those.
		ExitCode   int    `json:"exit_code"`
		Background string `json:"backgroundTaskId"`
	}
	unreadable := len(p.Response) == 0 || p.Response.Kind() == '{' && json.Unmarshal(p.Response, &flags, lenient) != nil
	// Formatting replaces half a character, so that a policy can still read the fields.
	response := p.Response.Clone()
	_ = response.Format(lenient) // It was read once already, or else is empty.
	return string(response), unreadable || flags.IsError || flags.IsMCPError || flags.Interrupted || flags.ExitCode != 0 || flags.Background != ""
}
