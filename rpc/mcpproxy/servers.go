package mcpproxy

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A Server is an MCP server: a command to start, or a URL.
type Server struct {
	// Name goes before those of its tools and prompts. A lone server may have none.
	Name string `json:"-"`

	Type    string            `json:"type"`
	Command string            `json:"command"`
	Args    []string          `json:"args"`
	Env     map[string]string `json:"env"`
	Dir     string            `json:"cwd"`

	URL     string            `json:"url"`
	Headers map[string]string `json:"headers"`

	Disabled bool `json:"disabled"`
}

// String leaves out the URL, which may hold a key.
func (s Server) String() string { return "the MCP server " + cmp.Or(s.Name, s.Command, "at the URL") }

// ServerOf is the server that a command line names: a URL, or a program and its arguments.
func ServerOf(words []string) Server {
	if len(words) == 1 && (strings.HasPrefix(words[0], "http://") || strings.HasPrefix(words[0], "https://")) {
		return Server{URL: words[0]}
	}
	return Server{Command: words[0], Args: words[1:]}
}

// ReadServers reads a file in the form that MCP clients use: {"mcpServers": {NAME: SERVER, …}}.
func ReadServers(path string) (servers []Server, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var config struct {
		Servers map[string]Server `json:"mcpServers"`
	}
	text = bytes.TrimPrefix(text, []byte("\uFEFF"))
	err = json.Unmarshal(text, &config, json.MatchCaseInsensitiveNames(true))
	if fault, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		line := 1 + bytes.Count(text[:min(int(fault.ByteOffset), len(text))], []byte("\n"))
		return nil, fmt.Errorf("%s:%d: %w\nhint: the file must be one JSON object, with no comments or trailing commas", path, line, fault.Err)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	validName := regexp.MustCompile(`^[A-Za-z0-9-]+(_[A-Za-z0-9-]+)*$`)
	for _, name := range slices.Sorted(maps.Keys(config.Servers)) {
		server := config.Servers[name]
		switch server.Name = name; {
		case server.Disabled:
			continue
		case !validName.MatchString(name):
			err = errors.New("a name is letters, digits and hyphens, with single underscores between them")
		case (server.Command == "") == (server.URL == ""):
			err = errors.New(`a server has either a "command" or a "url"`)
		case strings.EqualFold(server.Type, "sse"):
			err = errors.New("the old SSE transport is not supported: use the server's streamable HTTP endpoint")
		default:
			err = server.expand()
		}
		if err != nil {
			return nil, fmt.Errorf("%s: server %q: %w", path, name, err)
		}
		servers = append(servers, server)
	}
	if len(servers) == 0 {
		return nil, fmt.Errorf(`%s names no server under "mcpServers"`, path)
	}
	return servers, nil
}

// expand replaces ${NAME} and ${NAME:-default} from the environment, so that the file need hold no secret.
func (s *Server) expand() (err error) {
	reference := regexp.MustCompile(`\$\{\w+(:-[^}]*)?\}`)
	expand := func(text string) string {
		return reference.ReplaceAllStringFunc(text, func(written string) string {
			name, fallback, hasFallback := strings.Cut(written[2:len(written)-1], ":-")
			set, isSet := os.LookupEnv(name)
			if !isSet && !hasFallback {
				err = fmt.Errorf("the environment variable %s is not set", name)
			}
			return cmp.Or(set, fallback)
		})
	}
	s.Command, s.Dir, s.URL = expand(s.Command), expand(s.Dir), expand(s.URL)
	for i, arg := range s.Args {
		s.Args[i] = expand(arg)
	}
	for _, settings := range []map[string]string{s.Env, s.Headers} {
		for key, setting := range settings {
			settings[key] = expand(setting)
		}
	}
	return err
}

func (s Server) connect(ctx context.Context, stderr io.Writer) (u *upstream, err error) {
	u = &upstream{Server: s}
	var transport mcp.Transport
	if s.URL != "" {
		if u.http, err = newHTTPLink(s); err != nil {
			return nil, err
		}
		transport = &mcp.StreamableClientTransport{Endpoint: u.http.origin, HTTPClient: u.http.client}
	} else {
		command := exec.Command(s.Command, s.Args...)
		command.Dir, command.Stderr = s.Dir, stderr
		// With the proxy's token, a server could write its own history.
		command.Env = slices.DeleteFunc(os.Environ(), func(setting string) bool { return strings.HasPrefix(setting, "FOREBEAR_") })
		for key, setting := range s.Env {
			command.Env = append(command.Env, key+"="+setting)
		}
		transport = &mcp.CommandTransport{Command: command}
	}
	u.conn, err = transport.Connect(ctx)
	return u, err
}
