package kv

import (
	"fmt"

	"github.com/cockroachdb/pebble/v2/vfs"
)

func (db *DB) fail(cause error) {
	db.failOnce.Do(func() {
		db.failure = fmt.Errorf("%w: %w", ErrFailed, cause)
		close(db.failed)
	})
}

// haltOn fails the database if there is an error, and then never returns.
func (db *DB) haltOn(cause error) error {
	if cause != nil {
		db.fail(cause)
		select {}
	}
	return nil
}

// guarded runs something that may halt, on a goroutine that can be left behind.
func (db *DB) guarded(run func() error) error {
	done := make(chan error, 1)
	go func() { done <- run() }()
	select {
	case err := <-done:
		return err
	case <-db.failed:
		return db.failure
	}
}

type logger struct{ db *DB }

func (logger) Infof(string, ...any)                {}
func (logger) Errorf(string, ...any)               {}
func (l logger) Fatalf(format string, args ...any) { _ = l.db.haltOn(fmt.Errorf(format, args...)) }

// A haltingFS keeps every failure to write from Pebble, by halting the goroutine that meets it.
type haltingFS struct {
	vfs.FS
	db *DB
}

func (h haltingFS) Unwrap() vfs.FS { return h.FS }

func (h haltingFS) wrap(file vfs.File, err error) (vfs.File, error) {
	return haltingFile{file, h.db}, h.db.haltOn(err)
}

func (h haltingFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return h.wrap(h.FS.Create(name, category))
}

func (h haltingFS) ReuseForWrite(from, to string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return h.wrap(h.FS.ReuseForWrite(from, to, category))
}

func (h haltingFS) OpenDir(name string) (vfs.File, error) { return h.wrap(h.FS.OpenDir(name)) }
func (h haltingFS) Rename(from, to string) error          { return h.db.haltOn(h.FS.Rename(from, to)) }

type haltingFile struct {
	vfs.File
	db *DB
}

func (f haltingFile) Write(data []byte) (int, error) {
	n, err := f.File.Write(data)
	return n, f.db.haltOn(err)
}

func (f haltingFile) SyncTo(length int64) (bool, error) {
	whole, err := f.File.SyncTo(length)
	return whole, f.db.haltOn(err)
}

func (f haltingFile) Sync() error     { return f.db.haltOn(f.File.Sync()) }
func (f haltingFile) SyncData() error { return f.db.haltOn(f.File.SyncData()) }
func (f haltingFile) Close() error    { return f.db.haltOn(f.File.Close()) }
