package functions

import (
	"os"
	"strings"
	"testing"

	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/value"
)

func find(t testing.TB, name string, arity int) schema.Function {
	t.Helper()
	for _, function := range All() {
		if function.Name == name && (len(function.Params) == arity || function.Variadic) {
			return function
		}
	}
	t.Fatalf("there is no %s with %d parameters", name, arity)
	return schema.Function{}
}

// Each line of calls.txt is `name arguments => result`, where the result is JSON, "unknown", or "refused"
// if constant arguments are a compile error too. Ambient values follow "with", and "absent" is absent.
func TestCalls(t *testing.T) {
	table, err := os.ReadFile("testdata/calls.txt")
	if err != nil {
		t.Fatal(err)
	}
	untested := map[string]bool{}
	for _, function := range All() {
		untested[function.Name] = true
	}
	for line := range strings.Lines(string(table)) {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		name, rest, _ := strings.Cut(line, " ")
		rest, want, _ := strings.Cut(rest, " => ")
		written, ambient, _ := strings.Cut(rest, " with ")
		args := parseJSON("[" + written + "]").Elements()
		for i := range args {
			if args[i].Text() == "absent" {
				args[i] = value.Absent()
			}
		}
		function := find(t, name, len(args))
		delete(untested, name)
		call, refused := function.Call, false
		if function.Prepare != nil {
			prepared, err := function.Prepare(args)
			if refused = err != nil; prepared != nil {
				call = prepared
			}
		}
		for _, key := range function.Ambient {
			args = append(args, parseJSON("{"+ambient+"}").Field(key))
		}
		result := call(args)
		got := result.String()
		if refused && result.Kind() == value.KindUnknown {
			got = "refused"
		}
		if expected := parseJSON(want); got != want && (expected.Kind() == value.KindUnknown || !value.Equal(result, expected)) {
			t.Errorf("%s\n\tgot %s %s", line, got, result.Cause())
		}
		if !(function.Result | value.Unknowns).Has(result.Kind()) {
			t.Errorf("%s: the result is %s, which is not declared", line, result.Kind())
		}
	}
	for name := range untested {
		t.Errorf("%s has no test", name)
	}
}

// The samples are put together here so that no scanner takes this file for a leak.
func TestSecrets(t *testing.T) {
	filler := func(n int) string { return strings.Repeat("A1", n)[:n] }
	for text, want := range map[string]string{
		"-----BEGIN RSA " + "PRIVATE KEY-----": "private-key", "AKIA" + filler(16): "aws-key", "ghp_" + filler(36): "github-token",
		"glpat-" + filler(20): "gitlab-token", "xoxb-" + filler(20): "slack-token", "sk_live_" + filler(24): "stripe-key",
		"AIza" + filler(35): "google-key", "sk-ant-" + filler(40): "model-key", "npm_" + filler(36): "package-token",
		"SG." + filler(22) + "." + filler(43): "sendgrid-key", "AccountKey=" + filler(86): "azure-key",
		"eyJ" + filler(12) + ".eyJ" + filler(12) + ".x": "jwt", "Authorization: Bearer " + filler(20): "authorization",
		"AK\u200bIA" + filler(16): "aws-key",
	} {
		got := find(t, "secrets", 1).Call([]value.Value{value.String("see " + text + " here")})
		if got.String() != `["`+want+`"]` {
			t.Errorf("%s: got %s", want, got)
		}
	}
}

func TestEveryFunctionIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../docs/functions.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, function := range All() {
		if !strings.Contains(string(page), "`"+function.Name+"(") || !strings.HasPrefix(function.Doc, function.Name+"(") {
			t.Errorf("%s is not documented", function.Name)
		}
	}
}

// callWithText puts text in each place where the function takes a string, and a plain value in the others.
func callWithText(function schema.Function, first, others value.Value) value.Value {
	var args []value.Value
	for i, kinds := range function.Params {
		switch {
		case i == 0 && kinds.Has(first.Kind()):
			args = append(args, first)
		case kinds.Has(others.Kind()):
			args = append(args, others)
		case kinds.Has(value.KindNumber):
			args = append(args, value.Int(1))
		default:
			return value.Unknown("it takes another kind")
		}
	}
	return function.Call(append(args, make([]value.Value, len(function.Ambient))...))
}

func FuzzFunctions(f *testing.F) {
	f.Add("https://a:b@[::1]:80/x/../%2e?q=1 <a@b.example>; DE89 3704 0044 0532 0130 00", "~/**/[a-z]*")
	f.Add("1w2d3h", "10.0.0.0/8")
	functions := All()
	f.Fuzz(func(t *testing.T, a, b string) {
		for _, function := range functions {
			if result := callWithText(function, value.String(a), value.String(b)); !(function.Result | value.Unknowns).Has(result.Kind()) {
				t.Errorf("%s gave %s", function.Name, result.Kind())
			}
		}
	})
}
