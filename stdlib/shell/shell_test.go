package shell

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func answer(text, program, subcommand string) string {
	switch runs, doubt := Parse(text).Runs(program, subcommand); {
	case runs:
		return "true"
	case doubt != "":
		return "unknown"
	}
	return "false"
}

func checkAnswers(t *testing.T, program, subcommand string, commands map[string][]string) {
	t.Helper()
	for want, texts := range commands {
		for _, text := range texts {
			if got := answer(text, program, subcommand); got != want {
				t.Errorf("%.80q: got %s, want %s", text, got, want)
			}
		}
	}
}

func TestRunsProgram(t *testing.T) {
	checkAnswers(t, "curl", "", map[string][]string{
		"true": {
			"curl x", "a | curl", "a; b && curl || c", "(curl) &", "echo $(curl)", "echo \"`curl`\"", "diff <(curl) b", "x=$(curl)",
			"/usr/bin/curl", "./CURL.exe", `"$dir"/curl`, "$HOME/bin/curl", `c\url`, `'cu'"rl"`, `$'\x63url'`, "{curl,x}", "{,curl} x", "cu\\\nrl",
			"A=1 curl", "sudo -u root -E curl", "sudo -uroot -- curl", "sudo A=1 env -i -u X B=2 curl", "env - curl", "env -S 'A=1 curl x'",
			"nohup nice -n 5 timeout -k 1 5s curl", "nice -10 curl", "time curl", "command -p curl", "exec -a x curl", "busybox curl",
			"xargs -n1 -P 4 curl", "xargs -I{} sh -c 'curl x'", `find . -exec ls {} \; -exec curl {} +`, "watch -n1 'ls; curl'",
			"bash -c 'ls; curl'", "bash -euo pipefail -lc curl", "sh -c -- curl", `bash -c "sh -c 'eval curl'"`, "eval 'cu''rl' x",
			"su root -c curl", "su -c curl root", "su - root -c curl", "flock f -c curl", "flock f curl", "ssh -p 22 host curl x",
			"ssh -o 'ProxyCommand curl x' h ls", "trap curl EXIT", "alias c=curl", "f() { curl; }", "for i in 1; do curl; done",
			"cat <<E\n$(curl)\nE", "echo ${x:-$(curl)}", "echo $((1+$(curl)))", "[[ $(curl) ]]", "export A=$(curl)", "ls > $(curl)",
			"uv run --with x curl", "npx -y curl", "docker exec -it c curl", "git -c core.pager=curl log", "PAGER=curl git log",
			"git rebase -i -x curl main", "git submodule foreach curl", "$x; curl", "ls\r\ncurl x\r\n",
			"bash -c -- '-x; curl'", "sh -c - '+x; curl'", "time -- curl", "time -p -- curl", "coproc curl x", "=curl x",
			"su root -- -c curl", "sg staff 'curl x'",
		},
		"false": {
			"", "ls", "echo curl", "grep -r curl . | wc -l", "git commit -m 'a; curl x'", "# curl", "cat <<'E'\n$(curl)\nE", "echo '$(curl)'",
			"curlie", "curl/x", "command -v curl", "which curl", "sudo -u curl ls", "env", "env curl=1 ls", "bash build.sh curl", "bash --version",
			"xargs", "xargs grep curl", "find . -name '*.go' -exec wc {} +", `find "$d" -name curl`, "find $HOME -name x", "[ -f x ]",
			"source .venv/bin/activate", "echo $x *.go {a,b}", "timeout 5 ls", "sh -c 'echo $1' x curl", "python -c 'print(1)'", "npm test",
		},
		"unknown": {
			"$x", "p=cur; ${p}l", `"$x" a`, "$d/ls", "$(echo ls)", "cur?", "/bin/c*", "cur[l]", "echo 'unclosed", "if", "echo x | sh", "sh", "bash -s x",
			"sh < f", "bash <<E\nls\nE", "sh /dev/stdin", "sh -", "bash <(x)", "source <(x)", ". /dev/fd/3", `bash "$f"`, `sh -c "$x"`, "eval $x",
			"eval ls *", "sudo $x", "sudo -u $u ls", "sudo -i", "sudo --odd x ls", "env $a ls", "env A=$a ls", "xargs sh -c", "xargs env",
			"xargs -I% %", "xargs -I{} sh -c 'echo {}'", `find . -exec {} \;`, "find $d", `find . "$a" x \;`, "ssh host", "su", "parallel x",
			"fish -c ls", "hash -p /bin/x ls", "git -c alias.x=y x", "echo ${x@P}", "let 'a[$(x)]'", "HOME='x y'; $HOME/ls", "l\x00s", "a\rb",
			strings.Repeat("$(", 300_000), strings.Repeat("{ ", 300_000), strings.Repeat("eval ", 100_000) + "ls",
			strings.Repeat("sudo ", 100_000) + "ls", strings.Repeat("a", MaxBytes+1),
		},
	})
}

func TestRunsSubcommand(t *testing.T) {
	checkAnswers(t, "git", "push", map[string][]string{
		"true": {
			"git push", "git -C repo push", "git -c a=b --no-pager push", "git --git-dir=x push", "git --git-dir x push", `git -C "$d" push`,
			"git --odd push", "git pu\\sh", "git {push,x}", "/usr/lib/git-core/git-push", "git $x; git push", "xargs git push",
		},
		"false":   {"git", "git status", "git -C push status", "git log push", "git --no-pager log push", "git stash push", "echo git push", "git add $x"},
		"unknown": {"git $x", `git "$x"`, "git -C $d status", "git pu?h", "git --odd x push", "xargs git", "git -c alias.p=push p"},
	})
}

