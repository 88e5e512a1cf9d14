package kv

import (
	"runtime"

	"github.com/cockroachdb/pebble/v2"
)

const (
	// A group this large is committed without anyone asking.
	eagerBytes = 256 << 10
	// Whoever makes a group this large waits for it, which bounds the memory of unwritten groups.
	stallBytes = 4 << 20
)

// A Group is writes that share one commit and one sync. Groups are committed in order, so what survives
// a crash is always a prefix of what was written.
type Group struct {
	db    *DB
	batch *pebble.Batch
	done  chan struct{}
}

// A Batch takes the changes of one write. It copies what it is given.
type Batch struct{ batch *pebble.Batch }

// Only an indexed Pebble batch can fail to take a change, and these are not indexed.

// Set puts a value under a key.
func (b Batch) Set(key, value []byte) { _ = b.batch.Set(key, value, nil) }

// Delete removes a key.
func (b Batch) Delete(key []byte) { _ = b.batch.Delete(key, nil) }

// DeletePrefix removes every key that starts with prefix.
func (b Batch) DeletePrefix(prefix []byte) { _ = b.batch.DeleteRange(prefix, after(prefix), nil) }

// Queue adds changes, all or none of which will survive a crash, behind all queued so far. They are not
// sure to be durable, or readable, until someone waits for their group or a later one.
func (db *DB) Queue(change func(Batch)) (*Group, error) {
	group, size, err := db.add(change)
	switch {
	case err != nil:
		return nil, err
	case size >= stallBytes:
		return group, group.Wait()
	case size >= eagerBytes:
		db.nudge()
	}
	return group, nil
}

func (db *DB) add(change func(Batch)) (group *Group, size int, err error) {
	db.mu.Lock()
	defer db.mu.Unlock()
	if err := db.Err(); err != nil {
		return nil, 0, err
	}
	if db.filling == nil {
		db.filling = &Group{db: db, batch: db.pebble.NewBatch(), done: make(chan struct{})}
		db.last = db.filling
	}
	change(Batch{db.filling.batch})
	return db.filling, db.filling.batch.Len(), nil
}

// Write queues changes and waits for them.
func (db *DB) Write(change func(Batch)) error {
	group, err := db.Queue(change)
	if err != nil {
		return err
	}
	return group.Wait()
}

// Settle waits for all that has been queued.
func (db *DB) Settle() error {
	db.mu.Lock()
	last := db.last
	db.mu.Unlock()
	return last.Wait()
}

// Wait returns nil once the group is committed. A nil group is.
func (g *Group) Wait() error {
	if g == nil || g.committed() {
		return nil
	}
	g.db.nudge()
	select {
	case <-g.done:
	case <-g.db.failed:
		if !g.committed() {
			return g.db.failure
		}
	}
	return nil
}

func (g *Group) committed() bool {
	select {
	case <-g.done:
		return true
	default:
		return false
	}
}

func (db *DB) nudge() {
	select {
	case db.wake <- struct{}{}:
	default:
	}
}

func (db *DB) commitLoop() {
	for open := true; open; {
		select {
		case <-db.wake:
		case <-db.closing:
			open = false
		case <-db.failed:
			return
		}
		runtime.Gosched() // Writers that are ready to run then share this sync, and do not cost one more.
		if err := db.commit(); err != nil {
			db.fail(err)
			return
		}
	}
}

func (db *DB) commit() error {
	db.mu.Lock()
	group := db.filling
	db.filling = nil
	db.mu.Unlock()
	if group == nil {
		return nil
	}
	if err := group.batch.Commit(&pebble.WriteOptions{Sync: !db.noSync}); err != nil {
		return err
	}
	batch := group.batch
	group.batch = nil
	close(group.done)
	return batch.Close()
}
