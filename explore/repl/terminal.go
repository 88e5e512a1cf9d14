package repl

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"unicode"
	"unicode/utf8"

	"github.com/peterh/liner"

	"github.com/forebear-dev/forebear/explore/source"
	"github.com/forebear-dev/forebear/internal/term"
	pb "github.com/forebear-dev/forebear/rpc/gen/forebear/v1"
)

// Interact runs the shell on the process's terminal until the user leaves. Ctrl-C cancels a statement and
// not the shell, so it handles signals itself and ignores the end of ctx. History is the file of past lines.
func (s *Shell) Interact(ctx context.Context, history string) error {
	ctx, stop := signal.NotifyContext(context.WithoutCancel(ctx), syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	between := make(chan os.Signal, 1) // Keeps a Ctrl-C that comes between statements from ending the process.
	signal.Notify(between, os.Interrupt)
	defer signal.Stop(between)

	editor := liner.NewLiner()
	defer editor.Close()
	editor.SetCtrlCAborts(true)
	editor.SetMultiLineMode(true)
	editor.SetTabCompletionStyle(liner.TabPrints)
	editor.SetWordCompleter(func(line string, at int) (string, []string, string) { return s.complete(ctx, line, at) })
	if past, err := os.ReadFile(history); err == nil {
		_, _ = editor.ReadHistory(bytes.NewReader(past)) // A damaged history is no reason not to start.
	}

	s.greet(ctx)
	for {
		text, err := readStatement(func(continued bool) (string, error) { return s.readLine(ctx, editor, continued) })
		switch {
		case errors.Is(err, liner.ErrPromptAborted):
			continue
		case errors.Is(err, io.EOF) || ctx.Err() != nil:
			s.printf("\n")
			return nil
		case err != nil:
			return err
		}
		if err := remember(editor, history, text); err != nil {
			s.note("the history is not being saved: %v", err)
			history = ""
		}
		if quit := s.runInterruptibly(ctx, text); quit {
			return nil
		}
	}
}

func (s *Shell) greet(ctx context.Context) {
	page, _ := s.client().ListSessions(ctx, &pb.ListSessionsRequest{PageSize: 2}) // The first statement reports any fault.
	if len(page.GetSessions()) > 1 {
		s.note("There are several sessions: :sessions lists them, and :use picks one.")
	}
	s.note("Type a query, a rule, or :help.")
}

func (s *Shell) readLine(ctx context.Context, editor *liner.State, continued bool) (string, error) {
	prompt := strings.Map(printable, s.prompt())
	if continued {
		prompt = strings.Repeat(" ", max(utf8.RuneCountInString(prompt)-4, 0)) + "... "
	}
	type typed struct {
		line string
		err  error
	}
	done := make(chan typed, 1)
	go func() {
		line, err := editor.Prompt(prompt)
		done <- typed{line, err}
	}()
	select {
	case t := <-done:
		return t.line, t.err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

func (s *Shell) runInterruptibly(ctx context.Context, text string) (quit bool) {
	running, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	switch err := s.Run(running, text); {
	case errors.Is(err, errQuit):
		return true
	case err != nil && running.Err() != nil:
		s.note("cancelled")
	case err != nil:
		s.printf("%s %s\n", s.colors.Red("error:"), term.Text(source.Plain(err).Error()))
	}
	return false
}

// remember saves after each statement, since a terminal may close at any time. Queries can quote secrets,
// so the file is private.
func remember(editor *liner.State, history, text string) error {
	if strings.Contains(text, "\n") {
		text = strings.ReplaceAll(scan(text).plain, "\n", " ")
	}
	if strings.TrimSpace(text) == "" {
		return nil
	}
	editor.AppendHistory(text)
	if history == "" {
		return nil
	}
	var lines bytes.Buffer
	if _, err := editor.WriteHistory(&lines); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(history), 0o700); err != nil {
		return err
	}
	return os.WriteFile(history, lines.Bytes(), 0o600)
}

// printable replaces what the line editor refuses in a prompt.
func printable(r rune) rune {
	if unicode.Is(unicode.C, r) {
		return '?'
	}
	return r
}
