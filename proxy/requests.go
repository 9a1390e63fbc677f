package proxy

import (
	"bytes"

	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/internal/wire"
)

// request handles the client's next message.
func (r *sessionRelay) request(kind byte, size int) error {
	msg, err := r.peekRequest(session.NeededOf(kind, size))
	if err != nil {
		return err
	}
	next := r.machine.Request(msg, size, &r.out)
	r.write()
	for next == session.Wait || next == session.AskFirst {
		if next == session.Wait {
			err = r.awaitProgress()
		} else {
			err = r.answer(r.machine.Question())
		}
		if err != nil {
			return err
		}
		next = r.machine.Request(msg, size, &r.out)
		r.write()
	}

	switch {
	case next == session.ScanAndStream:
		return r.scanAndStream(msg, size)
	case next == session.Stream && kind == wire.CopyData && r.fromClient.Buffered() >= size:
		r.toUpstream.Write(r.fromClient.Run(kind))
		return r.toUpstream.Err()
	case next == session.Stream:
		return r.passRequest(kind, size)
	}
	if err := r.fromClient.Discard(size); err != nil || next != session.Ask {
		return err
	}
	return r.answer(r.machine.Question())
}

// scanAndStream forwards a Query or Parse that is too long to hold. Its last byte waits
// until the machine knows its effect, so that the upstream cannot act on it before.
func (r *sessionRelay) scanAndStream(start []byte, size int) error {
	kind := start[0]
	sql := wire.Body(start)
	var name []byte
	if kind == wire.Parse {
		name, sql = wire.CString(sql)
		name = bytes.Clone(name)
	}
	r.toUpstream.Write(start)
	left := size - len(start) - 1
	err := r.fromClient.Discard(len(start))
	script := r.scanner.Scan(sql, func() (chunk []byte) {
		if left > 0 && err == nil {
			chunk, err = r.fromClient.Chunk(left)
			left -= len(chunk)
			r.toUpstream.Write(chunk)
		}
		return chunk
	})
	if err != nil {
		return err
	}
	r.machine.Scanned(kind, name, script)
	return r.fromClient.CopyTo(r.toUpstream, left+1)
}
