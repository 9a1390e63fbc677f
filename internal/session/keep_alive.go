package session

import "time"

// The upstream closes a connection that has been idle for too long. If all of a busy client's reads are answered
// locally, its connection looks idle to the upstream. So catproxy sends a Sync on it now and then.

// keepAliveAfter is how long the upstream may hear nothing from a busy connection before it is sent a Sync.
const keepAliveAfter = 10 * time.Second

// keepAlive tracks when the upstream last heard from the connection.
type keepAlive struct {
	// sent is set if a request has gone upstream since lastSent. Setting it is cheaper than reading the clock for
	// every request.
	sent bool
	// lastSent is when a request was last found to have gone upstream.
	lastSent time.Time
}

// keepUpstreamAlive sends a Sync if the upstream has heard nothing for too long. It is called after each batch that is
// answered locally.
func (m *Machine) keepUpstreamAlive(out *Output) {
	now := m.config.Now()
	silentForTooLong := !m.keepAlive.sent && now.Sub(m.keepAlive.lastSent) > keepAliveAfter
	if silentForTooLong {
		m.sendOnBehalf(syncMessage, out)
	}
	if m.keepAlive.sent {
		m.keepAlive = keepAlive{lastSent: now}
	}
}
