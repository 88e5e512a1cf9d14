// Package detect recognises credentials, personal data and text that is not what it appears to be.
package detect

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

const (
	zeroWidthNonJoiner = '\u200c'
	zeroWidthJoiner    = '\u200d'
	emojiPresentation  = '\ufe0f'
	keycap             = "\u20e3"
)

// invisible reports whether a character shows as nothing: a control other than white space, or one of
// Unicode's default ignorable code points.
func invisible(r rune) bool {
	if r < 0xad {
		return unicode.IsControl(r) && !unicode.IsSpace(r)
	}
	return unicode.In(r, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point) &&
		!unicode.Is(unicode.Prepended_Concatenation_Mark, r)
}

// Plain reports whether text has only printable ASCII and white space, which Normalize leaves alone.
func Plain(text string) bool {
	for i := range len(text) {
		if b := text[i]; b-' ' > '~'-' ' && b-'\t' > '\r'-'\t' {
			return false
		}
	}
	return true
}

// Normalize removes invisible characters and applies NFKC, which turns full-width, circled and styled
// letters into ordinary ones.
func Normalize(text string) string {
	if Plain(text) {
		return text
	}
	return norm.NFKC.String(strings.Map(func(r rune) rune {
		if invisible(r) {
			return -1
		}
		return r
	}, text))
}

// HasInvisible reports whether text has a character that a reader cannot see. The joiners and selectors
// that emoji and some scripts need do not count, one at a time and in their proper place.
func HasInvisible(text string) bool {
	previous := ' '
	for i, r := range text {
		if invisible(r) {
			shapes := r == zeroWidthJoiner || r == zeroWidthNonJoiner || unicode.Is(unicode.Variation_Selector, r)
			follows := previous >= utf8.RuneSelf && !invisible(previous) && !unicode.Is(unicode.Latin, previous)
			inEmoji := previous == emojiPresentation && r == zeroWidthJoiner ||
				r == emojiPresentation && strings.HasPrefix(text[i+utf8.RuneLen(r):], keycap)
			if proper := shapes && follows || inEmoji; !proper {
				return true
			}
		}
		previous = r
	}
	return false
}

// Deceptive reports whether text can read as something it is not: it overrides the direction of
// writing, hides tag characters, or has a word that mixes scripts whose letters look alike.
func Deceptive(text string) bool {
	alike := [...]*unicode.RangeTable{unicode.Latin, unicode.Cyrillic, unicode.Greek, unicode.Armenian, unicode.Cherokee}
	var script *unicode.RangeTable // Of the word so far.
	for _, r := range text {
		switch {
		case r >= '\u202a' && r <= '\u202e', r >= '\u2066' && r <= '\u2069', r >= 0xe0000 && r <= 0xe007f:
			return true
		case unicode.IsLetter(r):
			for _, candidate := range alike {
				if !unicode.Is(candidate, r) || r == 'μ' || r == 'Ω' { // These two are units, as in μs and kΩ.
					continue
				}
				if script != nil && script != candidate {
					return true
				}
				script = candidate
				break
			}
		case !unicode.IsMark(r) && !unicode.IsDigit(r) && !invisible(r):
			script = nil
		}
	}
	return false
}
