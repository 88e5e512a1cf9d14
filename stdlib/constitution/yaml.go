package constitution

import (
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
)

// A reader takes values from YAML nodes and keeps the first fault, so that its callers need not check each.
type reader struct {
	source *syntax.Source
	err    error
	budget budget
	values int
}

func (r *reader) pos(node *yaml.Node) syntax.Pos {
	return syntax.Pos{Source: r.source, Line: max(node.Line, 1), Column: max(node.Column, 1)}
}

func (r *reader) fail(node *yaml.Node, format string, args ...any) {
	if r.err == nil {
		r.err = syntax.Errorf(r.pos(node), format, args...)
	}
}

var (
	lineInError = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`line (\d+): (.*)`) })
	jsonEscape  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)\\ud[89ab]..\\ud[c-f]..|\\.`) })
)

// failInYAML reports the library's error, which has its line only in its text.
func (r *reader) failInYAML(near *yaml.Node, err error) {
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	if parts := lineInError().FindStringSubmatch(message); parts != nil {
		line, _ := strconv.Atoi(parts[1])
		near, message = &yaml.Node{Line: line}, parts[2]
	}
	r.fail(near, "the YAML is not valid: %s", message)
}

func (r *reader) document() *yaml.Node {
	text := strings.TrimPrefix(r.source.Text, "\ufeff")
	if jsontext.Value(text).IsValid(jsontext.AllowDuplicateNames(true)) {
		text = jsonAsYAML(text)
	}
	decoder := yaml.NewDecoder(strings.NewReader(text))
	root := new(yaml.Node)
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return root
		} else if err != nil {
			r.failInYAML(root, err)
			return root
		}
		if content := document.Content[0]; !isNull(content) {
			if root.Kind != 0 {
				r.fail(content, "a constitution is one YAML document, and this is a second")
			}
			root = content
			r.checkWidths(root)
		}
	}
}

func (r *reader) checkWidths(node *yaml.Node) {
	if node.Kind == yaml.MappingNode && len(node.Content) > 2*maxKeys {
		r.fail(node, "a mapping may have at most %d keys", maxKeys)
	}
	for _, child := range node.Content {
		r.checkWidths(child)
	}
}

func (r *reader) count(node *yaml.Node, values int) {
	if r.values += values; r.values > maxValues {
		r.fail(node, "the constitution is too large once its aliases are written out")
	}
}

// jsonAsYAML rewrites the JSON that the YAML library refuses: tabs, \/ and surrogate pairs.
func jsonAsYAML(text string) string {
	return jsonEscape().ReplaceAllStringFunc(strings.ReplaceAll(text, "\t", " "), func(escape string) string {
		if escape != `\/` && len(escape) == 2 {
			return escape
		}
		plain, _ := jsontext.AppendUnquote(nil, `"`+escape+`"`) // The text was checked.
		return fmt.Sprintf(`\U%08x`, []rune(string(plain))[0])
	})
}

func resolved(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.Kind == 0 || resolved(node).ShortTag() == "!!null" }

// A mapping gives a zero node for a key that it lacks.
type mapping map[string]yaml.Node

func (m mapping) at(key string) *yaml.Node {
	node := m[key]
	return &node
}

func (r *reader) mapping(node *yaml.Node, what string) mapping {
	if node = resolved(node); node.Kind != yaml.MappingNode {
		r.fail(node, "%s must be a mapping", what)
	}
	if r.err != nil {
		return nil
	}
	var m mapping
	if err := node.Decode(&m); err != nil {
		r.failInYAML(node, err)
	}
	r.count(node, len(m))
	return m
}

func (r *reader) list(node *yaml.Node, what string) []*yaml.Node {
	if !isNull(node) && resolved(node).Kind != yaml.SequenceNode {
		r.fail(node, "%s must be a list, as in [a, b]", what)
	}
	if r.err != nil {
		return nil
	}
	return resolved(node).Content
}

// text is a scalar as it is written, or "" for null.
func (r *reader) text(node *yaml.Node, what string) string {
	if isNull(node) {
		return ""
	}
	if resolved(node).Kind != yaml.ScalarNode {
		r.fail(node, "%s must be text; put it in quotes", what)
	}
	return resolved(node).Value
}

func (r *reader) boolean(node *yaml.Node, what string, otherwise bool) bool {
	switch strings.ToLower(r.text(node, what)) {
	case "":
		return otherwise
	case "true", "yes", "on", "y", "t", "1":
		return true
	case "false", "no", "off", "n", "f", "0":
	default:
		r.fail(node, "%s must be true or false", what)
	}
	return false
}

// value reads a node as Python's YAML 1.1 does, where a bare yes or off is a boolean.
func (r *reader) value(node *yaml.Node, depth int) value.Value {
	if r.count(node, 1); depth > value.MaxDepth {
		r.fail(node, "the condition is too large")
	}
	if r.err != nil || isNull(node) {
		return value.Null()
	}
	switch node = resolved(node); {
	case node.Kind == yaml.SequenceNode:
		elements := make([]value.Value, len(node.Content))
		for i, element := range node.Content {
			elements[i] = r.value(element, depth+1)
		}
		return value.Array(elements...)
	case node.Kind == yaml.MappingNode:
		var members []value.Member
		for key, member := range r.mapping(node, "a value") {
			members = append(members, value.Member{Key: key, Value: r.value(&member, depth+1)})
		}
		return value.Object(members...)
	case node.Style == 0 && slices.Contains([]string{"true", "false", "yes", "no", "on", "off"}, strings.ToLower(node.Value)):
		return value.Bool(r.boolean(node, "a value", false))
	case node.ShortTag() == "!!int", node.ShortTag() == "!!float":
		if whole, err := strconv.ParseInt(node.Value, 0, 64); err == nil {
			return value.Int(whole)
		}
		number, err := value.ParseNumber(node.Value)
		if err != nil {
			r.fail(node, "a condition cannot hold this number")
		}
		return number
	}
	return value.String(node.Value)
}
