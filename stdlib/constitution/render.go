package constitution

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/stdlib/detect"
)

const (
	// Each leaf repeats its path, so a long key over many leaves would otherwise cost their product.
	maxPathBytes = 32 << 20

	longestIdentifierValue = 128
)

// FormatToolCall is the text that a constitution's rules are matched against: the tool's name, a
// "path: value" line for each leaf of the arguments, and the identifiers among them as plain words.
func FormatToolCall(tool string, args value.Value) (string, error) {
	var path [128]byte
	r := rendering{text: make([]byte, 0, 64+args.Size())}
	r.text = append(appendCollapsed(append(r.text, "tool: "...), tool), "\narguments:"...)
	r.noteIdentifier(tool)
	if args.Kind() != value.KindObject || len(args.Members()) > 0 {
		r.write(path[:0], args)
	}
	if r.pathBytes > maxPathBytes {
		return "", errors.New("the arguments have too many leaves under too long a key to write out")
	}
	separator := "\nnormalized: "
	for _, phrase := range r.phrases {
		r.text, separator = append(append(r.text, separator...), phrase...), " | "
	}
	return string(r.text), nil
}

type rendering struct {
	text      []byte
	pathBytes int
	phrases   []string        // Distinct, in order of appearance.
	seen      map[string]bool // The phrases, once there are too many to search.
}

func (r *rendering) write(path []byte, v value.Value) {
	if r.pathBytes > maxPathBytes {
		return
	}
	for i, element := range v.Elements() {
		r.write(append(strconv.AppendInt(append(path, '['), int64(i), 10), ']'), element)
	}
	for _, member := range v.Members() {
		r.noteIdentifier(member.Key)
		child := path
		if len(child) > 0 {
			child = append(child, '.')
		}
		r.write(appendCollapsed(child, member.Key), member.Value)
	}
	if len(v.Elements())+len(v.Members()) > 0 {
		return
	}
	r.pathBytes += len(path)
	if r.text = append(r.text, '\n'); len(path) > 0 {
		r.text = append(append(r.text, path...), ": "...)
	}
	if v.Kind() != value.KindString {
		r.text = v.AppendJSON(r.text)
		return
	}
	if r.text = appendCollapsed(r.text, v.Text()); len(v.Text()) <= longestIdentifierValue {
		r.noteIdentifier(v.Text())
	}
}

// noteIdentifier keeps the words of a name in snake_case, kebab-case or camelCase.
func (r *rendering) noteIdentifier(name string) {
	if !strings.ContainsFunc(name, func(c rune) bool { return c < 'a' || c > 'z' }) || strings.ContainsFunc(name, notInIdentifier) {
		return
	}
	var buffer [64]byte
	words := detect.AppendWords(buffer[:0], detect.Normalize(name))
	if !slices.Contains(words, ' ') {
		return
	}
	phrase := string(words)
	const few = 16
	if slices.Contains(r.phrases[:min(few, len(r.phrases))], phrase) || r.seen[phrase] {
		return
	}
	if r.phrases = append(r.phrases, phrase); len(r.phrases) > few {
		if r.seen == nil {
			r.seen = map[string]bool{}
		}
		r.seen[phrase] = true
	}
}

// notInIdentifier lets most characters outside ASCII through, since they may be letters in disguise.
func notInIdentifier(r rune) bool {
	return r < utf8.RuneSelf && r != '_' && r != '-' && r != '.' && r != ':' && !unicode.IsLetter(r) && !unicode.IsDigit(r) && !unicode.IsControl(r) ||
		unicode.IsSpace(r)
}

// appendCollapsed appends text with each run of white space as one space, and none at either end.
func appendCollapsed(dst []byte, text string) []byte {
	start, written := len(dst), 0
	for i := 0; i < len(text); {
		if b := text[i]; b-'!' < 0x7f-'!' || b == ' ' && i > written && i+1 < len(text) && text[i+1]-'!' < 0x7f-'!' {
			i++
			continue
		}
		r, width := utf8.DecodeRuneInString(text[i:])
		if i += width; !unicode.IsSpace(r) && (r < 0x1c || r > 0x1f) { // Python counts those four as white space too.
			continue
		}
		dst, written = append(dst, text[written:i-width]...), i
		if len(dst) > start && dst[len(dst)-1] != ' ' {
			dst = append(dst, ' ')
		}
	}
	if dst = append(dst, text[written:]...); len(dst) > start && dst[len(dst)-1] == ' ' {
		dst = dst[:len(dst)-1]
	}
	return dst
}
