// Package stdlib turns policy text into a program. It follows imports, supplies the vocabulary, the
// functions and the std modules, and translates the other dialects.
package stdlib

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/forebear-dev/forebear/datalog/syntax"
)

// The limits on one policy, imports included.
const (
	MaxFiles = 256
	MaxBytes = 8 << 20
)

// A Policy is a main file and everything it imports, std modules too. It needs nothing outside itself,
// is immutable, and is safe for concurrent use.
//
// Files are named relative to the main file's folder. So a policy has the same hash, and gives the same
// reasons, wherever it is kept.
type Policy struct {
	sources []*syntax.Source // The main file, then the rest in the order they were first imported.
	files   []*syntax.File   // The parse of each source.
	dialect dialect
	hash    string
	folder  string // Where Load found the main file, or "".
}

// A reader gives the text of a file by its name in the policy.
type reader func(name string) (string, error)

// Load reads a policy from a file, or takes a standard module by a name such as "std/governance". It
// reads the server's disk: never give it a name that a client chose. Use FromSources for that.
func Load(name string) (*Policy, error) {
	if IsModule(name) {
		return FromSources(name, nil)
	}
	p := &Policy{folder: filepath.Dir(name)}
	return p.assemble(filepath.Base(name), withModules(func(name string) (string, error) { return readFile(p.Path(name)) }))
}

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

// FromText makes a policy of one file, which may import std modules. A name that ends in .yaml, .yml or
// .json marks a constitution.
func FromText(name, text string) (*Policy, error) {
	return FromSources(name, map[string]string{name: text})
}

// FromSources makes a policy from the text of its files, by slash-separated name. It never touches the
// disk. Std modules come from this program, so main may name one, and files that nothing imports are left out.
func FromSources(main string, files map[string]string) (*Policy, error) {
	if len(files) > MaxFiles {
		return nil, errTooManyFiles
	}
	clean := make(map[string]string, len(files))
	for name, text := range files {
		if _, repeated := clean[path.Clean(name)]; repeated || IsModule(path.Clean(name)) {
			return nil, fmt.Errorf("the file name %q is taken by another file or reserved for a std module", name)
		}
		clean[path.Clean(name)] = text
	}
	return new(Policy).assemble(path.Clean(main), withModules(among(clean)))
}

func among(files map[string]string) reader {
	return func(name string) (string, error) {
		text, found := files[name]
		if !found {
			return "", errors.New("it was not sent with the policy")
		}
		return text, nil
	}
}

func readFile(name string) (string, error) {
	file, err := os.Open(name)
	if err != nil {
		return "", withoutPath(err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, MaxBytes+1))
	return string(text), withoutPath(err)
}

func withoutPath(err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		return pathError.Err
	}
	return err
}

var (
	errTooManyFiles = fmt.Errorf("a policy may have at most %d files", MaxFiles)
	errTooLarge     = fmt.Errorf("a policy may have at most %d MiB of text", MaxBytes>>20)
)

// assemble reads main and what it imports. Each file is read once, so imports may form a cycle.
func (p *Policy) assemble(main string, read reader) (*Policy, error) {
	size := 0
	add := func(name string) error {
		if slices.ContainsFunc(p.sources, func(source *syntax.Source) bool { return source.Name == name }) {
			return nil
		}
		if len(p.sources) == MaxFiles {
			return errTooManyFiles
		}
		text, err := read(name)
		if err != nil {
			return err
		}
		if size += len(text); size > MaxBytes {
			return errTooLarge
		}
		if err := checkEncoding(name, text); err != nil {
			return err
		}
		p.sources = append(p.sources, &syntax.Source{Name: name, Text: text})
		return nil
	}
	if err := add(main); err != nil {
		return nil, fmt.Errorf("cannot read the policy %q: %w", p.Path(main), err)
	}
	p.dialect = dialectOf(p.sources[0])
	for i := 0; i < len(p.sources); i++ {
		file, err := p.dialect.parse(p.sources[i])
		if err != nil {
			return nil, p.locate(err)
		}
		p.files = append(p.files, file)
		for _, imported := range file.Imports {
			if path.IsAbs(imported.Path) {
				return nil, p.locate(syntax.Errorf(imported.Pos, "an import cannot have an absolute path").
					WithHint(`write it relative to this file, as in "./tools.dl"`))
			}
			if err := add(resolve(p.sources[i].Name, imported.Path)); err != nil {
				return nil, p.locate(syntax.Errorf(imported.Pos, "cannot import %q: %v", imported.Path, err))
			}
		}
	}
	p.hash = hash(p.sources)
	return p, nil
}

// resolve is the name in the policy of what one file imports.
func resolve(importer, imported string) string {
	if IsModule(imported) {
		return imported
	}
	return path.Join(path.Dir(importer), imported)
}

// locate makes a fault name its file by a path that the user's editor can open.
func (p *Policy) locate(err error) error {
	fault, ok := errors.AsType[*syntax.Error](err)
	if !ok || !slices.Contains(p.sources, fault.Source) {
		return err
	}
	located := *fault
	located.Source = &syntax.Source{Name: p.Path(fault.Source.Name), Text: fault.Source.Text}
	return &located
}

// Name is the name of the main file.
func (p *Policy) Name() string { return p.sources[0].Name }

// Hash identifies the policy: a SHA-256, in hex, of the name and text of every file.
func (p *Policy) Hash() string { return p.hash }

// Sources lists every file, std modules too, with the main one first. The caller must not change them.
func (p *Policy) Sources() []*syntax.Source { return p.sources }

// Files is the parse of each of Sources. The caller must not change them.
func (p *Policy) Files() []*syntax.File { return p.files }

// Texts is what FromSources needs, beside Name, to make this policy again: every file but the std modules.
func (p *Policy) Texts() map[string]string {
	texts := map[string]string{}
	for _, source := range p.sources {
		if !IsModule(source.Name) {
			texts[source.Name] = source.Text
		}
	}
	return texts
}

// Path is where Load found the file of that name. It is the name itself for a std module, and in a
// policy that did not come from the disk.
func (p *Policy) Path(name string) string {
	if p.folder == "" || IsModule(name) {
		return name
	}
	return filepath.Join(p.folder, filepath.FromSlash(name))
}

// IsConstitution reports whether a file of that name holds a constitution rather than Datalog.
func IsConstitution(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(name)))
}
