package monitor

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"iter"
	"slices"
	"strings"

	"github.com/forebear-dev/forebear/internal/kv"
)

// DefaultTenant is the tenant of Monitor.Session.
const DefaultTenant = "default"

// A Tenant is a part of the store that sees nothing of the others.
type Tenant struct {
	monitor *Monitor
	name    string
	err     error // Why the name cannot be used.
}

// Tenant is the tenant of that name. The empty name is DefaultTenant.
func (m *Monitor) Tenant(name string) Tenant {
	name = cmp.Or(name, DefaultTenant)
	return Tenant{monitor: m, name: name, err: checkName("a tenant's name", name)}
}

// Tenants names those that have a session.
func (m *Monitor) Tenants() ([]string, error) {
	cursor, err := m.db.NewCursor(key(sessionSpace))
	if err != nil {
		return nil, err
	}
	var names []string
	for from := ""; cursor.Seek([]byte(from)); from = names[len(names)-1] + "\x01" {
		name, _, _ := bytes.Cut(cursor.Key(), []byte{0})
		names = append(names, string(name))
	}
	return names, cursor.Close()
}

// SessionOptions are fixed when a session is made, apart from Members and Policy.
type SessionOptions struct {
	Opener  string
	Members []string
	// Policy applies as well as the monitor's, and the stricter verdict wins. It carries its own config.
	Policy *Policy
}

// Create makes a session, or fails with ErrConflict. An empty id is replaced by a random one.
func (t Tenant) Create(id string, options SessionOptions) (*Session, error) {
	if id == "" {
		id = strings.ToLower(rand.Text())
	}
	return t.open(id, func(l *live) error {
		if l.header != nil {
			return refuse(ErrConflict, "the session %q already exists", id)
		}
		return l.create(options)
	})
}

// Find opens a session, or fails with ErrNotFound. It is cheap enough to call for each request.
func (t Tenant) Find(id string) (*Session, error) {
	return t.open(id, func(l *live) error {
		if l.header == nil {
			return noSession(id)
		}
		return nil
	})
}

// Session opens a session, and makes it if it is new.
func (t Tenant) Session(id string) (*Session, error) {
	return t.open(id, func(l *live) error {
		if l.header == nil {
			return l.create(SessionOptions{})
		}
		return nil
	})
}

func noSession(id string) error { return refuse(ErrNotFound, "there is no session %q", id) }

func (t Tenant) open(id string, prepare func(*live) error) (*Session, error) {
	if t.err != nil {
		return nil, t.err
	}
	if err := checkName("a session's id", id); err != nil {
		return nil, err
	}
	l, err := t.monitor.acquire(sessionName{t.name, id}, nil)
	if err != nil {
		return nil, err
	}
	defer l.unlock()
	if err := prepare(l); err != nil {
		return nil, err
	}
	s := &Session{monitor: t.monitor, name: l.name, serial: l.header.serial}
	s.live.Store(l)
	return s, nil
}

func (l *live) create(options SessionOptions) error {
	m := l.monitor
	members, err := joinMembers(nil, options.Members)
	if err != nil {
		return err
	}
	if err := m.policies.save(options.Policy); err != nil {
		return err
	}
	now := m.options.Now()
	h := header{serial: newSerial(now), opener: options.Opener, members: members, policy: options.Policy.Hash(), created: now}
	if err := l.saveHeader(h); err != nil {
		return err
	}
	l.journal = newJournal(m.writer, h.serial, emptyHead(h.serial))
	return nil
}

// MaxMembers bounds the members of one session.
const MaxMembers = 10_000

func joinMembers(members, more []string) ([]string, error) {
	members = slices.Compact(slices.Sorted(slices.Values(slices.Concat(members, more))))
	if len(members) > MaxMembers || slices.Contains(members, "") {
		return nil, refuse(ErrInvalid, "a session has at most %d members, and each needs a name", MaxMembers)
	}
	return members, nil
}

// Sessions yields the sessions whose ids follow after, in order of id.
func (t Tenant) Sessions(after string) iter.Seq2[SessionInfo, error] {
	return list(t, sessionSpace, after, func(id, record []byte) (SessionInfo, bool, error) {
		info, err := describe(t.monitor.db, sessionName{t.name, string(id)}, record)
		return info, true, err
	})
}

// list yields a tenant's records in one space. It reads a page at a time and holds nothing while the
// loop's body runs, so that body may do anything, even close the monitor.
func list[T any](t Tenant, space byte, after string, decode func(id, record []byte) (_ T, wanted bool, _ error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var none T
		err := t.err
		if err == nil {
			err = t.monitor.settle()
		}
		for from, full := after+"\x00", true; full && err == nil; {
			var page []T
			page, from, err = readPage(t.monitor.db, key(space, t.name, ""), from, decode)
			for _, item := range page {
				if !yield(item, nil) {
					return
				}
			}
			full = len(page) == listPage
		}
		if err != nil {
			yield(none, err)
		}
	}
}

const listPage = 64

func readPage[T any](db *kv.DB, prefix []byte, from string, decode func(id, record []byte) (T, bool, error)) (page []T, next string, err error) {
	err = db.Scan(prefix, []byte(from), func(id, record []byte) (bool, error) {
		item, wanted, err := decode(id, record)
		if wanted && err == nil {
			page, next = append(page, item), string(id)+"\x00"
		}
		return len(page) < listPage, err
	})
	return page, next, err
}
