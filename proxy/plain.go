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

	// The request goroutine's.
	midBatch bool
	syncs    int64 // since the last statement

	copying    atomic.Bool
	unanswered atomic.Int64
	inTx       atomic.Bool
}

func (p *plainRelay) prepare() {}

func (p *plainRelay) request(kind byte, size int) error {
	switch kind {
	case wire.Query, wire.FunctionCall:
		p.midBatch, p.syncs = false, 0
		p.unanswered.Add(1)
	case wire.Sync:
		p.midBatch, p.syncs = false, p.syncs+1
		p.unanswered.Add(1)
	case wire.Parse, wire.Bind, wire.Describe, wire.Execute, wire.Close:
		p.midBatch, p.syncs = true, 0
	case wire.CopyDone, wire.CopyFail:
		if p.copying.Swap(false) && p.syncs > 0 { // the upstream has ignored them
			p.unanswered.Add(-p.syncs)
			p.midBatch, p.syncs = true, 0
		}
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
	if wire.IsFatal(msg) {
		return p.passFatal(size)
	}
	p.clientMu.Lock()
	defer p.clientMu.Unlock()
	if kind == wire.CopyInResponse || kind == wire.ReadyForQuery {
		p.copying.Store(kind == wire.CopyInResponse)
	}
	if kind == wire.ReadyForQuery {
		p.inTx.Store(statusOf(wire.Body(msg)) != wire.Idle)
		p.unanswered.Add(-1)
	}
	return p.passReply(size)
}

func (p *plainRelay) idle() bool { return !p.midBatch && p.unanswered.Load() == 0 && !p.inTx.Load() }

func (p *plainRelay) close() {}
