// Package term writes to terminals. Messages, tool names and reasons come from models and web pages,
// so they pass through Line or Text, which leave nothing in them that a terminal would obey.
package term

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Line makes text safe to print within one line: control characters, line breaks, invisible and
// direction-changing characters and invalid bytes are spelled out, as in \n, \x1b or \u202e.
func Line(text string) string { return spell(text, "", goEscape) }

// Text is Line for text that may span lines: it keeps line feeds and tabs, and reads CRLF as a line feed.
func Text(text string) string {
	return spell(strings.ReplaceAll(text, "\r\n", "\n"), "\n\t", goEscape)
}

// Exact is Line for what a person approves. It also spells out the joiners, selectors, fillers and odd spaces
// that ordinary text needs, since they can make one name look like another.
func Exact(text string) string {
	var out strings.Builder
	for _, r := range Line(text) {
		if r != ' ' && unicode.In(r, unicode.Cf, unicode.Zs, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point) {
			out.WriteString(goEscape(string(r)))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// JSON makes JSON text safe to print without changing its value. Encoders escape only the C0 controls.
func JSON(text string) string { return spell(text, "\n\t", jsonEscape) }

// Clip is Line, cut to at most limit characters and ended with an ellipsis if that left any out. Its
// cost does not depend on the length of the text.
func Clip(text string, limit int) string {
	shown := Line(head(text, limit+1))
	if utf8.RuneCountInString(shown) <= limit {
		return shown
	}
	return head(shown, limit-1) + "…"
}

// Gist is Clip, with each run of white space as one space, so that indented text shows more than its margin.
func Gist(text string, limit int) string {
	return Clip(strings.Join(strings.Fields(head(text, 8*limit)), " "), limit)
}

func head(text string, characters int) string {
	for offset := range text {
		if characters--; characters < 0 {
			return text[:offset]
		}
	}
	return text
}

func spell(text, kept string, escape func(character string) string) string {
	var out strings.Builder
	copied := 0
	for offset := 0; offset < len(text); {
		r, size := utf8.DecodeRuneInString(text[offset:])
		invalid := r == utf8.RuneError && size == 1
		if invalid || hidden(r) && !strings.ContainsRune(kept, r) {
			out.WriteString(text[copied:offset])
			out.WriteString(escape(text[offset : offset+size]))
			copied = offset + size
		}
		offset += size
	}
	if copied == 0 {
		return text
	}
	return out.String() + text[copied:]
}

// hidden spares the two joiners, which Persian, Indic scripts and emoji need and which move nothing.
func hidden(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' || r == 0x7f
	}
	return r != '\u200c' && r != '\u200d' && unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp)
}

func goEscape(character string) string { return strings.Trim(strconv.QuoteToASCII(character), `"`) }

func jsonEscape(character string) (escaped string) {
	for _, unit := range utf16.Encode([]rune(character)) {
		escaped += fmt.Sprintf(`\u%04x`, unit)
	}
	return escaped
}

// Count is a number and its noun: "1 call", "2 calls".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}
