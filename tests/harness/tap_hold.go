package harness

import (
	"context"
	"fmt"
	"slices"
	"sync"
)

// Hold stops one connection of a Tap at one statement, until Release or Cut.
// Other connections go on.
type Hold struct {
	match Matcher
	reply bool

	reached   chan struct{}
	statement Statement // set before reached is closed

	decide  sync.Once
	decided chan struct{}
	cut     bool // set before decided is closed
}

// HoldStatement holds back the next matching Query or Execute, and what follows
// it. The Parse, Bind and Describe before an Execute do reach the upstream.
func (t *Tap) HoldStatement(match Matcher) *Hold { return t.addHold(match, false) }

// HoldReply lets the next matching statement run and holds back its reply. The
// hold is reached when the upstream has sent all of that reply.
func (t *Tap) HoldReply(match Matcher) *Hold { return t.addHold(match, true) }

func (t *Tap) addHold(match Matcher, reply bool) *Hold {
	h := &Hold{match: match, reply: reply, reached: make(chan struct{}), decided: make(chan struct{})}
	t.locked(func() { t.holds = append(t.holds, h) })
	return h
}

// executed records a statement and returns the oldest hold that wants it, if any.
func (t *Tap) executed(s Statement) *Hold {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.traffic.Statements = append(t.traffic.Statements, s)
	i := slices.IndexFunc(t.holds, func(h *Hold) bool { return h.match(s) })
	if i < 0 {
		return nil
	}
	h := t.holds[i]
	t.holds, h.statement = slices.Delete(t.holds, i, i+1), s
	return h
}

// Reached is closed once traffic is being held.
func (h *Hold) Reached() <-chan struct{} { return h.reached }

// Wait waits until traffic is being held and returns the statement.
func (h *Hold) Wait(ctx context.Context) (Statement, error) {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	select {
	case <-h.reached:
		return h.statement, nil
	case <-ctx.Done():
		return Statement{}, fmt.Errorf("wait for a statement to hold: %w", ctx.Err())
	}
}

// Release lets the traffic go on. The first of Release and Cut counts, and
// either may be called before the hold is reached.
func (h *Hold) Release() { h.decide.Do(func() { close(h.decided) }) }

// Cut closes both sides of the connection instead of delivering what is held.
func (h *Hold) Cut() {
	h.decide.Do(func() {
		h.cut = true
		close(h.decided)
	})
}

// block reports whether the connection is to go on.
func (h *Hold) block(ctx context.Context) bool {
	close(h.reached)
	select {
	case <-h.decided:
		return !h.cut
	case <-ctx.Done():
		return false
	}
}
