package pattern

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
)

func pick(random *rand.Rand, choices ...string) string { return choices[random.IntN(len(choices))] }

func randomExpression(random *rand.Rand, depth int) string {
	var expression strings.Builder
	for range 1 + random.IntN(3) {
		if depth > 0 && random.IntN(4) == 0 {
			expression.WriteString(pick(random, "(", "(?i:", "(?s:", "(?m:") + randomExpression(random, depth-1) + pick(random, "", "|", "|b", "|ab") + ")")
		} else {
			expression.WriteString(pick(random, "a", "b", "ab", "k", "é", ".", `\w`, `\s`, "[^a]", "[a-c]", `\b`, `\B`, "^", "$", `\n`, `[^\x00-\x{10FFFF}]`))
		}
		expression.WriteString(pick(random, "", "", "", "*", "+", "?", "*?", "{2}", "{2,}", "{0,2}"))
	}
	return expression.String()
}

func agreeWithRegexp(t *testing.T, expression string, texts ...string) {
	t.Helper()
	want, err := regexp.Compile(expression)
	finder, ourErr := NewFinder(expression)
	if err != nil || ourErr != nil {
		if ourErr == nil {
			t.Fatalf("%q compiles, but regexp says %v", expression, err)
		}
		return
	}
	for _, text := range texts {
		if got := finder.pattern.Match(text); got != want.MatchString(text) {
			t.Fatalf("%q on %q: got %v", expression, text, got)
		}
		all := slices.DeleteFunc(want.FindAllString(text, -1), func(match string) bool { return match == "" })
		if got, err := finder.All(text); err == nil && !slices.Equal(got, all) {
			t.Fatalf("%q on %q: found %q, want %q", expression, text, got, all)
		}
	}
}

func TestAgreesWithRegexp(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 4000 {
		texts := make([]string, 12)
		for i := range texts {
			for range random.IntN(8) {
				texts[i] += pick(random, "a", "a", "b", "A", " ", "\n", "é", "É", "\u212a", "-", "\xff")
			}
		}
		agreeWithRegexp(t, randomExpression(random, 2), texts...)
	}
}

func FuzzAgreesWithRegexp(f *testing.F) {
	f.Add(`\b(a|bc)+\d{2,}$`, "x bca12")
	f.Fuzz(func(t *testing.T, expression, text string) {
		agreeWithRegexp(t, expression, strings.ToValidUTF8(text, "?"))
		if p, err := CompilePython(expression); err == nil {
			set, _ := NewSet([]Group{{Patterns: []*Pattern{p}}})
			if filtered := len(set.Match(text)) > 0; filtered != p.machine().match(string(Fold(text))) {
				t.Fatalf("the prefilter changes the answer for %q on %q", expression, text)
			}
		}
	})
}

func TestStatesAreDroppedSafely(t *testing.T) {
	const expression = `a[ab]{14}c` // Its DFA has far more states than are kept.
	p, want := Lazy(expression)(), regexp.MustCompile(expression)
	var group sync.WaitGroup
	for worker := range uint64(4) {
		group.Go(func() {
			random := rand.New(rand.NewPCG(worker, 0))
			for range 20 {
				text := make([]byte, 1000)
				for i := range text {
					text[i] = "ab"[random.IntN(2)]
				}
				if text := string(text) + "c"; p.Match(text) != want.MatchString(text) {
					t.Errorf("wrong answer for %q", text)
				}
			}
		})
	}
	group.Wait()
	if m := p.machine(); m.bytes > 2*maxStateBytes {
		t.Errorf("the machine holds %d bytes", m.bytes)
	}
}

func TestPythonSyntax(t *testing.T) {
	for _, test := range []struct{ expression, matching, other string }{
		{`\bsudo\b`, "ls && SUDO", "ésudo"},
		{`\d{3}`, "١٢٣", "12"},
		{`^\w+$`, "naïve\n", "a b"},
		{`a\sb`, "a\u00a0b", "a_b"},
		{`[\W]x`, "-x", "éx"},
		{`(?a)\bx\w`, "éxa", "xé"},
		{`(?s)x.{2000,}`, "x" + strings.Repeat("\n", 2000), "x" + strings.Repeat("y", 1999)},
		{`^a{,2}b`, "aab", "aaab"},
		{`a{x}`, "a{x}", "ax"},
		{"(?x) a \\  b # c\n [ ]", "a b ", "ab"},
		{`(?P<n>a)(?#c)+b\Z`, "aab", "abc"},
		{`[]\-[:]\101\x42\u00e9`, "]abÉ", "xabé"},
		{`(?m)^b$`, "a\nb\nc", "ab"},
		{`secret`, "ſecret", "se cret"},
		{`(?>a+)b++`, "ab", "ba"},
	} {
		p, err := CompilePython(test.expression)
		if err != nil {
			t.Fatalf("%s: %v", test.expression, err)
		}
		set, _ := NewSet([]Group{{Patterns: []*Pattern{p}}})
		if len(set.Match(test.matching)) != 1 || len(set.Match(test.other)) != 0 {
			t.Errorf("%s must match %q and not %q", test.expression, test.matching, test.other)
		}
	}
	for expression, want := range map[string]string{
		`(a)\1`: "backreferences", `(?P<a>x)(?P=a)`: "backreferences", `a(?=b)`: "lookahead", `(?<!a)b`: "lookahead",
		`(a`: "missing closing )", `a)`: "unexpected )", `[a`: "missing closing ]", `*a`: "nothing before", `a**`: "nothing before",
		`[z-a]`: "range", `\q`: "unknown escape", `a{3,1}`: "minimum", `(a{1000}){1000}`: "too large", `(?-i:A)`: "ignore case",
		strings.Repeat("(a|", 4000) + strings.Repeat(")b", 2000): "nests too deeply",
	} {
		if _, err := CompilePython(expression); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20s: got %v, want %q", expression, err, want)
		}
	}
}

func TestSetFindsOverlappingKeywordsAnywhere(t *testing.T) {
	set, err := NewSet([]Group{{Keywords: []string{"drop"}}, {Keywords: []string{"x", "Drop Table"}}, {Keywords: []string{"p t"}}, {}})
	if err != nil {
		t.Fatal(err)
	}
	for padding := 4080; padding < 4100; padding++ {
		if got := set.Match(strings.Repeat(".", padding) + "DROP table"); !slices.Equal(got, []int{0, 1, 2}) {
			t.Fatalf("after %d bytes: %v", padding, got)
		}
	}
}

func TestFindAllGivesUpRatherThanGoQuadratic(t *testing.T) {
	finder, _ := NewFinder(`a.*z|a`)
	if _, err := finder.All(strings.Repeat("a", 5000)); err == nil {
		t.Error("no error")
	}
}
