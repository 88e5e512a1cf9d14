package kv

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/forebear-dev/forebear/internal/wire"
)

// A backup is gzip of this line and then each key and value, after its length. Gzip's trailer shows a
// backup that was damaged or cut short.
const backupHeader = "forebear backup 1\n"

// Backup writes every key as of one moment, while writes go on.
func (db *DB) Backup(ctx context.Context, w io.Writer) error {
	compressed, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // Only a bad level is an error.
	if _, err := io.WriteString(compressed, backupHeader); err != nil {
		return err
	}
	var pair []byte
	err := db.Scan(nil, nil, func(key, value []byte) (bool, error) {
		if err := errors.Join(ctx.Err(), db.Err()); err != nil {
			return false, err
		}
		pair = wire.AppendString(wire.AppendString(pair[:0], key), value)
		_, err := compressed.Write(pair)
		return true, err
	})
	if err != nil {
		return err // With no trailer, what was written cannot pass for a whole backup.
	}
	return compressed.Close()
}

// Load writes every key of a backup. After an error the database holds only some of them.
func (db *DB) Load(backup io.Reader) error {
	decompressed, err := gzip.NewReader(backup)
	if err != nil {
		return fmt.Errorf("this is not a Forebear backup: %w", err)
	}
	r := bufio.NewReader(decompressed)
	if header, _ := r.Peek(len(backupHeader)); string(header) != backupHeader {
		return errors.New("this is not a Forebear backup, or it is one from a newer release")
	}
	_, _ = r.Discard(len(backupHeader)) // These bytes were just peeked.
	var key, value bytes.Buffer
	for {
		if _, err := r.Peek(1); errors.Is(err, io.EOF) {
			return db.Settle()
		}
		if err := errors.Join(readField(&key, r), readField(&value, r)); err != nil {
			return fmt.Errorf("%w: the backup is cut short or altered", wire.ErrCorrupt)
		}
		if _, err := db.Queue(func(b Batch) { b.Set(key.Bytes(), value.Bytes()) }); err != nil {
			return err
		}
	}
}

func readField(dst *bytes.Buffer, r *bufio.Reader) error {
	const longest = 1 << 30 // Above any record, and below what a Pebble batch can hold.
	size, err := binary.ReadUvarint(r)
	if err != nil || size > longest {
		return wire.ErrCorrupt
	}
	dst.Reset()
	_, err = io.CopyN(dst, r, int64(size))
	return err
}
