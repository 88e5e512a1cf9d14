package detect

import (
	"regexp"
	"strings"
	"sync"

	"github.com/forebear-dev/forebear/stdlib/pattern"
)

// A detector finds one kind of sensitive text.
type detector struct {
	kind  string
	found func(text string) bool
}

func shaped(kind, expression string) detector {
	compiled := pattern.Lazy(expression)
	return detector{kind, func(text string) bool { return compiled().Match(text) }}
}

// checked is for text that has a checksum too. The expression must be of bounded length, or finding
// every match would not be linear.
func checked(kind, expression string, valid func(string) bool) detector {
	shape := shaped(kind, expression)
	finder := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
	return detector{kind, func(text string) bool {
		if !shape.found(text) {
			return false
		}
		for at := finder().FindStringIndex(text); at != nil; at = finder().FindStringIndex(text) {
			match := text[at[0]:at[1]]
			if valid(match) {
				return true
			}
			// The number may begin at the next group, as in "2027 4111 1111 1111 1111".
			if gap := strings.IndexAny(match, " -"); gap >= 0 {
				at[1] = at[0] + gap
			}
			text = text[at[1]:]
		}
		return false
	}}
}

func kindsIn(text string, detectors []detector) []string {
	text = Normalize(text)
	var kinds []string
	for _, d := range detectors {
		if d.found(text) {
			kinds = append(kinds, d.kind)
		}
	}
	return kinds
}

// Secrets lists the kinds of credential that text appears to hold.
func Secrets(text string) []string { return kindsIn(text, secrets()) }

// A scanner made for repositories, such as gitleaks, takes longer to load its rules than a hook may run.
var secrets = sync.OnceValue(func() []detector {
	return []detector{
		shaped("private-key", `-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY|AGE-SECRET-KEY-1[0-9A-Z]{50}`),
		shaped("aws-key", `\b(?:AKIA|ASIA|ABIA|ACCA)[0-9A-Z]{16}\b`),
		shaped("github-token", `gh[pousr]_[0-9A-Za-z]{36}|github_pat_\w{40}`),
		shaped("gitlab-token", `glpat-[\w-]{20}`),
		shaped("slack-token", `xox[abeprs]-[0-9A-Za-z-]{10}|hooks\.slack\.com/services/T\w+/B\w+/\w{20}`),
		shaped("stripe-key", `\b[sr]k_(?:live|test)_[0-9A-Za-z]{16}`),
		shaped("google-key", `AIza[\w-]{35}|GOCSPX-[\w-]{28}`),
		shaped("model-key", `\bsk-(?:(?:ant|proj|svcacct|admin|or)-[\w-]{20}|[0-9A-Za-z]{20})|\bhf_[0-9A-Za-z]{34}`),
		shaped("package-token", `\bnpm_[0-9A-Za-z]{36}|pypi-AgE[\w-]{40}`),
		shaped("sendgrid-key", `\bSG\.[\w-]{22}\.[\w-]{43}`),
		shaped("azure-key", `AccountKey=[0-9A-Za-z+/]{40}`),
		shaped("jwt", `\beyJ[\w-]{8,}\.eyJ[\w-]{8,}\.`),
		shaped("url-password", `://[^\s/:@]*:[^\s/@$<{*][^\s/@]*@`),
		shaped("authorization", `(?i)\bauthorization["']?\s*[:=]\s*["']?(?:bearer|basic|token)\s+[\w.~+/=-]{12}`),
		// A value with a digit in it, so that `password = read_password()` is not one.
		shaped("assigned-secret", `(?i)(?:passw(?:or)?d|secret|api[_-]?key|(?:access|auth)[_-]?(?:token|key))["']?\s*[:=]\s*["']?`+
			`(?:[a-z_+/!@#%-]{4,}\d|[\w+/!@#%-]*\d[\w+/!@#%-]{5})`),
	}
})
