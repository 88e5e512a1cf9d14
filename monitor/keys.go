package monitor

import (
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/forebear-dev/forebear/internal/kv"
)

// formatVersion covers the keys below and every record under them. docs/storage.md describes both.
const formatVersion = "1"

// The first byte of each key, and what follows it. A name ends with a zero byte.
const (
	approvalSpace = 'a' // tenant, approval id
	bucketSpace   = 'b' // tenant, bucket, key
	dataSpace     = 'd' // session serial, part
	policySpace   = 'p' // hash
	sessionSpace  = 's' // tenant, session id
	versionSpace  = 'v'
)

// The parts of one session's data, and what follows each.
const (
	bindingPart = 'b' // digest of an action: the id of its newest approval
	headPart    = 'h' // the end of the journal
	indexPart   = 'i' // approval id: nothing, so that Delete can find them
	journalPart = 'j' // first Seq: a chunk of entries
	nodePart    = 'n' // position: a node
	placesPart  = 'p' // the working directories of its checks
	spenderPart = 'u' // digest of an action and a request id: the id of the approval that it spent
)

// MaxNameBytes bounds the name of a tenant or bucket, and the id of a session.
const MaxNameBytes = 512

func checkName(what, name string) error {
	if name == "" || len(name) > MaxNameBytes || strings.IndexByte(name, 0) >= 0 || !utf8.ValidString(name) {
		return refuse(ErrInvalid, "%s must be 1 to %d bytes of UTF-8, with no zero byte", what, MaxNameBytes)
	}
	return nil
}

// key joins a space and names. All but the last name are closed, so an empty last name gives a prefix.
func key(space byte, names ...string) []byte {
	return append([]byte{space}, strings.Join(names, "\x00")...)
}

// A serial names one session's data for good, so a session that reuses a deleted id inherits nothing.
// It starts with the time, which keeps the writes of current sessions close together.
type serial [16]byte

func newSerial(now time.Time) (s serial) {
	binary.BigEndian.PutUint64(s[:], uint64(now.UnixMicro()))
	_, _ = rand.Read(s[8:]) // It never fails.
	return s
}

func (s serial) prefix() []byte { return append([]byte{dataSpace}, s[:]...) }

func (s serial) key(part byte, rest ...byte) []byte {
	k := make([]byte, 0, 2+len(s)+len(rest))
	return append(append(append(append(k, dataSpace), s[:]...), part), rest...)
}

// checkFormat stamps an empty database, and refuses one that this release cannot read.
func checkFormat(db *kv.DB) error {
	version, err := db.Get(key(versionSpace))
	if err != nil || string(version) == formatVersion {
		return err
	}
	if version != nil {
		return fmt.Errorf("its format version is %.20q, and this release reads version %s: use a newer release", version, formatVersion)
	}
	err = db.Scan(nil, nil, func(_, _ []byte) (bool, error) {
		return false, fmt.Errorf("%w: it has data but no format version", ErrCorrupt)
	})
	if err != nil {
		return err
	}
	return db.Write(func(b kv.Batch) { b.Set(key(versionSpace), []byte(formatVersion)) })
}
