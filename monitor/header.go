package monitor

import (
	"time"

	"github.com/forebear-dev/forebear/graph"
	"github.com/forebear-dev/forebear/internal/kv"
	"github.com/forebear-dev/forebear/internal/wire"
)

// A header is the stored record of a session. A change makes a new one.
type header struct {
	serial           serial
	opener           string
	members          []string
	policy           string
	created, changed time.Time
	ended            bool // At the time of the last change.
}

func (h *header) encode() []byte {
	record := wire.AppendString(append([]byte{}, h.serial[:]...), h.opener)
	record = wire.AppendString(wire.AppendStrings(record, h.members), h.policy)
	return wire.AppendFlags(wire.AppendTime(wire.AppendTime(record, h.created), h.changed), h.ended)
}

func decodeHeader(record []byte) (*header, error) {
	h, r := new(header), wire.NewReader(record)
	copy(h.serial[:], r.Fixed(len(h.serial)))
	h.opener, h.members, h.policy = r.Text(), wire.List(r, (*wire.Reader).Text), r.Text()
	h.created, h.changed = r.Time(), r.Time()
	r.Flags(&h.ended)
	return h, r.Err()
}

func (h *header) size() int {
	size := len(h.opener) + len(h.policy)
	for _, member := range h.members {
		size += 16 + len(member)
	}
	return size
}

func (name sessionName) key() []byte { return key(sessionSpace, name.tenant, name.id) }

// loadHeader leaves the header nil if there is no such session.
func (l *live) loadHeader() error {
	db := l.monitor.db
	record, err := db.Get(l.name.key())
	if record == nil {
		return err
	}
	h, err := decodeHeader(record)
	if err != nil {
		return err
	}
	// The session's previous live may have left writes in the queue.
	if err := db.Settle(); err != nil {
		return err
	}
	end, err := readHead(db, h.serial)
	if err == nil {
		l.header, l.journal = h, newJournal(l.monitor.writer, h.serial, end)
	}
	return err
}

// saveHeader puts a header in force once it is on disk.
func (l *live) saveHeader(h header) error {
	h.changed = l.monitor.options.Now()
	if err := l.monitor.db.Write(func(b kv.Batch) { b.Set(l.name.key(), h.encode()) }); err != nil {
		return err
	}
	l.header = &h
	l.grew()
	return nil
}

// SessionInfo describes a session.
type SessionInfo struct {
	Tenant, ID string
	Opener     string
	Members    []string
	Policy     string // The hash of its own policy, or empty.

	Created, Updated time.Time
	Ended            time.Time // Zero while it is open.

	Nodes     int
	Decisions uint64 // The highest Seq.
	Denials   uint64
}

// describe reads what is on disk, and loads nothing into the cache.
func describe(db *kv.DB, name sessionName, record []byte) (SessionInfo, error) {
	h, err := decodeHeader(record)
	if err != nil {
		return SessionInfo{}, err
	}
	end, err := readHead(db, h.serial)
	if err != nil {
		return SessionInfo{}, err
	}
	nodes, newest, err := graph.Summarize(db, h.serial.key(nodePart))
	info := SessionInfo{
		Tenant: name.tenant, ID: name.id, Opener: h.opener, Members: h.members, Policy: h.policy,
		Created: h.created, Updated: h.changed, Nodes: nodes, Decisions: end.seq, Denials: end.denials,
	}
	for _, t := range [...]time.Time{newest, end.time} {
		if t.After(info.Updated) {
			info.Updated = t
		}
	}
	if h.ended {
		info.Ended = h.changed
	}
	return info, err
}

func (l *live) describe() (SessionInfo, error) {
	if err := l.journal.flush(nil); err != nil {
		return SessionInfo{}, err
	}
	if err := l.monitor.db.Settle(); err != nil {
		return SessionInfo{}, err
	}
	return describe(l.monitor.db, l.name, l.header.encode())
}