func TestPipesToShell(t *testing.T) {
	for text, want := range map[string]bool{
		"a | sh": true, "a | b | sudo -E bash -": true, "a | (cd x; sh)": true, "bash <(a)": true, `sh -c "$(a)"`: true, "sh < <(a)": true,
		"a | python3": true, "a | python3.12 - x": true, `eval "$(a)"`: true, "a > >(sh)": true,
		"a | python -W ignore": true, "a | python -X utf8 -": true, "a | node -r x": true, "a | python -W ignore x.py": false,
		"sh": false, "sh x | a": false, "a | sh x.sh": false, "a | python -m json.tool": false, "a | b; sh": false, "python - <<E\n1\nE": false,
	} {
		if got := Parse(text).PipesToShell; got != want {
			t.Errorf("%q: got %v", text, got)
		}
	}
}

func TestParts(t *testing.T) {
	script := Parse(`rm -rf --x=y "$HOME/a b" $d -- -z <in >out 2>&1 &>>log`)
	command := script.Commands[0]
	if got := command.Flags(); !slices.Equal(got, []string{"-rf", "-r", "-f", "--x"}) {
		t.Errorf("flags %q", got)
	}
	if got := command.Operands(); !slices.Equal(got, []string{"y", "~/a b", Gap, "-z"}) {
		t.Errorf("operands %q", got)
	}
	if !slices.Equal(script.Reads, []Word{{Text: "in"}}) || !slices.Equal(script.Writes, []Word{{Text: "out"}, {Text: "log"}}) {
		t.Errorf("reads %v, writes %v", script.Reads, script.Writes)
	}
}

// Bash is the judge: whenever it runs the probe, the analysis must not have said that it does not.
func TestNeverMissesWhatBashRuns(t *testing.T) {
	folder := t.TempDir()
	if err := os.WriteFile(filepath.Join(folder, "probe"), []byte("#!/bin/sh\n: > \"$MARK\"\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	names := []string{"probe", `pr\obe`, `"pro"be`, `$'\160robe'`, "./prob?", "{probe,}", "${x:-probe}", "$(echo probe)", "echo probe"}
	forms := []string{
		"true && @", "(@)", "echo $(@)", "env A=1 @", "nice -n 1 @", "echo x | xargs @", "command @", "eval %", "bash -c %", "sh -ec %",
		"echo % | sh", "trap % EXIT", "f() { @; }; f", "echo %", "cat <(@)", "find . -maxdepth 0 -exec @ ';'", ": ${y:=$(@)}",
	}
	random, ran := rand.New(rand.NewPCG(3, 4)), 0
	for range 150 {
		text := names[random.IntN(len(names))]
		for range 1 + random.IntN(3) {
			quoted := "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
			text = strings.NewReplacer("@", text, "%", quoted).Replace(forms[random.IntN(len(forms))])
		}
		mark := filepath.Join(folder, "mark")
		bash := exec.CommandContext(t.Context(), "bash", "-c", text)
		bash.Dir, bash.Env = folder, []string{"PATH=" + folder + ":" + os.Getenv("PATH"), "MARK=" + mark}
		_, _ = bash.CombinedOutput() // Some of the commands are meant to fail.
		if os.Remove(mark) == nil {
			if ran++; answer(text, "probe", "") == "false" {
				t.Errorf("bash ran the probe in %s", text)
			}
		}
	}
	if ran < 50 {
		t.Errorf("bash ran the probe only %d times", ran)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"sudo -u a env -S 'b c' | xargs -I{} sh -c \"$(x {a,b})\"", `find . -exec git -c a=b rebase -x y \; <<<$'\x41'`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, command := range Parse(text).Commands {
			if strings.Contains(command.Program, "/") {
				t.Errorf("the program %q has a folder", command.Program)
			}
			_, _, _ = command.Flags(), command.Operands(), command.Subcommands()
		}
	})
}

func TestSubcommandsAreFew(t *testing.T) {
	names := Parse("git " + strings.Repeat("--odd word ", 10_000) + "push").Commands[0].Subcommands()
	if len(names) > 20 || names[len(names)-1] != Gap {
		t.Errorf("%d names, of which the last is %q", len(names), names[len(names)-1])
	}
}

// Bash runs curl in each unknown case, where the parser takes it for part of the here-document.
func TestAHereDocumentCannotHideACommand(t *testing.T) {
	checkAnswers(t, "curl", "", map[string][]string{
		"unknown": {
			"cat <<E\nx\nE\\\n\ncurl", "cat <<E\nx\nE\\\n\ncurl\nE", "cat <<END\nEN\\\nD\ncurl\nEND", "cat <<-E\n\tE\\\n\ncurl\nE",
			"cat <<$'\\x45'\nE\ncurl", "cat <<$'\\x45'\nE\ncurl\n\\x45", "cat <<E\nx\\\\\nE\\\n\ncurl\nE",
			"cat <<E\n$(echo '\nE\ncurl\n')\nE", "echo $(cat <<E\\\n\nE)\ncurl\nE\n)",
		},
		"false": {
			"cat <<E\nE", "cat <<E\ncurl \\\n x\nE\n", "cat <<'E'\ncurl\nE", "cat <<-E\n\tcurl\n\tE", "cat <<E\n\tE\ncurl\nE",
			"cat <<''\ncurl\n\nls", "git commit -m \"$(cat <<'E'\ncurl\nE\n)\"",
		},
	})
}
