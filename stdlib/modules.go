package stdlib

import (
	"embed"
	"errors"
	"io/fs"
	"path"
	"strings"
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
