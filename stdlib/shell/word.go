package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/pattern"
	"mvdan.cc/sh/v3/syntax"

	regex "github.com/forebear-dev/forebear/stdlib/pattern"
)

// Gap stands in a Word's text for each part that is known only when the command runs.
const Gap = "$?"

// A Word is one argument, with its quotes removed.
type Word struct {
	Text        string // File patterns are left as written, and $HOME is written "~".
	Computed    bool   // It has a Gap.
	Splits      bool   // A Gap is unquoted, so it may become any number of arguments.
	Glob        bool   // It is a file pattern.
	Substituted bool   // A Gap is the output of another command.
}

var anyWords = Word{Text: Gap, Computed: true, Splits: true}

// Known reports whether the program will get exactly Text.
func (w Word) Known() bool { return !w.Computed && !w.Glob }

// words gives the arguments that some words become, with braces expanded.
func (a *analysis) words(nodes ...*syntax.Word) []Word {
	words := make([]Word, 0, len(nodes))
	for _, node := range nodes {
		if slices.ContainsFunc(node.Parts, opensBrace) {
			words = a.appendExpansions(words, node)
		} else {
			words = append(words, a.word(node))
		}
	}
	return words
}

func opensBrace(part syntax.WordPart) bool {
	literal, ok := part.(*syntax.Lit)
	return ok && strings.Contains(literal.Value, "{")
}

func (a *analysis) appendExpansions(words []Word, node *syntax.Word) []Word {
	const longestWord, mostExpansions = 512, 128
	length, start := int(node.End().Offset()-node.Pos().Offset()), len(words)
	if length > longestWord || a.budget < length {
		return append(words, anyWords)
	}
	split := &syntax.Word{Parts: slices.Clone(node.Parts)} // The walk has yet to visit node itself.
	syntax.SplitBraces(split)
	for expansion, err := range expand.BracesSeq(nil, split) {
		if err != nil || len(words)-start == mostExpansions || a.budget < length {
			return append(words, anyWords)
		}
		a.budget -= length
		if word := a.word(expansion); word.Text != "" { // A shell drops the empty ones.
			words = append(words, word)
		}
	}
	return words
}

func (a *analysis) word(node *syntax.Word) Word {
	if len(node.Parts) == 1 {
		if literal, ok := node.Parts[0].(*syntax.Lit); ok && !strings.ContainsAny(literal.Value, `\*?[`) {
			return Word{Text: literal.Value}
		}
	}
	builder := wordBuilder{homeIsSet: a.homeIsSet}
	builder.add(node.Parts, false)
	builder.Text = builder.text.String()
	builder.Glob = builder.Glob || pattern.HasMeta(builder.unquoted.String(), 0)
	return builder.Word
}

type wordBuilder struct {
	Word
	text, unquoted strings.Builder
	homeIsSet      bool
}

func (b *wordBuilder) add(parts []syntax.WordPart, quoted bool) {
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			if !quoted {
				b.unquoted.WriteString(part.Value)
			}
			b.text.WriteString(unescape(part.Value, quoted))
		case *syntax.SglQuoted:
			b.addSingleQuoted(part)
		case *syntax.DblQuoted:
			b.add(part.Parts, true)
		case *syntax.ExtGlob:
			b.Glob = true
			b.text.WriteString("*")
		case *syntax.ParamExp:
			b.addParameter(part, quoted)
		case *syntax.CmdSubst:
			b.Substituted = true
			b.addGap(!quoted)
		case *syntax.ProcSubst:
			b.Substituted = true
			b.addGap(false)
		default:
			b.addGap(!quoted)
		}
	}
}

func (b *wordBuilder) addGap(splits bool) {
	b.Computed, b.Splits = true, b.Splits || splits
	b.text.WriteString(Gap)
}

func (b *wordBuilder) addParameter(p *syntax.ParamExp, quoted bool) {
	plain := p.Param != nil && !p.Excl && !p.Length && p.Index == nil && p.Slice == nil && p.Repl == nil && p.Exp == nil
	if plain && p.Param.Value == "HOME" && !b.homeIsSet && b.text.Len() == 0 {
		b.text.WriteString("~")
		return
	}
	// Even in quotes, "$@" and "${list[@]}" are several words, and so may be the default in "${x:-$@}".
	b.addGap(!quoted || p.Param == nil || p.Param.Value == "@" || p.Index != nil || p.Excl ||
		p.Exp != nil && p.Exp.Word != nil && p.Exp.Word.Lit() == "")
}

func (b *wordBuilder) addSingleQuoted(part *syntax.SglQuoted) {
	if !part.Dollar {
		b.text.WriteString(part.Value)
		return
	}
	text, _, err := expand.Format(&expand.Config{}, part.Value, nil)
	if err != nil || strings.Contains(text, "\x00") || strings.Contains(part.Value, `\c`) || strings.Contains(part.Value, `\x{`) {
		b.addGap(false)
		return
	}
	b.text.WriteString(text)
}

func unescape(text string, quoted bool) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	plain := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) && (!quoted || strings.IndexByte("$`\"\\", text[i+1]) >= 0) {
			i++
		}
		plain = append(plain, text[i])
	}
	return string(plain)
}

// program is the name of the program that a word runs. Only its last segment needs to be known.
func (w Word) program() (name string, known bool) {
	name = w.Text[strings.LastIndexByte(w.Text, '/')+1:]
	known = !w.Splits && !w.Glob && (!w.Computed || !strings.Contains(name, Gap))
	name = strings.TrimPrefix(name, "=") // In zsh, =rm is the path of rm.
	return strings.TrimSuffix(strings.ToLower(name), ".exe"), known
}

var substitutionInSubscript = regex.Lazy("\\w\\[[^\\]\\n]*(?:\\$\\(|`)")

// runsInSubscript finds text such as 'a[$(cmd)]', which Bash runs wherever it expects a number or a name.
func runsInSubscript(node *syntax.Word) bool {
	if !slices.ContainsFunc(node.Parts, hasQuotedSubstitution) {
		return false
	}
	var b wordBuilder
	b.add(node.Parts, false)
	return substitutionInSubscript().Match(b.text.String())
}

func hasQuotedSubstitution(part syntax.WordPart) bool {
	switch part := part.(type) {
	case *syntax.Lit:
		return strings.ContainsAny(part.Value, "$`")
	case *syntax.SglQuoted:
		return part.Dollar || strings.ContainsAny(part.Value, "$`")
	case *syntax.DblQuoted:
		return slices.ContainsFunc(part.Parts, hasQuotedSubstitution)
	}
	return false
}
