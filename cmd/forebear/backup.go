package main

import (
	"context"
	"errors"
	"os"

	"github.com/forebear-dev/forebear/internal/term"
	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/rpc/auth"
	"github.com/forebear-dev/forebear/rpc/client"
	"github.com/forebear-dev/forebear/rpc/folder"
)

func init() {
	register("backup", "Copy the whole store while it stays in use.", &backupCommand{})
	register("restore", "Make a data folder from a backup.", &restoreCommand{})
}

type backupCommand struct {
	File string `arg:"" help:"Where to write it. - is standard output."`
	targetFlags
}

func (c *backupCommand) Run(ctx context.Context, console *console) error {
	if c.File == "-" && term.IsTerminal(console.out) {
		return errors.New("a backup is not text: name a file, or redirect standard output")
	}
	return c.with(auth.Admin, func(server *client.Client) error {
		if c.File == "-" {
			return server.WriteBackup(ctx, console.out)
		}
		return folder.WritePrivate(c.File, func(file *os.File) error { return server.WriteBackup(ctx, file) })
	})
}

type restoreCommand struct {
	File string `arg:"" help:"The backup. - is standard input."`
	Data string `placeholder:"DIR" help:"A data folder that has no store. The default is $FOREBEAR_DATA, or else ~/.forebear."`
}

func (c *restoreCommand) Run(console *console) error {
	backup := console.in
	if c.File != "-" {
		file, err := os.Open(c.File)
		if err != nil {
			return err
		}
		defer file.Close()
		backup = file
	}
	data, err := folder.Named(c.Data)
	if err == nil {
		err = data.Make()
	}
	if err != nil {
		return err
	}
	return monitor.Restore(string(data), backup)
}
