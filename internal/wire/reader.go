package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"sync"
)

const (
	// MaxWhole is the size of the longest message that a Reader returns in one
	// piece. Longer ones can only be streamed.
	MaxWhole = 64 << 10

	smallBuffer = 4 << 10
	largeBuffer = 128 << 10
)

// largeBuffers are lent to readers and writers while they have much to move, so
// that an idle connection holds none.
var largeBuffers = sync.Pool{New: func() any { return new([largeBuffer]byte) }}

// ErrFraming reports bytes that are not the Postgres protocol.
var ErrFraming = errors.New("invalid message length")

// A Reader reads messages. What it returns is valid until its next call.
type Reader struct {
	src        io.Reader
	small      [smallBuffer]byte
	large      *[largeBuffer]byte
	buf        []byte // small or large
	start, end int    // of the unread bytes in buf
}

// NewReader returns a Reader of src.
func NewReader(src io.Reader) *Reader {
	r := &Reader{src: src}
	r.buf = r.small[:]
	return r
}

// Buffered returns the number of bytes that can be had without blocking.
func (r *Reader) Buffered() int { return r.end - r.start }

// Header returns the type and whole size of the next message, and leaves it unread.
func (r *Reader) Header() (kind byte, size int, err error) {
	header, err := r.Peek(HeaderSize)
	if err != nil {
		return 0, 0, err
	}
	length := binary.BigEndian.Uint32(header[1:])
	if length < 4 || length >= math.MaxInt32 {
		return 0, 0, fmt.Errorf("%w %d in a message of type %q", ErrFraming, length, header[0])
	}
	return header[0], int(length) + 1, nil
}

// Peek returns the next n bytes, at most MaxWhole, and leaves them unread.
func (r *Reader) Peek(n int) ([]byte, error) {
	for r.Buffered() < n {
		if err := r.fill(n); err != nil {
			return nil, err
		}
	}
	return r.buf[r.start : r.start+n], nil
}

// Take reads the next n bytes, at most MaxWhole.
func (r *Reader) Take(n int) ([]byte, error) {
	b, err := r.Peek(n)
	r.start += len(b)
	return b, err
}

// Next reads one message, which must not be longer than MaxWhole.
func (r *Reader) Next() ([]byte, error) {
	_, size, err := r.Header()
	if err != nil {
		return nil, err
	}
	return r.Take(size)
}

// Chunk reads between 1 and limit bytes.
func (r *Reader) Chunk(limit int) ([]byte, error) {
	if _, err := r.Peek(1); err != nil {
		return nil, err
	}
	return r.Take(min(limit, r.Buffered()))
}

// Discard skips the next n bytes.
func (r *Reader) Discard(n int) error {
	for n > 0 {
		chunk, err := r.Chunk(n)
		if err != nil {
			return err
		}
		n -= len(chunk)
	}
	return nil
}

// Run reads all whole messages of one type that are next in the buffer.
func (r *Reader) Run(kind byte) []byte {
	from := r.start
	for r.Buffered() >= HeaderSize && r.buf[r.start] == kind {
		length := int64(binary.BigEndian.Uint32(r.buf[r.start+1:]))
		if length < 4 || length >= int64(r.Buffered()) {
			break
		}
		r.start += int(length) + 1
	}
	return r.buf[from:r.start]
}

// CopyTo moves the next n bytes to w. It flushes w before each wait for more input.
func (r *Reader) CopyTo(w *Writer, n int) error {
	for n > 0 {
		if r.Buffered() == 0 {
			if err := w.Flush(); err != nil {
				return err
			}
		}
		chunk, err := r.Chunk(n)
		if err != nil {
			return err
		}
		w.Write(chunk)
		n -= len(chunk)
	}
	return w.Err()
}

// fill reads once, into a buffer with room for need unread bytes.
func (r *Reader) fill(need int) error {
	if need > MaxWhole {
		return fmt.Errorf("%w: %d bytes where at most %d are expected", ErrFraming, need, MaxWhole)
	}
	unread := r.buf[r.start:r.end]
	// A read that filled the buffer means that more is waiting. One that ended
	// between messages and left room may be the last for a long time.
	busy := r.end == len(r.buf)
	switch {
	case r.large == nil && (busy || need > smallBuffer):
		r.large = largeBuffers.Get().(*[largeBuffer]byte)
		r.buf = r.large[:]
	case r.large != nil && !busy && len(unread) == 0 && need == HeaderSize:
		largeBuffers.Put(r.large)
		r.large = nil
		r.buf = r.small[:]
	}
	if len(unread) > 0 && &unread[0] != &r.buf[0] {
		copy(r.buf, unread)
	}
	r.start, r.end = 0, len(unread)

	n, err := r.src.Read(r.buf[r.end:])
	r.end += n
	if n > 0 {
		return nil // If there was an error too, the next read returns it again.
	}
	return err
}
