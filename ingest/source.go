package ingest

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"slices"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxMessageBytes bounds one event or message, and so the memory that reading takes.
const MaxMessageBytes = 64 << 20

var errTooLarge = fmt.Errorf("a message is larger than %d MiB", MaxMessageBytes>>20)

// A source feeds the decoder UTF-8, and turns the decoder's offsets into line numbers.
type source struct {
	text   io.Reader
	ahead  []byte // What the decoder has been given past offset.
	buffer []byte // What ahead is part of.
	offset int64
	line   int // The line that offset is on.
}

func newSource(r io.Reader) *source {
	text := transform.NewReader(bufio.NewReaderSize(r, 64<<10), transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator))
	return &source{text: text, line: 1}
}

func (s *source) Read(p []byte) (int, error) {
	if len(s.ahead) > MaxMessageBytes {
		return 0, errTooLarge
	}
	n, err := s.text.Read(p)
	if len(s.ahead)+n > cap(s.ahead) { // Slide back to the start of the buffer, and grow only if that is not enough.
		s.ahead = slices.Grow(append(s.buffer[:0], s.ahead...), len(s.ahead)+n)
		s.buffer = s.ahead
	}
	s.ahead = append(s.ahead, p[:n]...)
	return n, err
}

// advance moves to an offset, if it is further on, and returns the line that it is on.
func (s *source) advance(offset int64) int {
	n := int(min(max(offset-s.offset, 0), int64(len(s.ahead))))
	s.line += bytes.Count(s.ahead[:n], []byte{'\n'})
	s.ahead, s.offset = s.ahead[n:], s.offset+int64(n)
	return s.line
}
