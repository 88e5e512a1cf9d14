package monitor

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"

	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/stdlib"
)

// A Policy is a compiled policy with its config. It is immutable and safe for concurrent use.
type Policy struct {
	*stdlib.Program
	options stdlib.Options
	hash    string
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
	return &Policy{Program: program, options: options, hash: policyHash(source, options.Config)}, nil
}

func policyHash(source *stdlib.Policy, config map[string]value.Value) string {
	if len(config) == 0 {
		return source.Hash()
	}
	sum := sha256.Sum256(object(config).AppendJSON([]byte(source.Hash())))
	return hex.EncodeToString(sum[:])
}

func object(fields map[string]value.Value) value.Value {
	members := make([]value.Member, 0, len(fields))
	for key, field := range fields {
		members = append(members, value.Member{Key: key, Value: field})
	}
	return value.Object(members...)
}

// Hash identifies the policy's files and config. With no config it is the hash of the files.
func (p *Policy) Hash() string { return p.hash }

// Source is the policy's files.
func (p *Policy) Source() *stdlib.Policy { return p.Policy }

// Config is the policy's config. The caller must not change it.
func (p *Policy) Config() map[string]value.Value { return p.options.Config }
