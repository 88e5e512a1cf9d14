package functors

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/net/publicsuffix"

	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/stdlib/functions"
)

func urlFunctors() []functor {
	native := functions.All()
	host := native[slices.IndexFunc(native, func(f schema.Function) bool { return f.Name == "url_host" })].Call
	return []functor{
		onText("url_host", 1, symbol, func(args arguments) value.Value {
			switch url := args[0].Text(); {
			case url == "" || url[0] == '/' && !strings.HasPrefix(url, "//"):
				return value.String("")
			case !strings.Contains(url, "://"):
				return host(arguments{value.String("https://" + strings.TrimPrefix(url, "//"))})
			}
			return host(args)
		}),
		transform("registrable_domain", registrableDomain),
		measure("count_urls", unsigned, countTargets),
	}
}

// hostIn is the host that text starts with, without user, port or final dot.
func hostIn(text string) string {
	if end := strings.IndexAny(text, "/?#"); end >= 0 {
		text = text[:end]
	}
	host, _, _ := strings.Cut(text[strings.LastIndex(text, "@")+1:], ":")
	return strings.TrimRight(lowerASCII(host), ".")
}

// registrableDomain is the domain of the first URL in text, which is often a whole command line.
func registrableDomain(text string) string {
	if _, rest, found := strings.Cut(text, "://"); found {
		text = rest
	}
	if end := strings.IndexAny(text, "/ \t\r\n\"'|&;,)"); end >= 0 {
		text = text[:end]
	}
	host := hostIn(text)
	if strings.ContainsAny(text, "\\$`{[") {
		return "" // Which host is reached depends on who reads it.
	}
	if _, err := netip.ParseAddr(host); err == nil {
		return host
	}
	// Of the suffixes that private owners have listed, SASY knows four.
	suffix, official := publicsuffix.PublicSuffix(host)
	for !official && strings.Contains(suffix, ".") && !slices.Contains([]string{"github.io", "gitlab.io", "pages.dev", "web.app"}, suffix) {
		suffix, official = publicsuffix.PublicSuffix(suffix[strings.Index(suffix, ".")+1:])
	}
	owner, found := strings.CutSuffix(host, "."+suffix)
	if !found {
		return ""
	}
	return host[strings.LastIndex(owner, ".")+1:]
}

var (
	shellWord = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?s)(?:'[^']*'|"[^"]*"|\\.|[^\s|;&()` + "`" + `])+`)
	})
	// A dotted name that ends in letters or digits, or that a shell or curl has yet to expand.
	hostShape = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(?:[^.]+\.)+(?:[a-z]{2,}|\d+|xn--.*)$|^\[|\..*[^a-z0-9.-]|[^a-z0-9.-].*\.`)
	})
	unquote = sync.OnceValue(func() *strings.Replacer { return strings.NewReplacer(`'`, "", `"`, "", `\`, "") })
)

// countTargets counts what a command could fetch. In doubt it counts more, since policies trust a command
// that names one place.
func countTargets(command string) int {
	total := 0
	for _, word := range shellWord().FindAllString(command, -1) {
		word = unquote().Replace(word)
		targets := strings.Count(word, "://")
		if targets == 0 && strings.HasPrefix(word, "-") {
			_, word, _ = strings.Cut(word, "=")
		}
		if targets == 0 && hostShape().MatchString(hostIn(word)) {
			targets = 1
		}
		if targets == 1 && strings.ContainsAny(word, "{[") {
			targets = 2 // It expands to several.
		}
		total += targets
	}
	return total
}
