package format

import (
	"errors"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/forebear-dev/forebear/datalog/syntax"
)

const tidy = `// Payments.
import "std/flow"

.decl limit(tool: symbol, most: number)
limit("pay", 1e3). limit("refund", 0.50).

allow :- call(tool, _), tool in ["read_file", "pay"].

untrusted :- output(_, "fetch_page", _, _). // Pages.
secret    :- unattributed(_, _).            // The rest.

/* A block
     keeps its shape. */
deny("over the limit") :-
    call(tool, p), limit(tool, most),
    // Any branch counts.
    total = sum g.amount : { granted(_, tool, g) }, total + p.items[0]["odd key"] * -1 > most - 1,
    (!untrusted; !(p.to = {"a": [1, -2]})),
    (
        untrusted
    ;
        secret
    ),
    n = count : {
        message(_, "user", _, text), matches(text, ` + "`\\byes  // no`" + `)
    },
    tool in ["a", "b",
             "c"],
    tool in [
        "d", // The last.
    ].
`

func format(t testing.TB, text string) string {
	t.Helper()
	formatted, err := Source(&syntax.Source{Name: "p.dl", Text: text})
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	return formatted
}

func TestLayout(t *testing.T) {
	long := strings.Repeat(`output(_, "some_tool", _, _), `, 5)
	for text, want := range map[string]string{
		tidy: tidy,
		"\ufeff\n\n" + strings.ReplaceAll(tidy, "\n", "\r\n") + "\n\n": tidy,
		"":                                       "",
		"a:-b( x ,y ) ,x>-1;! c .d:-a.":          "a :- b(x, y), x > -1; !c.\nd :- a.\n",
		"  a :-\n\t\tb,\n c.  \n\n\n\n  // end ": "a :-\n    b,\n    c.\n\n// end\n",
		"a(n):-n=count:{b(_)},max(n,1)=min x:c(x).": "a(n) :- n = count : { b(_) }, max(n, 1) = min x : c(x).\n",
		"a([1,2,]).":                  "a([1, 2]).\n",
		"long :- b.\na  :- b.":        "long :- b.\na    :- b.\n",
		"long :- b.\na :- b.":         "long :- b.\na :- b.\n",
		"a :- /* why */b(/* x */1).":  "a :- /* why */ b( /* x */ 1).\n",
		"a :- " + long + "b. // Why.": "a :-\n    " + strings.TrimSpace(long[:90]) + "\n    " + long[:60] + "b. // Why.\n",
	} {
		if got := format(t, text); got != want {
			t.Errorf("formatting\n%s\ngave\n%s\nwant\n%s", text, got, want)
		}
	}
}

func TestABrokenFileIsRefused(t *testing.T) {
	_, err := Source(&syntax.Source{Name: "p.dl", Text: "a :- b(.\n"})
	if fault, ok := errors.AsType[*syntax.Error](err); !ok || fault.Line != 1 {
		t.Errorf("got %v, want a syntax error on line 1", err)
	}
}

// Source itself refuses a result that means something else, so these have only to check that it never has to.
func checkStable(t *testing.T, text string) {
	if _, err := syntax.Parse(&syntax.Source{Text: text}); err != nil || strings.Contains(text, "\r\r") {
		return
	}
	if once := format(t, text); format(t, once) != once {
		t.Fatalf("formatting %q twice changed it:\n%s", text, diff.Diff("once", []byte(once), "twice", []byte(format(t, once))))
	}
}

func TestAnyLayoutIsStable(t *testing.T) {
	tokens, err := syntax.Tokens(&syntax.Source{Text: tidy})
	if err != nil {
		t.Fatal(err)
	}
	gaps := []string{"\n", "\n\n\n", "   ", "\t", " // c\n", " /* c */ ", "\n/* a\nb */", "\r\n"}
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		var text strings.Builder
		for i, token := range tokens {
			switch {
			case token.Text == "." && token.Kind == syntax.TokenSelector, i > 0 && tokens[i-1].Kind == syntax.TokenSelector:
			case i > 0 && tokens[i-1].Kind == syntax.TokenComment:
				text.WriteString("\n")
			case token.Text != "(" && tokens[max(i-1, 0)].Kind != syntax.TokenDirective && random.IntN(2+int(seed%30)) == 0:
				text.WriteString(gaps[random.IntN(len(gaps))])
			default:
				text.WriteString(" ")
			}
			text.WriteString(token.Text)
		}
		format(t, text.String())
		checkStable(t, text.String())
	}
}

func FuzzSource(f *testing.F) {
	f.Add(tidy)
	f.Add("a(1). b:-a(x),x- -1<2;!c. /* c */ d. // e")
	f.Fuzz(checkStable)
}
