package duckserver

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"net"

	"github.com/jackc/pgx/v5/pgproto3"
)

const (
	maxStartupBytes = 10_000
	maxMessageBytes = 1 << 30
)

// readPacket reads a length and the bytes that it announces.
func readPacket(r io.Reader, limit uint32) ([]byte, error) {
	var header [4]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return nil, err
	}
	length := binary.BigEndian.Uint32(header[:])
	if length < 4 || length > limit {
		return nil, fmt.Errorf("invalid message length %d", length)
	}
	body := make([]byte, length-4)
	_, err := io.ReadFull(r, body)
	return body, err
}

// frame is an undecoded message from the client.
type frame struct {
	kind byte
	body []byte
}

// wire frames messages on a connection. One goroutine may read while another
// writes. Replies wait in a buffer until flush; err keeps the first write error.
type wire struct {
	in  *bufio.Reader
	out *bufio.Writer
	err error
}

func newWire(conn net.Conn) *wire {
	return &wire{in: bufio.NewReader(conn), out: bufio.NewWriter(conn)}
}

func (w *wire) read() (frame, error) {
	kind, err := w.in.ReadByte()
	if err != nil {
		return frame{}, err
	}
	body, err := readPacket(w.in, maxMessageBytes)
	return frame{kind: kind, body: body}, err
}

func (w *wire) send(m pgproto3.BackendMessage) {
	if w.err != nil {
		return
	}
	var data []byte
	if data, w.err = m.Encode(w.out.AvailableBuffer()); w.err == nil {
		_, w.err = w.out.Write(data)
	}
}

func (w *wire) flush() {
	if w.err == nil {
		w.err = w.out.Flush()
	}
}

// fatal tells the client why the connection ends and returns that as an error.
func (w *wire) fatal(code, message string) error {
	w.send(&pgproto3.ErrorResponse{Severity: "FATAL", Code: code, Message: message})
	w.flush()
	return fmt.Errorf("%s (SQLSTATE %s)", message, code)
}
