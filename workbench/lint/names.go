package lint

import (
	"maps"
	"slices"
	"strings"

	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
)

// A fieldUse is one key that a rule reads at one place, over all of the rule's ways.
type fieldUse struct {
	pos syntax.Pos
	key string
}

type fieldVerdict struct {
	exists      bool // Some tool that the rule is about may have it.
	tools, keys []string
}

// unknownNames checks tools and the fields of their arguments against the tools' schemas. It reads the std
// modules' rules too, since they tell which of a policy's facts name tools.
func (l *linter) unknownNames() {
	if l.tools == nil {
		return
	}
	fields := map[fieldUse]*fieldVerdict{}
	for _, rule := range l.rules {
		for _, w := range l.allWays(rule) {
			l.unknownTools(w)
			if w.clash == nil && l.written(rule.Pos) {
				l.judgeFields(w, fields)
			}
		}
	}
	for use, verdict := range fields {
		if !verdict.exists {
			slices.Sort(verdict.tools)
			whose := "any tool"
			if tools := slices.Compact(verdict.tools); len(tools) < len(l.tools) || len(tools) == 1 {
				whose = strings.Join(tools, " or ")
			}
			l.report("unknown-field", use.pos, choicesHint(use.key, verdict.keys), "%q is not a field of %s", use.key, whose)
		}
	}
}

func (l *linter) unknownTools(w *way) {
	check := func(t term, constants ...*syntax.Const) {
		for _, constant := range constants {
			if constant == nil || !t.isTool() || constant.Value.Kind() != value.KindString {
				continue
			}
			if _, known := l.tools[constant.Value.Text()]; !known && l.written(constant.Pos) {
				l.report("unknown-tool", constant.Pos, choicesHint(constant.Value.Text(), slices.Collect(maps.Keys(l.tools))),
					"there is no tool %s", constant.Value)
			}
		}
	}
	for _, r := range w.rows {
		for i, column := range r.source.Columns {
			check(r.term(column.Name), w.resolve(ref{r.atom.Args[i], r.frame}).constant)
		}
	}
	for _, lit := range w.literals {
		switch lit.op {
		case "in":
			check(w.resolve(lit.left), lit.options...)
		case "=", "!=":
			left, right := w.resolve(lit.left), w.resolve(lit.right)
			check(left, right.constant)
			check(right, left.constant)
		}
	}
}

// judgeFields looks at each key that the way's own conditions read from a tool's arguments.
func (l *linter) judgeFields(w *way, fields map[fieldUse]*fieldVerdict) {
	visit := func(node syntax.Node) bool {
		var of, key syntax.Expr
		switch node := node.(type) {
		case *syntax.Index:
			of, key = node.Of, node.Key
		case *syntax.Atom:
			if _, isHas := w.askedFor(node, w.root); !isHas {
				return true
			}
			of, key = node.Args[0], node.Args[1]
		default:
			return true
		}
		// A variable that only a negation or an aggregate binds has no row yet, and is judged in the way into it.
		if object := w.resolve(ref{of, w.root}); object.row != nil && object.column == "args" {
			for _, name := range w.textsOf(w.resolve(ref{key, w.root})) {
				l.judgeField(w, object, fieldUse{key.Position(), name}, fields)
			}
		}
		return true
	}
	syntax.Walk(w.root.rule.Head, visit)
	for _, lit := range w.literals {
		if lit.frame == w.root && !lit.isLink() {
			syntax.Walk(lit.cond, visit)
		}
	}
}

func (l *linter) judgeField(w *way, object term, use fieldUse, fields map[fieldUse]*fieldVerdict) {
	if use.key == "" {
		return // An array's index.
	}
	if fields[use] == nil {
		fields[use] = &fieldVerdict{}
	}
	verdict := fields[use]
	tools := w.textsOf(object.row.term("tool"))
	if tools == nil {
		tools = w.textsOf(w.resolve(ref{object.row.atom.Args[slices.IndexFunc(object.row.source.Columns, isToolColumn)], object.row.frame}))
	}
	if tools == nil {
		tools = slices.Collect(maps.Keys(l.tools))
	}
	described := false
	for _, tool := range tools {
		keys, closed := l.tools.fields(tool, object.path)
		described = described || closed
		verdict.exists = verdict.exists || slices.Contains(keys, use.key) || !closed && len(object.path) == 0
		verdict.tools, verdict.keys = append(verdict.tools, tool), append(verdict.keys, keys...)
	}
	verdict.exists = verdict.exists || !described
}

func isToolColumn(column schema.Column) bool { return column.Name == "tool" }

// choicesHint offers the nearest name or, if none is near, the first few.
func choicesHint(name string, choices []string) string {
	const shown = 12
	slices.Sort(choices)
	if choices = slices.Compact(choices); len(choices) == 0 {
		return ""
	}
	if nearest := syntax.Nearest(name, slices.Values(choices)); nearest != "" {
		return "did you mean " + value.String(nearest).String() + "?"
	}
	if len(choices) > shown {
		choices = append(choices[:shown], "…")
	}
	return "the schemas have " + strings.Join(choices, ", ")
}
