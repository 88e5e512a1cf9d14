package hook

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"strings"
	"time"

	"mvdan.cc/sh/v3/syntax"
)

// Settings is the JSON that makes a host run a command line on each event. The host must wait longer than
// the hook can take, since it runs the tool when it tires of waiting.
func Settings(host string, command []string, longest time.Duration) ([]byte, error) {
	quoted := make([]string, len(command))
	for i, word := range command {
		var err error
		if quoted[i], err = syntax.Quote(word, syntax.LangPOSIX); err != nil {
			return nil, err
		}
	}
	// Only status 2 blocks, and a program that is missing or killed gives another.
	entry := []map[string]any{{"matcher": "*", "hooks": []map[string]any{{
		"type": "command", "command": strings.Join(quoted, " ") + " || exit 2", "timeout": int(2*longest.Seconds()) + 10,
	}}}}
	hooks := map[string]any{beforeTool: entry, afterTool: entry, prompted: entry}
	if host == ClaudeCode {
		hooks[afterFailure], hooks[started] = entry, entry
	}
	return json.Marshal(map[string]any{"hooks": hooks}, json.Deterministic(true), jsontext.WithIndent("  "))
}
