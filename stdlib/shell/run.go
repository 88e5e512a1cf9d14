package shell

import (
	"path"
	"slices"
	"strings"
)

// run records the command that some words make, and whatever that runs in turn.
func (a *analysis) run(words []Word) {
	if len(words) == 0 {
		return
	}
	program, known := words[0].program()
	if !known {
		a.PipesToShell = a.PipesToShell || words[0].Substituted && words[0].Text == Gap
		a.doubt("the name of a program is computed")
		return
	}
	if a.layers == maxLayers {
		a.doubt(tooDeep)
		return
	}
	command := Command{Program: program, Args: words[1:]}
	a.Commands = append(a.Commands, command)
	a.layers++
	a.lookInside(command)
	a.layers--
}

func (a *analysis) lookInside(command Command) {
	args := command.Args
	switch program := command.Program; program {
	case "sh", "bash", "dash", "ash", "zsh", "ksh", "mksh", "rbash":
		a.shell(args)
	case "fish", "csh", "tcsh", "pwsh", "powershell", "cmd", "nu":
		a.doubt("the command starts a shell with another syntax")
		a.shell(args)
	case "parallel", "at", "batch", "tmux", "screen", "systemd-run":
		a.doubt("the command starts a program that runs other commands")
	case "--": // The parser takes this for the program in `time -- rm x`.
		a.run(args)
	case "eval":
		a.evaluate(withoutDashes(args)...)
	case "trap":
		if args = withoutDashes(args); len(args) > 1 || len(args) == 1 && args[0].Splits {
			a.evaluate(args[0])
		}
	case "source", ".":
		if args = withoutDashes(args); len(args) > 0 {
			a.scriptFile(args[0])
		}
	case "alias":
		for _, arg := range args {
			if _, body, defines := strings.Cut(arg.Text, "="); defines || arg.Computed {
				arg.Text = body + ` "$@"`
				a.evaluate(arg)
			}
		}
	case "hash", "enable", "mapfile", "readarray", "compgen":
		if slices.ContainsFunc(command.Flags(), list("-p -f -C -W").has) {
			a.doubt("the command changes what a name runs")
		}
	case "find":
		a.find(args)
	case "git":
		a.git(command)
	case "npm", "pnpm", "yarn", "uv", "poetry", "pipenv", "pdm", "pipx", "bundle", "conda", "docker", "podman":
		a.subcommandWrapper(command)
	default:
		if w, wraps := wrapperOf(program); wraps {
			a.unwrap(program, w, args)
		} else if subcommand, found := strings.CutPrefix(program, "git-"); found {
			a.run(append([]Word{{Text: "git"}, {Text: subcommand}}, args...))
		} else if list("python node perl ruby php").has(strings.TrimRight(program, "0123456789.")) {
			a.interpreter(args, interpreterOptions(program))
		}
	}
}

func withoutDashes(args []Word) []Word {
	if len(args) > 0 && args[0].Text == "--" {
		return args[1:]
	}
	return args
}

// evaluate analyses words that a shell joins and reads as a command line.
func (a *analysis) evaluate(words ...Word) {
	texts := make([]string, len(words))
	for i, word := range words {
		if texts[i] = word.Text; !word.Known() {
			a.doubt("a shell is given a computed command")
			a.PipesToShell = a.PipesToShell || word.Substituted && word.Text == Gap
		}
	}
	a.script(strings.Join(texts, " "))
}

func (a *analysis) readsStandardInput() {
	a.doubt("a shell reads its commands from standard input")
	a.PipesToShell = a.PipesToShell || a.piped
}

func isStandardInput(word Word) bool {
	folder, name := path.Split(path.Clean(word.Text))
	return name == "-" || name == "stdin" || path.Base(folder) == "fd"
}

func (a *analysis) scriptFile(word Word) {
	if _, known := word.program(); !known {
		a.doubt("a shell reads a script whose name is computed")
		a.PipesToShell = a.PipesToShell || word.Substituted && word.Text == Gap
	} else if isStandardInput(word) {
		a.readsStandardInput()
	}
}

