package repl

import (
	"context"
	"slices"
	"strings"
	"time"
	"unicode"

	pb "github.com/forebear-dev/forebear/rpc/gen/forebear/v1"
)

const (
	completionTimeout = 2 * time.Second
	completionPage    = 500
)

// complete splits a line around the word at the cursor, which counts characters, and lists what the word
// could become. A server that fails just offers nothing.
func (s *Shell) complete(ctx context.Context, line string, cursor int) (head string, words []string, tail string) {
	ctx, cancel := context.WithTimeout(ctx, completionTimeout)
	defer cancel()
	before, tail := string([]rune(line)[:cursor]), string([]rune(line)[cursor:])
	head = strings.TrimRightFunc(before, func(r rune) bool { return r != ' ' })
	c, rest, _ := findCommand(head)
	switch isCommand := strings.HasPrefix(strings.TrimSpace(before), ":"); {
	case isCommand && strings.TrimSpace(head) == "":
		for _, c := range commands() {
			words = append(words, ":"+c.name+" ")
		}
	case isCommand && c.name != "all" && c.name != "define":
		for _, word := range s.arguments(ctx, c, rest == "") {
			words = append(words, quoteWord(word))
		}
	case strings.Count(before, `"`)%2 == 1:
		head = before[:strings.LastIndex(before, `"`)]
		for _, word := range slices.Concat(s.recentNames(ctx)) {
			words = append(words, `"`+strings.Trim(quoteWord(word), `"`)+`"`)
		}
	default:
		head = strings.TrimRightFunc(before, func(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) })
		names, _ := s.vocabulary(ctx)
		for _, n := range names {
			words = append(words, n.signature[:min(len(n.name)+1, len(n.signature))])
		}
	}
	words = slices.DeleteFunc(words, func(word string) bool { return !strings.HasPrefix(word, before[len(head):]) })
	slices.Sort(words)
	return head, slices.Compact(words), tail
}

func (s *Shell) arguments(ctx context.Context, c command, first bool) (words []string) {
	switch {
	case c.name == "use":
		page, _ := s.client().ListSessions(ctx, &pb.ListSessionsRequest{PageSize: completionPage})
		for _, session := range page.GetSessions() {
			words = append(words, session.GetId())
		}
	case c.name == "decisions":
		words = []string{"allow", "ask", "deny"}
	case c.name == "try" && first:
		_, words = s.recentNames(ctx)
	case strings.Contains(c.usage, "NODE"):
		words, _ = s.recentNames(ctx)
	}
	return words
}

// recentNames is the ids and tools of the newest nodes, and the ids that the shell has shown.
func (s *Shell) recentNames(ctx context.Context) (ids, tools []string) {
	page, _ := s.client().ListNodes(ctx, &pb.ListNodesRequest{Session: s.session, NewestFirst: true, PageSize: completionPage})
	for _, node := range page.GetNodes() {
		ids = append(ids, node.GetEvent().GetId())
		if tool := node.GetEvent().GetTool(); tool != "" {
			tools = append(tools, tool)
		}
		for _, call := range node.GetEvent().GetCalls() {
			tools = append(tools, call.GetTool())
		}
	}
	seen, _ := s.client().GetNodes(ctx, &pb.GetNodesRequest{Session: s.session, Ids: s.seen, IdsOnly: true})
	for _, node := range seen.GetNodes() {
		ids = append(ids, node.GetEvent().GetId())
	}
	return ids, tools
}

// remember notes a string that was shown, and may be a node's id.
func (s *Shell) remember(id string) {
	s.seen = append(s.seen[max(len(s.seen)-completionPage, 0):], id)
}
