package scenario

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/stdlib"
)

// MaxBytes bounds a test file.
const MaxBytes = 8 << 20

const settingKeys = "policy, rules, config, agent, writer, caller, roles, context, time"

// isTestFile reports whether a path is named like a file of scenarios.
func isTestFile(path string) bool {
	name := strings.ToLower(path)
	return strings.HasSuffix(name, "_test.yaml") || strings.HasSuffix(name, "_test.yml")
}

// testFileOf finds the scenarios beside a policy. A YAML file that has none beside it is taken to hold them.
func testFileOf(path string) (string, error) {
	if beside := existing(stem(path), "_test.yaml", "_test.yml"); beside != "" {
		return beside, nil
	}
	if stdlib.IsConstitution(path) {
		return path, nil
	}
	return "", fmt.Errorf("%s has no tests: write them in %s_test.yaml", path, stem(path))
}

// existing is the first path, made of a stem and one of the endings, that has a file.
func existing(stem string, endings ...string) string {
	for _, ending := range endings {
		if _, err := os.Stat(stem + ending); err == nil {
			return stem + ending
		}
	}
	return ""
}

func stem(path string) string { return strings.TrimSuffix(path, filepath.Ext(path)) }

// Load reads a file of scenarios.
func Load(path string) (*File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, MaxBytes+1))
	if err != nil {
		return nil, err
	}
	return Parse(path, text)
}

// Parse reads the text of a file of scenarios. Its path settles where the policy is.
func Parse(path string, text []byte) (*File, error) {
	if len(text) > MaxBytes {
		return nil, fmt.Errorf("%s: a test file may have at most %d MiB", path, MaxBytes>>20)
	}
	var document, second yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%s: there are no tests", path)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if err := decoder.Decode(&second); !errors.Is(err, io.EOF) && (err != nil || second.Content[0].ShortTag() != "!!null") {
		return nil, fmt.Errorf("%s: a test file holds one YAML document, and this has more after a ---", path)
	}
	r := &reader{source: &syntax.Source{Name: path, Text: string(text)}}
	if file := r.file(document.Content[0]); r.err == nil {
		return file, nil
	}
	return nil, r.err
}

func (r *reader) file(root *yaml.Node) *File {
	file := &File{path: r.source.Name}
	shared := settings{start: time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)}
	var tests []field
	for _, f := range r.fields(root, "a test file") {
		switch f.key.Value {
		case "tests":
			tests = r.fields(f.value, "tests")
		case "cover":
			file.cover = r.texts(f.value)
			if slices.ContainsFunc(file.cover, func(name string) bool { return !slices.Contains(stdlib.Modules(), name) }) {
				r.fail(f.value, "the modules are "+strings.Join(stdlib.Modules(), ", "), "cover names std modules")
			}
		default:
			r.setting(&shared, f, "a test file has tests, cover, "+settingKeys)
		}
	}
	if len(tests) == 0 {
		r.fail(root, "list them by name under tests:", "there are no tests")
	}
	if shared.policy == "" && len(shared.rules) == 0 {
		shared.policy = policyBeside(file.path)
	}
	for _, f := range tests {
		file.tests = append(file.tests, r.test(f, shared))
	}
	return file
}

// policyBeside is the policy that a test file's name refers to, or "".
func policyBeside(path string) string {
	if !isTestFile(path) {
		return ""
	}
	return existing(stem(path)[:len(stem(path))-len("_test")], ".dl", ".yaml", ".yml", ".json")
}

func (r *reader) test(named field, shared settings) test {
	t := test{name: named.key.Value, line: named.key.Line, settings: shared}
	steps := r.resolve(named.value)
	if steps.Kind == yaml.MappingNode {
		for _, f := range r.fields(steps, "a test") {
			if f.key.Value == "steps" {
				steps = r.resolve(f.value)
			} else {
				r.setting(&t.settings, f, "a test is a list of steps, or has steps, "+settingKeys)
			}
		}
	}
	if steps.Kind != yaml.SequenceNode {
		r.fail(named.key, "start each step with a dash", "this test has no list of steps")
	}
	ids := map[string]bool{}
	for _, node := range steps.Content {
		t.steps = append(t.steps, r.step(node, t.actor, ids))
	}
	if !slices.ContainsFunc(t.steps, func(s step) bool { return s.expect != nil }) {
		r.fail(named.key, "add an allow, ask or deny step", "this test checks nothing")
	}
	if t.policy == "" && len(t.rules) == 0 {
		r.fail(named.key, "name this file NAME_test.yaml beside NAME.dl, or set policy or rules", "there is no policy to test")
	}
	return t
}

func (r *reader) setting(s *settings, f field, hint string) {
	switch f.key.Value {
	case "policy":
		if s.policy = r.text(f.value); !stdlib.IsModule(s.policy) && !filepath.IsAbs(s.policy) {
			s.policy = filepath.Join(filepath.Dir(r.source.Name), s.policy)
		}
	case "rules":
		node := r.resolve(f.value)
		first := node.Line
		if node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 {
			first++
		}
		s.rules = append(slices.Clip(s.rules), snippet{first, r.text(node)})
	case "config":
		s.config = overlay(s.config, r.values(f.value, "config"))
	case "time":
		s.start = r.time(f.value)
	default:
		if !r.actorKey(&s.actor, f) {
			r.fail(f.key, hint, "unknown key %q", f.key.Value)
		}
	}
}

func (r *reader) actorKey(a *actor, f field) bool {
	switch f.key.Value {
	case "agent":
		a.agent = r.text(f.value)
	case "writer":
		a.writer = r.text(f.value)
	case "caller":
		a.caller = r.text(f.value)
	case "roles":
		a.roles = r.texts(f.value)
	case "context":
		a.context = overlay(a.context, r.values(f.value, "context"))
	default:
		return false
	}
	return true
}

func overlay(base, top map[string]value.Value) map[string]value.Value {
	both := map[string]value.Value{}
	maps.Copy(both, base)
	maps.Copy(both, top)
	return both
}
