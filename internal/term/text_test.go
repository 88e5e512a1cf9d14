package term

import (
	"encoding/json"
	"testing"
)

func TestUsersTextStaysText(t *testing.T) {
	for _, c := range []struct{ in, line, text string }{
		{"plain é 日本 \\ \"", "plain é 日本 \\ \"", "plain é 日本 \\ \""},
		{"\x1b[2Jgone", `\x1b[2Jgone`, `\x1b[2Jgone`},
		{"a\r\nb\tc\rd", `a\r\nb\tc\rd`, "a\nb\tc\\rd"},
		{"\u009b31m\x7f\x9b", `\u009b31m\x7f\x9b`, `\u009b31m\x7f\x9b`},
		{"a\u202eb\u2066\u2028\U000e0041", `a\u202eb\u2066\u2028\U000e0041`, `a\u202eb\u2066\u2028\U000e0041`},
		{"👩\u200d💻\ufffd", "👩\u200d💻\ufffd", "👩\u200d💻\ufffd"},
	} {
		if got := Line(c.in); got != c.line {
			t.Errorf("Line(%q) = %q, want %q", c.in, got, c.line)
		}
		if got := Text(c.in); got != c.text {
			t.Errorf("Text(%q) = %q, want %q", c.in, got, c.text)
		}
	}
}

func TestExactHidesNothing(t *testing.T) {
	const want = `pa\u200dy\u3164\ufe0f\u00a0\U000e0100 é\n`
	if got := Exact("pa\u200dy\u3164\ufe0f\u00a0\U000e0100 é\n"); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestJSONKeepsItsValue(t *testing.T) {
	const want = "\u009b\u202e\U000e0041é"
	safe := JSON(`"` + want + `"`)
	var got string
	if err := json.Unmarshal([]byte(safe), &got); err != nil || got != want || safe != Line(safe) {
		t.Errorf("JSON gave %q, which reads as %q, %v", safe, got, err)
	}
}

func TestClip(t *testing.T) {
	for in, want := range map[string]string{"": "", "日本語です": "日本語です", "日本語ですね": "日本語で…", "\x1b\x1b": `\x1b…`} {
		if got := Clip(in, 5); got != want {
			t.Errorf("Clip(%q) = %q, want %q", in, got, want)
		}
	}
}
