package scenario

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/stdlib"
)

func (s settings) samePolicy(other settings) bool {
	return s.policy == other.policy && slices.Equal(s.rules, other.rules) && maps.EqualFunc(s.config, other.config, value.Equal)
}

// rulesName is what messages call the policy text within a test file. It must not end in .yaml, which
// marks a constitution.
func rulesName(path string) string { return path + " (rules)" }

func (s settings) compile(path string) (*monitor.Policy, error) {
	source, err := s.load(path)
	if err != nil {
		return nil, err
	}
	return monitor.Compile(source, stdlib.Options{Config: s.config})
}

// load reads the policy. With rules, those are its main file, which imports the policy's own.
func (s settings) load(path string) (*stdlib.Policy, error) {
	if s.policy == "" {
		return stdlib.LoadText(rulesName(path), s.rulesText())
	}
	source, err := stdlib.Load(s.policy)
	if err != nil || len(s.rules) == 0 {
		return source, err
	}
	name := s.policy
	if !stdlib.IsModule(name) {
		if name, err = relative(filepath.Dir(path), name); err != nil {
			return nil, err
		}
	}
	statement := "import " + value.String(name).String()
	if source.IsSASY() {
		statement = "#include " + value.String(name).String()
	} else if stdlib.IsModule(name) || stdlib.IsConstitution(name) {
		statement += "\nallow." // As it has when it stands alone.
	}
	return stdlib.LoadText(rulesName(path), s.rulesText()+statement+"\n")
}

func relative(folder, path string) (string, error) {
	from, fromErr := filepath.Abs(folder)
	to, toErr := filepath.Abs(path)
	name, err := filepath.Rel(from, to)
	return "./" + filepath.ToSlash(name), errors.Join(fromErr, toErr, err)
}

// rulesText has each snippet on the line that it has in the test file, so that messages point there.
func (s settings) rulesText() string {
	var text strings.Builder
	line := 1
	for _, rules := range slices.SortedFunc(slices.Values(s.rules), func(a, b snippet) int { return a.line - b.line }) {
		block := strings.Repeat("\n", max(rules.line-line, 0)) + strings.TrimSuffix(rules.text, "\n") + "\n"
		line += strings.Count(block, "\n")
		text.WriteString(block)
	}
	return text.String()
}
