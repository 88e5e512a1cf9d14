// Package repl is the interactive shell over a trace, a data folder or a server. All three are reached
// through one client, and nothing typed here records, grants or approves anything.
package repl

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"connectrpc.com/connect/v2"

	"github.com/forebear-dev/forebear/explore/source"
	"github.com/forebear-dev/forebear/internal/term"
	"github.com/forebear-dev/forebear/rpc/client"
	pb "github.com/forebear-dev/forebear/rpc/gen/forebear/v1"
)

// A Shell runs statements: commands, which begin with a colon; rules; and queries.
type Shell struct {
	source *source.Source
	out    io.Writer
	colors term.Colors

	session  string
	nodes    []string           // Where the shell stands. With none and no decision, it sees the whole session.
	decision *pb.StoredDecision // Or here.
	scratch  []string
	limit    int
	more     func(context.Context) error // Prints the next page of the last list.
	seen     []string                    // Ids that were shown, for completion.
}

const defaultLimit = 20

// New makes a shell in a session. With no name it takes the first that there is.
func New(ctx context.Context, source *source.Source, session string, out io.Writer) (*Shell, error) {
	s := &Shell{source: source, out: out, colors: term.ColorsFor(out), limit: defaultLimit}
	if session != "" {
		return s, s.enter(ctx, session)
	}
	return s, s.enterFirst(ctx)
}

func (s *Shell) enterFirst(ctx context.Context) error {
	page, err := s.client().ListSessions(ctx, &pb.ListSessionsRequest{PageSize: 1})
	for _, first := range page.GetSessions() {
		s.session = first.GetId()
	}
	return err
}

var errQuit = errors.New("quit")

// Script runs statements from a stream that is not a terminal, and stops at the first that fails.
func (s *Shell) Script(ctx context.Context, in io.Reader) error {
	lines := bufio.NewReader(in)
	for {
		text, err := readStatement(func(bool) (string, error) {
			line, err := lines.ReadString('\n')
			if line != "" {
				err = nil
			}
			return strings.TrimPrefix(strings.TrimRight(line, "\r\n"), "\ufeff"), err
		})
		if err == nil {
			err = s.Run(ctx, text)
		}
		if err == io.EOF || errors.Is(err, errQuit) { //nolint:errorlint // A wrapped EOF is a lost connection.
			return nil
		}
		if err != nil {
			return err
		}
	}
}

const maxStatement = 256 << 10

// readStatement joins lines until the statement is whole. An empty line, or the end of input, ends it too.
func readStatement(readLine func(continued bool) (string, error)) (string, error) {
	text, err := readLine(false)
	for lines := 1; err == nil && scan(text).unfinished(); lines++ {
		if len(text) > maxStatement || lines > 1000 {
			return "", errors.New("the statement is too long: put it in a policy file")
		}
		line, err := readLine(true)
		if err != nil && !errors.Is(err, io.EOF) {
			return "", err
		}
		if strings.TrimSpace(line) == "" {
			break
		}
		text += "\n" + line
	}
	return text, err
}

// Run runs one statement.
func (s *Shell) Run(ctx context.Context, text string) error {
	if s.session == "" { // A server that had no sessions may have one by now.
		if err := s.enterFirst(ctx); err != nil {
			return err
		}
	}
	err := s.run(ctx, text)
	if s.session == "" && connect.CodeOf(err) == connect.CodeInvalidArgument {
		return source.ErrNone
	}
	return err
}

func (s *Shell) run(ctx context.Context, text string) error {
	switch draft := scan(text); {
	case draft.code == "":
		return nil
	case draft.code == "help" || draft.code == "exit" || draft.code == "quit":
		return s.command(ctx, ":"+draft.code)
	case draft.isCommand():
		return s.command(ctx, text)
	case draft.isDefinition():
		return s.define(ctx, text)
	default:
		return s.query(ctx, text, false)
	}
}

func (s *Shell) client() *client.Client { return s.source.Client }

func (s *Shell) printf(format string, args ...any) { fmt.Fprintf(s.out, format, args...) }

// note prints a remark of the shell's own, which may quote users' text.
func (s *Shell) note(format string, args ...any) {
	s.printf("%s\n", s.colors.Dim(term.Line(fmt.Sprintf(format, args...))))
}

func (s *Shell) table(table term.Table) { s.printf("%s", table.Render(term.Width(s.out), s.colors)) }

func (s *Shell) prompt() string {
	const width = 28
	prompt := term.Line(s.session)
	if characters := []rune(prompt); len(characters) > width { // A path's end tells more than its start.
		prompt = "…" + string(characters[len(characters)-width+1:])
	}
	switch {
	case s.decision != nil:
		prompt += fmt.Sprintf(" #%d", s.decision.GetDecision().GetId())
	case len(s.nodes) > 0:
		prompt += " @" + term.Clip(strings.Join(s.nodes, ","), 20)
	}
	return prompt + "> "
}

// inputs is where the shell stands, or nil.
func (s *Shell) inputs() *pb.Inputs {
	if len(s.nodes) > 0 {
		return &pb.Inputs{Ids: s.nodes}
	}
	return s.decision.GetInputs()
}
