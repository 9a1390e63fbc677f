package harness

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
)

// The codes that stand in place of a protocol version in a startup packet.
const (
	cancelRequestCode = 80877102
	sslRequestCode    = 80877103
	gssRequestCode    = 80877104
)

// frameHeader is the length of a message's type byte and length word.
const frameHeader = 5

// readFrame returns one whole message, header included.
func readFrame(r io.Reader) ([]byte, error) { return readPrefixed(r, frameHeader) }

// readStartupPacket returns one whole packet of the kind that has no type byte.
func readStartupPacket(r io.Reader) ([]byte, error) { return readPrefixed(r, frameHeader-1) }

func readPrefixed(r io.Reader, headerBytes int) ([]byte, error) {
	header := make([]byte, headerBytes)
	if _, err := io.ReadFull(r, header); err != nil {
		return nil, err
	}
	length := int64(binary.BigEndian.Uint32(header[headerBytes-4:]))
	if length < 4 {
		return nil, fmt.Errorf("invalid message length %d", length)
	}
	// The buffer grows as bytes arrive, so a false length allocates nothing.
	frame := bytes.NewBuffer(header)
	_, err := io.CopyN(frame, r, length-4)
	return frame.Bytes(), err
}
