package stdlib

import "path/filepath"

// LoadText is Load for a main file whose text is at hand. What it imports is read from the disk.
func LoadText(name, text string) (*Policy, error) {
	p, main := &Policy{folder: filepath.Dir(name)}, filepath.Base(name)
	return p.assemble(main, withModules(func(name string) (string, error) {
		if name == main {
			return text, nil
		}
		return readFile(p.Path(name))
	}))
}
