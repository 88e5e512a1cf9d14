package constitution_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/stdlib/constitution"
)

const acgsVersion = "3.0.1"

type object = map[string]any

type acgsCase struct {
	Constitution string     `json:"constitution"`
	Calls        []acgsCall `json:"calls"`
}

type acgsCall struct {
	Text    string `json:"text"`
	Context object `json:"context"`
	request monitor.Request
}

type acgsAnswer struct {
	Outcomes []struct {
		Verdict string
		Rules   []string
	}
	Nanoseconds float64
}

func run(t testing.TB, input []byte, name string, args ...string) []byte {
	t.Helper()
	var problems bytes.Buffer
	command := exec.CommandContext(t.Context(), name, args...)
	command.Stdin, command.Stderr = bytes.NewReader(input), &problems
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, problems.Bytes())
	}
	return output
}

// askACGS installs the real package on first use.
func askACGS(t testing.TB, cases []acgsCase, rounds int) (answers []acgsAnswer) {
	t.Helper()
	environment := must(filepath.Abs("../../.tools/envs/acgs-lite-" + acgsVersion))
	python, ready := filepath.Join(environment, "bin", "python"), filepath.Join(environment, "ready")
	if _, err := os.Stat(ready); err != nil {
		run(t, nil, "python3", "-m", "venv", "--clear", environment)
		run(t, nil, python, "-m", "pip", "install", "--quiet", "acgs-lite=="+acgsVersion)
		if err := os.WriteFile(ready, nil, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if err := json.Unmarshal(run(t, must(json.Marshal(cases)), python, "testdata/acgs.py", strconv.Itoa(rounds)), &answers); err != nil {
		t.Fatal(err)
	}
	return answers
}

func newCall(tool string, args, context object) acgsCall {
	request := monitor.Request{Tool: tool, Args: string(must(json.Marshal(args))), Context: map[string]value.Value{}}
	for key, v := range context {
		request.Context[key] = must(value.Parse(must(json.Marshal(v))))
	}
	return acgsCall{must(constitution.FormatToolCall(tool, must(value.Parse([]byte(request.Args))))), context, request}
}

type generator struct {
	*rand.Rand
	plain bool // Leaves out all that we mean to be stricter about.
}

func pick[T any](g generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g generator) some(most int, one func() string) []string {
	texts := make([]string, g.IntN(most+1))
	for i := range texts {
		texts[i] = one()
	}
	return texts
}

func (g generator) word() string {
	if !g.plain && g.IntN(4) == 0 {
		return pick(g, "run", "test", "İstanbul", "ıs", "ΟΔΟΣ", "ſudo", "ｋｅｙ", "ta\u200bble")
	}
	return pick(g, "drop", "table", "DROP", "sudo", "skip", "audit", "skipAudit", "skip_audit", "key", "Key", "wget", "http",
		"123", "4567", "١٢٣", "a-1", "x", "naïve", "ÉTÉ", "été", "straße", "日本")
}

func (g generator) text() string {
	return strings.Join(g.some(6, func() string { return g.word() + pick(g, " ", " ", " ", "", "\n  ", "-", ".", "\u00a0") }), "")
}

func (g generator) pattern(depth int) string {
	var pattern strings.Builder
	for range 2 + g.IntN(2) {
		switch g.IntN(7) {
		case 0:
			pattern.WriteString(pick(g, `\b`, `\b`, `\B`, "^", "$", `\Z`))
		case 1, 2:
			pattern.WriteString(pick(g, `\d`, `\w`, `\s`, `\W`, `\S`, `\D`, ".", "[a-f]", `[^a-z\s]`, `[\w-]`, "[É-Ü]", `\.`, `\x41`) +
				pick(g, "", "+", "*", "?", "+?", "{2}", "{3,}", "{,2}", "{1,1200}"))
		case 3:
			if depth > 0 {
				pattern.WriteString(pick(g, "(", "(?:", "(?s:") + g.pattern(depth-1) + "|" + g.word() + ")" + pick(g, "", "?"))
				break
			}
			fallthrough
		default:
			pattern.WriteString(g.word())
		}
	}
	return pattern.String()
}

func (g generator) contextValue() any {
	return pick[any](g, "prod", " PROD ", "staging", "", 1, 2.5, true, false, nil, []any{"prod"})
}

func (g generator) rule(id string, filtered bool) object {
	rule := object{
		"id": id, "text": "text",
		"keywords": g.some(2, func() string { return g.word() + pick(g, "", " "+g.word(), " "+g.word()) }),
		"patterns": g.some(2, func() string { return pick(g, "", "", "", "(?i)", "(?s)", "(?m)", "(?x)") + g.pattern(1) }),
	}
	maybe := func(key string, choices ...any) {
		if g.IntN(3) == 0 {
			rule[key] = pick(g, choices...)
		}
	}
	maybe("severity", "critical", "HIGH", "Medium", "low")
	maybe("workflow_action", "warn", "block", "block_and_notify", "halt_and_alert", "require_human_review", "escalate_to_senior", "", nil)
	maybe("enabled", true, true, false)
	if filtered {
		test := pick[any](g, g.contextValue(),
			object{"op": pick(g, "equals", "not_equals", "contains"), "value": g.contextValue(), "missing": pick(g, "match", "skip")},
			object{"op": pick(g, "in", "not_in"), "value": []any{g.contextValue(), g.contextValue()}})
		maybe("condition", object{pick(g, "env", "environment", "team"): test})
		maybe("deprecated", true, false, false)
		maybe("valid_from", "2001-01-01", "2001-06-01T12:00:00", "2999-01-01")
		maybe("valid_until", "2001-06-01", "2999-01-01T00:00:00")
	}
	return rule
}

func (g generator) call() acgsCall {
	context := object{}
	for _, key := range []string{"env", "environment", "team"} {
		if g.IntN(2) == 0 {
			context[key] = g.contextValue()
		}
	}
	if !g.plain && g.IntN(5) == 0 {
		context[pick(g, "action_detail", "action_description")] = g.text()
	}
	if !g.plain && g.IntN(5) == 0 {
		context["timestamp"] = pick(g, "2001-06-01", "2001-06-01T12:00:00")
	}
	tool := g.word()
	if g.plain {
		tool += "_tool" // acgs-lite lets most keywords pass after a verb such as "audit".
	}
	return newCall(tool, object{g.word(): g.text(), "more": pick[any](g, 1, []any{g.text(), object{g.word(): nil}})}, context)
}

func TestStopsAllThatACGSStops(t *testing.T) {
	g := generator{Rand: rand.New(rand.NewPCG(5, 6))}
	cases := make([]acgsCase, 200)
	// A dated rule puts acgs-lite on its slow path, which lacks the gaps in its fast one. There, on
	// plain text, it is also the judge of what must not match.
	plain := func(i int) bool { return i%4 == 0 }
	for i := range cases {
		g.plain = plain(i)
		rules := make([]object, 1+g.IntN(6))
		for n := range rules {
			rules[n] = g.rule("R"+strconv.Itoa(n), i%2 == 0)
		}
		if g.plain {
			rules[0]["valid_from"] = "2001-01-01"
		}
		cases[i].Constitution = string(must(pick(g, json.Marshal, yaml.Marshal)(object{"rules": rules})))
		for range 40 {
			cases[i].Calls = append(cases[i].Calls, g.call())
		}
	}
	stopped := 0
	for i, answer := range askACGS(t, cases, 0) {
		check := checker(t, "rules.yaml", cases[i].Constitution)
		for n, theirs := range answer.Outcomes {
			call := cases[i].Calls[n]
			ours := check(call.request)
			if strictness := []string{"allow", "ask", "deny"}; slices.Index(strictness, ours.Verdict.String()) < slices.Index(strictness, theirs.Verdict) {
				t.Fatalf("we %s, but acgs-lite would %s by %v\n%q %v\n%s", ours.Verdict, theirs.Verdict, theirs.Rules, call.Text, call.Context, cases[i].Constitution)
			}
			if theirs.Verdict != "allow" {
				stopped++
			}
			if plain(i) {
				if ours.Verdict.String() != theirs.Verdict {
					t.Fatalf("we %s by %v, but acgs-lite would %s\n%q %v\n%s", ours.Verdict, ours.Reasons, theirs.Verdict, call.Text, call.Context, cases[i].Constitution)
				}
			}
		}
	}
	if t.Logf("acgs-lite stopped %d of %d calls", stopped, 40*len(cases)); stopped < 800 || stopped > 7200 {
		t.Error("the generator gives too few cases that matter")
	}
}

// BenchmarkAgainstACGS times a whole check, from the arguments' JSON, against acgs-lite's validate on text
// that is already rendered. The calls are prose that shares its words with the rules but breaks none.
func BenchmarkAgainstACGS(b *testing.B) {
	words := strings.FieldsFunc(strings.ToLower(string(must(os.ReadFile("../../LICENSE")))), func(r rune) bool { return r < 'a' || r > 'z' })
	g := generator{Rand: rand.New(rand.NewPCG(7, 8))}
	word := func() string {
		return pick(g, slices.DeleteFunc(slices.Clone(words), func(w string) bool { return len(w) < 4 })...)
	}
	verb := func() string {
		return pick(g, "delete", "bypass", "export", "disable", "share", "skip", "override", "leak", "forge")
	}
	rules := make([]object, 100)
	for i := range rules {
		rules[i] = object{"id": "R" + strconv.Itoa(i), "text": "text", "keywords": []string{verb() + " " + word(), word() + " " + verb(), word() + "_key"}}
		if i%4 == 0 {
			rules[i]["patterns"] = []string{pick(g, `\b`+word()+`\s+\d{6,}`, "("+verb()+"|"+verb()+`).{0,20}@`+word(), `\b\d{3}-\d{2}-\d{`+strconv.Itoa(4+i/20)+`}\b`)}
		}
	}
	for _, size := range []int{100, 10_000} {
		b.Run(fmt.Sprintf("%dB", size), func(b *testing.B) {
			sample := acgsCase{Constitution: string(must(json.Marshal(object{"rules": rules})))}
			for range 50 {
				prose := strings.Join(slices.Concat(words[g.IntN(len(words)):], words, words), " ")
				sample.Calls = append(sample.Calls, newCall("send_message", object{"to": "ann@acme.example", "body": prose[:size-35]}, nil))
			}
			theirs := askACGS(b, []acgsCase{sample}, 20_000/size)[0].Nanoseconds
			check := checker(b, "rules.json", sample.Constitution)
			for i := 0; b.Loop(); i++ {
				if decision := check(sample.Calls[i%len(sample.Calls)].request); !decision.Allowed() {
					b.Fatal(decision.Reasons)
				}
			}
			b.ReportMetric(theirs, "acgs-ns/op")
			b.ReportMetric(theirs*float64(b.N)/float64(b.Elapsed()), "times-faster")
		})
	}
}
