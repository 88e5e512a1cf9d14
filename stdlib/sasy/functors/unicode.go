package functors

import (
	"fmt"
	"strings"
	"unicode"
)

func unicodeFunctors() []functor {
	return []functor{
		test("has_unicode_tags", func(text string) bool { return strings.ContainsFunc(text, isTag) }),
		test("has_deceptive_unicode", func(text string) bool {
			found := survey(text)
			return found.hidesPayload() || found.counts[format] > 0
		}),
		measure("deceptive_unicode_class", unsigned, severity),
		transform("decode_unicode_tags", decodeTags),
		transform("deceptive_unicode_summary", summary),
	}
}

// A class is one way for a character to be unseen, the most dangerous first.
type class int

const (
	tag class = iota
	direction
	selector // A variation selector that carries data, rather than choose a glyph.
	annotation
	format
	blank // Shows nothing and carries nothing.
	visible
)

func isTag(r rune) bool { return r >= 0xe0000 && r <= 0xe007f }

func isBlank(r rune) bool { return classOf(r) == blank }

func classOf(r rune) class {
	switch {
	case r < 0xad:
		return visible
	case isTag(r):
		return tag
	case r >= 0x202a && r <= 0x202e, r >= 0x2066 && r <= 0x2069:
		return direction
	case r >= 0xe0100 && r <= 0xe01ef:
		return selector
	case r >= 0xfff9 && r <= 0xfffb:
		return annotation
	case r >= 0x2060 && r <= 0x2064, strings.ContainsRune("\u00ad\u034f\u180e\u200b\u2028\u2029\ufeff", r):
		return format
	case r == 0x2800, r == 0x110bd, r == 0x110cd:
		return blank
	case unicode.In(r, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point) &&
		!unicode.Is(unicode.Prepended_Concatenation_Mark, r):
		return blank
	}
	return visible
}

// findings are the unseen characters of a text.
type findings struct {
	counts [visible]int
	first  [visible]rune

	formatsTouch bool // Two have nothing visible between them.
	padding      int  // Blanks that are next to another.
}

func survey(text string) (found findings) {
	var selectors, formats, blanks int // Since the last visible character; for blanks, in a row.
	for _, r := range text {
		class := classOf(r)
		if blanks++; class != blank {
			blanks = 0
		} else if blanks > 1 {
			found.padding += 1 + max(3-blanks, 0)
		}
		switch {
		case class == visible:
			selectors, formats = 0, 0
			continue
		case class == format:
			formats++
			found.formatsTouch = found.formatsTouch || formats > 1
		case r >= 0xfe00 && r <= 0xfe0f: // One picks the form of an emoji. More can only be data.
			if selectors++; selectors == 2 {
				found.counts[blank]--
				found.add(selector, r)
			}
			if selectors > 1 {
				class = selector
			}
		}
		found.add(class, r)
	}
	return found
}

func (f *findings) add(class class, r rune) {
	if f.counts[class]++; f.counts[class] == 1 {
		f.first[class] = r
	}
}

func (f *findings) hidesPayload() bool {
	return f.counts[tag]+f.counts[direction]+f.counts[selector]+f.counts[annotation] > 0
}

// severity is 2 for text that can hide a payload, 1 for more unseen characters than prose has, and else 0.
func severity(text string) int {
	const harmlessFormats, harmlessPadding = 4, 256
	switch found := survey(text); {
	case found.hidesPayload():
		return 2
	case found.formatsTouch || found.counts[format] > harmlessFormats || found.padding > harmlessPadding:
		return 1
	}
	return 0
}

// decodeTags is the start of the text that tag characters spell, in printable ASCII.
func decodeTags(text string) string {
	const longest = 120
	decoded := strings.Map(func(r rune) rune {
		switch ascii := r - 0xe0000; {
		case !isTag(r):
			return -1
		case ascii >= ' ' && ascii <= '~':
			return ascii
		}
		return '.'
	}, text)
	return decoded[:min(len(decoded), longest)]
}

// summary describes the unseen characters to a person, in ASCII, and repeats none of them.
func summary(text string) string {
	const longest = 200
	names := [visible]string{"tag", "direction override", "variation selector", "annotation mark", "zero-width character", "invisible blank"}
	found := survey(text)
	var parts []string
	for class, count := range found.counts {
		if count > 0 {
			parts = append(parts, fmt.Sprintf("%d x %s (%U)", count, names[class], found.first[class]))
		}
	}
	if hidden := decodeTags(text); strings.Trim(hidden, ". ") != "" {
		parts[0] += ", spelling: " + hidden
	}
	joined := strings.Join(parts, "; ")
	return joined[:min(len(joined), longest)]
}
