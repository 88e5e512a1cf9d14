package ingest

import (
	"errors"
	"fmt"
	"io"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"
)

func readAll(trace io.Reader) (entries []Entry, err error) {
	for entry, err := range Read(trace, "t") {
		if err != nil {
			return entries, err
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

// sketch writes the fields of an entry that are set.
func sketch(e Entry) string {
	text := fmt.Sprintf("%s %s %s", e.Session, e.ID, e.Role)
	add := func(set bool, format string, args ...any) {
		if set {
			text += " " + fmt.Sprintf(format, args...)
		}
	}
	add(e.Agent != "", "by=%s", e.Agent)
	add(e.Text != "", "%q", e.Text)
	add(e.Shared.Count > 0, "%s[:%d]", e.Shared.Node, e.Shared.Count)
	add(e.Inputs != nil, "%v", e.Inputs)
	for _, call := range e.Calls {
		add(true, "%s=%s(%s)", call.ID, call.Tool, call.Args)
	}
	add(e.Call != "", "answers=%s", e.Call)
	add(e.Error, "failed")
	add(e.Origin != "", "from=%s", e.Origin)
	add(!e.Time.IsZero(), "at=%d", e.Time.UnixMilli())
	add(e.Context != nil, "%v", e.Context)
	return text
}

var readings = []struct{ name, trace, want string }{
	{"native", `{"id":"m1","role":"User","text":"hi","model":"x","time":"2026-01-01 00:00:00+01:00"}
		{"id":2,"role":"assistant","inputs":[],"agent":"a","context":{"cwd":"/"},"calls":[{"id":"c","tool":"pay","args":{"n":1.0}},{"tool":"ls"}]}
		{"id":"m3","role":"tool","call":"c","text":{"ok":true},"error":true,"inputs":null,"time":1.5}
		{"session":"s","origin":"disk","text":"half \ud83d","inputs":[2]}`, `
		t m1 user "hi" at=1767222000000
		t 2 assistant by=a [] c=pay({"n":1.0}) 2.2=ls() map[cwd:"/"]
		t m3 tool "{\"ok\":true}" answers=c failed at=1500
		s @4  "half ` + "\ufffd" + `" [2] from=disk`},
	{"bad arguments are kept as written", `{"id":"m","role":"assistant","calls":[{"id":"a","tool":"t","args":{"n":1,"n":2}},
		{"id":"b","tool":"t","args":"{\"n\": 5"},{"id":"c","tool":"t","args":""},{"id":"d","tool":"t","args":{"n":1e999999999}}]}`, `
		t m assistant a=t({"n":1,"n":2}) b=t({"n": 5) c=t( ) d=t({"n":1e999999999})`},
	{"openai", `{"model":"x","messages":[{"role":"developer","content":"rules"},
		{"role":"user","content":[{"type":"text","text":"a"},{"type":"image_url"},{"type":"text","text":"b"}]},
		{"role":"assistant","name":"bot","content":null,"tool_calls":[{"id":"c","function":{"name":"f","arguments":"{}"}},{"id":"d","custom":{"name":"sh","input":"ls"}}]},
		{"role":"tool","tool_call_id":"c","content":"Error: no"},{"role":"tool","tool_call_id":"d","content":[{"type":"text","text":"ok"}]},
		{"role":"assistant","function_call":{"name":"old","arguments":"{}"}},{"role":"function","name":"old","content":"1"},
		{"role":"assistant","refusal":"no"}]}`, `
		t#1 m1 system "rules"
		t#1 m2 user "a\nb"
		t#1 m3 assistant by=bot [m1 m2] c=f({}) d=sh({"input":"ls"})
		t#1 m4 tool "Error: no" answers=c failed
		t#1 m5 tool "ok" answers=d
		t#1 m6 assistant m3[:2] [m3 m4 m5] old=old({})
		t#1 m7 tool "1" answers=old
		t#1 m8 assistant "no" m6[:5] [m6 m7]`},
	{"anthropic, with keys sorted", `{"messages":[{"role":"user","content":"hi"},
		{"role":"assistant","content":[{"type":"thinking","thinking":"hm"},{"type":"text","text":"ok"},{"type":"tool_use","id":"a","name":"f","input":{}},{"type":"tool_use","id":"b","name":"g","input":{}}]},
		{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","content":"Error codes are listed"},{"type":"tool_result","tool_use_id":"b","is_error":true},{"type":"text","text":"yes"}]},
		{"role":"assistant","content":[{"type":"server_tool_use","id":"s","name":"web_search","input":{}},{"type":"web_search_tool_result","tool_use_id":"s","content":{"type":"web_search_tool_result_error"}},{"type":"tool_use","id":"c","name":"f","input":{}}]},
		{"role":"user","content":[{"type":"tool_result","tool_use_id":"c","content":[{"type":"document"}]}]}],
		"session":"s","system":[{"type":"text","text":"rules"}]}`, `
		s m1 system "rules"
		s m2 user "hi"
		s m3 assistant "ok" [m1 m2] a=f({}) b=g({})
		s m4 tool "Error codes are listed" answers=a
		s m5 tool answers=b failed
		s m6 user "yes"
		s m7 assistant m3[:2] [m3 m4 m5 m6] s=web_search({})
		s m8 tool "{\"type\":\"web_search_tool_result_error\"}" answers=s failed
		s m9 assistant m7[:6] [m7 m8] c=f({})
		s m10 tool "[{\"type\":\"document\"}]" answers=c`},
	{"one conversation a line", `[{"role":"user","content":"a"}]
		{"messages":[{"role":"assistant","content":"b"},{"role":"assistant","content":"c"}]}`, `
		t#1 m1 user "a"
		t#2 m1 assistant "b"
		t#2 m2 assistant "c" [m1]`},
	{"a list of conversations", `[[{"role":"user","content":"a"}],{"messages":[{"role":"user","content":"b"}]}]`, `
		t#1 m1 user "a"
		t#2 m1 user "b"`},
	{"one message a line", `{"role":"user","content":"a"}
		{"role":"assistant"}`, `
		t m1 user "a"
		t m2 assistant [m1]`},
	{"an array of events", `[{"id":"x","role":"user","text":"a"},{"id":"y","role":"user"}]`, `
		t#1 x user "a"
		t#1 y user`},
	{"nothing", " \n", ""},
}

func TestRead(t *testing.T) {
	for _, c := range readings {
		entries, err := readAll(iotest.OneByteReader(strings.NewReader(c.trace)))
		got := ""
		for _, entry := range entries {
			got += "\n\t\t" + sketch(entry)
		}
		if err != nil || got != c.want {
			t.Errorf("%s: got %s\n%v\nwant %s", c.name, got, err, c.want)
		}
	}
}

func TestSavedAnotherWay(t *testing.T) {
	for _, c := range readings {
		want, _ := readAll(strings.NewReader(c.trace))
		utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(c.trace)
		for _, variant := range []string{"\ufeff" + c.trace, strings.ReplaceAll(c.trace, "\n", " \r\n") + "\r\n\r\n", utf16} {
			got, err := readAll(strings.NewReader(variant))
			if err != nil || len(got) != len(want) {
				t.Fatalf("%s as %.20q: %d entries, %v", c.name, variant, len(got), err)
			}
			for i := range got {
				if sketch(got[i]) != sketch(want[i]) || got[i].Line != want[i].Line {
					t.Errorf("%s as %.20q: got %+v, want %+v", c.name, variant, got[i], want[i])
				}
			}
		}
	}
}

const good = `{"id":"a","role":"user","text":"hi"}` + "\n\n"

var faults = map[string]string{
	good + `{"id":"b","role":"user"` + "\n" + good:         `t:3: not valid JSON: invalid character '{' after object value (expecting ',' or '}'), on line 4`,
	good + `{"id":"b","role":"us`:                          `t:3: not valid JSON: the file ends in the middle of a value`,
	good + `oops`:                                          `t:3: not valid JSON: invalid character 'o'`,
	good + `]`:                                             `t:3: not valid JSON`,
	good + `"text"`:                                        `t:3: found a string where an event`,
	good + "{\"text\":\"caf\xe9\"}":                        `t:3: the text is not UTF-8`,
	good + `{"role":"user","role":"tool"}`:                 `t:3: the key "role" is repeated`,
	`{"role":"user","calls":[{"tool":"a","tool":"b"}]}`:    `t:1: the key "calls[].tool" is repeated`,
	`{"role":"user","calls":[{"tool":"a","arguments":1}]}`: `unknown key "calls[].arguments": did you mean "args"?`,
	`{"role":"user","input":["a"]}`:                        `unknown key "input": did you mean "inputs"?`,
	`{"role":"user","Calls":[]}`:                           `did you mean "calls"?`,
	`{"role":"tool","errro":true}`:                         `did you mean "error"?`,
	`{"role":"tool","error":"yes"}`:                        `"error" must be true or false, not a string`,
	`{"role":"user","inputs":"a"}`:                         `"inputs" must be an array, not a string`,
	`{"role":"user","inputs":[null]}`:                      `"inputs[]" must be a string, not null`,
	`{"role":"user","time":"01/02/2026"}`:                  `"time" must be a time with its zone`,
	`{"role":"user","context":[]}`:                         `"context" must be an object`,
	`{"role":"robot"}`:                                     `unknown role "robot"`,
	`{"text":"x"}`:                                         `"role" is missing`,
	`{"role":"user","calls":[{"id":"c"}]}`:                 `"calls[].tool" is missing`,
	`{"role":"user","content":"x","calls":[]}`:             `"calls" belongs to an event in Forebear's format, but "content" to a chat message`,
	good + `{"role":"user","content":"x"}`:                 `t:3: "content" belongs to a chat message, but this follows an event`,
	`{"messages":{}}`:                                      `"messages" must be an array`,
	`{"messages":[],"messages":[]}`:                        `the key "messages" is repeated`,
	`{"messages":[],"role":"user"}`:                        `both "messages" and "role"`,
	"[{\"role\":\"user\"},\n{\"role\":\"tool\"}]":          `t:2: message 2: "tool_call_id" is missing`,
	`[{"role":"user","parts":[]}]`:                         `neither OpenAI's chat format nor Anthropic's`,
	`[{"role":"user","content":[{"type":"tool-call"}]}]`:   `skipping it could hide a call`,
	`[{"role":"user","content":[{"toolUse":{}}]}]`:         `"content[].type" is missing`,
	`[{"role":"assistant","toolCalls":[]}]`:                `did you mean "tool_calls"?`,
	`[{"role":"user"},`:                                    `the file ends in the middle`,
	strings.Repeat("[", 500_000):                           `nested too deeply`,
	`{"text":` + strings.Repeat("[", 500_000):              `exceeded max depth`,
}

func TestFaultsNameFileLineAndCause(t *testing.T) {
	for trace, want := range faults {
		if _, err := readAll(strings.NewReader(trace)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.100s: got %v, want %s", trace, err, want)
		}
	}
}

func TestFailureWithoutAFlag(t *testing.T) {
	for text, want := range map[string]bool{
		"[BLOCKED] no": true, "Error": true, `{"error":"x"}`: true, ` {"a":1,"\u0065rror":{}}`: true, `{"error":null,"error":0}`: true,
		"no Error": false, `{"error":null}`: false, `{"error":false}`: false, `{"a":{"error":1}}`: false, `{"error":`: false, "": false,
	} {
		if got := looksFailed(text); got != want {
			t.Errorf("looksFailed(%q) = %v", text, got)
		}
	}
}

// repeat is a reader of count copies of text, which takes no memory.
type repeat struct {
	text          string
	count, offset int
}

func (r *repeat) Read(p []byte) (int, error) {
	if r.count == 0 {
		return 0, io.EOF
	}
	n := copy(p, r.text[r.offset:])
	if r.offset += n; r.offset == len(r.text) {
		r.count, r.offset = r.count-1, 0
	}
	return n, nil
}

func around(before string, middle io.Reader, after string) io.Reader {
	return io.MultiReader(strings.NewReader(before), middle, strings.NewReader(after))
}

func TestEndlessMessageIsRefused(t *testing.T) {
	_, err := readAll(around(good+`{"text":"`, &repeat{text: strings.Repeat("x", 1<<16), count: -1}, ""))
	if err == nil || err.Error() != "t:3: a message is larger than 64 MiB" {
		t.Errorf("got %v", err)
	}
}

func TestLongConversationStreams(t *testing.T) {
	const turns = 2000
	turn := `{"role":"assistant","content":"` + strings.Repeat("x", 50_000) + `"},`
	count, err := 0, error(nil)
	var entry Entry
	for entry, err = range Read(around(`{"messages":[`, &repeat{text: turn, count: turns}, `{"role":"user"}],"system":"late"}`), "t") {
		if count++; len(entry.Inputs) > 1 {
			t.Fatalf("%s spells out %d inputs", entry.ID, len(entry.Inputs))
		}
		if count == turns {
			var memory runtime.MemStats
			runtime.GC()
			if runtime.ReadMemStats(&memory); memory.HeapAlloc > 32<<20 {
				t.Errorf("%d MiB in use", memory.HeapAlloc>>20)
			}
		}
	}
	if count != turns+2 || err == nil || !strings.Contains(err.Error(), `put "system" before "messages"`) {
		t.Errorf("%d entries, then %v", count, err)
	}
}

func FuzzRead(f *testing.F) {
	for _, c := range readings {
		f.Add(c.trace)
	}
	for trace := range faults {
		f.Add(trace[:min(len(trace), 200)])
	}
	f.Fuzz(func(t *testing.T, trace string) {
		entries, err := readAll(strings.NewReader(trace))
		var fault *Error
		if err != nil && (!errors.As(err, &fault) || fault.Line < 1 || fault.Line > len(trace)+1) {
			t.Fatalf("the error has no place: %v", err)
		}
		again, errAgain := readAll(iotest.OneByteReader(strings.NewReader(trace)))
		if (err == nil) != (errAgain == nil) || len(again) != len(entries) {
			t.Fatalf("read in pieces: %d entries and %v, against %d and %v", len(again), errAgain, len(entries), err)
		}
		for i, entry := range entries {
			if entry.ID == "" || entry.Session == "" || entry.Place != again[i].Place || !reflect.DeepEqual(entry.Event, again[i].Event) {
				t.Fatalf("got %+v, and in pieces %+v", entry, again[i])
			}
		}
	})
}
