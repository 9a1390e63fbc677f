package proxy

import (
	"time"

	"github.com/catproxy/catproxy/internal/catalog"
	"github.com/catproxy/catproxy/internal/wire"
)

// A link lends a connection to the catalog for one question. It is the [catalog.Link].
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

func (l *link) Run(purpose catalog.Purpose, call wire.Call, limit int) (*wire.Result, error) {
	l.relay.machine.Run(call, limit, &l.relay.out)
	return l.result(purpose)
}

func (l *link) Describe(purpose catalog.Purpose, call wire.Call) (*wire.Result, error) {
	l.relay.machine.Describe(call, &l.relay.out)
	return l.result(purpose)
}

func (l *link) result(purpose catalog.Purpose) (*wire.Result, error) {
	r, began := l.relay, time.Now()
	if err := r.settle(func() {}); err != nil {
		return nil, err
	}
	r.server.stats.Own(string(purpose), time.Since(began))
	result, _, err := r.machine.Recorded()
	return result, err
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

// noteCancel waits until the upstream has had the request, which could otherwise kill
// the statement that the client sends next.
func (l *link) noteCancel(passedOn <-chan struct{}) {
	<-passedOn
	l.canceled = true
}
