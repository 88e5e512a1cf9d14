package mcpproxy

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAFaultInTheServersFileHasItsLine(t *testing.T) {
	path := filepath.Join(t.TempDir(), "servers.json")
	for text, want := range map[string]string{
		"": "servers.json:1: unexpected EOF",
		"{\r\n\"mcpServers\": {\r\n// files\r\n}}":                    "servers.json:3: invalid character '/'",
		"{\"mcpServers\": {\n\"a\": {\"command\": \"x\",}}}":          "servers.json:2: invalid character ','",
		"{\"mcpServers\": {\"a\": {\"command\": \"x\"},\n\"a\": {}}}": "servers.json:2: duplicate",
	} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := ReadServers(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
