package stdlib

import (
	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/stdlib/functions"
	"github.com/forebear-dev/forebear/stdlib/vocabulary"
)

// A dialect is one way to write a policy. The main file settles it for all the others.
type dialect struct {
	// parse reads one file. The loader then follows the Imports of the result.
	parse func(*syntax.Source) (*syntax.File, error)
	// lower gives the files to compile and their prelude. It must not change the trees that it is given.
	lower func([]*syntax.File) ([]*syntax.File, *schema.Prelude, error)
}

func dialectOf(main *syntax.Source) dialect {
	return dialect{parse: parseNative, lower: lowerNative}
}

func lowerNative(files []*syntax.File) ([]*syntax.File, *schema.Prelude, error) {
	return files, vocabulary.Prelude(functions.All()), nil
}
