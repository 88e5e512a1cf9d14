package monitor

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"iter"
)

// Decision reads one stored decision.
func (s *Session) Decision(seq uint64) (entry Entry, err error) {
	err = s.locked(func(l *live) error {
		entry, err = l.decision(seq)
		return err
	})
	return entry, err
}

func (l *live) decision(seq uint64) (Entry, error) {
	entry, whole, err := l.journal.read(seq)
	if err == nil && !whole {
		return Entry{}, refuse(ErrNotFound, "decision %d was made while the decision log was off", seq)
	}
	return entry, err
}

// Decisions yields the stored decisions whose Seq is above after, oldest first. The loop may use s.
func (s *Session) Decisions(after uint64) iter.Seq2[Entry, error] {
	return s.walk(func(last uint64) (first, stop uint64) { return min(after, last) + 1, last + 1 })
}

// LatestDecisions yields those whose Seq is below before, newest first. Zero starts at the newest.
func (s *Session) LatestDecisions(before uint64) iter.Seq2[Entry, error] {
	return s.walk(func(last uint64) (first, stop uint64) { return min(before-1, last), 0 })
}

// walk yields entries from first up or down to stop, which it leaves out. It locks once for each chunk.
func (s *Session) walk(bounds func(last uint64) (first, stop uint64)) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		var seq, stop uint64
		var links []link
		err := s.locked(func(l *live) error {
			seq, stop = bounds(l.journal.next() - 1)
			return nil
		})
		for err == nil && seq != stop {
			if len(links) == 0 || seq < links[0].seq || seq > links[len(links)-1].seq {
				err = s.locked(func(l *live) (err error) {
					links, err = l.journal.around(seq)
					return err
				})
				continue
			}
			var entry Entry
			var whole bool
			if entry, whole, err = links[seq-links[0].seq].decode(); whole && !yield(entry, nil) {
				return
			}
			if seq < stop {
				seq++
			} else {
				seq--
			}
		}
		if err != nil {
			yield(Entry{}, err)
		}
	}
}

// An Audit is the result of a verification. Keep Head elsewhere to detect a rewrite of the whole log.
type Audit struct {
	Entries uint64
	Head    string
}

// Verify recomputes the hash chain. A changed, missing or reordered entry is ErrCorrupt, with its Seq.
// Checks go on meanwhile.
func (s *Session) Verify(ctx context.Context) (Audit, error) {
	var end head
	err := s.locked(func(l *live) (err error) {
		if err := l.journal.sync(); err != nil {
			return err
		}
		if end, err = readHead(s.monitor.db, s.serial); err != nil {
			return err
		}
		// A head that was lost or wound back would otherwise hide the entries after it.
		return s.monitor.db.Scan(s.serial.key(journalPart), seqKey(end.seq+1), func(_, _ []byte) (bool, error) {
			return false, damagedEntry(end.seq+1, "lies past the log's recorded end")
		})
	})
	if err != nil {
		return Audit{}, err
	}
	running := emptyHead(s.serial).hash
	err = scanJournal(s.monitor.db, s.serial, end.seq, func(k link) error {
		if !bytes.HasPrefix(k.hashed, running[:]) {
			return damagedEntry(k.seq, "does not follow from the one before it")
		}
		if running = sha256.Sum256(k.hashed); !bytes.Equal(running[:], k.hash) {
			return damagedEntry(k.seq, "does not match its hash")
		}
		return ctx.Err()
	})
	if err != nil {
		return Audit{}, err
	}
	if running != end.hash {
		return Audit{}, damagedEntry(end.seq, "is not the one that the log ended with")
	}
	return Audit{Entries: end.seq, Head: hex.EncodeToString(running[:])}, nil
}
