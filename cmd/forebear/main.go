// Forebear decides whether an AI agent's tool call may run, from a policy over the call's ancestry.
//
// Each command lives in a file of its own and adds itself:
//
//	func init() { register("replay", "Check every call in a trace.", &replayCommand{}) }
//
//	func (c *replayCommand) Run(ctx context.Context, console *console) error
//
// The struct's fields are the command's flags and arguments, tagged for kong.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/forebear-dev/forebear/explore/source"
	"github.com/forebear-dev/forebear/internal/term"
)

// An exitCode, returned as an error, ends the process with that status and no message. Any other
// error is printed and gives exitFault.
type exitCode int

const (
	exitFinding     exitCode = 1   // The command ran, and found what the caller asked to fail on.
	exitFault       exitCode = 2   // The command could not run: a bad policy, file or flag.
	exitInterrupted exitCode = 130 // As a shell reports SIGINT.
)

func (c exitCode) Error() string { return fmt.Sprintf("exit status %d", int(c)) }

// A console is a command's standard streams. Text from a trace or a policy goes through term.Line or
// term.Text before it is written to one.
type console struct {
	in       io.Reader
	out, err io.Writer
	colors   term.Colors // For out.
}

type command struct {
	name, help string
	flags      any
	tags       []string
}

var commands []command

// register adds a command. Tags are kong's, such as `hidden:""`.
func register(name, help string, flags any, tags ...string) {
	commands = append(commands, command{name, help, flags, tags})
}

func main() { os.Exit(int(run(os.Args[1:]))) }

func run(args []string) exitCode {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // A second signal kills a command that is slow to wind down.

	// A closed pipe becomes a write error, so that `forebear replay … | head` still removes its temporary store.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	err := dispatch(ctx, args, &console{os.Stdin, os.Stdout, os.Stderr, term.ColorsFor(os.Stdout)})
	var code exitCode
	switch {
	case err == nil, errors.As(err, &code):
		return code
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		return exitInterrupted
	case isClosedStdout(err):
		return exitFault
	default:
		fmt.Fprintln(os.Stderr, term.ColorsFor(os.Stderr).Red("forebear:"), term.Text(source.Plain(err).Error()))
		return exitFault
	}
}

func isClosedStdout(err error) bool {
	failure, ok := errors.AsType[*os.PathError](err)
	return ok && failure.Path == os.Stdout.Name() && errors.Is(failure, syscall.EPIPE)
}

func dispatch(ctx context.Context, args []string, console *console) error {
	if len(args) == 0 {
		args = []string{"--help"}
	}
	var root struct {
		Version kong.VersionFlag `help:"Print the version."`
	}
	build, _ := debug.ReadBuildInfo()
	options := []kong.Option{
		kong.Name("forebear"),
		kong.Description("Decide whether an agent's tool call may run, from a policy over its ancestry."),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true}),
		kong.Vars{"version": version(build)},
		kong.BindTo(ctx, (*context.Context)(nil)),
		kong.Bind(console),
	}
	for _, c := range candidates(args[0]) {
		options = append(options, kong.DynamicCommand(c.name, c.help, "", c.flags, c.tags...))
	}
	parser, err := kong.New(&root, options...)
	if err != nil {
		return err
	}
	parsed, err := parser.Parse(args)
	if err != nil {
		return fmt.Errorf("%w\nhint: add --help to see the commands and their flags", err)
	}
	return parsed.Run()
}

// candidates spares kong from reflecting over every command when the first argument names one: a hook
// pays for start-up on each tool call.
func candidates(name string) []command {
	for _, c := range commands {
		if c.name == name {
			return []command{c}
		}
	}
	return commands
}

// version has the module's version, which Go takes from a tag or makes from the commit. Go records neither
// under `go run` or -buildvcs=false, in a linked worktree, or outside a clone.
func version(build *debug.BuildInfo) string {
	name, revision := "(revision not recorded)", ""
	if build != nil {
		if build.Main.Version != "" && build.Main.Version != "(devel)" {
			name = build.Main.Version
		}
		for _, setting := range build.Settings {
			if setting.Key == "vcs.revision" {
				revision = " commit " + setting.Value
			}
		}
	}
	return fmt.Sprintf("forebear %s%s %s %s/%s", name, revision, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
