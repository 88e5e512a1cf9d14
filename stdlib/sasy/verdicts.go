package sasy

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/stdlib/pattern"
)

const (
	isAuthorized = "IsAuthorized"
	unauthorized = "Unauthorized"
	denialReason = "DenialReason"

	defaultReason = "Action is denylisted"
)

// annotations are the `// @key: text` lines directly above a rule.
type annotations struct {
	reason, suggestion      string
	toolPattern, urlPattern string
	ask                     bool
}

// annotationsAbove reads a file's annotations, by the position at which a rule must start to have them.
func annotationsAbove(file *syntax.File) map[syntax.Pos]annotations {
	lines := strings.Split(strings.TrimPrefix(file.Source.Text, "\ufeff"), "\n")
	start := func(line int) syntax.Pos {
		text := lines[min(line, len(lines))-1]
		return syntax.Pos{Source: file.Source, Line: line, Column: 1 + len(text) - len(strings.TrimLeft(text, " \t"))}
	}
	above := map[syntax.Pos]annotations{}
	for _, comment := range file.Comments {
		text, isLine := strings.CutPrefix(comment.Text, "//")
		if !isLine || comment.Pos != start(comment.Line) {
			continue
		}
		notes := above[comment.Pos]
		key, text, hasText := strings.Cut(strings.TrimSpace(text), ":")
		switch text = strings.TrimSpace(text); key {
		case "@deny_message", "@message", "@reason":
			notes.reason = text
		case "@suggestion", "@fix", "@hint":
			notes.suggestion = text
		case "@tool_pattern":
			notes.toolPattern = text
		case "@url_pattern":
			notes.urlPattern = text
		case "@ask":
			notes.ask = notes.ask || !hasText
		}
		above[start(comment.Line+1)] = notes
	}
	return above
}

// withVerdicts is a file's rules and, at the position of each one that decides, the native rules that it
// stands for. So every reason names the line that gave it.
func withVerdicts(file *syntax.File) []*syntax.Rule {
	above := annotationsAbove(file)
	var rules []*syntax.Rule
	for _, written := range file.Rules {
		r := maker(withDispatch(written))
		switch notes := above[written.Pos]; written.Head.Name {
		case unauthorized:
			rules = append(rules, r.annotatedDenial(notes)...)
		case denialReason:
			rules = append(append(rules, r.Rule), r.verdicts(r.Head.Args)...)
		case isAuthorized:
			rules = append(append(rules, r.Rule), r.hints(notes)...)
		default:
			rules = append(rules, r.Rule)
		}
	}
	return rules
}

// A ruleMaker makes nodes at the position of a rule.
type ruleMaker struct {
	*syntax.Rule
	syntax.At
}

func maker(rule *syntax.Rule) ruleMaker { return ruleMaker{rule, syntax.At(rule.Pos)} }

func (r ruleMaker) annotatedDenial(notes annotations) []*syntax.Rule {
	index := r.Head.Args[0]
	if reads(r.Body, denialReason) { // It must stay apart from DenialReason, which it may negate.
		return append(r.verdicts([]syntax.Expr{index, r.Text("block"), r.Text(defaultReason), r.Text("")}), r.Rule)
	}
	kind := "block"
	if notes.ask {
		kind = "ask"
	}
	denial := r.Atom(denialReason, index, r.Text(kind), r.Text(cmp.Or(notes.reason, defaultReason)), r.Text(notes.suggestion))
	return append(r.verdicts(denial.Args), r.With(denial, syntax.Conjuncts(r.Body)...))
}

// verdicts makes the native rules for the columns of a DenialReason. A kind that is neither "block" nor
// "ask" stops nothing in SASY, so it is a warning.
func (r ruleMaker) verdicts(denial []syntax.Expr) []*syntax.Rule {
	index, kind, reason, suggestion := denial[0], denial[1], denial[2], denial[3]
	conds := syntax.Conjuncts(r.Body)
	if !slices.ContainsFunc(conds, func(cond syntax.Cond) bool { return isAction(cond, 0, index) }) {
		conds = slices.Clip(append(conds, r.Compare(index, "=", r.Const(value.Int(0)))))
	}
	var rules []*syntax.Rule
	if written, constant := kind.(*syntax.Const); constant {
		output := map[string]string{"block": "deny", "ask": "ask"}[written.Value.Text()]
		rules = append(rules, r.With(r.Atom(cmp.Or(output, "warn"), reason), conds...))
	} else {
		rules = append(rules,
			r.With(r.Atom("deny", reason), append(conds, r.Compare(kind, "=", r.Text("block")))...),
			r.With(r.Atom("ask", reason), append(conds, r.Compare(kind, "=", r.Text("ask")))...),
			r.With(r.Atom("warn", reason), append(conds, r.Compare(kind, "!=", r.Text("block")), r.Compare(kind, "!=", r.Text("ask")))...))
	}
	if written, constant := suggestion.(*syntax.Const); !constant {
		rules = append(rules, r.With(r.Atom("suggest", suggestion), append(conds, r.Compare(suggestion, "!=", r.Text("")))...))
	} else if written.Value.Text() != "" {
		rules = append(rules, r.With(r.Atom("suggest", suggestion), conds...))
	}
	return rules
}

// hints gives an allow rule's annotations to the calls that nothing allows, if its patterns match them.
func (r ruleMaker) hints(notes annotations) []*syntax.Rule {
	var targets []syntax.Cond
	target, any := r.Var("target"), r.Var("_")
	if notes.toolPattern != "" {
		targets = append(targets, syntax.AllOf(r.Atom("call", target, any), r.matches(target, notes.toolPattern)))
	}
	if notes.urlPattern != "" {
		targets = append(targets, syntax.AllOf(r.Atom("http", any, target, any, any), r.matches(target, notes.urlPattern)))
	}
	conds := []syntax.Cond{&syntax.Not{Pos: r.Pos, Cond: r.Atom("allow")}}
	if len(targets) > 0 {
		conds = append([]syntax.Cond{&syntax.Or{Pos: r.Pos, Conds: targets}}, conds...)
	}
	var rules []*syntax.Rule
	if notes.reason != "" {
		rules = append(rules, r.With(r.Atom("deny", r.Text(notes.reason)), conds...))
	}
	if notes.suggestion != "" {
		rules = append(rules, r.With(r.Atom("suggest", r.Text(notes.suggestion)), conds...))
	}
	return rules
}

// matches takes a pattern that is no regular expression as plain text, as SASY does.
func (r ruleMaker) matches(target syntax.Expr, expression string) syntax.Cond {
	if _, err := pattern.Compile(expression); err != nil {
		expression = regexp.QuoteMeta(expression)
	}
	return r.Atom("matches", target, r.Text(expression))
}

// isAction reports whether cond is an Actions atom with that variable in that column.
func isAction(cond syntax.Cond, column int, expr syntax.Expr) bool {
	atom, _ := cond.(*syntax.Atom)
	named, _ := expr.(*syntax.Var)
	if atom == nil || atom.Name != Actions || named == nil {
		return false
	}
	arg, _ := atom.Args[column].(*syntax.Var)
	return arg != nil && arg.Name == named.Name
}

func reads(node syntax.Node, relation string) (found bool) {
	syntax.Walk(node, func(node syntax.Node) bool {
		atom, _ := node.(*syntax.Atom)
		found = found || atom != nil && atom.Name == relation
		return !found
	})
	return found
}