func (a *analysis) shell(args []Word) {
	letters := ""
	for ; len(args) > 0 && strings.IndexAny(args[0].Text, "-+") == 0; args = args[1:] {
		text, values := args[0].Text, 0
		if text == "--" || text == "-" { // What follows is no option, however it begins.
			args = args[1:]
			break
		}
		switch {
		case text == "--version", text == "--help":
			return
		case text == "--rcfile", text == "--init-file":
			values = 1
		case !strings.HasPrefix(text, "--"):
			letters, values = letters+text[1:min(len(text), 32)], strings.Count(text, "o")+strings.Count(text, "O")
		}
		values = min(values, len(args)-1)
		if len(letters) > 30 || slices.ContainsFunc(args[:values+1], func(word Word) bool { return !word.Known() }) {
			a.doubt("a shell's options are computed")
			return
		}
		args = args[values:]
	}
	switch {
	case strings.Contains(letters, "c"):
		a.evaluate(args[:min(1, len(args))]...)
	case len(args) == 0, strings.Contains(letters, "s"):
		a.readsStandardInput()
	default:
		a.scriptFile(args[0])
	}
}

// interpreter notices `curl … | python`. What an interpreter then runs is beyond this package.
func (a *analysis) interpreter(args []Word, valued list) {
	for i := 0; i < len(args) && !isStandardInput(args[i]); i++ {
		if arg := args[i]; valued.has(arg.Text) {
			i++
		} else if !isOption(arg) || list("-V -v --version --help").has(arg.Text) {
			a.PipesToShell = a.PipesToShell || arg.Substituted && arg.Text == Gap
			return
		}
	}
	a.PipesToShell = a.PipesToShell || a.piped
}

// interpreterOptions has those whose value is the next word, and is not the program to run.
func interpreterOptions(program string) list {
	switch {
	case strings.HasPrefix(program, "python"):
		return "-W -X"
	case strings.HasPrefix(program, "php"):
		return "-c -d"
	}
	return "-I -r --require --import --input-type"
}

func (a *analysis) unwrap(program string, w wrapper, args []Word) {
	w.switches += " --help --version"
	given, operands, sure := w.read(args)
	if len(operands) > 0 && operands[0].Text == "-" { // As in `env -` and `su -`.
		operands = operands[1:]
	}
	for i := 0; len(operands) > 0 && (i < w.skips || w.assigns && strings.Contains(operands[0].Text, "=")); i++ {
		if isOption(operands[0]) && w.scripts != "" {
			break
		}
		a.setting(operands[0])
		sure, operands = sure && !operands[0].Splits && !operands[0].Glob, operands[1:]
	}
	if w.skips > 0 { // Some take options after those operands too, as in `su root -c …`.
		more, rest, known := w.read(operands)
		given, operands, sure = append(given, more...), rest, sure && known
	}
	if w.scripts != "" && w.skips > 0 && len(operands) > 0 && isOption(operands[0]) { // `su root -- -c …` hands these to a shell.
		a.shell(operands)
		return
	}
	if !sure {
		a.doubt("a program that runs another has an unfamiliar or computed option")
	}
	interactive, scripted := w.interactive == "*", false
	for _, option := range given {
		switch {
		case w.inert.has(option.name), option.name == "--help", option.name == "--version":
			return
		case w.scripts.has(option.name):
			a.evaluate(option.value)
			scripted = true
		case program == "env" && list("-S --split-string").has(option.name):
			a.splitString(option.value, operands)
			return
		case program == "ssh" && option.name == "-o":
			option.value.Text = strings.Replace(option.value.Text, " ", "=", 1-strings.Count(option.value.Text, "="))
			a.setting(option.value)
		}
		interactive = interactive || w.interactive.has(option.name)
	}
	switch {
	case len(operands) == 0 && interactive && !scripted:
		a.readsStandardInput()
	case w.joins, program == "sg":
		a.evaluate(operands...)
	case program == "xargs":
		a.xargs(given, operands)
	default:
		a.run(operands)
	}
}

