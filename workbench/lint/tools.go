package lint

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/forebear-dev/forebear/datalog/value"
)

// Tools has the JSON Schema of each tool's arguments, by the tool's name.
type Tools map[string]value.Value

// ReadTools reads files of tools. With no file there are nil Tools, which check nothing.
func ReadTools(paths []string) (Tools, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	tools := Tools{}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		if err := tools.Read(text); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	return tools, nil
}

// Read adds the tools of an MCP tools/list answer, or of an OpenAI or Anthropic request: a list of tools,
// an object with "tools", or one tool.
func (t Tools) Read(text []byte) error {
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	list, err := value.Parse(text)
	if err != nil {
		return errors.Join(err, json.Unmarshal(text, new(jsontext.Value))) // Only the second says where.
	}
	list = firstOf(list.Field("result").Field("tools"), list.Field("tools"), list.Field("functions"), list)
	tools := list.Elements()
	if list.Kind() == value.KindObject {
		tools = []value.Value{list}
	}
	found := false
	for i, tool := range tools {
		kind := tool.Field("type").Text()
		tool = firstOf(tool.Field("function"), tool)
		name := tool.Field("name").Text()
		switch {
		case name != "":
			t[name], found = firstOf(tool.Field("inputSchema"), tool.Field("parameters"), tool.Field("input_schema")), true
		case kind == "" || kind == "function": // Any other is a provider's own tool, which has no name.
			return fmt.Errorf("tool %d has no name: expected MCP's or OpenAI's list of tools", i+1)
		}
	}
	if !found {
		return errors.New("there are no tools: expected MCP's or OpenAI's list of tools")
	}
	return nil
}

func firstOf(values ...value.Value) value.Value {
	for _, v := range values {
		if v.Kind() != value.KindAbsent {
			return v
		}
	}
	return value.Absent()
}

// fields lists the keys of the object that a path leads to in a tool's arguments. It is not closed if the
// schema leaves room for others, or says nothing of that object.
func (t Tools) fields(tool string, path []string) (keys []string, closed bool) {
	for _, schema := range t.schemasAt(tool, path) {
		extra := schema.Field("additionalProperties")
		if extra.IsTrue() || extra.Kind() == value.KindObject || schema.Field("patternProperties").Kind() == value.KindObject {
			return nil, false
		}
		closed = closed || schema.Field("properties").Kind() == value.KindObject
		for _, property := range schema.Field("properties").Members() {
			keys = append(keys, property.Key)
		}
	}
	return keys, closed
}

// require reports whether each of the tools refuses a call without the field at a path.
func (t Tools) require(tools []string, path []string) bool {
	for _, tool := range tools {
		for depth, key := range path {
			if key != anyElement && !slices.ContainsFunc(t.schemasAt(tool, path[:depth]), func(schema value.Value) bool {
				return slices.ContainsFunc(schema.Field("required").Elements(), func(name value.Value) bool { return name.Text() == key })
			}) {
				return false
			}
		}
	}
	return len(tools) > 0
}

// schemasAt lists the schemas that may describe the value at a path.
func (t Tools) schemasAt(tool string, path []string) []value.Value {
	root := t[tool]
	schemas := variants(root, []value.Value{root})
	for _, key := range path {
		var inner []value.Value
		for _, schema := range schemas {
			if key == anyElement {
				inner = append(inner, schema.Field("items"))
			} else {
				inner = append(inner, schema.Field("properties").Field(key))
			}
		}
		schemas = variants(root, inner)
	}
	return schemas
}

// variants adds to schemas those that they combine or refer to.
func variants(root value.Value, schemas []value.Value) []value.Value {
	followed := map[string]bool{}
	for i := 0; i < len(schemas); i++ {
		for _, keyword := range []string{"anyOf", "oneOf", "allOf"} {
			schemas = append(schemas, schemas[i].Field(keyword).Elements()...)
		}
		if pointer, local := strings.CutPrefix(schemas[i].Field("$ref").Text(), "#"); local && !followed[pointer] {
			followed[pointer] = true
			target := root
			for _, key := range strings.Split(pointer, "/")[1:] {
				target = target.Field(strings.NewReplacer("~1", "/", "~0", "~").Replace(key))
			}
			schemas = append(schemas, target)
		}
	}
	return schemas
}
