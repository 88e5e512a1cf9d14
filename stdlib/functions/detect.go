package functions

import (
	"strings"

	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/stdlib/detect"
)

func detectFunctions() []schema.Function {
	kinds := func(name string, find func(string) []string, doc string) schema.Function {
		return givingStrings(ofValue(name, anything, value.Arrays, func(v value.Value) value.Value { return stringArray(find(allText(v))) }, doc))
	}
	test := func(name string, found func(string) bool, doc string) schema.Function {
		return ofValue(name, anything, value.Bools, func(v value.Value) value.Value { return value.Bool(found(allText(v))) }, doc)
	}
	return []schema.Function{
		kinds("secrets", detect.Secrets, "secrets(v): the kinds of credential that it appears to hold."),
		test("has_secret", func(text string) bool { return len(detect.Secrets(text)) > 0 }, "has_secret(v): it appears to hold a credential."),
		kinds("personal_data", detect.PersonalData, "personal_data(v): which of ssn, card, iban, email and phone it appears to hold."),
		test("has_invisible", detect.HasInvisible, "has_invisible(v): it has a character that a reader cannot see."),
		test("has_deceptive", detect.Deceptive, "has_deceptive(v): it overrides the direction of text, hides tags, or mixes look-alike scripts in a word."),
		textChange("normalize", detect.Normalize, "normalize(text): the text in NFKC, without invisible characters."),
		textChange("plain_words", func(text string) string { return string(detect.AppendWords(nil, detect.Normalize(text))) },
			`plain_words(text): its words in lower case with single spaces, so that apiKey, api-key and API_KEY are all "api key".`),
	}
}

// allText has a line for each leaf of v. A key comes just before its value, since that is how a
// password is told from any other word.
func allText(v value.Value) string {
	if v.Kind() == value.KindString {
		return v.Text()
	}
	var text strings.Builder
	writeText(&text, v)
	return text.String()
}

func writeText(text *strings.Builder, v value.Value) {
	for _, element := range v.Elements() {
		writeText(text, element)
	}
	for _, member := range v.Members() {
		text.WriteString(member.Key)
		text.WriteString(": ")
		writeText(text, member.Value)
	}
	if v.Kind() == value.KindString || v.Kind() == value.KindNumber {
		text.WriteString(show(v))
	}
	text.WriteString(" |\n") // No detector reads on through this.
}