// splitString is `env -S`, which splits its value into more of env's own arguments.
func (a *analysis) splitString(value Word, operands []Word) {
	if !value.Known() || strings.ContainsAny(value.Text, `\$'"#`) {
		a.doubt("env splits a string that has quotes or variables")
	}
	words := []Word{{Text: "env"}}
	for field := range strings.FieldsSeq(value.Text) {
		words = append(words, Word{Text: field})
	}
	a.run(append(words, operands...))
}

// setting looks at NAME=value, in case the value is a command.
func (a *analysis) setting(word Word) {
	name, value, _ := strings.Cut(word.Text, "=")
	if holdsCommand(name) || holdsCommand(strings.ToLower(name)) {
		word.Text = strings.TrimPrefix(value, "!")
		a.evaluate(word)
	}
}

func (a *analysis) xargs(given []option, command []Word) {
	if len(command) == 0 {
		return
	}
	for _, option := range slices.Backward(given) {
		if list("-I -J -i --replace").has(option.name) {
			if !option.value.Known() {
				a.doubt("xargs replaces a computed string")
			}
			command = withGaps(command, option.value.Text)
			break
		}
	}
	a.run(append(slices.Clip(command), anyWords))
}

// withGaps marks where xargs or find will put their input.
func withGaps(words []Word, placeholder string) []Word {
	if placeholder == "" {
		placeholder = "{}"
	}
	words = slices.Clone(words)
	for i, word := range words {
		if strings.Contains(word.Text, placeholder) {
			words[i].Text, words[i].Computed = strings.ReplaceAll(word.Text, placeholder, Gap), true
		}
	}
	return words
}

func (a *analysis) find(args []Word) {
	ends := func(word Word) bool { return word.Text == ";" || word.Text == "+" }
	for computed := false; len(args) > 0; args = args[1:] {
		switch computed = computed || args[0].Computed; {
		case args[0].Splits, computed && ends(args[0]):
			a.doubt("a computed argument of find may be an action that runs a program")
		case list("-exec -execdir -ok -okdir").has(args[0].Text):
			end := 1
			for end < len(args) && args[end].Text != ";" && (args[end].Text != "+" || args[end-1].Text != "{}") {
				end++
			}
			a.run(withGaps(args[1:end], "{}"))
			args = args[min(end, len(args)-1):]
		}
	}
}

// subcommandWrapper looks through commands such as `uv run pytest` and `git bisect run make`.
func (a *analysis) subcommandWrapper(command Command) {
	places, _ := command.subcommands()
	for _, place := range places[:min(len(places), 2)] {
		name, args := command.Program, command.Args[place:]
		for i := range min(len(args), 2) {
			name += " " + args[i].Text
			if w, wraps := wrapperOf(name); wraps {
				a.unwrap(name, w, args[i+1:])
				return
			}
		}
	}
}

func (a *analysis) git(command Command) {
	given, operands, _ := globalOptions("git").read(command.Args)
	for _, option := range given {
		if option.name != "-c" && option.name != "--config-env" {
			continue
		}
		name, _, _ := strings.Cut(strings.ToLower(option.value.Text), "=")
		if strings.HasPrefix(name, "alias.") || strings.Contains(name, Gap) || option.name != "-c" {
			a.doubt("git is given an alias or a computed setting")
		}
		a.setting(option.value)
	}
	if len(operands) > 0 && operands[0].Text == "rebase" {
		for rest := operands[1:]; len(rest) > 0; {
			if !isOption(rest[0]) {
				rest = rest[1:]
				continue
			}
			given, rest, _ = options{valued: "-x --exec", switches: "-i"}.next(rest)
			if last := len(given) - 1; last >= 0 && list("-x --exec").has(given[last].name) {
				a.evaluate(given[last].value)
			}
		}
	}
	a.subcommandWrapper(command)
}
