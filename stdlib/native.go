package stdlib

import "github.com/forebear-dev/forebear/datalog/syntax"

func parseNative(source *syntax.Source) (*syntax.File, error) {
	return nil, syntax.Errorf(syntax.Pos{Source: source}, "the parser is not built yet")
}
