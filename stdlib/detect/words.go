package detect

import (
	"unicode"
	"unicode/utf8"
)

// AppendWords appends the words of text in lower case, with one space between them. Words end at anything
// but a letter, mark or digit, and where the case changes as in dryRun or HTTPServer.
func AppendWords(dst []byte, text string) []byte {
	start, previous := len(dst), ' '
	for i, r := range text {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) && (r < utf8.RuneSelf || !unicode.IsMark(r)) {
			previous = ' '
			continue
		}
		begins := previous == ' '
		if !begins && unicode.IsUpper(r) {
			next, _ := utf8.DecodeRuneInString(text[i+utf8.RuneLen(r):])
			begins = !unicode.IsUpper(previous) || unicode.IsLower(next)
		}
		if begins && len(dst) > start {
			dst = append(dst, ' ')
		}
		dst, previous = utf8.AppendRune(dst, unicode.ToLower(r)), r
	}
	return dst
}
