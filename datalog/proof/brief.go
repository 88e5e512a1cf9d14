package proof

import (
	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/datalog/value"
)

// maxListLength is the longest list, in bytes, that Brief writes out.
const maxListLength = 150

// Brief is the text of a condition or an expression, with […] for each long list.
func Brief(node syntax.Node) string { return syntax.Print(withoutLongLists(node)) }

func withoutLongLists(node syntax.Node) syntax.Node {
	_, isList := node.(*syntax.Array)
	if constant, ok := node.(*syntax.Const); ok {
		isList = constant.Value.Kind() == value.KindArray
	}
	if isList && len(syntax.Print(node)) > maxListLength {
		return &syntax.Var{Name: "[…]"}
	}
	return syntax.Rebuild(node, withoutLongLists)
}
