package stdlib

import (
	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/stdlib/constitution"
)

func parseNative(source *syntax.Source) (*syntax.File, error) {
	if IsConstitution(source.Name) {
		return constitution.Parse(source)
	}
	return syntax.Parse(source)
}
