package pattern

import (
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// required lists strings of which every match of tree contains at least one, or nil if it finds none.
// With folded set they are for searching text that has been through Fold.
func required(tree *syntax.Regexp, folded bool) []string {
	switch tree.Op {
	case syntax.OpLiteral:
		const longEnough = 16
		runes := tree.Rune[:min(len(tree.Rune), longEnough)]
		switch {
		case slices.Contains(runes, utf8.RuneError): // It also matches any invalid byte.
			return nil
		case folded:
			return []string{string(Fold(string(runes)))}
		case tree.Flags&syntax.FoldCase == 0:
			return []string{string(runes)}
		}
	case syntax.OpCapture, syntax.OpPlus:
		return required(tree.Sub[0], folded)
	case syntax.OpRepeat:
		if tree.Min > 0 {
			return required(tree.Sub[0], folded)
		}
	case syntax.OpConcat:
		var best []string
		for _, sub := range tree.Sub {
			if literals := required(sub, folded); shortest(literals) > shortest(best) {
				best = literals
			}
		}
		return best
	case syntax.OpAlternate:
		var all []string
		for _, sub := range tree.Sub {
			literals := required(sub, folded)
			if literals == nil {
				return nil
			}
			all = append(all, literals...)
		}
		return all
	default:
	}
	return nil
}

func shortest(literals []string) int {
	if len(literals) == 0 {
		return 0
	}
	return len(slices.MinFunc(literals, func(a, b string) int { return len(a) - len(b) }))
}
