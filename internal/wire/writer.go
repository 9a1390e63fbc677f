package wire

import "io"

// directWrite is the size from which copying into the buffer costs more than a
// write of its own.
const directWrite = 32 << 10

// A Writer gathers messages into few writes. Its first error sticks: later
// writes do nothing, and Flush and Err report it.
type Writer struct {
	dst io.Writer
	buf *[largeBuffer]byte // nil while empty
	n   int
	err error
}

// NewWriter returns a Writer to dst.
func NewWriter(dst io.Writer) *Writer { return &Writer{dst: dst} }

// Write adds b to what the next Flush sends.
func (w *Writer) Write(b []byte) {
	if len(b) >= directWrite || w.n+len(b) > largeBuffer {
		_ = w.Flush() // the error sticks
	}
	switch {
	case w.err != nil || len(b) == 0:
	case len(b) >= directWrite:
		_, w.err = w.dst.Write(b)
	default:
		if w.buf == nil {
			w.buf = largeBuffers.Get().(*[largeBuffer]byte)
		}
		w.n += copy(w.buf[w.n:], b)
	}
}

// Flush sends what has been written.
func (w *Writer) Flush() error {
	if w.buf != nil {
		_, w.err = w.dst.Write(w.buf[:w.n])
		largeBuffers.Put(w.buf)
		w.buf, w.n = nil, 0
	}
	return w.err
}

// Err returns the Writer's first error.
func (w *Writer) Err() error { return w.err }
