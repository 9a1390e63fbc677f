package proxy

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/catproxy/catproxy/internal/wire"
)

// attend runs a step of the login that does not wait for the client, and watches the client meanwhile. Such a step
// can take minutes, as when duckgres starts a worker. The step's context ends if the client leaves or the server
// shuts down, and attend then returns why. It reads from the client, so what fromClient has returned before is no
// longer valid.
func (l *login) attend(ctx context.Context, step func(context.Context) error) error {
	deadline, _ := ctx.Deadline()
	stepCtx, stop := context.WithCancelCause(ctx)
	verdictDue := l.report != nil
	var watching sync.WaitGroup
	watching.Go(func() {
		defer l.contain()
		if err := l.watchClient(stepCtx, verdictDue); err != nil {
			stop(err)
		}
	})
	defer func() {
		stop(nil)
		l.wake()
		watching.Wait()
		// This may undo the wake of a drain. The drain is still noticed, since each read looks at draining first.
		_ = l.socket.SetReadDeadline(deadline)
	}()

	err := step(stepCtx)
	cause := context.Cause(stepCtx)
	if cause != nil {
		return cause
	}
	return err
}

// watchClient returns the error that ends the client's input, and leaves that input
// unread. It returns nil if the client has sent more than can be held.
func (l *login) watchClient(ctx context.Context, verdictDue bool) error {
	var err error
	for err == nil {
		if l.fromClient.Buffered() >= wire.MaxWhole {
			return nil
		}
		_, err = l.fromClient.Peek(l.fromClient.Buffered() + 1)
	}
	// The login gets some more time in two cases. If the verdict on a password is due, giving up would make the
	// guard count a failure. And a client that has sent messages ahead may only have closed its half of the
	// connection.
	if !l.draining.Load() && (verdictDue || errors.Is(err, io.EOF) && l.sentAhead()) {
		select {
		case <-ctx.Done():
		case <-time.After(lingerTime):
		}
	}
	return err
}

// sentAhead reports whether the client has sent something that asks for an answer.
func (l *login) sentAhead() bool {
	if l.fromClient.Buffered() == 0 {
		return false
	}
	kind, _ := l.fromClient.Peek(1)
	return kind[0] != wire.Terminate
}

// awaitUpstream returns once the upstream's next message can be read without waiting.
func (l *login) awaitUpstream(ctx context.Context) error {
	if l.fromUpstream.Buffered() >= wire.HeaderSize {
		if _, size, err := l.fromUpstream.Header(); err == nil && size <= l.fromUpstream.Buffered() {
			return nil
		}
	}
	if err := l.flush(); err != nil {
		return err
	}
	return l.attend(ctx, func(ctx context.Context) error {
		defer context.AfterFunc(ctx, func() { _ = l.upstream.SetReadDeadline(time.Unix(1, 0)) })()
		_, size, err := l.fromUpstream.Header()
		if err == nil {
			_, err = l.fromUpstream.Peek(size)
		}
		if err != nil {
			return refuse("upstream_unreachable", "08006",
				"lost the connection to the upstream during login: %s", howLost(err))
		}
		return nil
	})
}
