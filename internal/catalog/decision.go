package catalog

import (
	"time"

	"github.com/catproxy/catproxy/internal/wire"
)

// An Action is what is to become of the client's messages.
type Action uint8

// The actions.
const (
	// Forward sends them upstream.
	Forward Action = iota
	// Serve answers them with Decision.Result.
	Serve
	// Fail answers them with Decision.Err, after the description in Decision.Result if there is one.
	Fail
)

// A Decision is the catalog's answer to a [session.Question].
type Decision struct {
	Action Action
	Result *wire.Result
	// Err is a [wire.ServerError], or else says that the connection has ended.
	Err error
	// Partial is what the statement has sent before Err, if anything.
	Partial *wire.Result
	// RecordLimit is set for a Forward whose replies the catalog wants to see, if they have no
	// more bytes than that. The caller must then call [Decision.Forwarded] or
	// [Decision.Release].
	RecordLimit int
	// FoundChange is set if the open transaction has turned out to have changed the catalog.
	FoundChange bool
	// OnlyInShadow is the part of a Preparation's time that mode on would not have spent.
	OnlyInShadow time.Duration
	// Direct is the part of an Opening's time that the upstream has taken for the client's own query.
	Direct time.Duration
	// Report is final unless RecordLimit is set.
	Report

	pending *pending
}

// pending is a read whose forwarded replies the catalog awaits.
type pending struct {
	conn  *Conn
	read  read
	place place
	claim claim
	// own is set if the replies are only to be compared with it.
	own *answer
	// foreseen is set if they are only to be reported on.
	foreseen func(*wire.Result) Report
}

// Release lets other connections stop waiting for the replies. It may be called again.
func (d Decision) Release() {
	if d.pending != nil {
		d.pending.claim.release()
	}
}
