package proxy

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/catproxy/catproxy/internal/catalog"
	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/internal/stats"
)

// A sessionRelay is the relay that answers catalog reads. It does the I/O that its machine asks for. Both
// goroutines use the machine. Only the request goroutine uses link, out and scanner.
type sessionRelay struct {
	*conn
	machine *session.Machine

	catalog *catalog.Conn
	link    link
	figures *stats.Login
	out     session.Output
	scanner session.Scanner // reads the SQL of messages that are too long to hold
	// saidPrivate is set once the log has been told that the connection is off the cache.
	saidPrivate atomic.Bool
}

func newSessionRelay(c *conn, id catalog.Identity, traits *dialect.Traits, status byte) *sessionRelay {
	server := c.server
	r := &sessionRelay{conn: c, figures: c.loginFigures(id, traits)}
	r.link.relay = r
	r.catalog = server.catalog.NewConn(id, traits, &r.link, c.log)
	r.machine = session.New(session.Config{
		Traits:        traits,
		Status:        status,
		Options:       id.Options,
		Catalog:       r.catalog,
		Now:           time.Now,
		Passed:        r.countUnasked,
		StatsQuery:    func() string { return statsQuery(r.figures) },
		MaxStatements: server.config.MaxPreparedStatements,
		PassOverLimit: server.config.Mode == ModeShadow,
	})
	return r
}

func (r *sessionRelay) idle() bool { return r.machine.Idle() }

func (r *sessionRelay) leave() {
	status, atRest := r.machine.AtRest()
	if !atRest {
		return
	}
	r.link.begin()
	if r.server.timings.Err() == nil && r.catalog.ClaimTiming(status) {
		r.timeScan(status)
	}
	r.noteClientDone() // After a timing, this brings back the usual patience.
	r.catalog.Leave(status)
}

// timeScan closes the client's socket, and then uses the connection to the upstream to time a scan. Neither the
// client nor a shutdown waits for that.
func (r *sessionRelay) timeScan(status session.Status) {
	r.isTiming.Store(true)
	defer r.isTiming.Store(false)
	r.noteClientDone()
	r.link.Deliver()
	_ = r.client.Close() // Some clients wait for this after their Terminate.
	stopWatching := context.AfterFunc(r.server.timings, r.abort)
	defer stopWatching()

	if timing, ok := r.catalog.TimeScan(status); ok {
		r.figures.NoteScanTiming(timing)
	}
}

func (r *sessionRelay) close() {
	r.machine.Close()
	r.catalog.Close()
	r.figures.Close()
}

// write carries out the machine's last Output.
func (r *sessionRelay) write() {
	if len(r.out.Client) > 0 {
		r.tell(r.out.Client...)
	}
	for _, msg := range r.out.Upstream {
		r.toUpstream.Write(msg)
	}
	r.out.Reset()
}

// awaitProgress sends what has been written, and waits until the machine may be able
// to go on.
func (r *sessionRelay) awaitProgress() error {
	if err := r.flush(); err != nil {
		return err
	}
	for check := time.Tick(checkEvery); ; {
		select {
		case <-r.machine.Progress():
			return nil
		case <-check:
			r.checkClient()
		case <-r.ctx.Done():
			return r.ctx.Err()
		}
	}
}

// settle waits for every reply. It calls onOverflow if recorded ones turn out too large.
func (r *sessionRelay) settle(onOverflow func()) error {
	for {
		settled, overflowed := r.machine.Settled(&r.out)
		r.write()
		switch {
		case settled:
			return nil
		case overflowed:
			onOverflow()
		default:
			if err := r.awaitProgress(); err != nil {
				return err
			}
		}
	}
}
