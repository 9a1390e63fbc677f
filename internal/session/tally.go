package session

import (
	"sync"

	"github.com/catproxy/catproxy/internal/wire"
)

// A Tally takes the place of a Machine for a connection whose messages are all passed on unread. It looks only at their
// types, and tells only whether the connection is idle. The zero value is ready for use.
type Tally struct {
	mu sync.Mutex
	// inBatch is set while the client has sent a part of a batch but not its end.
	inBatch bool
	// awaited counts the ReadyForQuery messages that are still to come.
	awaited int
	// syncs counts the Syncs that the client has sent since its last other request.
	syncs int
	// copying is set while the upstream is reading the data of a COPY FROM STDIN.
	copying bool
	// inTransaction is set if the latest ReadyForQuery has reported a transaction.
	inTransaction bool
}

// Request takes the type of the client's next message.
func (t *Tally) Request(kind byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch kind {
	case wire.Query, wire.FunctionCall:
		t.inBatch = false
		t.syncs = 0
		t.awaited++
	case wire.Sync:
		t.inBatch = false
		t.syncs++
		t.awaited++
	case wire.Parse, wire.Bind, wire.Describe, wire.Execute, wire.Close:
		t.inBatch = true
		t.syncs = 0
	case wire.CopyDone, wire.CopyFail:
		if t.copying && t.syncs > 0 {
			// The upstream ignores a Sync during COPY. Those Syncs get no reply, and the batch is still open.
			t.inBatch = true
			t.awaited -= t.syncs
			t.syncs = 0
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
	if msg[0] == wire.CopyInResponse {
		t.copying = true
		return
	}
	t.copying = false
	t.inTransaction = wire.Status(msg) != wire.Idle
	t.awaited--
}

// Idle reports whether the connection can end without the client losing anything.
func (t *Tally) Idle() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return !t.inBatch && t.awaited == 0 && !t.inTransaction
}
