package stdlib_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/stdlib"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func write(t *testing.T, files map[string]string) string {
	t.Helper()
	folder := t.TempDir()
	for name, text := range files {
		name = filepath.Join(folder, name)
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return folder
}

func open(t testing.TB, source *stdlib.Policy, options stdlib.Options) *monitor.Session {
	t.Helper()
	policy, err := monitor.Compile(source, options)
	if err != nil {
		t.Fatal(err)
	}
	m := must(monitor.Open("", monitor.Options{Policy: policy, Functions: options.Functions, NoDecisionLog: true, NoApprovals: true, NoSync: true}))
	t.Cleanup(func() { _ = m.Close() })
	return must(m.Session("s"))
}

func allows(t *testing.T, source *stdlib.Policy, options stdlib.Options, tool string) bool {
	t.Helper()
	return must(open(t, source, options).Check(t.Context(), monitor.Request{Tool: tool})).Allowed()
}

func TestARelationHidesNoFunctionFromAModule(t *testing.T) {
	source := must(stdlib.FromText("p.dl", `import "std/governance" matches("ann", "bob"). allow :- matches("ann", _).`))
	if !allows(t, source, stdlib.Options{}, "read") || allows(t, source, stdlib.Options{}, "self_approve") {
		t.Error("the policy's matches must be the relation, and the module's the function")
	}
}

func TestHashCoversImportsAndNotTheFolder(t *testing.T) {
	files := map[string]string{
		"app/main.dl":     `import "../lib/tools.dl" import "std/flow" allow :- call(tool, _), safe(tool).`,
		"lib/tools.dl":    `import "./tools.dl" import "./std/flow.dl"`,
		"lib/std/flow.dl": `safe("read").`,
	}
	load := func() *stdlib.Policy { return must(stdlib.Load(filepath.Join(write(t, files), "app/main.dl"))) }
	policy := load()
	if !allows(t, policy, stdlib.Options{}, "read") || len(policy.Texts()) != 3 {
		t.Errorf("the imports were not followed: %v", policy.Texts())
	}
	for _, same := range []*stdlib.Policy{load(), must(stdlib.FromSources(policy.Name(), policy.Texts())), must(stdlib.Decode(policy.Encode()))} {
		if same.Hash() != policy.Hash() {
			t.Error("the same files have another hash")
		}
	}
	if files["lib/std/flow.dl"] = `safe("write").`; load().Hash() == policy.Hash() {
		t.Error("the hash ignores an import")
	}
}

func TestStoredPolicyKeepsItsOwnModules(t *testing.T) {
	const stored = `{"version":1,"files":[{"name":"p.dl","text":"import \"std/flow\" allow :- old."},{"name":"std/flow","text":"old."}]}`
	policy := must(stdlib.Decode([]byte(stored)))
	if !allows(t, policy, stdlib.Options{}, "any") || !bytes.Equal(policy.Encode(), []byte(stored)) {
		t.Error("the stored text was not used")
	}
	if want := "f8564db1fa61a76fca1edf951a259afafe0bd0074dbc7314363e799e700f3278"; policy.Hash() != want {
		t.Errorf("the hash is %s; stored decisions name it %s", policy.Hash(), want)
	}
	for _, damaged := range []string{"", `{"version":1}`, strings.Replace(stored, "1", "2", 1), strings.Replace(stored, `"std/flow",`, `"x",`, 1)} {
		if _, err := stdlib.Decode([]byte(damaged)); err == nil {
			t.Errorf("%q was accepted", damaged)
		}
	}
}

func TestRefusals(t *testing.T) {
	onDisk := filepath.Join(write(t, map[string]string{"real.dl": "allow."}), "real.dl")
	t.Chdir(filepath.Dir(onDisk))
	chain := map[string]string{"p.dl": `import "0.dl"`}
	for i := range stdlib.MaxFiles {
		chain[strconv.Itoa(i)+".dl"] = ""
	}
	for want, files := range map[string]map[string]string{
		"p.dl:1:1: cannot import": {"p.dl": `import "./real.dl"`},
		"absolute path":           {"p.dl": `import "` + onDisk + `"`},
		"there are std/approval":  {"p.dl": `import "std/flo"`},
		"reserved":                {"p.dl": "", "std/flow": "allow."},
		"not UTF-8":               {"p.dl": "\xff\xfea\x00"},
		"MiB":                     {"p.dl": strings.Repeat(" ", stdlib.MaxBytes+1)},
		"at most 256 files":       chain,
	} {
		if _, err := stdlib.FromSources("p.dl", files); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestFaultsNameThePathOnDisk(t *testing.T) {
	folder := write(t, map[string]string{"p.dl": `import "lib/a.dl"`, "lib/a.dl": "\nallow :- missing."})
	_, err := must(stdlib.Load(filepath.Join(folder, "p.dl"))).Compile(stdlib.Options{})
	if want := filepath.Join(folder, "lib/a.dl") + ":2:10"; err == nil || !strings.HasPrefix(err.Error(), want) {
		t.Errorf("got %v, want it at %s", err, want)
	}
}

func TestOnlyAModuleOrConstitutionAloneAllows(t *testing.T) {
	for _, name := range append(stdlib.Modules(), "rules.yaml") {
		files := map[string]string{"p.dl": `import "` + name + `"`, "rules.yaml": "rules: []"}
		if allows(t, must(stdlib.FromSources("p.dl", files)), stdlib.Options{}, "read") {
			t.Errorf("importing %s allows a call", name)
		}
		if !allows(t, must(stdlib.FromSources(name, files)), stdlib.Options{}, "read") {
			t.Errorf("%s alone allows nothing", name)
		}
	}
}

func TestConfigAndOwnFunctions(t *testing.T) {
	policy := must(stdlib.FromText("p.dl", `allow :- call(tool, _), config("tool", wanted), lower(tool) = wanted.`))
	options := stdlib.Options{Config: map[string]value.Value{"tool": value.String("mine")}, Functions: []schema.Function{{
		Name: "lower", Params: []value.Kinds{value.Strings}, Result: value.Strings,
		Call: func(args []value.Value) value.Value { return value.String(args[0].Text()[:4]) },
	}}}
	if !allows(t, policy, options, "mine too") || allows(t, policy, options, "MINE") {
		t.Error("the host's function was not used")
	}
	if allows(t, policy, options, "x") {
		t.Error("a panic allowed the call")
	}
	if _, err := policy.Compile(stdlib.Options{Functions: []schema.Function{{Name: "f"}}}); err == nil {
		t.Error("a function with no body was accepted")
	}
}
