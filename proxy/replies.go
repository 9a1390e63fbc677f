package proxy

import (
	"net"

	"github.com/catproxy/catproxy/internal/wire"
)

// reply handles the upstream's next message.
func (r *sessionRelay) reply(kind byte, size int) error {
	msg, err := r.peekReply(min(size, wire.MaxWhole))
	if err != nil {
		return err
	}
	if wire.IsFatal(msg) {
		return r.passFatal(size)
	}

	// The lock is taken first: once the machine has heard of a reply, the request
	// goroutine may write the next one.
	r.clientMu.Lock()
	defer r.clientMu.Unlock()
	switch {
	case r.mute:
		return net.ErrClosed
	case size > wire.MaxWhole:
		return r.longReply(kind, size)
	case kind == wire.DataRow || kind == wire.CopyData:
		msg = r.fromUpstream.Run(kind)
	default:
		msg, _ = r.fromUpstream.Take(size) // This cannot fail: peekReply has buffered the whole message.
	}
	delivery := r.machine.Reply(msg)
	r.toClient.Write(delivery.Before)
	if delivery.Pass {
		r.toClient.Write(msg)
	}
	return r.toClient.Err()
}

// longReply streams a message that is too long to hold. The caller holds clientMu.
func (r *sessionRelay) longReply(kind byte, size int) (err error) {
	delivery := r.machine.DeliveryOf(kind, size)
	r.toClient.Write(delivery.Before)
	switch {
	case delivery.Pass:
		err = r.passReply(size)
	case delivery.Keep:
		for size > 0 && err == nil {
			var chunk []byte
			chunk, err = r.fromUpstream.Chunk(size)
			r.machine.Keep(chunk)
			size -= len(chunk)
		}
	default:
		err = r.fromUpstream.Discard(size)
	}
	if err == nil {
		r.machine.Streamed(kind)
	}
	return err
}
