// Package monitor records what agents read and decides what they may do.
//
//	m, err := monitor.Open("data", monitor.Options{Policy: policy})
//	session, err := m.Session("chat-1")
//	err = session.Record(ctx, monitor.Event{ID: "m1", Role: "user", Text: "Pay invoice 7"})
//	decision, err := session.Check(ctx, monitor.Request{Tool: "pay", Args: `{"id":"7"}`})
//
// Everything is safe for concurrent use. Each session has a lock of its own, so a slow one holds up no other.
//
// A session is two logs on disk: its graph of nodes and its journal of decisions. All that is in memory,
// the ledger of grants and each policy's indexes included, follows from those two, so the cache may drop
// a session at any time without changing a verdict.
package monitor

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/internal/kv"
)

// Options are the settings of a Monitor. The zero value is durable, logs decisions, and denies all that
// no session's own policy allows.
type Options struct {
	Policy *Policy // Applies to every session.
	Shadow *Policy // Evaluated and logged, but not enforced.

	// CacheBytes bounds the memory for sessions and for the disk's cache, with the garbage collector's
	// headroom. The session in use stays whatever its size. Zero means DefaultCacheBytes.
	CacheBytes int
	// ApprovalTTL is how long an approval waits to be settled, and then to be used. Zero means DefaultApprovalTTL.
	ApprovalTTL time.Duration

	NoDecisionLog bool // Keeps only grants.
	NoApprovals   bool // An Ask creates no pending approval, as suits a replay.
	NoSync        bool // Nothing waits for the disk until Close, as suits a replay.
	MustExist     bool // Open fails with ErrNotFound rather than make a new store.

	// Functions are those that the policies were compiled with, to compile them again from the store.
	Functions []schema.Function

	Now func() time.Time // Nil means time.Now.
	FS  vfs.FS           // Nil means the real file system.

	temporary bool
}

// The defaults of Options.
const (
	DefaultCacheBytes  = 512 << 20
	DefaultApprovalTTL = time.Hour
)

// A Monitor is a store of sessions and the policy over them.
type Monitor struct {
	options  Options
	db       *kv.DB
	cache    *cache
	writer   *writer
	policies *policyStore

	policy, shadow atomic.Pointer[Policy]

	temporary string // The folder that Close removes.
}

// The database's folder, within the data folder.
const storeFolder = "store"

// Open opens or makes the store in a data folder, where other files may sit beside it. With no folder,
// the store is in memory.
func Open(dir string, options Options) (*Monitor, error) {
	if options.CacheBytes < 0 || options.ApprovalTTL < 0 {
		return nil, refuse(ErrInvalid, "the cache's size and the life of an approval cannot be negative")
	}
	options.CacheBytes = cmp.Or(options.CacheBytes, DefaultCacheBytes)
	options.ApprovalTTL = cmp.Or(options.ApprovalTTL, DefaultApprovalTTL)
	if options.Now == nil {
		options.Now = time.Now
	}
	if dir == "" {
		options.FS, options.NoSync = vfs.NewMem(), true
	} else if options.FS == nil {
		options.FS = vfs.Default
	}
	path := options.FS.PathJoin(dir, storeFolder)
	if _, err := options.FS.Stat(path); options.MustExist && errors.Is(err, fs.ErrNotExist) {
		return nil, refuse(ErrNotFound, "the folder %q holds no Forebear data", dir)
	}
	// Go's heap grows to twice what is live, and fragments, so these shares add up to about a third.
	sessionBytes, diskBytes := options.CacheBytes/4, options.CacheBytes/10
	db, err := kv.Open(path, kv.Options{FS: options.FS, MemoryBytes: diskBytes, NoSync: options.NoSync, Transient: options.temporary})
	if err != nil {
		return nil, fmt.Errorf("cannot open %q: %w", dir, err)
	}
	m := &Monitor{
		options: options, db: db,
		cache: newCache(sessionBytes), writer: startWriter(db), policies: newPolicyStore(db, options.Functions),
	}
	if err := checkFormat(db); err != nil {
		_ = m.Close() // The first error is the one to report.
		return nil, fmt.Errorf("cannot open %q: %w", dir, err)
	}
	if err := cmp.Or(m.SetPolicy(options.Policy), m.SetShadow(options.Shadow)); err != nil {
		_ = m.Close()
		return nil, err
	}
	return m, nil
}

// OpenTemporary makes a store that never syncs, in a private folder that Close removes. Unlike one in
// memory, it holds histories of any size.
func OpenTemporary(options Options) (*Monitor, error) {
	dir, err := os.MkdirTemp("", "forebear-")
	if err != nil {
		return nil, err
	}
	options.FS, options.NoSync, options.temporary = nil, true, true
	m, err := Open(dir, options)
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	m.temporary = dir
	return m, nil
}

// Close writes what is pending and releases the folder.
func (m *Monitor) Close() error {
	m.writer.stop()
	err := m.db.Close()
	if m.temporary != "" {
		err = errors.Join(err, os.RemoveAll(m.temporary))
	}
	return err
}

// Err is nil while the monitor is open and its disk has not failed.
func (m *Monitor) Err() error { return m.db.Err() }

// SetPolicy replaces the policy of every session, and loses no history. Nil removes it.
func (m *Monitor) SetPolicy(policy *Policy) error { return m.install(&m.policy, policy) }

// SetShadow replaces the shadow policy. Nil removes it.
func (m *Monitor) SetShadow(policy *Policy) error { return m.install(&m.shadow, policy) }

// install stores a policy before any decision can name it.
func (m *Monitor) install(slot *atomic.Pointer[Policy], policy *Policy) error {
	if err := m.policies.save(policy); err != nil {
		return err
	}
	slot.Store(policy)
	return nil
}

// Policy is the monitor's own policy, or nil.
func (m *Monitor) Policy() *Policy { return m.policy.Load() }

// Shadow is the shadow policy, or nil.
func (m *Monitor) Shadow() *Policy { return m.shadow.Load() }

// Stats are a monitor's gauges and counters.
type Stats struct {
	CachedSessions, CachedBytes int
	Loads, Evictions            uint64
	DiskBytes                   uint64
}

// Stats reads the gauges and counters.
func (m *Monitor) Stats() Stats {
	stats := m.cache.stats()
	stats.DiskBytes = m.db.DiskBytes()
	return stats
}

// Session opens a session of the default tenant, and makes it if it is new.
func (m *Monitor) Session(id string) (*Session, error) { return m.Tenant("").Session(id) }

// settle makes all that was acknowledged so far readable from the disk.
func (m *Monitor) settle() error {
	m.writer.flush()
	return m.db.Settle()
}
