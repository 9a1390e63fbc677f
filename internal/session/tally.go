package session

import (
	"sync"

	"github.com/catproxy/catproxy/internal/wire"
)

// A Tally is the Machine of a connection whose messages all pass unread. It goes by
// their types alone, and tells only whether the connection is idle. The zero value
// is ready for use.
type Tally struct {
	mu            sync.Mutex
	inBatch       bool
	awaited       int // ReadyForQuery messages
	syncs         int // since the last statement
	copying       bool
	inTransaction bool
}

// Request takes the type of the client's next message.
func (t *Tally) Request(kind byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch kind {
	case wire.Query, wire.FunctionCall:
		t.inBatch, t.syncs, t.awaited = false, 0, t.awaited+1
	case wire.Sync:
		t.inBatch, t.syncs, t.awaited = false, t.syncs+1, t.awaited+1
	case wire.Parse, wire.Bind, wire.Describe, wire.Execute, wire.Close:
		t.inBatch, t.syncs = true, 0
	case wire.CopyDone, wire.CopyFail:
		if t.copying && t.syncs > 0 { // the upstream has ignored them
			t.inBatch, t.syncs, t.awaited = true, 0, t.awaited-t.syncs
		}
		t.copying = false
	}
}

// Reply takes the start of the upstream's next message.
func (t *Tally) Reply(msg []byte) {
	if msg[0] != wire.CopyInResponse && msg[0] != wire.ReadyForQuery {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.copying = msg[0] == wire.CopyInResponse; !t.copying {
		t.inTransaction, t.awaited = wire.Status(msg) != wire.Idle, t.awaited-1
	}
}

// Idle reports whether the connection can end without the client losing anything.
func (t *Tally) Idle() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return !t.inBatch && t.awaited == 0 && !t.inTransaction
}
