package ingest

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"sync/atomic"
)

// Files is a list of traces to read one after another. The path "-" is Stdin.
type Files struct {
	Paths []string
	Stdin io.Reader

	size, read atomic.Int64
}

// Entries yields the events of every file. It fails before the first if a file is missing.
func (f *Files) Entries() iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		if err := f.measure(); err != nil {
			yield(Entry{}, err)
			return
		}
		for _, path := range f.Paths {
			if !f.readFile(path, yield) {
				return
			}
		}
	}
}

// Progress is the bytes read so far, and the bytes in all, which is 0 if some trace is a pipe. It is safe to
// call while Entries runs.
func (f *Files) Progress() (read, size int64) { return f.read.Load(), f.size.Load() }

func (f *Files) measure() error {
	size, known := int64(0), true
	for _, path := range f.Paths {
		if path == "-" && f.Stdin != nil {
			known = false
			continue
		}
		info, err := os.Stat(path)
		var failure *fs.PathError
		switch {
		case errors.As(err, &failure):
			return fmt.Errorf("%s: %w", path, failure.Err)
		case err != nil:
			return err
		case info.IsDir():
			return fmt.Errorf("%s: a folder is not a trace: name its files", path)
		}
		size, known = size+info.Size(), known && info.Mode().IsRegular()
	}
	if known {
		f.size.Store(size)
	}
	return nil
}

func (f *Files) readFile(path string, yield func(Entry, error) bool) bool {
	trace, name := f.Stdin, "stdin"
	if path != "-" || f.Stdin == nil {
		file, err := os.Open(path)
		if err != nil {
			yield(Entry{}, err)
			return false
		}
		defer file.Close()
		trace, name = file, filepath.ToSlash(filepath.Clean(path))
	}
	entries := Read(counter{trace, &f.read}, name)
	if f.size.Load() > 0 {
		entries = readAhead(entries, f.read.Load)
	}
	for entry, err := range entries {
		if !yield(entry, err) || err != nil {
			return false
		}
	}
	return true
}

type counter struct {
	io.Reader
	total *atomic.Int64
}

func (c counter) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.total.Add(int64(n))
	return n, err
}
