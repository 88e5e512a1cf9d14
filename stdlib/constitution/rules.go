package constitution

import (
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/stdlib/detect"
	"github.com/forebear-dev/forebear/stdlib/vocabulary"
)

// A rule is one entry of a constitution that is in force.
type rule struct {
	pos                syntax.Pos
	id, text           string
	verdict            string // The relation that it derives: deny, ask or warn.
	keywords, patterns []value.Value
	conditions         []condition
	from, before       value.Value // Times, or absent.
}

// A condition is a test of one key of the context.
type condition struct {
	key         string
	test        value.Value // {op, value}
	whenMissing value.Value // True, false or unknown.
}

// rules checks every rule, and gives those that are enabled and not deprecated.
func (r *reader) rules(list *yaml.Node) []rule {
	nodes := r.list(list, "rules")
	if len(nodes) > maxRules {
		r.fail(list, "a constitution may have at most %d rules", maxRules)
	}
	var rules []rule
	lines := map[string]int{}
	for _, node := range nodes {
		if r.err != nil {
			break
		}
		fields := r.mapping(node, "a rule")
		r.checkSpelling(fields)
		read := r.rule(node, fields)
		if line, repeated := lines[read.id]; repeated {
			r.fail(fields.at("id"), "the rule on line %d has the id %q too", line, read.id)
		}
		lines[read.id] = node.Line
		enabled, deprecated := r.boolean(fields.at("enabled"), "enabled", true), r.boolean(fields.at("deprecated"), "deprecated", false)
		if enabled && !deprecated {
			rules = append(rules, read)
		}
	}
	return rules
}

// checkSpelling refuses a key such as Keyword, which would be ignored and leave its rule silently off.
func (r *reader) checkSpelling(fields mapping) {
	loose := func(key string) string {
		return strings.TrimSuffix(strings.ReplaceAll(string(detect.AppendWords(nil, key)), " ", ""), "s")
	}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		for _, known := range []string{"keywords", "patterns", "severity", "workflow_action"} {
			if fields.at(known).Kind == 0 && loose(key) == loose(known) {
				r.fail(fields.at(key), "the key %q would be ignored; write %s", key, known)
			}
		}
	}
}

func (r *reader) rule(node *yaml.Node, fields mapping) rule {
	read := rule{pos: r.pos(node), id: r.text(fields.at("id"), "id"), text: r.text(fields.at("text"), "text")}
	const longestID, longestText = 200, 4000
	if read.id == "" || read.text == "" || len(read.id) > longestID || len(read.text) > longestText {
		r.fail(node, "a rule needs an id and a text, of at most %d and %d bytes", longestID, longestText)
	}
	if strings.ContainsFunc(read.id, func(c rune) bool { return c == ']' || unicode.IsControl(c) }) {
		r.fail(fields.at("id"), "an id cannot have a ] or a control character")
	}
	read.verdict = r.verdict(fields)
	read.keywords = r.checkedTexts(fields.at("keywords"), "keyword", r.budget.keyword)
	read.patterns = r.checkedTexts(fields.at("patterns"), "pattern", func(text string) error {
		_, err := r.budget.pattern(text)
		return err
	})
	if conditions := fields.at("condition"); !isNull(conditions) {
		tests := r.mapping(conditions, "condition")
		for _, key := range slices.Sorted(maps.Keys(tests)) {
			read.conditions = append(read.conditions, r.condition(key, tests.at(key)))
		}
	}
	read.from, _ = r.period(fields.at("valid_from"), "valid_from")
	_, read.before = r.period(fields.at("valid_until"), "valid_until")
	return read
}

func (r *reader) checkedTexts(list *yaml.Node, what string, check func(string) error) []value.Value {
	var texts []value.Value
	for _, node := range r.list(list, what+"s") {
		text := r.text(node, "a "+what)
		if err := check(text); err != nil {
			r.fail(node, "%v", err)
			break
		}
		texts = append(texts, value.String(text))
	}
	return texts
}

func (r *reader) word(node *yaml.Node, what string) string {
	return strings.ToLower(strings.TrimSpace(r.text(node, what)))
}

func (r *reader) verdict(fields mapping) string {
	verdict := "deny"
	switch severity := fields.at("severity"); r.word(severity, "severity") {
	case "", "critical", "high":
	case "medium", "low":
		verdict = "warn"
	default:
		r.fail(severity, "the severity must be critical, high, medium or low")
	}
	action := fields.at("workflow_action")
	if action.Kind == 0 {
		return verdict
	}
	switch r.word(action, "workflow_action") {
	case "warn":
		return "warn"
	case "require_human_review", "escalate_to_senior":
		return "ask"
	case "", "block", "block_and_notify", "halt_and_alert":
	default:
		r.fail(action, "the workflow_action must be warn, require_human_review, escalate_to_senior, block, block_and_notify or halt_and_alert")
	}
	return "deny"
}

func (r *reader) condition(key string, node *yaml.Node) condition {
	op, missing, wanted := "equals", "", node
	if resolved(node).Kind == yaml.MappingNode {
		fields := r.mapping(node, "a condition")
		if missing, wanted = r.word(fields.at("missing"), "missing"), fields.at("value"); fields.at("op").Kind != 0 {
			op, node = r.word(fields.at("op"), "op"), fields.at("op")
		} else if wanted.Kind == 0 {
			r.fail(node, "a condition must be one value, or a mapping with an op and a value")
		}
	}
	expected := r.value(wanted, 0)
	switch op {
	case "equals", "not_equals":
	case "contains":
		if expected.Kind() != value.KindString {
			expected = value.String(pythonText(expected))
		}
	case "in", "not_in":
		if !(value.Arrays | value.Strings | value.Nulls).Has(expected.Kind()) {
			r.fail(wanted, "the value for %s must be a list", op)
		}
	default:
		r.fail(node, "the op must be equals, not_equals, contains, in or not_in")
	}
	if key == "env" || key == "environment" {
		expected = lowered(expected)
	}
	c := condition{key: key, test: value.Object(value.Member{Key: "op", Value: value.String(op)}, value.Member{Key: "value", Value: expected})}
	if c.whenMissing = conditionHolds(value.Null(), c.test); missing == "match" {
		c.whenMissing = value.Bool(true)
	}
	return c
}

func pythonText(v value.Value) string {
	if text, differs := map[string]string{"true": "True", "false": "False", "null": "None"}[v.String()]; differs {
		return text
	}
	return v.String()
}

func lowered(v value.Value) value.Value {
	if v.Kind() == value.KindString {
		return value.String(strings.ToLower(strings.TrimSpace(v.Text())))
	}
	if v.Kind() != value.KindArray {
		return v
	}
	elements := slices.Clone(v.Elements())
	for i := range elements {
		elements[i] = lowered(elements[i])
	}
	return value.Array(elements...)
}

// period is the day or the second that a date names, from its start to just past its end.
func (r *reader) period(node *yaml.Node, what string) (start, end value.Value) {
	text := strings.TrimSpace(r.text(node, what))
	if text == "" {
		return value.Absent(), value.Absent()
	}
	t, err := vocabulary.ParseTime(text)
	if err != nil {
		r.fail(node, "%s: %v", what, err)
	}
	length := time.Second
	if len(text) <= len(time.DateOnly) {
		length = 24 * time.Hour
	}
	return vocabulary.Time(t), vocabulary.Time(t.Add(length))
}
