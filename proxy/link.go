package proxy

import (
	"slices"
	"time"

	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/wire"
)

// A link lends a connection to the catalog for one question. It is the [runner.Link].
type link struct {
	relay    *sessionRelay
	canceled bool
}

// begin forgets a cancel request that was meant for an earlier statement.
func (l *link) begin() {
	l.canceled = false
	select {
	case <-l.relay.canceled:
	default:
	}
}

func (l *link) Run(purpose runner.Purpose, limit int, calls ...wire.Call) []wire.Reply {
	r := l.relay
	began := time.Now()
	r.machine.Run(calls, limit, &r.out)
	if err := r.settle(func() {}); err != nil {
		return slices.Repeat([]wire.Reply{{Err: err}}, len(calls))
	}
	r.server.stats.Own(string(purpose), time.Since(began))
	return r.machine.Replies()
}

func (l *link) Pause(d time.Duration) {
	select {
	case <-time.After(d):
	case <-l.relay.ctx.Done():
	}
}

func (l *link) Deliver() {
	_ = l.relay.flushClient() // the error sticks, and ends the connection at its next write
}

func (l *link) Wait(done <-chan struct{}, timeout time.Duration) bool {
	if l.Canceled() {
		return false
	}
	select {
	case <-done:
		return true
	case <-time.After(timeout):
	case <-l.relay.ctx.Done():
	case passedOn := <-l.relay.canceled:
		l.noteCancel(passedOn)
	}
	return false
}

func (l *link) Canceled() bool {
	select {
	case passedOn := <-l.relay.canceled:
		l.noteCancel(passedOn)
	default:
	}
	return l.canceled
}

// noteCancel marks the question as canceled. It first waits until the upstream has had the cancel request, which
// could otherwise kill the statement that the client sends next.
func (l *link) noteCancel(passedOn <-chan struct{}) {
	<-passedOn
	l.canceled = true
}
