package proxy

import (
	"sync/atomic"

	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/snapshotcache"
)

// A plainRelay passes every message on unread. It serves --mode off, and
// replication connections, whose commands are not SQL.
type plainRelay struct {
	*conn
	// cache is set if the connection may run DDL that others must see.
	cache *snapshotcache.Cache

	midBatch   bool // the request goroutine's
	unanswered atomic.Int64
	inTx       atomic.Bool
}

func (p *plainRelay) request(kind byte, size int) error {
	switch kind {
	case wire.Query, wire.Sync, wire.FunctionCall:
		p.midBatch = false
		p.unanswered.Add(1)
	case wire.Parse, wire.Bind, wire.Describe, wire.Execute, wire.Close:
		p.midBatch = true
	case wire.Terminate:
		p.clientDone.Store(true)
	}
	return p.fromClient.CopyTo(p.toUpstream, size)
}

func (p *plainRelay) reply(kind byte, size int) error {
	msg, err := p.peekReply(min(size, wire.MaxWhole))
	if err != nil {
		return err
	}
	if p.cache != nil && (kind == wire.CommandComplete || kind == wire.ErrorResponse || kind == wire.ReadyForQuery) {
		p.cache.BeginChange()
		p.cache.EndChange()
	}
	p.clientMu.Lock()
	defer p.clientMu.Unlock()
	if kind == wire.ReadyForQuery {
		p.inTx.Store(statusOf(wire.Body(msg)) != wire.Idle)
		p.unanswered.Add(-1)
	}
	last := wire.IsFatal(msg)
	err = p.passReply(size)
	p.mute = p.mute || last
	return err
}

func (p *plainRelay) idle() bool { return !p.midBatch && p.unanswered.Load() == 0 && !p.inTx.Load() }

func (p *plainRelay) close() {}
