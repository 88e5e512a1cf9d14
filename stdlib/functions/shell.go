package functions

import (
	"hash/maphash"
	"sync"
	"sync/atomic"

	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/value"
	"github.com/forebear-dev/forebear/stdlib/shell"
)

func shellFunctions() []schema.Function {
	commands := ofText("shell_commands", value.Arrays, func(text string) value.Value {
		parsed := parseShell(text)
		if parsed.script.Doubt != "" {
			return value.Unknown(parsed.script.Doubt)
		}
		return parsed.parts().Field("commands")
	}, "shell_commands(command): each program that it runs, as {program, args, flags, operands, subcommands, computed}.")
	commands.Elements = value.Objects
	return []schema.Function{
		{
			Name: "runs", Params: params{value.Strings, value.Strings}, Result: value.Bools, Call: runs,
			Doc: "runs(command, program): the shell command runs that program anywhere.",
		},
		{
			Name: "runs", Params: params{value.Strings, value.Strings, value.Strings}, Result: value.Bools, Call: runs,
			Doc: "runs(command, program, subcommand): the shell command runs that program with that subcommand.",
		},
		commands,
		ofText("shell_parts", value.Objects, func(text string) value.Value { return parseShell(text).parts() },
			"shell_parts(command): what can be seen of it, as {commands, reads, writes, pipes_to_shell, complete}."),
	}
}

func runs(args []value.Value) value.Value {
	subcommand := ""
	if len(args) == 3 {
		subcommand = args[2].Text()
	}
	found, doubt := Script(args[0].Text()).Runs(args[1].Text(), subcommand)
	if doubt != "" {
		return value.Unknown(doubt)
	}
	return value.Bool(found)
}

type parsedShell struct {
	text   string
	script *shell.Script
	parts  func() value.Value
}

// Many rules ask about the one command being checked, so the latest are kept. Long ones share a slot.
var (
	recentShell [32]atomic.Pointer[parsedShell]
	shellSeed   = maphash.MakeSeed()
)

// Script is shell.Parse, remembered. The caller must not change the result.
func Script(command string) *shell.Script { return parseShell(command).script }

func parseShell(text string) *parsedShell {
	const long = 16 << 10
	slot := &recentShell[0]
	if len(text) < long {
		slot = &recentShell[maphash.String(shellSeed, text)%uint64(len(recentShell))]
	}
	if parsed := slot.Load(); parsed != nil && parsed.text == text {
		return parsed
	}
	script := shell.Parse(text)
	parsed := &parsedShell{text, script, sync.OnceValue(func() value.Value { return scriptValue(script) })}
	slot.Store(parsed)
	return parsed
}

func scriptValue(script *shell.Script) value.Value {
	commands := make([]value.Value, len(script.Commands))
	for i, command := range script.Commands {
		computed := false
		for _, arg := range command.Args {
			computed = computed || arg.Computed
		}
		commands[i] = value.Object(
			value.Member{Key: "args", Value: wordArray(command.Args)},
			value.Member{Key: "computed", Value: value.Bool(computed)},
			value.Member{Key: "flags", Value: distinct(command.Flags())},
			value.Member{Key: "operands", Value: stringArray(command.Operands())},
			value.Member{Key: "program", Value: value.String(command.Program)},
			value.Member{Key: "subcommands", Value: stringArray(command.Subcommands())},
		)
	}
	return value.Object(
		value.Member{Key: "commands", Value: value.Array(commands...)},
		value.Member{Key: "complete", Value: value.Bool(script.Doubt == "")},
		value.Member{Key: "pipes_to_shell", Value: value.Bool(script.PipesToShell)},
		value.Member{Key: "reads", Value: wordArray(script.Reads)},
		value.Member{Key: "writes", Value: wordArray(script.Writes)},
	)
}

func wordArray(words []shell.Word) value.Value {
	texts := make([]value.Value, len(words))
	for i, word := range words {
		texts[i] = value.String(word.Text)
	}
	return value.Array(texts...)
}
