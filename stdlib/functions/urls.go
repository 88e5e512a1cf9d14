package functions

import (
	"net/url"
	"path"
	"strconv"
	"strings"
	"unicode"

	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/value"
)

func urlFunctions() []schema.Function {
	return []schema.Function{
		ofURL("url_host", value.Strings, func(u parsedURL) value.Value { return value.String(u.host) },
			"url_host(url): the host that a client would connect to, in lower-case ASCII."),
		ofURL("url_scheme", value.Strings, func(u parsedURL) value.Value { return value.String(u.Scheme) },
			"url_scheme(url): its scheme, in lower case."),
		ofURL("url_port", value.Numbers, urlPort, "url_port(url): its port, or its scheme's usual one."),
		ofURL("url_path", value.Strings, urlPath, "url_path(url): its path, decoded, without . and .. segments."),
		ofURL("url_query", value.Objects, urlQuery, "url_query(url): an object with the array of values of each parameter."),
		givingStrings(ofValue("urls", anything, value.Arrays, urls, "urls(v): every scheme://… in its strings.")),
	}
}

type parsedURL struct {
	*url.URL        // Of the scheme and the authority alone, so that a stray % later on cannot hide the host.
	host     string // Canonical.
	rest     string // The path and the query, as written.
}

func ofURL(name string, result value.Kinds, part func(parsedURL) value.Value, doc string) schema.Function {
	return ofText(name, result, func(text string) value.Value {
		u, ok := parseURL(text)
		if !ok {
			return value.Unknown("the text is not an absolute URL that all clients read alike")
		}
		return part(u)
	}, doc)
}

// parseURL refuses what clients disagree on: a backslash, white space or a second @ in the authority.
func parseURL(text string) (u parsedURL, ok bool) {
	text, _, _ = strings.Cut(text, "#")
	scheme, after, _ := strings.Cut(text, "://")
	end := strings.IndexAny(after, "/?")
	if end < 0 {
		end = len(after)
	}
	var err error
	if u.URL, err = url.Parse(text[:min(len(text), len(scheme)+len("://")+end)]); err != nil {
		return u, false
	}
	if len(u.Scheme) != len(scheme) || scheme == "" || strings.Count(after[:end], "@") > 1 {
		return u, false
	}
	u.rest = after[end:]
	u.host, _, ok = canonicalHost(u.Hostname())
	return u, ok && (u.Host[0] == '[') == strings.Contains(u.Hostname(), ":")
}

func urlPort(u parsedURL) value.Value {
	if port, err := strconv.ParseUint(u.Port(), 10, 16); err == nil {
		return value.Int(int64(port))
	}
	if port := map[string]int64{"http": 80, "ws": 80, "https": 443, "wss": 443, "ftp": 21, "ssh": 22}[u.Scheme]; port != 0 && u.Port() == "" {
		return value.Int(port)
	}
	return value.Unknown("the URL's port is out of range, or its scheme has no usual one")
}

func urlPath(u parsedURL) value.Value {
	written, _, _ := strings.Cut(u.rest, "?")
	decoded, err := url.PathUnescape(written)
	// Servers disagree on whether an encoded slash, a backslash or "..;" ends a segment, and on "//..".
	uneven := strings.Count(decoded, "/") != strings.Count(written, "/") || strings.Contains(decoded, "//") || strings.Contains(decoded, "..;")
	if err != nil || uneven && strings.Contains(decoded, "..") || strings.ContainsFunc(decoded, func(r rune) bool { return r == '\\' || r < ' ' }) {
		return value.Unknown("servers read the URL's path in different ways")
	}
	cleaned := path.Clean("/" + decoded)
	if strings.HasSuffix(decoded, "/") && cleaned != "/" {
		cleaned += "/"
	}
	return value.String(cleaned)
}

func urlQuery(u parsedURL) value.Value {
	_, query, _ := strings.Cut(u.rest, "?")
	parameters, err := url.ParseQuery(query)
	if err != nil {
		return value.Unknown("the URL's query is malformed or too long")
	}
	members := make([]value.Member, 0, len(parameters))
	for name, values := range parameters {
		members = append(members, value.Member{Key: name, Value: stringArray(values)})
	}
	return value.Object(members...)
}

func urls(v value.Value) value.Value {
	var found []string
	for nested := range v.Walk() {
		for word := range strings.FieldsFuncSeq(nested.Text(), func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("<>\"`", r) }) {
			found = appendURLs(found, word)
		}
	}
	return distinct(found)
}

// appendURLs cuts a word where each scheme begins, so that [https://a](https://b) gives both.
func appendURLs(found []string, word string) []string {
	for end := len(word); ; {
		mark := strings.LastIndex(word[:end], "://")
		if mark < 0 {
			return found
		}
		start := len(strings.TrimRightFunc(word[:mark], func(r rune) bool {
			return r < unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r) || r == '+')
		}))
		if link := strings.TrimRight(word[start:end], `.,;:!?'()[]{}*`); start < mark && len(link) > mark-start+len("://") {
			if strings.Count(link, "[") > strings.Count(link, "]") && strings.HasPrefix(word[start+len(link):], "]") {
				link += "]"
			}
			found = append(found, link)
		}
		end = start
	}
}
