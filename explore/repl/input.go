package repl

import (
	"errors"
	"strconv"
	"strings"
	"unicode"
)

// A draft is what has been typed of one statement.
type draft struct {
	code  string // With the insides of strings and comments taken out.
	plain string // On one line and with no comments, for the history.
	open  bool   // It stops inside brackets, a raw string or a comment.
}

// scan knows just enough of the dialect to tell whether a statement has ended. The parser judges the rest.
func scan(text string) (d draft) {
	var code, plain strings.Builder
	depth := 0
	for text != "" {
		length, closed := tokenLength(text)
		token := text[:length]
		text, d.open = text[length:], !closed
		switch {
		case strings.HasPrefix(token, "//") || strings.HasPrefix(token, "/*") || token == "\n":
			token = " "
			code.WriteString(token)
		case token[0] == '"' || token[0] == '`':
			code.WriteString(`""`)
		default:
			depth += strings.Count("([{", token) - strings.Count(")]}", token)
			code.WriteString(token)
		}
		plain.WriteString(token)
	}
	return draft{strings.TrimSpace(code.String()), strings.TrimSpace(plain.String()), d.open || depth > 0}
}

// tokenLength measures the string or comment that text begins with, or else one byte.
func tokenLength(text string) (length int, closed bool) {
	for _, marks := range [][2]string{{"`", "`"}, {"/*", "*/"}, {"//", "\n"}} {
		if rest, found := strings.CutPrefix(text, marks[0]); found {
			_, after, closed := strings.Cut(rest, marks[1])
			return len(text) - len(after), closed || marks[1] == "\n"
		}
	}
	if text[0] != '"' {
		return 1, true
	}
	for length = 1; length < len(text) && text[length] != '\n'; length++ {
		switch text[length] {
		case '\\':
			length++
		case '"':
			return length + 1, true
		}
	}
	return min(length, len(text)), true
}

func (d draft) isCommand() bool { return strings.HasPrefix(d.code, ":") }

// isDefinition is true of rules, declarations and imports. A bare fact reads as a query, and needs :define.
func (d draft) isDefinition() bool {
	return strings.Contains(d.code, ":-") || strings.HasPrefix(d.code, ".decl") || strings.HasPrefix(d.code, `import ""`)
}

func (d draft) unfinished() bool {
	if d.isCommand() && !takesCode(d.code) {
		return false
	}
	return d.open || strings.HasSuffix(d.code, ",") || strings.HasSuffix(d.code, ";") ||
		strings.Contains(d.code, ":-") && !strings.HasSuffix(d.code, ".")
}

// cutWord takes the first word off a command's text. A word with spaces or odd characters is in double quotes.
func cutWord(text string) (word, rest string, err error) {
	text = strings.TrimSpace(text)
	if strings.HasPrefix(text, `"`) {
		quoted, err := strconv.QuotedPrefix(text)
		if err != nil {
			return "", "", errors.New("a quoted word is not closed, or has a bad escape")
		}
		word, err = strconv.Unquote(quoted)
		return word, strings.TrimSpace(text[len(quoted):]), err
	}
	if end := strings.IndexFunc(text, unicode.IsSpace); end >= 0 {
		return text[:end], strings.TrimSpace(text[end:]), nil
	}
	return text, "", nil
}

func splitWords(text string) (words []string, err error) {
	for text = strings.TrimSpace(text); text != "" && err == nil; {
		var word string
		word, text, err = cutWord(text)
		words = append(words, word)
	}
	return words, err
}

// quoteWord writes a word so that cutWord reads it back, and so that it is safe to show.
func quoteWord(word string) string {
	if quoted := strconv.Quote(word); word == "" || strings.Contains(word, " ") || quoted[1:len(quoted)-1] != word {
		return quoted
	}
	return word
}
