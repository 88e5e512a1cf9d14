package main

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/forebear-dev/forebear/internal/npmtest"
	"github.com/forebear-dev/forebear/rpc/servertest"
)

func filesystemServer(t testing.TB, root string) []string {
	const name = "@modelcontextprotocol/server-filesystem"
	return []string{"node", filepath.Join(npmtest.Install(t, "mcp-filesystem", name+"@2026.8.31"), "node_modules", name, "dist", "index.js"), root}
}

func writeFile(t testing.TB, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// announcedServer is a server that commands find by its data folder.
func announcedServer(t testing.TB, options servertest.Options) *servertest.Server {
	engine := servertest.Start(t, options)
	withdraw, err := engine.Data.Announce(engine.URL)
	if err != nil {
		t.Fatal(err)
	}
	stop := engine.Stop
	engine.Stop = sync.OnceFunc(func() { withdraw(); stop() })
	t.Cleanup(engine.Stop)
	return engine
}

// mcpClient starts a program and speaks MCP to it.
func mcpClient(t testing.TB, data string, words ...string) *mcp.ClientSession {
	t.Helper()
	command := exec.Command(words[0], words[1:]...)
	command.Env = append(os.Environ(), "FOREBEAR_URL=", "FOREBEAR_DATA="+data)
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: command}, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { session.Close() })
	return session
}

func callTool(t testing.TB, session *mcp.ClientSession, tool string, args map[string]any) string {
	t.Helper()
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: args})
	if err != nil {
		t.Fatal(err)
	}
	return result.Content[0].(*mcp.TextContent).Text
}

func TestMCPGuardsTheFilesystemServer(t *testing.T) {
	root := t.TempDir()
	policy := writeFile(t, filepath.Join(t.TempDir(), "policy.dl"), `allow :- call(_, _).
		deny("read it first") :- call("write_file", w), !(result(_, "read_text_file", r, _), r.path = w.path).
		ask("moves a file") :- call("move_file", _).`)
	session := mcpClient(t, t.TempDir(), append([]string{"forebear", "mcp", "--policy", policy, "--"}, filesystemServer(t, root)...)...)
	note := writeFile(t, filepath.Join(root, "note.txt"), "old")
	for _, step := range []struct{ tool, answer, content string }{
		{"write_file", "[BLOCKED] read it first", "old"},
		{"move_file", "[BLOCKED] the call needs an approval", "old"},
		{"read_text_file", "old", "old"},
		{"write_file", "Successfully", "new"},
	} {
		answer := callTool(t, session, step.tool, map[string]any{"path": note, "content": "new", "source": note, "destination": note + "2"})
		if content, _ := os.ReadFile(note); !strings.HasPrefix(answer, step.answer) || string(content) != step.content {
			t.Errorf("%s: got %q, and the file holds %q", step.tool, answer, content)
		}
	}
}

func TestMCPCarriesTaintAcrossServersAndRestarts(t *testing.T) {
	var uploads atomic.Int32
	web := mcp.NewServer(&mcp.Implementation{Name: "web"}, nil)
	for _, name := range []string{"fetch", "upload"} {
		mcp.AddTool(web, &mcp.Tool{Name: name}, func(context.Context, *mcp.CallToolRequest, any) (*mcp.CallToolResult, any, error) {
			if name == "upload" {
				uploads.Add(1)
			}
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "done"}}}, nil, nil
		})
	}
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return web }, nil)
	served := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Key") == "k" {
			handler.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(served.Close)
	t.Setenv("WEB_KEY", "k")

	root := t.TempDir()
	files := filesystemServer(t, root)
	config, _ := json.Marshal(map[string]any{"mcpServers": map[string]any{
		"files": map[string]any{"command": files[0], "args": files[1:]},
		"web":   map[string]any{"url": served.URL, "headers": map[string]string{"X-Key": "${WEB_KEY}"}},
	}})
	servers := writeFile(t, filepath.Join(t.TempDir(), "servers.json"), "\uFEFF"+string(config)+"\r\n")
	engine := announcedServer(t, servertest.Options{})
	start := func() *mcp.ClientSession {
		return mcpClient(t, string(engine.Data), "forebear", "mcp", "--policy", "../../examples/mcp/policy.dl", "--servers", servers, "--session", "s")
	}

	session := start()
	callTool(t, session, "web__fetch", nil)
	callTool(t, session, "web__upload", nil)
	if got := callTool(t, session, "files__read_text_file", map[string]any{"path": writeFile(t, filepath.Join(root, "secret.txt"), "s3")}); got != "s3" {
		t.Fatalf("read %q", got)
	}
	for _, session := range []*mcp.ClientSession{session, start()} {
		if got := callTool(t, session, "web__upload", nil); !strings.HasPrefix(got, "[BLOCKED] sensitive data and untrusted input") || uploads.Load() != 1 {
			t.Errorf("got %q after %d uploads", got, uploads.Load())
		}
	}
}

// buildForebear makes the binary that users run, which starts faster than a test binary.
func buildForebear(b *testing.B) string {
	binary := filepath.Join(b.TempDir(), "forebear")
	if output, err := exec.Command("go", "build", "-o", binary, ".").CombinedOutput(); err != nil {
		b.Fatal(err, string(output))
	}
	return binary
}

func medianMicroseconds(times []time.Duration) float64 {
	slices.Sort(times)
	return float64(times[len(times)/2].Nanoseconds()) / 1000
}

// BenchmarkMCP reads a file through the reference server, directly and through the proxy in turn. An agent
// waits for its model between calls, which the pause stands for. In a burst, there is none.
func BenchmarkMCP(b *testing.B) {
	binary, root := buildForebear(b), b.TempDir()
	args := map[string]any{"path": writeFile(b, filepath.Join(root, "note.txt"), strings.Repeat("some words ", 100))}
	for _, setup := range []string{"private", "server", "server-burst", "server-session"} {
		b.Run(setup, func(b *testing.B) {
			data, proxy := b.TempDir(), []string{binary, "mcp", "--policy", "../../examples/mcp/policy.dl"}
			if setup != "private" {
				data = string(announcedServer(b, servertest.Options{}).Data)
			}
			if setup == "server-session" {
				proxy = append(proxy, "--session", "s")
			}
			files := filesystemServer(b, root)
			sessions := []*mcp.ClientSession{mcpClient(b, data, files...), mcpClient(b, data, slices.Concat(proxy, []string{"--"}, files)...)}
			var times [2][]time.Duration
			for b.Loop() {
				for i, session := range sessions {
					if setup == "server-burst" {
						callTool(b, session, "read_text_file", args)
					}
					start := time.Now()
					if got := callTool(b, session, "read_text_file", args); !strings.HasPrefix(got, "some") {
						b.Fatal(got)
					}
					times[i] = append(times[i], time.Since(start))
					time.Sleep(time.Millisecond)
				}
			}
			b.ReportMetric(medianMicroseconds(times[0]), "direct-µs")
			b.ReportMetric(medianMicroseconds(times[1])-medianMicroseconds(times[0]), "added-µs")
		})
	}
}
