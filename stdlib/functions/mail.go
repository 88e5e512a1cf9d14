package functions

import (
	"net/mail"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/value"
)

func mailFunctions() []schema.Function {
	return []schema.Function{
		givingStrings(ofValue("addresses", value.Absents|value.Nulls|value.Strings|value.Arrays, value.Arrays, addresses,
			"addresses(v): every mail address in a string or an array of strings, bare and in lower case.")),
		ofText("mail_domain", value.Strings, func(text string) value.Value {
			if found, ok := appendAddresses(nil, text); ok && len(found) == 1 {
				if domain, _, ok := canonicalHost(found[0][strings.IndexByte(found[0], '@')+1:]); ok {
					return value.String(domain)
				}
			}
			return value.Unknown("the text is not one mail address")
		}, "mail_domain(address): the domain of one address, in lower-case ASCII."),
	}
}

func addresses(v value.Value) value.Value {
	lists := v.Elements()
	if v.Kind() == value.KindString {
		lists = []value.Value{v}
	}
	var found []string
	for _, list := range lists {
		if list.Kind() != value.KindString {
			return value.Unknown("an element is " + list.Kind().String() + ", not a string")
		}
		var ok bool
		if found, ok = appendAddresses(found, list.Text()); !ok {
			return value.Unknown("the text is not a list of mail addresses")
		}
	}
	return stringArray(found)
}

func appendAddresses(found []string, list string) ([]string, bool) {
	if isBareAddress(list) {
		return append(found, strings.ToLower(list)), true
	}
	if !strings.Contains(list, ":") { // Outside a group, a semicolon separates as mail programs let it.
		list = strings.ReplaceAll(list, ";", ",")
	}
	if strings.Trim(list, ", \t\r\n") == "" {
		return found, true
	}
	parsed, err := mail.ParseAddressList(strings.TrimSpace(list))
	for _, address := range parsed {
		if strings.Count(address.Address, "@") != 1 { // "a@b"@c, which some servers pass on to a@b.
			return nil, false
		}
		if strings.Contains(address.Address, "=?") { // An encoded word, which some mail libraries decode into another address.
			return nil, false
		}
		found = append(found, lowerAddress(address.Address))
	}
	return found, err == nil
}

// isBareAddress picks out the usual case, which package mail would give back as it is.
func isBareAddress(text string) bool {
	local, domain, _ := strings.Cut(text, "@")
	plain := func(part string) bool {
		return part != "" && part[0] != '.' && part[len(part)-1] != '.' && !strings.Contains(part, "..") &&
			!strings.ContainsFunc(part, func(r rune) bool { return notInHost(r) && r != '+' && (r < 'A' || r > 'Z') })
	}
	return plain(local) && plain(domain)
}

// lowerAddress leaves alone the letters, such as İ, whose lower case would spell another, ASCII, address.
func lowerAddress(address string) string {
	return strings.Map(func(r rune) rune {
		if lower := unicode.ToLower(r); r < utf8.RuneSelf || lower >= utf8.RuneSelf {
			return lower
		}
		return r
	}, address)
}
