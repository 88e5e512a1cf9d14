package monitor

import (
	"slices"
	"sync/atomic"

	"github.com/forebear-dev/forebear/internal/kv"
)

// A Session is one graph of events, with its grants and decisions. A handle needs no closing.
type Session struct {
	monitor *Monitor
	name    sessionName
	serial  serial
	live    atomic.Pointer[live] // Where the session was last found.
}

func (s *Session) lock() (*live, error) {
	hint := s.live.Load()
	l, err := s.monitor.acquire(s.name, hint)
	if err != nil {
		return nil, err
	}
	if l.header == nil || l.header.serial != s.serial {
		l.unlock()
		return nil, noSession(s.name.id)
	}
	if l != hint {
		s.live.Store(l)
	}
	return l, nil
}

// locked runs work under the session's lock.
func (s *Session) locked(work func(*live) error) error {
	l, err := s.lock()
	if err != nil {
		return err
	}
	defer l.unlock()
	return work(l)
}

// ID is the session's id.
func (s *Session) ID() string { return s.name.id }

// Admits reports whether a principal opened the session or was added to it.
func (s *Session) Admits(principal string) (admitted bool) {
	err := s.locked(func(l *live) error {
		_, member := slices.BinarySearch(l.header.members, principal)
		admitted = member || principal != "" && principal == l.header.opener
		return nil
	})
	return admitted && err == nil
}

// Info describes the session.
func (s *Session) Info() (info SessionInfo, err error) {
	err = s.locked(func(l *live) error {
		info, err = l.describe()
		return err
	})
	return info, err
}

// PolicyHash is that of the session's own policy, or empty. Unlike Info, it never waits for the disk.
func (s *Session) PolicyHash() (hash string, err error) {
	err = s.locked(func(l *live) error {
		hash = l.header.policy
		return nil
	})
	return hash, err
}

// AddMembers admits more principals.
func (s *Session) AddMembers(principals ...string) error {
	return s.change(func(h *header) (err error) {
		h.members, err = joinMembers(h.members, principals)
		return err
	})
}

// SetPolicy replaces the session's own policy. Nil removes it.
func (s *Session) SetPolicy(policy *Policy) error {
	return s.change(func(h *header) error {
		h.policy = policy.Hash()
		return s.monitor.policies.save(policy)
	})
}

func (s *Session) change(edit func(*header) error) error {
	return s.locked(func(l *live) error {
		h := *l.header
		if h.ended {
			return ErrEnded
		}
		if err := edit(&h); err != nil {
			return err
		}
		if h.policy != l.header.policy {
			l.policy = nil
		}
		return l.saveHeader(h)
	})
}

// End refuses further events, checks and changes. The history stays readable. Ending twice does no harm.
func (s *Session) End() error {
	return s.locked(func(l *live) error {
		h := *l.header
		if h.ended {
			return nil
		}
		if err := l.journal.flush(nil); err != nil {
			return err
		}
		h.ended = true
		l.views, l.ledger, l.graph, l.policy = nil, nil, nil, nil
		return l.saveHeader(h)
	})
}

// Evict frees the memory that the session takes, for a caller who knows that it will not be used soon. It
// changes no verdict: the next use loads the session again.
func (s *Session) Evict() {
	if l, err := s.lock(); err == nil {
		defer l.mu.Unlock()
		l.drop()
	}
}

// Delete erases the session, with its decisions and approvals.
func (s *Session) Delete() error { return s.locked((*live).delete) }

func (l *live) delete() error {
	// Flushed first, or the background writer could put entries back afterwards.
	if err := l.journal.flush(nil); err != nil {
		return err
	}
	db, serial := l.monitor.db, l.header.serial
	keys := [][]byte{l.name.key()}
	err := db.Scan(serial.key(indexPart), nil, func(id, _ []byte) (bool, error) {
		keys = append(keys, key(approvalSpace, l.name.tenant, string(id)))
		return true, nil
	})
	if err != nil {
		return err
	}
	l.contents = contents{}
	return db.Write(func(b kv.Batch) {
		for _, key := range keys {
			b.Delete(key)
		}
		b.DeletePrefix(serial.prefix())
	})
}
