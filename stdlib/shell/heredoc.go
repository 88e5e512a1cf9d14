package shell

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// endsClearly reports whether Bash ends a here-document where the parser did. If it ends sooner, the lines
// between are commands. Bash looks for the closing word in the raw lines, once it has joined continued ones.
func endsClearly(redirect *syntax.Redirect, closing, script string) bool {
	if !redirect.ClosePos.IsValid() {
		return false
	}
	if redirect.Hdoc == nil {
		return true
	}
	from, to := redirect.Hdoc.Pos().Offset(), redirect.ClosePos.Offset()
	for line := range strings.Lines(script[min(from, to):to]) {
		if redirect.Op == syntax.DashHdoc {
			line = strings.TrimLeft(line, "\t")
		}
		// Within $(…), a line that starts with the word and has a ) closes it too.
		if rest, found := strings.CutPrefix(line, closing); found && (rest == "\n" || strings.Contains(rest, ")")) {
			return false
		}
		start := strings.TrimRight(line, "\\\n")
		if strings.HasSuffix(line, "\\\n") && (strings.HasPrefix(closing, start) || strings.HasPrefix(start, closing)) {
			return false
		}
	}
	return true
}
