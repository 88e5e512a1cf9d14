// Package wire reads and writes the fields of stored records: varints, and strings after their length.
// Checks write a record each, which is why this uses neither reflection nor a message type.
package wire

import (
	"encoding/binary"
	"errors"
	"time"
)

// ErrCorrupt is stored data that does not decode.
var ErrCorrupt = errors.New("the stored data is damaged")

// AppendInt appends a number that is not negative.
func AppendInt(dst []byte, n int) []byte { return binary.AppendUvarint(dst, uint64(n)) }

// AppendString appends a string or bytes.
func AppendString[T string | []byte](dst []byte, s T) []byte {
	return append(AppendInt(dst, len(s)), s...)
}

// AppendStrings appends a list of strings.
func AppendStrings(dst []byte, list []string) []byte {
	dst = AppendInt(dst, len(list))
	for _, s := range list {
		dst = AppendString(dst, s)
	}
	return dst
}

// AppendTime appends a time, to the microsecond.
func AppendTime(dst []byte, t time.Time) []byte { return binary.AppendVarint(dst, t.UnixMicro()) }

// AppendFlags appends booleans as the bits of a number, lowest first.
func AppendFlags(dst []byte, flags ...bool) []byte {
	bits := 0
	for i, flag := range flags {
		if flag {
			bits |= 1 << i
		}
	}
	return AppendInt(dst, bits)
}

// A Reader takes fields from the front of a record. After a fault it gives zero values, so a decoder
// checks Err once, at the end.
type Reader struct {
	rest   []byte
	failed bool
}

// NewReader starts at a record's first field.
func NewReader(record []byte) *Reader { return &Reader{rest: record} }

// Err is ErrCorrupt if any field was cut short.
func (r *Reader) Err() error {
	if r.failed {
		return ErrCorrupt
	}
	return nil
}

// Fail marks the record as damaged.
func (r *Reader) Fail() { *r = Reader{failed: true} }

// Done reports whether nothing is left to read.
func (r *Reader) Done() bool { return len(r.rest) == 0 }

// Int reads a number.
func (r *Reader) Int() int {
	n, size := binary.Uvarint(r.rest)
	if size <= 0 || int(n) < 0 {
		r.Fail()
		return 0
	}
	r.rest = r.rest[size:]
	return int(n)
}

// Count reads the length of a list. It is never more than the bytes left, so it is safe to allocate.
func (r *Reader) Count() int {
	n := r.Int()
	if n > len(r.rest) {
		r.Fail()
		return 0
	}
	return n
}

// Fixed reads n bytes, which share the record's memory.
func (r *Reader) Fixed(n int) []byte {
	if n > len(r.rest) {
		r.Fail()
		return nil
	}
	field := r.rest[:n:n]
	r.rest = r.rest[n:]
	return field
}

// Bytes reads a string's bytes, which share the record's memory.
func (r *Reader) Bytes() []byte { return r.Fixed(r.Count()) }

// Text reads a string into memory of its own, so that keeping it keeps nothing else alive.
func (r *Reader) Text() string { return string(r.Bytes()) }

// Time reads a time, in UTC.
func (r *Reader) Time() time.Time {
	micros, size := binary.Varint(r.rest)
	if size <= 0 {
		r.Fail()
		return time.Time{}
	}
	r.rest = r.rest[size:]
	return time.UnixMicro(micros).UTC()
}

// Flags reads what AppendFlags wrote.
func (r *Reader) Flags(flags ...*bool) {
	bits := r.Int()
	for i, flag := range flags {
		*flag = bits&(1<<i) != 0
	}
}

// List reads a count and then that many elements. An empty list is nil.
func List[T any](r *Reader, element func(*Reader) T) []T {
	n := r.Count()
	if n == 0 {
		return nil
	}
	list := make([]T, n)
	for i := range list {
		list[i] = element(r)
	}
	return list
}
