package shell

// A wrapper is a program that runs the command in its operands.
type wrapper struct {
	options
	scripts     list // Options whose value is a command line.
	inert       list // Options with which it runs nothing.
	skips       int  // Operands before the command.
	assigns     bool // NAME=value may come before the command.
	joins       bool // The command's words are joined and given to a shell.
	interactive list // Options with which, given no command, it starts a shell. "*" for always.
}

// wrapperOf takes a program, or a program and its subcommand.
func wrapperOf(name string) (wrapper, bool) {
	var w wrapper
	switch name {
	case "sudo", "doas", "pkexec", "run0":
		w = wrapper{assigns: true, inert: "-l -v -K -V -e --list --validate --edit", interactive: "-s -i --shell --login"}
		w.valued = "-u -g -p -C -D -R -T -U -r -t --user --group --prompt --chdir --chroot --close-from --role --type --command-timeout"
		w.switches = "-A -B -b -E -e -H -i -K -k -l -N -n -P -S -s -V -v --askpass --background --preserve-env --set-home " +
			"--login --shell --stdin --non-interactive --list --validate --edit --reset-timestamp --preserve-groups"
	case "env":
		w = wrapper{assigns: true}
		w.valued, w.switches = "-u -C -a -P -S --unset --chdir --argv0 --split-string", "-i -0 -v --ignore-environment --null --debug"
	case "command":
		w.switches, w.inert = "-p -v -V", "-v -V"
	case "exec":
		w.valued, w.switches = "-a", "-c -l"
	case "builtin", "nohup", "busybox", "toybox", "noglob", "unbuffer", "chronic", "fakeroot", "torsocks":
	case "proxychains", "proxychains4":
		w.valued, w.switches = "-f", "-q"
	case "nice":
		w.valued, w.attached = "-n --adjustment", "-0 -1 -2 -3 -4 -5 -6 -7 -8 -9"
	case "ionice":
		w.valued, w.switches = "-c -n -p --class --classdata", "-t --ignore"
	case "time":
		w.valued, w.switches = "-f -o --format --output", "-a -l -p -q -v --append --portability --quiet --verbose"
	case "timeout", "gtimeout":
		w.skips, w.valued, w.switches = 1, "-k -s --kill-after --signal", "-f -p -v --foreground --preserve-status --verbose"
	case "stdbuf":
		w.valued = "-i -o -e --input --output --error"
	case "setsid":
		w.switches = "-c -f -w --ctty --fork --wait"
	case "caffeinate":
		w.valued, w.switches = "-t -w", "-d -i -m -s -u"
	case "taskset", "chrt":
		w.skips, w.switches = 1, "-a -c -b -f -i -o -r --cpu-list"
	case "chroot":
		w.skips, w.interactive, w.valued, w.switches = 1, "*", "--userspec --groups", "--skip-chdir"
	case "unshare", "nsenter":
		w.interactive, w.valued, w.switches = "*", "-t --target", "-a -c -f -i -m -n -p -r -u -U --fork --map-root-user --mount-proc"
	case "flock":
		w.skips, w.scripts = 1, "-c --command"
		w.valued, w.switches = "-c -w -E --command --timeout --wait", "-s -x -e -n -o -u -F --shared --exclusive --nonblock --close"
	case "strace", "ltrace":
		w.valued, w.switches = "-e -o -p -s -u -E -P", "-c -f -q -r -t -T -v -x -y"
	case "sshpass":
		w.valued, w.switches = "-p -f -d -P", "-e -v"
	case "watch":
		w.joins, w.valued, w.attached = true, "-n -q --interval", "-d --differences"
		w.switches = "-b -c -e -g -p -t -w -x --color --no-title --exec"
	case "ssh":
		w.skips, w.joins, w.interactive, w.inert = 1, true, "*", "-V -G -Q"
		w.valued = "-B -b -c -D -E -e -F -I -i -J -L -l -m -O -o -P -p -Q -R -S -W -w"
		w.switches = "-4 -6 -A -a -C -f -G -g -K -k -M -N -n -q -s -T -t -V -v -X -x -Y -y"
	case "su", "runuser", "script", "sg":
		w.skips, w.scripts, w.interactive = 1, "-c --command", "*"
		w.valued, w.switches = "-c -s -g -G --command --shell --group", "-l -m -p -q -e -f -a --login"
	case "xargs":
		w.valued = "-a -d -E -I -J -L -n -P -s --arg-file --delimiter --max-args --max-procs --max-chars"
		w.attached = "-e -i -l --eof --replace --max-lines"
		w.switches = "-0 -o -p -r -t -x --null --no-run-if-empty --verbose --exit --interactive --open-tty"
	case "npx", "bunx", "npm exec", "pnpm exec", "pnpm dlx", "yarn exec", "yarn dlx":
		w.scripts, w.valued, w.switches = "-c --call", "-c -p -w --call --package --workspace", "-y -q --yes --no --no-install --quiet"
	case "uvx", "uv run", "poetry run", "pipenv run", "pdm run", "pipx run", "bundle exec", "conda run":
		w.valued = "-p -n -w --python --name --with --from --project --directory --extra --group --package --env-file --with-requirements"
		w.switches = "-q -v -m --quiet --frozen --locked --no-sync --no-project --isolated --all-extras --dev --no-dev --active --script"
	case "docker exec", "podman exec":
		w.skips, w.valued, w.switches = 1, "-e -u -w --env --user --workdir", "-d -i -t --detach --interactive --tty --privileged"
	case "git submodule foreach":
		w.joins, w.switches = true, "-q --quiet --recursive"
	case "git bisect run":
	default:
		return w, false
	}
	return w, true
}

// holdsCommand reports whether programs run the value of an environment variable, or of a Git or SSH setting.
func holdsCommand(name string) bool {
	const variables list = "PAGER GIT_PAGER MANPAGER EDITOR VISUAL GIT_EDITOR GIT_SEQUENCE_EDITOR GIT_SSH GIT_SSH_COMMAND " +
		"GIT_EXTERNAL_DIFF GIT_ASKPASS SSH_ASKPASS SUDO_ASKPASS PROMPT_COMMAND BASH_ENV PS4"
	const settings list = "core.pager core.editor core.sshcommand core.fsmonitor core.askpass sequence.editor diff.external " +
		"credential.helper proxycommand localcommand remotecommand"
	return variables.has(name) || settings.has(name)
}
