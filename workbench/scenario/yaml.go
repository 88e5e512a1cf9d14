package scenario

import (
	"errors"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
)

// maxNodes bounds what a file may expand to, since aliases can nest.
const maxNodes = 2_000_000

// A reader takes typed values from YAML nodes. It keeps the first fault, and gives zero values after it.
type reader struct {
	source *syntax.Source
	err    error
	nodes  int
}

func (r *reader) pos(node *yaml.Node) syntax.Pos {
	return syntax.Pos{Source: r.source, Line: node.Line, Column: node.Column}
}

func (r *reader) fail(node *yaml.Node, hint, format string, args ...any) {
	if r.err == nil {
		fault := syntax.Errorf(r.pos(node), format, args...)
		fault.Hint, r.err = hint, fault
	}
}

// resolve follows an alias. After a fault every node is null, which ends any walk.
func (r *reader) resolve(node *yaml.Node) *yaml.Node {
	if r.nodes++; r.nodes > maxNodes {
		r.fail(node, "split it, or nest fewer aliases", "the file expands to more than %d values", maxNodes)
	}
	switch {
	case r.err != nil:
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"}
	case node.Kind == yaml.AliasNode:
		return node.Alias
	}
	return node
}

type field struct{ key, value *yaml.Node }

// fields lists a mapping's entries in order, followed by those that a `<<` key adds.
func (r *reader) fields(node *yaml.Node, what string) []field {
	return r.merged(node, what, 0)
}

func (r *reader) merged(node *yaml.Node, what string, depth int) []field {
	if node = r.resolve(node); node.Kind != yaml.MappingNode || depth > value.MaxDepth {
		r.fail(node, "", "%s must be a mapping of keys to values", what)
		return nil
	}
	var own, inherited []field
	seen := map[string]bool{}
	for pair := range slices.Chunk(node.Content, 2) {
		key := r.resolve(pair[0])
		switch {
		case key.ShortTag() == "!!merge":
			for _, base := range r.items(pair[1]) {
				inherited = append(inherited, r.merged(base, "what << merges", depth+1)...)
			}
		case key.Kind != yaml.ScalarNode || seen[key.Value]:
			r.fail(key, "", "each key of %s must be text, and appear once", what)
		default:
			own, seen[key.Value] = append(own, field{key, pair[1]}), true
		}
	}
	for _, f := range inherited {
		if !seen[f.key.Value] {
			own, seen[f.key.Value] = append(own, f), true
		}
	}
	return own
}

// items is a list's items. Anything else is a list of one.
func (r *reader) items(node *yaml.Node) []*yaml.Node {
	if node = r.resolve(node); node.Kind == yaml.SequenceNode {
		return node.Content
	}
	return []*yaml.Node{node}
}

// text is a scalar as it was typed, so that `user: 42` and `user: yes` are both messages.
func (r *reader) text(node *yaml.Node) string {
	if node = r.resolve(node); node.Kind != yaml.ScalarNode || node.Value == "" && node.ShortTag() == "!!null" {
		r.fail(node, "put it in quotes", "expected text")
	}
	return node.Value
}

func (r *reader) texts(node *yaml.Node) []string {
	texts := []string{}
	for _, item := range r.items(node) {
		texts = append(texts, r.text(item))
	}
	return texts
}

// textOrJSON is a string as it stands, and any other value as JSON.
func (r *reader) textOrJSON(node *yaml.Node) string {
	v := r.value(node, 0)
	if v.Kind() == value.KindString {
		return v.Text()
	}
	return string(v.AppendJSON(nil))
}

func (r *reader) values(node *yaml.Node, what string) map[string]value.Value {
	values := map[string]value.Value{}
	for _, f := range r.fields(node, what) {
		values[f.key.Value] = r.value(f.value, 0)
	}
	return values
}

func (r *reader) value(node *yaml.Node, depth int) value.Value {
	if depth > value.MaxDepth {
		r.fail(node, "", "%v", value.ErrDepth)
	}
	switch node = r.resolve(node); node.ShortTag() {
	case "!!map":
		var members []value.Member
		for _, f := range r.fields(node, "an object") {
			members = append(members, value.Member{Key: f.key.Value, Value: r.value(f.value, depth+1)})
		}
		return value.Object(members...)
	case "!!seq":
		var elements []value.Value
		for _, item := range node.Content {
			elements = append(elements, r.value(item, depth+1))
		}
		return value.Array(elements...)
	case "!!null":
		return value.Null()
	case "!!bool":
		return value.Bool(strings.EqualFold(node.Value, "true"))
	case "!!int", "!!float":
		// YAML would round long numbers, and reads 007 and 0x10 in ways that few intend.
		number, err := value.ParseString(node.Value)
		if errors.Is(err, value.ErrNumberRange) {
			r.fail(node, "put it in quotes if it is text", "%v", err)
		} else if err != nil {
			r.fail(node, "put it in quotes if it is text, or write it as JSON would", "%s could be a number or text", node.Value)
		}
		return number
	}
	return value.String(r.text(node))
}

func (r *reader) time(node *yaml.Node) time.Time {
	text := strings.ToUpper(strings.Replace(r.text(node), " ", "T", 1))
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if parsed, err := time.Parse(layout, text); err == nil {
			return parsed
		}
	}
	r.fail(node, "write it as 2025-03-01T09:00:00Z or 2025-03-01", "this is not a time")
	return time.Time{}
}
