package proxy

import (
	"context"
	"time"
)

// Shutdown closes the listeners, ends each connection as soon as it is outside a
// transaction, and ends the rest when ctx does. It returns when all are closed.
func (s *Server) Shutdown(ctx context.Context) {
	s.beginStop()
	s.each((*conn).drain)
	stop := context.AfterFunc(ctx, func() { s.each(func(c *conn) { go c.terminate() }) })
	defer stop()
	s.finished.Wait()
	s.finishStop()
	s.background.Wait()
}

// AwaitClients waits until the clients have left by themselves, or ctx ends. Between closing the
// listeners and Shutdown, it lets those that connect for each batch finish theirs.
func (s *Server) AwaitClients(ctx context.Context) {
	s.endTimings()
	left := make(chan struct{})
	go func() {
		s.finished.Wait()
		close(left)
	}()
	select {
	case <-left:
	case <-ctx.Done():
	}
}

func (s *Server) each(do func(*conn)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.conns {
		do(c)
	}
}

// drain asks the connection to end once it is idle.
func (c *conn) drain() {
	c.draining.Store(true)
	c.wake()
}

// terminate ends the connection now, with an error if the client can take one.
func (c *conn) terminate() {
	c.fatal(errShutdown.code, errShutdown.Error())
	c.abort()
}

// wake interrupts the request goroutine's wait for the client.
func (c *conn) wake() { _ = c.socket.SetReadDeadline(time.Unix(1, 0)) }

var errShutdown = refuse("shutdown", "57P01", "shutting down")
