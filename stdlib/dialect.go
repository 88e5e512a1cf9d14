package stdlib

import (
	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/stdlib/constitution"
	"github.com/forebear-dev/forebear/stdlib/functions"
	"github.com/forebear-dev/forebear/stdlib/sasy"
	"github.com/forebear-dev/forebear/stdlib/vocabulary"
)

// A dialect is one way to write a policy. The main file settles it for all the others.
type dialect struct {
	// parse reads one file. The loader then follows the Imports of the result.
	parse func(*syntax.Source) (*syntax.File, error)
	// lower gives the files to compile and their prelude. It must not change the trees that it is given.
	lower func([]*syntax.File) ([]*syntax.File, *schema.Prelude, error)
	// parseGoal reads a question in the dialect's own syntax. It is nil for the native dialect.
	parseGoal func([]*syntax.File, *syntax.Source) (syntax.Cond, error)
}

func dialectOf(main *syntax.Source) dialect {
	if !IsConstitution(main.Name) && sasy.IsPolicy(main.Text) {
		return dialect{parse: sasy.Parse, lower: sasy.Lower, parseGoal: sasy.ParseGoal}
	}
	return dialect{parse: parseNative, lower: lowerNative}
}

// IsSASY reports whether the policy is written for SASY.
func (p *Policy) IsSASY() bool { return p.dialect.parseGoal != nil }

// ParseGoal reads a question about the policy. One about a SASY policy may be in either dialect.
func (p *Policy) ParseGoal(source *syntax.Source) (syntax.Cond, error) {
	if !p.IsSASY() {
		return syntax.ParseGoal(source)
	}
	return p.dialect.parseGoal(p.files, source)
}

func parseNative(source *syntax.Source) (*syntax.File, error) {
	if IsConstitution(source.Name) {
		return constitution.Parse(source)
	}
	return syntax.Parse(source)
}

func lowerNative(files []*syntax.File) ([]*syntax.File, *schema.Prelude, error) {
	return files, vocabulary.Prelude(functions.All()), nil
}
