package auth

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json/v2"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/forebear-dev/forebear/monitor"
)

const (
	keyVersion = 1
	// tokenPrefix tells a key from a JWT, and lets secret scanners find one.
	tokenPrefix = "fbk_"
)

// A digest is all that is kept of a token. Tokens are random, so a slow hash would add nothing.
type digest = [sha256.Size]byte

// A Key is the stored record of one token.
type Key struct {
	Version  int       `json:"version"`
	ID       string    `json:"id"`
	Digest   digest    `json:"sha256"`
	Identity Identity  `json:"identity"`
	Created  time.Time `json:"created"`
	Expires  time.Time `json:"expires,omitzero"`
	Revoked  bool      `json:"revoked,omitzero"`
}

// Keys are a server's keys. Every request reads them, so readers take no lock: a writer replaces the map.
type Keys struct {
	bucket   monitor.Bucket
	writing  sync.Mutex
	byDigest atomic.Pointer[map[digest]*Key]
}

// OpenKeys loads the keys of a store.
func OpenKeys(m *monitor.Monitor) (*Keys, error) {
	keys := &Keys{bucket: m.Bucket("keys")}
	records, err := keys.bucket.All()
	if err != nil {
		return nil, err
	}
	byDigest := make(map[digest]*Key, len(records))
	for id, record := range records {
		key := new(Key)
		if err := json.Unmarshal(record, key); err != nil || key.Version != keyVersion {
			return nil, fmt.Errorf("the key %s is damaged, or was stored by a later release", id)
		}
		byDigest[key.Digest] = key
	}
	keys.byDigest.Store(&byDigest)
	return keys, nil
}

// Create makes a key and returns its token, which cannot be had again. A zero time never expires.
func (k *Keys) Create(identity Identity, expires time.Time) (Key, string, error) {
	if err := identity.validate(); err != nil {
		return Key{}, "", fmt.Errorf("%w: %w", monitor.ErrInvalid, err)
	}
	token := tokenPrefix + rand.Text() + rand.Text()
	key := Key{
		Version: keyVersion, ID: strings.ToLower(rand.Text()[:12]), Digest: sha256.Sum256([]byte(token)),
		Identity: identity, Created: time.Now(), Expires: expires,
	}
	return key, token, k.put(key)
}

// Revoke stops a key from working, at once and for good.
func (k *Keys) Revoke(key Key) error {
	key.Revoked = true
	return k.put(key)
}

func (k *Keys) put(key Key) error {
	record, err := json.Marshal(key)
	if err != nil {
		return err
	}
	k.writing.Lock()
	defer k.writing.Unlock()
	if err := k.bucket.Put(key.ID, record); err != nil {
		return err
	}
	byDigest := maps.Clone(*k.byDigest.Load())
	byDigest[key.Digest] = &key
	k.byDigest.Store(&byDigest)
	return nil
}

// All lists every tenant's keys, oldest first.
func (k *Keys) All() []Key {
	var all []Key
	for _, key := range *k.byDigest.Load() {
		all = append(all, *key)
	}
	slices.SortFunc(all, func(a, b Key) int { return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID)) })
	return all
}

// Issued reports whether a token is that of a key, even a revoked one.
func (k *Keys) Issued(token string) bool { return k.find(token) != nil }

func (k *Keys) find(token string) *Key {
	var buffer [64]byte // Keeps the copy of a token off the heap.
	return (*k.byDigest.Load())[sha256.Sum256(append(buffer[:0], token...))]
}

func (k *Keys) authenticate(token string) (*Identity, error) {
	switch key := k.find(token); {
	case key == nil:
		return nil, errors.New("the token is not one of this server's keys")
	case key.Revoked:
		return nil, errors.New("the key was revoked")
	case !key.Expires.IsZero() && time.Now().After(key.Expires):
		return nil, errors.New("the key has expired")
	default:
		return &key.Identity, nil
	}
}
