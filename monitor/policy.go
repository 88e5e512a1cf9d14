package monitor

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strconv"

	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/stdlib"
)

// A Policy is a compiled policy with its config. It is immutable and safe for concurrent use.
type Policy struct {
	*stdlib.Program
	options stdlib.Options
	hash    string

	// The producer of each source's rows, by its index in the prelude.
	nodeRows    []nodeRows
	requestRows []requestRows

	readsLedger bool // A verdict depends on the grants.
	namesLedger bool // Some rule does, though perhaps only one that a query would reach.
}

// LoadPolicy reads and compiles a policy file, with no config.
func LoadPolicy(path string) (*Policy, error) {
	source, err := stdlib.Load(path)
	if err != nil {
		return nil, err
	}
	return Compile(source, stdlib.Options{})
}

// ParsePolicy compiles the text of one policy file, with no config.
func ParsePolicy(name, text string) (*Policy, error) {
	source, err := stdlib.FromText(name, text)
	if err != nil {
		return nil, err
	}
	return Compile(source, stdlib.Options{})
}

// Compile binds a policy to its config. A fault in it is a *syntax.Error.
func Compile(source *stdlib.Policy, options stdlib.Options) (*Policy, error) {
	options.Config = maps.Clone(options.Config)
	program, err := source.Compile(options)
	if err != nil {
		return nil, err
	}
	p := &Policy{Program: program, options: options, hash: policyHash(source, options)}
	for _, source := range program.Prelude.Sources {
		p.nodeRows = append(p.nodeRows, nodeSources[source.Name])
		p.requestRows = append(p.requestRows, requestSources[source.Name])
		p.readsLedger = p.readsLedger || source.Scope == schema.Ledger && program.Reads(source.Name)
	}
	for _, file := range program.Files {
		for _, rule := range file.Rules {
			p.namesLedger = p.namesLedger || rule.Body != nil && p.mentionsLedger(rule.Body)
		}
	}
	return p, nil
}

func (p *Policy) mentionsLedger(cond syntax.Cond) (found bool) {
	syntax.Walk(cond, func(node syntax.Node) bool {
		if atom, ok := node.(*syntax.Atom); ok {
			found = found || slices.ContainsFunc(p.Prelude.Sources, func(source schema.Source) bool {
				return source.Scope == schema.Ledger && source.Name == atom.Name
			})
		}
		return !found
	})
	return found
}

func policyHash(source *stdlib.Policy, options stdlib.Options) string {
	if len(options.Config) == 0 && options.Budget == 0 {
		return source.Hash()
	}
	sum := sha256.Sum256(value.ObjectOf(options.Config).AppendJSON([]byte(source.Hash() + strconv.Itoa(options.Budget))))
	return hex.EncodeToString(sum[:])
}

// Hash identifies the policy's files, config and budget. With only files it is their hash, and for a nil
// policy it is empty.
func (p *Policy) Hash() string {
	if p == nil {
		return ""
	}
	return p.hash
}

// Source is the policy's files.
func (p *Policy) Source() *stdlib.Policy { return p.Policy }

// Config is the policy's config. The caller must not change it.
func (p *Policy) Config() map[string]value.Value { return p.options.Config }

// size estimates the memory that the compiled policy takes.
func (p *Policy) size() int {
	const empty, perSourceByte = 16 << 10, 40
	size := empty + value.ObjectOf(p.options.Config).Size()
	for _, source := range p.Source().Sources() {
		size += perSourceByte * len(source.Text)
	}
	return size
}
