package proxy

import (
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/internal/wire"
)

// A plainRelay passes every message on unread. It serves ModeOff, and replication
// connections, whose commands are not SQL.
type plainRelay struct {
	*conn
	tally session.Tally
	// announceChange is set if the connection may run DDL that others must see.
	announceChange func()
}

func (p *plainRelay) request(kind byte, size int) error {
	p.tally.Request(kind)
	return p.passRequest(kind, size)
}

func (p *plainRelay) reply(kind byte, size int) error {
	msg, err := p.peekReply(min(size, wire.MaxWhole))
	if err != nil {
		return err
	}
	mayEndChange := kind == wire.CommandComplete || kind == wire.ErrorResponse || kind == wire.ReadyForQuery
	if p.announceChange != nil && mayEndChange {
		p.announceChange()
	}
	if wire.IsFatal(msg) {
		return p.passFatal(size)
	}
	p.clientMu.Lock()
	defer p.clientMu.Unlock()
	p.tally.Reply(msg)
	return p.passReply(size)
}

func (p *plainRelay) idle() bool { return p.tally.Idle() }

func (p *plainRelay) leave() {}

func (p *plainRelay) close() {}
