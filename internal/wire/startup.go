package wire

import (
	"encoding/binary"
	"fmt"
	"io"
)

// MaxStartup is the size of the longest startup packet, as in PostgreSQL.
const MaxStartup = 10004

// The codes that a startup packet can have in place of a protocol version.
const (
	CancelRequest = 80877102
	SSLRequest    = 80877103
	GSSENCRequest = 80877104
)

// A Startup is a connection's first packet, which has no type byte.
type Startup []byte

// ReadStartup reads one startup packet and not a byte more, so that nothing sent
// in the clear can be mistaken for the start of a TLS session.
func ReadStartup(r io.Reader) (Startup, error) {
	var length [4]byte
	if _, err := io.ReadFull(r, length[:]); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(length[:])
	if size < 8 || size > MaxStartup {
		return nil, fmt.Errorf("%w: a startup packet has 8 to %d bytes, this one claims %d",
			ErrFraming, MaxStartup, size)
	}
	packet := make(Startup, size)
	copy(packet, length[:])
	if _, err := io.ReadFull(r, packet[4:]); err != nil {
		return nil, err
	}
	return packet, nil
}

// Code returns the protocol version, or the kind of request.
func (s Startup) Code() uint32 { return binary.BigEndian.Uint32(s[4:]) }

// Payload returns what follows the code.
func (s Startup) Payload() []byte { return s[8:] }

// Parameters returns a StartupMessage's parameters. Of two with one name the
// last counts, as it does upstream.
func (s Startup) Parameters() map[string]string {
	params := map[string]string{}
	for rest := s.Payload(); len(rest) > 0 && rest[0] != 0; {
		var name, value []byte
		name, rest = CString(rest)
		value, rest = CString(rest)
		params[string(name)] = string(value)
	}
	return params
}
