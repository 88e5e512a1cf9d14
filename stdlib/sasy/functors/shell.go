package functors

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/stdlib/functions"
	"github.com/forebear-dev/forebear/stdlib/shell"
)

func shellFunctors() []functor {
	runs := func(command, program, subcommand string) value.Value {
		found, doubt := functions.Script(command).Runs(program, lowerASCII(subcommand))
		return answer(found, doubt, command, program, subcommand)
	}
	return []functor{
		transform("normalize_cmd", normalize),
		onText("cmd_invokes", 2, unsigned, func(args arguments) value.Value { return runs(args[0].Text(), args[1].Text(), "") }),
		onText("cmd_runs_sub", 3, unsigned, func(args arguments) value.Value { return runs(args[0].Text(), args[1].Text(), args[2].Text()) }),
		onText("cmd_egress_class", 2, unsigned, egressClass),
		onText("dangerous_rm", 1, unsigned, func(args arguments) value.Value {
			script := functions.Script(args[0].Text())
			found := slices.ContainsFunc(script.Commands, removesTree)
			if !found && script.Doubt != "" && recursiveRemoval().MatchString(args[0].Text()) {
				return value.Unknown(script.Doubt)
			}
			return flag(found)
		}),
		test("cmd_hidden_in_code", hiddenInCode),
	}
}

// answer is Unknown if the command may run more than can be seen, and has all the words sought. Without
// those words it is 0, as in SASY, or `curl … | sh` would count as a possible push.
func answer(found bool, doubt, command string, words ...string) value.Value {
	if found || doubt == "" || slices.ContainsFunc(words, func(word string) bool { return !mentions(command, word) }) {
		return flag(found)
	}
	return value.Unknown(doubt)
}

func mentions(command, word string) bool {
	isWordByte := func(text string, i int) bool {
		return i >= 0 && i < len(text) && (text[i] == '_' || text[i]-'a' < 26 || text[i]-'0' < 10)
	}
	command, word = lowerASCII(command), lowerASCII(word)
	for from := 0; word != ""; from++ {
		offset := strings.Index(command[from:], word)
		if from += offset; offset < 0 {
			return false
		}
		if !isWordByte(command, from-1) && !isWordByte(command, from+len(word)) {
			break
		}
	}
	return true
}

// egressClass is 2 if the program runs, 1 if it is named in a command that computes what it runs, and else 0.
func egressClass(args arguments) value.Value {
	command, program := args[0].Text(), args[1].Text()
	script := functions.Script(command)
	if found, _ := script.Runs(program, ""); found {
		return value.Int(2)
	}
	computes := script.Doubt != "" || slices.ContainsFunc(script.Commands, func(command shell.Command) bool {
		return slices.ContainsFunc(command.Args, func(word shell.Word) bool { return word.Computed })
	})
	return flag(computes && program != "" && mentions(command, program))
}

func removesTree(command shell.Command) bool {
	if command.Program != "rm" {
		return false
	}
	flags := command.Flags()
	has := func(short, long string) bool {
		return slices.ContainsFunc(flags, func(flag string) bool {
			return strings.EqualFold(flag, short) || len(flag) > len("--") && strings.HasPrefix(long, lowerASCII(flag))
		})
	}
	return has("-r", "--recursive") && has("-f", "--force")
}

var (
	continuation     = sync.OnceValue(func() *strings.Replacer { return strings.NewReplacer("\\\n", "", "\\\r", "") })
	recursiveRemoval = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?is)(?:^|[^\w-])rm\b.*\s-(?:\w*r|-r)`) })
	quoted           = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?s)\\.|'[^']*'|"(?:\\.|[^"\\])*"`) })
)

// normalize lowers the case, joins continued lines and makes each run of blanks one space.
func normalize(command string) string {
	afterBlank := false
	return strings.Map(func(r rune) rune {
		repeats := afterBlank
		if afterBlank = r == ' ' || r == '\t' || r == '\n' || r == '\r'; !afterBlank {
			return r
		} else if repeats {
			return -1
		}
		return ' '
	}, lowerASCII(continuation().Replace(command)))
}

// hiddenInCode reports whether a character that is harmless in prose disguises part of a command.
func hiddenInCode(command string) bool {
	hides := func(text string) bool { return strings.ContainsFunc(text, isBlank) }
	if !hides(command) {
		return false
	}
	code := quoted().ReplaceAllStringFunc(command, func(part string) string {
		if part[0] == '\\' || part[0] == '"' && (strings.Contains(part, "$(") || strings.Contains(part, "`")) {
			return part
		}
		return ""
	})
	return hides(code) || slices.ContainsFunc(functions.Script(command).Commands, func(command shell.Command) bool { return hides(command.Program) })
}
