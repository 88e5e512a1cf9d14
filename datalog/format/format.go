// Package format lays out policy text in one style.
//
// It works on tokens and not on the tree, so every comment stays where it was and every literal keeps its
// spelling. Like gofmt it settles spaces and indentation, and leaves line breaks to the author, except
// that each rule starts a line and a line that is too long is broken between conditions.
package format

import (
	"fmt"
	"slices"
	"strings"

	"github.com/forebear-dev/forebear/datalog/syntax"
)

// Source is the formatted text of a policy file. A fault in the file is a *syntax.Error.
func Source(source *syntax.Source) (string, error) {
	file, err := syntax.Parse(source)
	if err != nil {
		return "", err
	}
	tokens, err := syntax.Tokens(source)
	if err != nil {
		return "", err
	}
	text := render(layOut(wordsOf(tokens, file)))

	// The result is written over the user's file, so it must be proved to say the same.
	again, err := syntax.Parse(&syntax.Source{Name: source.Name, Text: text})
	if err != nil || !slices.Equal(meaning(file), meaning(again)) {
		return "", fmt.Errorf("%s: formatting would change what the file says, so it is left as it is", source.Name)
	}
	return text, nil
}

// meaning is everything in a file but its layout.
func meaning(file *syntax.File) (parts []string) {
	for _, imported := range file.Imports {
		parts = append(parts, imported.Path)
	}
	for _, decl := range file.Decls {
		parts = append(parts, decl.Name)
		for _, column := range decl.Columns {
			parts = append(parts, column.Name, column.Type)
		}
	}
	for _, rule := range file.Rules {
		parts = append(parts, syntax.Print(rule))
	}
	for _, comment := range file.Comments {
		parts = append(parts, strings.Fields(comment.Text)...)
	}
	return parts
}
