package proxy

import (
	"github.com/catproxy/catproxy/internal/wire"
)

// stream forwards a message that is too long to hold.
func (s *session) stream(kind byte, size int) error {
	if s.pipeline.skips(kind) {
		return s.fromClient.Discard(size)
	}
	start, err := s.peekRequest(wire.MaxWhole)
	if err != nil {
		return err
	}
	if kind != wire.Query && kind != wire.Parse {
		req, err := s.requestFor(start)
		if err != nil {
			return err
		}
		s.push(&req)
		return s.fromClient.CopyTo(s.toUpstream, size)
	}

	req := request{kind: kind}
	sql := wire.Body(start)
	if kind == wire.Parse {
		var name []byte
		if name, sql = wire.CString(sql); s.refusesStatement(name) {
			return s.fromClient.Discard(size)
		}
		req.defines, req.name = s.pipeline.statements, append([]byte(nil), name...)
	} else {
		s.answered = false
	}

	// The text is scanned as it goes by. Its last byte waits until the request is
	// queued, so that the upstream cannot act on it before.
	s.toUpstream.Write(start)
	left := size - len(start) - 1
	err = s.fromClient.Discard(len(start))
	req.def.effect = s.scanner.Scan(sql, func() (chunk []byte) {
		if left > 0 && err == nil {
			chunk, err = s.fromClient.Chunk(left)
			left -= len(chunk)
			s.toUpstream.Write(chunk)
		}
		return chunk
	})
	if err != nil {
		return err
	}
	s.push(&req)
	return s.fromClient.CopyTo(s.toUpstream, left+1)
}
