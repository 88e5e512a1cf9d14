package stdlib

import (
	"embed"
	"errors"
	"io/fs"
	"path"
	"strings"

	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
)

//go:embed std/*.dl
var modules embed.FS

// Modules lists the names of the standard modules, such as "std/flow".
func Modules() []string {
	names, _ := fs.Glob(modules, "std/*.dl") // Its one error is a malformed pattern.
	for i, name := range names {
		names[i] = strings.TrimSuffix(name, ".dl")
	}
	return names
}

// IsModule reports whether name has the form of a standard module's. These have no extension, which
// tells them from the files in a user's own folder named std.
func IsModule(name string) bool { return strings.HasPrefix(name, "std/") && path.Ext(name) == "" }

// withModules reads the standard modules from this program, and any other name with read.
func withModules(read reader) reader {
	return func(name string) (string, error) {
		if !IsModule(name) {
			return read(name)
		}
		text, err := modules.ReadFile(name + ".dl")
		if err != nil {
			return "", errors.New("there is no such module (there are " + strings.Join(Modules(), ", ") + ")")
		}
		return string(text), nil
	}
}

// keepFunctions stops a relation such as has(agent, right) from hiding the function of that name in modules
// and constitutions, whose rules would then never fire. There the condition has(…) becomes has(…) = true.
func keepFunctions(files []*syntax.File, prelude *schema.Prelude) {
	relations, hidden := map[string]bool{}, map[string]bool{}
	for _, file := range files {
		for _, decl := range file.Decls {
			relations[decl.Name] = true
		}
		for _, rule := range file.Rules {
			relations[rule.Head.Name] = true
		}
	}
	for _, function := range prelude.Functions {
		if relations[function.Name] && function.Result == value.Bools {
			hidden[function.Name] = true
		}
	}
	var asCalls func(syntax.Node) syntax.Node
	asCalls = func(node syntax.Node) syntax.Node {
		if atom, ok := node.(*syntax.Atom); ok && hidden[atom.Name] {
			at := syntax.At(atom.Pos)
			return at.Compare(at.Call(atom.Name, atom.Args...), "=", at.Const(value.Bool(true)))
		}
		return syntax.Rebuild(node, asCalls)
	}
	for i, file := range files {
		if len(hidden) == 0 || !IsModule(file.Source.Name) && !IsConstitution(file.Source.Name) {
			continue
		}
		kept := *file
		files[i], kept.Rules = &kept, nil
		for _, rule := range file.Rules {
			if rule.Body != nil {
				rule = rule.With(rule.Head, asCalls(rule.Body).(syntax.Cond))
			}
			kept.Rules = append(kept.Rules, rule)
		}
	}
}
