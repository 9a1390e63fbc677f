package catalog

import (
	"time"

	"github.com/catproxy/catproxy/internal/catalog/answers"
	"github.com/catproxy/catproxy/internal/outcome"
	"github.com/catproxy/catproxy/internal/wire"
)

// An Action is what is to become of the client's messages.
type Action uint8

const (
	// Forward sends them upstream.
	Forward Action = iota
	// Serve answers them with Decision.Result.
	Serve
	// Fail answers them with Decision.Err, after the description in Decision.Result if there is one.
	Fail
)

// A Decision is the catalog's answer to a [session.Question]. The zero value forwards the client's messages.
type Decision struct {
	Action Action
	Result *wire.Result
	// Err is a [wire.ServerError], or else says that the connection has ended.
	Err error
	// Partial is what the statement has sent before Err, if anything.
	Partial *wire.Result

	// RecordLimit is set for a Forward whose replies the catalog wants to see, if they have no more bytes
	// than that. The caller must then call [Decision.Forwarded] or [Decision.Release].
	RecordLimit int
	// FoundChange is set if the open transaction has turned out to have changed the catalog.
	FoundChange bool

	// Report is final unless RecordLimit is set.
	outcome.Report
	Circumstances outcome.Circumstances
	// OnlyInShadow is the part of a Preparation's time that mode on would not have spent.
	OnlyInShadow time.Duration
	// Direct is the part of an Opening's time that the upstream has taken for the client's own query.
	Direct time.Duration

	recording *recording
}

// A recording says what to do with the upstream's replies to a Forward.
type recording struct {
	// finish takes the replies, and returns the final report.
	finish func(outcome.Report, wire.Reply) outcome.Report
	// claim is set if other connections may be waiting for the answer.
	claim answers.Claim
	// isComparison is set if catproxy has an answer of its own, which the replies only serve to check.
	isComparison bool
}

// Forwarded takes the upstream's replies to a Forward that has RecordLimit set. Outside a transaction it may
// run statements over the link. The client's replies do not depend on those.
func (d Decision) Forwarded(reply wire.Reply) outcome.Report {
	defer d.Release()
	if reply.Err == nil && reply.Result.Complete == nil {
		// The upstream has skipped the statement, after an earlier error in its pipeline.
		reply.Err = wire.ErrIrregular
	}
	return d.recording.finish(d.Report, reply)
}

// Release lets other connections stop waiting for the replies. It may be called more than once.
func (d Decision) Release() {
	if d.recording != nil {
		d.recording.claim.Release()
	}
}
