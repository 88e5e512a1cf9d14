package monitor

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"sync"
	"time"

	"github.com/forebear-dev/forebear/internal/kv"
	"github.com/forebear-dev/forebear/internal/wire"
)

// The journal is stored in chunks, so that a burst of checks is a few keys and not one each:
//
//	hash before the first entry, then for each entry: length (4 bytes), record, hash
//
// An entry's hash is the SHA-256 of the bytes from the hash before it to the end of its record.
const (
	hashSize   = sha256.Size
	lengthSize = 4

	chunkBytes  = 16 << 10 // A chunk is closed once it is this large.
	hurryBytes  = 64 << 10 // The background writer is woken early when this much is pending.
	inlineBytes = 1 << 20  // The check itself writes when this much is, which bounds the memory.
)

// A head is where a journal ends. It is stored with each write, which shows entries cut from the end.
type head struct {
	seq, denials uint64
	time         time.Time
	hash         [hashSize]byte
}

// emptyHead ties a chain to its session, so that no other's entries verify in its place.
func emptyHead(s serial) head { return head{hash: sha256.Sum256(s[:])} }

func (h *head) encode() []byte {
	record := wire.AppendInt(wire.AppendInt(make([]byte, 0, 64), int(h.seq)), int(h.denials))
	return append(wire.AppendTime(record, h.time), h.hash[:]...)
}

func readHead(db *kv.DB, s serial) (head, error) {
	record, err := db.Get(s.key(headPart))
	if record == nil {
		return emptyHead(s), err
	}
	r := wire.NewReader(record)
	h := head{seq: uint64(r.Int()), denials: uint64(r.Int()), time: r.Time()}
	copy(h.hash[:], r.Fixed(hashSize))
	return h, r.Err()
}

// A journal is one session's log of decisions and grants. Only the holder of the session's lock appends.
// The background writer flushes without that lock, so neither waits for the other's work.
type journal struct {
	writer *writer
	serial serial

	mu      sync.Mutex
	pending *[]byte // Laid out as a chunk, with the hashes left blank. Nil if nothing is pending.
	end     head    // Of what has been appended, apart from the hash.
	listed  bool    // The background writer is going to flush it.

	flushing sync.Mutex // Held from taking what is pending to queueing it, which keeps chunks in order.
	queued   head
	written  *kv.Group
	lost     error // Why some entries could not be queued. The background writer has nobody to tell.
}

func newJournal(w *writer, s serial, end head) *journal {
	return &journal{writer: w, serial: s, end: end, queued: end}
}

var (
	chunkBuffers = sync.Pool{New: func() any { return new([]byte) }}
	blankHash    [hashSize]byte
)

// next is the Seq that the next entry must have.
func (j *journal) next() uint64 { return j.end.seq + 1 }

// append adds an entry, which reaches the disk soon.
func (j *journal) append(r *record, now time.Time) error {
	size, err := j.buffer(r, now)
	switch {
	case err != nil:
		return err
	case size >= inlineBytes:
		return j.flush(nil)
	case size >= hurryBytes:
		j.writer.hurry()
	}
	return nil
}

// appendWith adds an entry, and queues it in one atomic write with other changes.
func (j *journal) appendWith(r *record, now time.Time, changes func(kv.Batch)) error {
	j.flushing.Lock()
	defer j.flushing.Unlock()
	if _, err := j.buffer(r, now); err != nil {
		return err
	}
	return j.queue(changes)
}

func (j *journal) buffer(r *record, now time.Time) (pending int, err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if !j.listed {
		if err := j.writer.list(j); err != nil {
			return 0, err
		}
		j.listed = true
	}
	if j.pending == nil {
		j.pending = chunkBuffers.Get().(*[]byte)
		*j.pending = append((*j.pending)[:0], blankHash[:]...)
	}
	start := len(*j.pending)
	chunk := r.encode(append(*j.pending, blankHash[:lengthSize]...))
	binary.BigEndian.PutUint32(chunk[start:], uint32(len(chunk)-start-lengthSize))
	*j.pending = append(chunk, blankHash[:]...)
	j.end.seq, j.end.time = r.seq, now
	if r.decision.Verdict == Deny {
		j.end.denials++
	}
	return len(*j.pending), nil
}

// flush queues what is pending, in one atomic write with any other changes.
func (j *journal) flush(changes func(kv.Batch)) error {
	j.flushing.Lock()
	defer j.flushing.Unlock()
	return j.queue(changes)
}

// sync returns once every entry is on disk.
func (j *journal) sync() error {
	j.flushing.Lock()
	err := j.queue(nil)
	written := j.written
	j.flushing.Unlock()
	if err != nil {
		return err
	}
	return written.Wait()
}

