package monitor

import (
	"bytes"
	"cmp"

	"github.com/forebear-dev/forebear/internal/kv"
)

// A Bucket is a durable map of small records, such as a server's keys. It is part of a backup.
type Bucket struct {
	db           *kv.DB
	tenant, name string
	err          error
}

// Bucket is the tenant's bucket of that name.
func (t Tenant) Bucket(name string) Bucket {
	return Bucket{db: t.monitor.db, tenant: t.name, name: name, err: cmp.Or(t.err, checkName("a bucket's name", name))}
}

// Bucket is the bucket of that name that belongs to no tenant.
func (m *Monitor) Bucket(name string) Bucket { return Tenant{monitor: m}.Bucket(name) }

func (b Bucket) key(name string) []byte { return key(bucketSpace, b.tenant, b.name, name) }

// Get reads a record, or fails with ErrNotFound.
func (b Bucket) Get(key string) ([]byte, error) {
	if b.err != nil {
		return nil, b.err
	}
	record, err := b.db.Get(b.key(key))
	if record == nil && err == nil {
		return nil, refuse(ErrNotFound, "the bucket %q has no such record", b.name)
	}
	return record, err
}

// Put writes a record.
func (b Bucket) Put(key string, record []byte) error {
	if b.err != nil {
		return b.err
	}
	return b.db.Write(func(batch kv.Batch) { batch.Set(b.key(key), record) })
}

// Delete removes a record, if there is one.
func (b Bucket) Delete(key string) error {
	if b.err != nil {
		return b.err
	}
	return b.db.Write(func(batch kv.Batch) { batch.Delete(b.key(key)) })
}

// All reads every record, by key.
func (b Bucket) All() (map[string][]byte, error) {
	if b.err != nil {
		return nil, b.err
	}
	records := map[string][]byte{}
	return records, b.db.Scan(b.key(""), nil, func(key, record []byte) (bool, error) {
		records[string(key)] = bytes.Clone(record)
		return true, nil
	})
}
