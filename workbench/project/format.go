package project

import (
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/forebear-dev/forebear/datalog/format"
	"github.com/forebear-dev/forebear/datalog/syntax"
	"github.com/forebear-dev/forebear/stdlib"
	"github.com/forebear-dev/forebear/stdlib/sasy"
)

// ErrOtherDialect is a file that belongs to another tool too, and so is left as it is.
var ErrOtherDialect = errors.New("only Forebear's own dialect is formatted")

// Format reads a policy file, and gives its text before and after formatting.
func Format(name string, file io.Reader) (before, after string, err error) {
	text, err := io.ReadAll(io.LimitReader(file, syntax.MaxSourceBytes+1))
	if err != nil {
		return "", "", err
	}
	source := &syntax.Source{Name: name, Text: string(text)}
	if stdlib.IsConstitution(name) || sasy.IsPolicy(source.Text) {
		return source.Text, source.Text, ErrOtherDialect
	}
	if after, err = format.Source(source); err != nil && isSouffle(source) {
		return source.Text, source.Text, ErrOtherDialect
	}
	return source.Text, after, err
}

// FormatFile reports whether formatting changes a file and, if write is set, changes it.
func FormatFile(path string, write bool) (changes bool, err error) {
	file, err := os.Open(path)
	if err != nil {
		return false, err
	}
	before, after, err := Format(path, file)
	if err := errors.Join(err, file.Close()); err != nil || before == after {
		return false, err
	}
	if write {
		err = replace(path, after)
	}
	return true, err
}

// isSouffle recognises a file that a SASY policy includes.
func isSouffle(source *syntax.Source) bool {
	file, err := sasy.Parse(source)
	return err == nil && len(file.Decls)+len(file.Types) > 0
}

// replace changes a file's text in one step, so that a crash or a full disk leaves the old text whole. It
// keeps the file's permissions, and writes through a symbolic link.
func replace(path, text string) error {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	old, err := os.OpenFile(path, os.O_WRONLY, 0) // A rename would get past a read-only file.
	if err != nil {
		return err
	}
	info, err := old.Stat()
	if err := errors.Join(err, old.Close()); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+"-*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.WriteString(text)
	if err := errors.Join(err, file.Chmod(info.Mode().Perm()), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
