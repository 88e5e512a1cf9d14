package kv

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2"

	"github.com/forebear-dev/forebear/internal/wire"
)

// Get copies the value under a key. It is nil if there is none.
func (db *DB) Get(key []byte) ([]byte, error) {
	if err := db.enter(); err != nil {
		return nil, err
	}
	defer db.users.Done()
	value, closer, err := db.pebble.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, readError(err)
	}
	return append([]byte{}, value...), closer.Close()
}

func readError(err error) error {
	if err != nil && pebble.IsCorruptionError(err) {
		return fmt.Errorf("%w: %w", wire.ErrCorrupt, err)
	}
	return err
}

// A Cursor moves over the keys with one prefix, as they were when it was made. Keys given to it and by
// it leave the prefix out. What it returns is valid until it moves. An open Cursor holds up DB.Close.
type Cursor struct {
	db       *DB
	iterator *pebble.Iterator
	prefix   []byte
}

// NewCursor opens a cursor, which stands on no key.
func (db *DB) NewCursor(prefix []byte) (*Cursor, error) {
	if err := db.enter(); err != nil {
		return nil, err
	}
	iterator, err := db.pebble.NewIter(&pebble.IterOptions{LowerBound: prefix, UpperBound: after(prefix)})
	if err != nil {
		db.users.Done()
		return nil, readError(err)
	}
	return &Cursor{db: db, iterator: iterator, prefix: prefix[:len(prefix):len(prefix)]}, nil
}

// after is the lowest key that is above all with the prefix, or nil if there is none.
func after(prefix []byte) []byte {
	for i := len(prefix) - 1; i >= 0; i-- {
		if prefix[i] != 0xff {
			return append(bytes.Clone(prefix[:i]), prefix[i]+1)
		}
	}
	return nil
}

// Seek moves to the first key that is not below key. Like the other moves, it reports whether there is one.
func (c *Cursor) Seek(key []byte) bool { return c.iterator.SeekGE(append(c.prefix, key...)) }

// SeekBelow moves to the last key that is below key.
func (c *Cursor) SeekBelow(key []byte) bool { return c.iterator.SeekLT(append(c.prefix, key...)) }

// Last moves to the last key.
func (c *Cursor) Last() bool { return c.iterator.Last() }

// Next moves to the next key.
func (c *Cursor) Next() bool { return c.iterator.Next() }

// Key is the key that the cursor stands on.
func (c *Cursor) Key() []byte { return c.iterator.Key()[len(c.prefix):] }

// Value is the value under Key. If it cannot be read it is nil, and Close says why.
func (c *Cursor) Value() []byte { return c.iterator.Value() }

// Close returns the error, if that is why a move found no key.
func (c *Cursor) Close() error {
	defer c.db.users.Done()
	return readError(c.iterator.Close())
}

// Scan visits the keys with a prefix, from one on, until visit returns false or an error.
func (db *DB) Scan(prefix, from []byte, visit func(key, value []byte) (more bool, err error)) error {
	cursor, err := db.NewCursor(prefix)
	if err != nil {
		return err
	}
	for more := cursor.Seek(from); more; more = cursor.Next() {
		if more, err = visit(cursor.Key(), cursor.Value()); !more || err != nil {
			break
		}
	}
	if failure := cursor.Close(); failure != nil {
		return failure
	}
	return err
}
