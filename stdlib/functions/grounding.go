package functions

import (
	"slices"
	"strings"
	"unicode"

	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/stdlib/detect"
)

// The two sides of "where did this value come from?". They spell a value alike, so that a join on their
// elements matches whole values and is a hash lookup.
func groundingFunctions() []schema.Function {
	return []schema.Function{
		givingStrings(ofValue("values_used", anything, value.Arrays, valuesUsed,
			"values_used(argument): each leaf as one string, or as several if it is a list of mail addresses.")),
		givingStrings(ofValue("values_given", anything, value.Arrays, func(v value.Value) value.Value { return distinct(valuesGiven(v)) },
			"values_given(content): each leaf, and each whole word or quoted phrase in it.")),
		{
			Name: "values_given", Params: params{anything, anything}, Result: value.Arrays, Elements: value.Strings, Call: valuesGivenExcept,
			Doc: "values_given(content, question): the same, less the values that the question gave.",
		},
	}
}

// longestValue keeps whole documents out of an index. It is above the length of real URLs.
const longestValue = 2048

func canonical(text string) string {
	if isBareAddress(text) {
		return strings.ToLower(text)
	}
	if length := detect.IBANPrefix(text); length > 0 && length == len(text) {
		return strings.ReplaceAll(text, " ", "")
	}
	return text
}

func valuesUsed(argument value.Value) value.Value {
	var used []string
	for leaf := range argument.Walk() {
		for _, member := range leaf.Members() { // A key that is not a field's name is data, as in {"a@b.example": "to"}.
			if strings.ContainsFunc(member.Key, func(r rune) bool { return r != '_' && !unicode.IsLetter(r) }) {
				used = append(used, canonical(member.Key))
			}
		}
		switch text := strings.TrimSpace(leaf.Text()); {
		case leaf.Kind() == value.KindNumber, leaf.Kind() == value.KindBool:
			used = append(used, leaf.String())
		case text == "":
		case strings.Contains(text, "@") && !strings.Contains(text, "/"):
			if found, ok := appendAddresses(nil, text); ok && len(found) > 0 {
				used = append(used, found...)
				break
			}
			fallthrough
		default:
			used = append(used, canonical(text))
		}
	}
	return distinct(used)
}

func valuesGiven(content value.Value) []string {
	var given []string
	add := func(text string) {
		if text != "" && len(text) <= longestValue {
			given = append(given, canonical(text))
		}
	}
	for leaf := range content.Walk() {
		if leaf.Kind() == value.KindNumber || leaf.Kind() == value.KindBool {
			add(leaf.String())
		}
		add(strings.TrimSpace(leaf.Text()))
		eachWord(leaf.Text(), add)
		for _, quotes := range [...][2]string{{`"`, `"`}, {"`", "`"}, {"“", "”"}} {
			for _, rest, open := strings.Cut(leaf.Text(), quotes[0]); open; _, rest, open = strings.Cut(rest, quotes[0]) {
				var phrase string
				if phrase, rest, open = strings.Cut(rest, quotes[1]); open {
					add(strings.TrimSpace(phrase))
				}
			}
		}
	}
	return given
}

func separates(r rune) bool {
	return unicode.IsSpace(r) || strings.ContainsRune("<>()[]{}\"`|;“”«»，。；：、（）", r)
}

// eachWord never cuts inside an address, a URL, a number such as 1,000 or an IBAN written in groups.
func eachWord(text string, add func(string)) {
	for text = strings.TrimLeftFunc(text, separates); text != ""; text = strings.TrimLeftFunc(text, separates) {
		end := detect.IBANPrefix(text)
		if end == 0 || !strings.Contains(text[:end], " ") {
			if end = strings.IndexFunc(text, separates); end < 0 {
				end = len(text)
			}
		}
		word := strings.TrimRight(strings.TrimLeft(text[:end], "'‘*,"), ".,:!?'’*")
		text = text[end:]
		if add(word); strings.Contains(word, "://") {
			continue
		}
		if strings.Contains(word, "@") {
			for address := range strings.SplitSeq(strings.TrimPrefix(word, "mailto:"), ",") {
				add(address)
			}
		} else if bare := strings.TrimLeft(word, "#$€£"); bare != word {
			add(bare)
		}
	}
}

func valuesGivenExcept(args []value.Value) value.Value {
	echoes := map[string]bool{}
	for _, text := range valuesGiven(args[1]) {
		echoes[strings.ToLower(text)] = true
	}
	return distinct(slices.DeleteFunc(valuesGiven(args[0]), func(text string) bool { return echoes[strings.ToLower(text)] }))
}
