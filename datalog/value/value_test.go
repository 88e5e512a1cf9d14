package value

import (
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestSpellingsOfOneValue(t *testing.T) {
	for canonical, spellings := range map[string][]string{
		"100":                    {"100.0", "1e2", "10000E-2", " 100\r\n"},
		"0":                      {"-0", "0.000", "0e50", "-0.0e-7"},
		"-0.05":                  {"-5e-2", "-0.0500"},
		"9223372036854775807":    {"9223372036854775807.000", "9.223372036854775807e18"},
		"-9223372036854775808":   {"-9223372036854775808.0"},
		"12345678901234567890":   {"1234567890123456789e1"},
		"1e+100":                 {"10e99"},
		`{"a":[1,null],"b":"é"}`: {`{"b":"\u00e9", "a":[1.0,null]}`},
	} {
		want, _ := Parse([]byte(canonical))
		for _, spelling := range spellings {
			if got, err := Parse([]byte(spelling)); err != nil || !Equal(got, want) || got.Hash() != want.Hash() || got.String() != canonical {
				t.Errorf("%s: got %v, %v", spelling, got, err)
			}
		}
	}
}

func TestParseRefuses(t *testing.T) {
	for text, want := range map[string]error{
		``: ErrSyntax, `{"a":1`: ErrSyntax, `1 2`: ErrSyntax, `{} [`: ErrSyntax, `[1,]`: ErrSyntax, "\"\xff\"": ErrSyntax, `NaN`: ErrSyntax,
		`]`: ErrSyntax, `{"a"}`: ErrSyntax, `{"a":}`: ErrSyntax, `{1:2}`: ErrSyntax, `[}`: ErrSyntax,
		`[{"a":1,"\u0061":2}]`:       ErrDuplicateKey,
		`1e999999999`:                ErrNumberRange,
		`1e-1001`:                    ErrNumberRange,
		strings.Repeat("7", 1<<20):   ErrNumberRange,
		strings.Repeat("[", 500_000): ErrDepth,
	} {
		if _, err := Parse([]byte(text)); !errors.Is(err, want) {
			t.Errorf("%.20s: got %v, want %v", text, err, want)
		}
	}
}

func TestArithmeticIsExact(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	number := func() (Value, *big.Rat) {
		text := fmt.Sprintf("%de%d", int64(random.Uint64())>>random.IntN(64), random.IntN(5)*(random.IntN(12)-8))
		v, _ := ParseNumber(text)
		exact, _ := new(big.Rat).SetString(text)
		return v, exact
	}
	for range 20_000 {
		a, x := number()
		b, y := number()
		for name, pair := range map[string]struct {
			got  Value
			want *big.Rat
		}{"+": {Add(a, b), new(big.Rat).Add(x, y)}, "-": {Subtract(a, b), new(big.Rat).Sub(x, y)}, "*": {Multiply(a, b), new(big.Rat).Mul(x, y)}} {
			if want, _ := ParseNumber(pair.want.FloatString(70)); !Equal(pair.got, want) || pair.got.Hash() != want.Hash() {
				t.Fatalf("%v %s %v: got %v, want %v", a, name, b, pair.got, want)
			}
		}
		if Compare(a, b) != x.Cmp(y) {
			t.Fatalf("%v against %v: got %d", a, b, Compare(a, b))
		}
	}
}

func TestParsedAndClonedValuesOutliveTheParser(t *testing.T) {
	const text = `{"a":["x"],"b":"y"}`
	var p Parser
	borrowed, _ := p.Borrow(text)
	cloned := borrowed.Clone()
	parsed, _ := ParseString(text)
	_, _ = p.Borrow(`{"c":1,"d":2}`)
	_, _ = ParseString(`{"c":1,"d":2}`)
	if cloned.String() != text || parsed.String() != text {
		t.Errorf("got %v and %v", cloned, parsed)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(`{"a":[1.50,-2e-3,null,true],"b":"\n"}`)
	f.Fuzz(func(t *testing.T, text string) {
		v, err := Parse([]byte(text))
		if valid := jsontext.Value(text).IsValid(); err == nil && !valid || errors.Is(err, ErrSyntax) && valid {
			t.Fatalf("got %v, but the text's validity is %v", err, valid)
		}
		if err == nil {
			if again, err := Parse(v.AppendJSON(nil)); err != nil || !Equal(v, again) || v.Hash() != again.Hash() {
				t.Fatalf("%v came back as %v, %v", v, again, err)
			}
		}
	})
}

func BenchmarkParse(b *testing.B) {
	text := []byte(`{"id":"inv-17","amount":120}`)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := Parse(text); err != nil {
			b.Fatal(err)
		}
	}
}
