// Package kv is Pebble with the failure behaviour that a guard needs: no failed write is reported as a
// success, and none panics or hangs its caller.
//
// Pebble answers a failed sync by calling Fatalf and, if that returns, reporting success. It answers a
// failed log write with a panic that cannot be recovered, and a failed flush by retrying for ever while
// writes stall. So Pebble is never told. A failed write stops the goroutine that made it for good, that
// goroutine is never a caller's, and whoever is waiting gets ErrFailed. The files are then as a crash
// would leave them, which Pebble recovers from.
package kv

import (
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// The ways in which a DB refuses.
var (
	ErrFailed = errors.New("the store has failed")
	ErrClosed = errors.New("the store is closed")
	ErrLocked = errors.New("the data folder is in use")
)

// Options are the settings of a DB.
type Options struct {
	FS          vfs.FS
	MemoryBytes int  // For Pebble's block cache, which its memtables are charged to.
	NoSync      bool // Writes are durable only after Close.

	// Transient says that the files will soon be removed, so that compacting them can wait.
	Transient bool
}

// A DB is an ordered map on disk. It is safe for concurrent use.
type DB struct {
	pebble *pebble.DB
	lock   *pebble.Lock
	noSync bool

	failed   chan struct{} // Closed at the first fault, after failure is set.
	failure  error
	failOnce sync.Once

	closing chan struct{}
	users   sync.WaitGroup // Reads in progress, and the committer.
	wake    chan struct{}

	mu      sync.Mutex
	filling *Group // What the next commit will write, or nil.
	last    *Group // The newest group.
}

// Open opens or makes the database in a folder that only its owner can read.
func Open(dir string, options Options) (*DB, error) {
	if err := makeFolder(options.FS, dir); err != nil {
		return nil, err
	}
	lock, err := pebble.LockDirectory(dir, options.FS)
	if _, unopened := errors.AsType[*fs.PathError](err); unopened {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrLocked, err)
	}
	db := &DB{
		lock: lock, noSync: options.NoSync,
		failed: make(chan struct{}), closing: make(chan struct{}), wake: make(chan struct{}, 1),
	}
	err = db.guarded(func() (err error) {
		if db.pebble, err = pebble.Open(dir, db.pebbleOptions(options)); err != nil {
			return errors.Join(err, lock.Close())
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	db.users.Go(db.commitLoop)
	return db, nil
}

// makeFolder syncs the parent of each folder that it makes, or a crash could lose the whole database.
func makeFolder(files vfs.FS, dir string) error {
	parent := files.PathDir(dir)
	if _, err := files.Stat(dir); !errors.Is(err, fs.ErrNotExist) || parent == dir {
		return err
	}
	if err := makeFolder(files, parent); err != nil {
		return err
	}
	if err := files.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return SyncFolder(files, parent)
}

// SyncFolder makes the names in a folder durable.
func SyncFolder(files vfs.FS, dir string) error {
	folder, err := files.OpenDir(dir)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

func (db *DB) pebbleOptions(options Options) *pebble.Options {
	const smallestMemTable, largestMemTable = 64 << 10, 16 << 20
	chosen := &pebble.Options{
		FS:   haltingFS{options.FS, db},
		Lock: db.lock,
		// Pinned, so that a newer Pebble does not upgrade the files behind an older release's back.
		FormatMajorVersion: pebble.FormatTableFormatV6,
		CacheSize:          int64(options.MemoryBytes),
		MemTableSize:       uint64(min(max(options.MemoryBytes/6, smallestMemTable), largestMemTable)),
		DisableWAL:         options.NoSync,
		Logger:             logger{db},
		EventListener: &pebble.EventListener{
			// Only a failure to read gets this far. Pebble would try again at once, for ever.
			BackgroundError: func(err error) { db.fail(err); time.Sleep(time.Second) },
			DataCorruption:  func(pebble.DataCorruptionInfo) {}, // The read that found it returns it.
		},
	}
	if options.Transient {
		chosen.L0CompactionThreshold, chosen.L0StopWritesThreshold = 128, 512
	}
	return chosen
}

// Err is nil while the database is open and sound.
func (db *DB) Err() error {
	// One channel to a select is a load and a compare; two would take both their locks.
	select {
	case <-db.failed:
		return db.failure
	default:
	}
	select {
	case <-db.closing:
		return ErrClosed
	default:
		return nil
	}
}

// DiskBytes is the size of the files.
func (db *DB) DiskBytes() (size uint64) {
	if db.enter() != nil {
		return 0
	}
	defer db.users.Done()
	return db.pebble.Metrics().DiskSpaceUsage()
}

// enter keeps the database open until users.Done.
func (db *DB) enter() error {
	db.mu.Lock()
	defer db.mu.Unlock()
	err := db.Err()
	if err == nil {
		db.users.Add(1)
	}
	return err
}

// Close makes all that was written durable. A failed database keeps its folder locked until the process
// ends, since those of Pebble's goroutines that met no fault may still be writing there.
func (db *DB) Close() error {
	db.mu.Lock()
	err := db.Err()
	if err == nil {
		close(db.closing)
	}
	db.mu.Unlock()
	if err != nil {
		return err
	}
	return db.guarded(func() error {
		if db.users.Wait(); !errors.Is(db.Err(), ErrClosed) {
			return db.failure
		}
		if db.noSync {
			if err := db.pebble.Flush(); err != nil {
				return err
			}
		}
		return errors.Join(db.pebble.Close(), db.lock.Close())
	})
}
