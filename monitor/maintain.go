package monitor

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/forebear-dev/forebear/internal/kv"
)

// Prune deletes each session last written before a time, and returns how many there were.
func (m *Monitor) Prune(ctx context.Context, before time.Time) (deleted int, err error) {
	tenants, err := m.Tenants()
	if err != nil {
		return 0, err
	}
	for _, name := range tenants {
		for info, err := range m.Tenant(name).Sessions("") {
			if err := errors.Join(err, ctx.Err()); err != nil {
				return deleted, err
			}
			if !info.Updated.Before(before) {
				continue
			}
			// Looked at again under its lock, since it may have been written after it was listed.
			l, err := m.acquire(sessionName{name, info.ID}, nil)
			if err != nil {
				return deleted, err
			}
			gone, err := l.deleteIfIdle(before)
			if err != nil {
				return deleted, err
			} else if gone {
				deleted++
			}
		}
	}
	return deleted, nil
}

func (l *live) deleteIfIdle(since time.Time) (bool, error) {
	defer l.unlock()
	if l.header == nil {
		return false, nil
	}
	info, err := l.describe()
	if err != nil || !info.Updated.Before(since) {
		return false, err
	}
	return true, l.delete()
}

// Backup writes a consistent copy of the whole store while it stays in use.
func (m *Monitor) Backup(ctx context.Context, w io.Writer) error {
	if err := m.settle(); err != nil {
		return err
	}
	return m.db.Backup(ctx, w)
}

// Restore makes a store from a backup, in a data folder that has none. If it fails it leaves none.
func Restore(dir string, backup io.Reader) error {
	path := filepath.Join(dir, storeFolder)
	if _, err := os.Stat(path); err == nil {
		return refuse(ErrConflict, "the folder %q already holds Forebear data", dir)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	staging, err := os.MkdirTemp(dir, "restoring-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(staging)
	db, err := kv.Open(staging, kv.Options{FS: vfs.Default, MemoryBytes: 96 << 20, NoSync: true})
	if err != nil {
		return err
	}
	if err = db.Load(backup); err == nil {
		err = checkFormat(db)
	}
	if err := errors.Join(err, db.Close()); err != nil {
		return err
	}
	if err := os.Rename(staging, path); err != nil {
		return err
	}
	return kv.SyncFolder(vfs.Default, dir)
}
