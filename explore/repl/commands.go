package repl

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A command takes words, or else code: the rest of the statement as it was typed.
type command struct {
	name, usage, help string
	words             func(s *Shell, ctx context.Context, words []string) error
	least, most       int
	code              func(s *Shell, ctx context.Context, code string) error
}

const many = 1 << 16

func commands() []command {
	return []command{
		{"sessions", "[TEXT]", "List the sessions, or those with TEXT in their id.", (*Shell).listSessions, 0, 1, nil},
		{"use", "SESSION", "Go to a session.", (*Shell).use, 1, 1, nil},
		{"nodes", "", "List the session's nodes, newest first.", (*Shell).listNodes, 0, 0, nil},
		{"show", "[NODE...]", "Print nodes in full.", (*Shell).show, 0, many, nil},
		{"at", "[NODE...]", "Stand at nodes, and see only their ancestry. With none, see the whole session.", (*Shell).at, 0, many, nil},
		{"ancestors", "[NODE...]", "List nodes and what they depend on, newest first.", (*Shell).ancestors, 0, many, nil},
		{"descendants", "[NODE]", "List what depends on a node, oldest first.", (*Shell).descendants, 0, 1, nil},
		{"path", "NODE [NODE]", "Print a shortest chain between two nodes, or from one to here.", (*Shell).path, 1, 2, nil},
		{"decisions", "[VERDICT...]", "List the session's decisions, newest first.", (*Shell).listDecisions, 0, 3, nil},
		{"decision", "NUMBER", "Stand at a decision, with its call, grants and policy.", (*Shell).standAtDecision, 1, 1, nil},
		{"why", "[NUMBER]", "Explain a decision: this one, or else the last that was not allowed.", (*Shell).why, 0, 1, nil},
		{"try", "[TOOL [ARGS]]", "Check and explain a call from here, or this decision's again. It grants nothing.", nil, 0, 0, (*Shell).try},
		{"all", "GOAL", "Run a query in every session.", nil, 0, 0, (*Shell).queryAll},
		{"define", "TEXT", "Add scratch facts or rules. A rule needs no command.", nil, 0, 0, (*Shell).define},
		{"rules", "", "List the scratch rules.", (*Shell).listRules, 0, 0, nil},
		{"forget", "[NUMBER]", "Drop a scratch rule, or all of them.", (*Shell).forget, 0, 1, nil},
		{"relations", "[TEXT]", "List the relations and functions, or those with TEXT in their name.", (*Shell).listRelations, 0, 1, nil},
		{"reload", "[POLICY]", "Read the policy again, or another one. A trace is replayed under it.", (*Shell).reload, 0, 1, nil},
		{"more", "", "Go on with the last list.", (*Shell).showMore, 0, 0, nil},
		{"limit", "ROWS", "Set how many rows a list or a query prints.", (*Shell).setLimit, 1, 1, nil},
		{"help", "", "Print this.", (*Shell).help, 0, 0, nil},
		{"quit", "", "Leave. So does Ctrl-D.", (*Shell).quit, 0, 0, nil},
	}
}

// findCommand takes a command's name, or any start of it that no other has.
func findCommand(statement string) (found command, rest string, err error) {
	name, rest, err := cutWord(statement)
	if err != nil {
		return command{}, "", err
	}
	if name = strings.ToLower(strings.TrimPrefix(name, ":")); name == "exit" {
		name = "quit"
	}
	var names []string
	for _, c := range commands() {
		if c.name == name {
			return c, rest, nil
		}
		if strings.HasPrefix(c.name, name) {
			found, names = c, append(names, ":"+c.name)
		}
	}
	switch len(names) {
	case 0:
		return command{}, "", fmt.Errorf("there is no command :%s; :help lists them", name)
	case 1:
		return found, rest, nil
	default:
		return command{}, "", fmt.Errorf(":%s could be %s", name, strings.Join(names, ", "))
	}
}

func takesCode(statement string) bool {
	c, _, _ := findCommand(statement)
	return c.code != nil
}

func (s *Shell) command(ctx context.Context, statement string) error {
	c, rest, err := findCommand(statement)
	if err != nil {
		return err
	}
	if c.code != nil {
		return c.code(s, ctx, rest)
	}
	words, err := splitWords(rest)
	if err != nil {
		return err
	}
	if len(words) < c.least || len(words) > c.most {
		return fmt.Errorf("usage: :%s %s", c.name, c.usage)
	}
	return c.words(s, ctx, words)
}

func (s *Shell) help(context.Context, []string) error {
	s.printf("Type a query, such as  %s\n", s.colors.Cyan(`result(node, "pay", args, _), args.amount > 100`))
	s.printf("or a scratch rule, such as  %s\n\n", s.colors.Cyan(`paid(id) :- result(_, "pay", p, _), id = p.id.`))
	for _, c := range commands() {
		s.printf("  %s %-*s %s\n", s.colors.Bold(":"+c.name), 23-len(c.name), c.usage, c.help)
	}
	s.printf("\nTab completes, Ctrl-R searches the history, and Ctrl-C cancels.\n")
	return nil
}

func (s *Shell) quit(context.Context, []string) error { return errQuit }

func (s *Shell) setLimit(_ context.Context, words []string) (err error) {
	limit, err := number(words[0], "a number of rows")
	if err == nil {
		s.limit = limit
	}
	return err
}

func number(word, meaning string) (int, error) {
	n, err := strconv.ParseInt(strings.TrimPrefix(word, "#"), 10, 32)
	if err != nil || n < 1 {
		return 0, fmt.Errorf("%q is not %s", word, meaning)
	}
	return int(n), nil
}

func (s *Shell) showMore(ctx context.Context, _ []string) error {
	if s.more == nil {
		return errors.New("there is no more")
	}
	return s.more(ctx)
}

// A pager prints a server's list, a screenful at a time.
type pager[Item any] struct {
	fetch func(ctx context.Context, size uint32, token string) (items []Item, next string, err error)
	print func(items []Item)
	empty string

	held  []Item
	token string
	done  bool
}

func (p *pager[Item]) show(ctx context.Context, s *Shell) error {
	s.more = nil
	for !p.done && len(p.held) <= s.limit { // One more than is shown tells whether the list goes on.
		items, next, err := p.fetch(ctx, uint32(s.limit)+1, p.token)
		if err != nil {
			return err
		}
		p.held, p.token, p.done = append(p.held, items...), next, next == ""
	}
	if len(p.held) == 0 {
		s.note("%s", p.empty)
		return nil
	}
	shown := min(len(p.held), s.limit)
	p.print(p.held[:shown])
	if p.held = slices.Delete(p.held, 0, shown); len(p.held) > 0 {
		s.more = func(ctx context.Context) error { return p.show(ctx, s) }
		s.note(":more goes on")
	}
	return nil
}