func (j *journal) queue(changes func(kv.Batch)) error {
	j.mu.Lock()
	pending, end := j.pending, j.end
	j.pending = nil
	j.mu.Unlock()
	if j.lost != nil || pending == nil && changes == nil {
		return j.lost
	}
	var chunks []chunk
	if pending != nil {
		defer chunkBuffers.Put(pending)
		chunks = seal(*pending, j.queued)
		copy(end.hash[:], (*pending)[len(*pending)-hashSize:])
		j.queued = end
	}
	j.written, j.lost = j.writer.db.Queue(func(b kv.Batch) {
		for _, c := range chunks {
			b.Set(j.serial.key(journalPart, seqKey(c.first)...), c.bytes)
		}
		if chunks != nil {
			b.Set(j.serial.key(headPart), end.encode())
		}
		if changes != nil {
			changes(b)
		}
	})
	return j.lost
}

func seqKey(seq uint64) []byte { return binary.BigEndian.AppendUint64(make([]byte, 0, 8), seq) }

// A chunk is consecutive entries.
type chunk struct {
	first uint64
	bytes []byte
}

// seal fills in the hashes of the entries that follow a head, and cuts them into chunks.
func seal(pending []byte, after head) (chunks []chunk) {
	copy(pending, after.hash[:])
	start, first := 0, after.seq+1
	for at, seq := 0, first; at+hashSize < len(pending); seq++ {
		end := at + hashSize + lengthSize + int(binary.BigEndian.Uint32(pending[at+hashSize:]))
		hash := sha256.Sum256(pending[at:end])
		copy(pending[end:], hash[:])
		if at = end; at-start >= chunkBytes || at+hashSize == len(pending) {
			chunks = append(chunks, chunk{first, pending[start : at+hashSize]})
			start, first = at, seq+1
		}
	}
	return chunks
}

// A link is one stored entry. It shares the memory of its chunk.
type link struct {
	seq    uint64
	hashed []byte // The hash before it, its length and its record.
	hash   []byte
}

func (k link) record() []byte { return k.hashed[hashSize+lengthSize:] }

// appendLinks splits a stored chunk.
func appendLinks(links []link, key, stored []byte) ([]link, error) {
	if len(key) != 8 {
		return nil, ErrCorrupt
	}
	for seq := binary.BigEndian.Uint64(key); len(stored) != hashSize; seq++ {
		end := hashSize + lengthSize
		if len(stored) >= end {
			end += int(binary.BigEndian.Uint32(stored[hashSize:]))
		}
		if len(stored) < end+hashSize {
			return nil, damagedEntry(seq, "is cut short")
		}
		links = append(links, link{seq: seq, hashed: stored[:end], hash: stored[end : end+hashSize]})
		stored = stored[end:]
	}
	return links, nil
}

func damagedEntry(seq uint64, how string) error {
	return fmt.Errorf("%w: entry %d of the decision log %s", ErrCorrupt, seq, how)
}

// scanJournal visits every stored entry in order, and fails if one up to the last is missing.
func scanJournal(db *kv.DB, s serial, last uint64, visit func(link) error) error {
	var links []link
	next := uint64(1)
	err := db.Scan(s.key(journalPart), nil, func(key, stored []byte) (_ bool, err error) {
		if links, err = appendLinks(links[:0], key, stored); err != nil {
			return false, err
		}
		for _, k := range links {
			if next > last || k.seq != next {
				return false, nil
			}
			if err := visit(k); err != nil {
				return false, err
			}
			next++
		}
		return true, nil
	})
	if err == nil && next <= last {
		return damagedEntry(next, "is missing")
	}
	return err
}

// around reads the entries of the chunk that has a Seq. Call it under the session's lock.
func (j *journal) around(seq uint64) ([]link, error) {
	if seq == 0 || seq >= j.next() {
		return nil, refuse(ErrNotFound, "the session has no decision %d", seq)
	}
	if err := j.sync(); err != nil {
		return nil, err
	}
	cursor, err := j.writer.db.NewCursor(j.serial.key(journalPart))
	if err != nil {
		return nil, err
	}
	var links []link
	if cursor.SeekBelow(seqKey(seq + 1)) {
		links, err = appendLinks(nil, cursor.Key(), append([]byte{}, cursor.Value()...))
	}
	if failure := cursor.Close(); failure != nil {
		return nil, failure
	}
	if err == nil && (len(links) == 0 || links[len(links)-1].seq < seq) {
		return nil, damagedEntry(seq, "is missing")
	}
	return links, err
}

// read decodes one entry. Call it under the session's lock.
func (j *journal) read(seq uint64) (_ Entry, whole bool, _ error) {
	links, err := j.around(seq)
	if err != nil {
		return Entry{}, false, err
	}
	return links[seq-links[0].seq].decode()
}
