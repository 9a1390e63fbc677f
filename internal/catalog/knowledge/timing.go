package knowledge

import (
	"cmp"
	"time"

	"github.com/catproxy/catproxy/internal/catalog/request"
	"github.com/catproxy/catproxy/internal/catalog/route"
	"github.com/catproxy/catproxy/internal/outcome"
)

// This file keeps how long a scan takes on a tenant's lake, and says when to time it again.

const (
	// timingInterval is how long a timing is kept before the next one is taken.
	timingInterval = time.Hour
	// timingPause keeps other connections from timing while one is doing so, and after it has failed.
	timingPause = 10 * time.Minute
)

type timingState struct {
	// timing has the latest measurement of each of its parts, so some can be older than others.
	timing outcome.ScanTiming
	// tables is the lake's number of tables at the latest timing by a login that could count them.
	tables int
	// isInDoubt is set if a client's scan has since taken much longer. The timing then decides no route.
	isInDoubt bool

	// isWanted is set once a read has been spared its scan.
	isWanted bool
	// next is when any connection may take a timing, and nextIfCold when one may whose scan is sure to be cold.
	next, nextIfCold time.Time
}

// NoteSpared records that a read has been spared its scan. It is safe for concurrent use.
func (c *Conn) NoteSpared() {
	if !c.tenant.timing.load().isWanted {
		c.tenant.timing.update(func(state *timingState) { state.isWanted = true })
	}
}

// NoteScanned records that the upstream has scanned for the client. It is safe for concurrent use.
func (c *Conn) NoteScanned() { c.scans.hasScanned.Store(true) }

// NoteCheapScan takes the time of a scan that was left to the upstream for being cheap.
// It is safe for concurrent use.
func (c *Conn) NoteCheapScan(took time.Duration) {
	const factor, noise = 4, 100 * time.Millisecond
	state := c.tenant.timing.load()
	expected := max(state.timing.Cold, state.timing.Repeated)
	if expected > 0 && took > factor*expected+noise {
		c.tenant.timing.update(func(state *timingState) { state.isInDoubt = true })
	}
}

// ClaimTiming reports whether this connection is to time the lake's scan. isCold says that its scan would be cold.
func (c *Conn) ClaimTiming(isCold bool) (isClaimed bool) {
	now := c.now()
	isDue := func(state *timingState) bool {
		return state.isWanted && (!now.Before(state.next) || isCold && !now.Before(state.nextIfCold))
	}
	if !isDue(c.tenant.timing.load()) {
		return false
	}
	c.tenant.timing.update(func(state *timingState) {
		isClaimed = isDue(state)
		if isClaimed {
			state.next = now.Add(timingPause)
			state.nextIfCold = state.next
		}
	})
	return isClaimed
}

// NoteTiming records a timing, and returns all that is now known. What it lacks is taken from the last one.
func (c *Conn) NoteTiming(timed outcome.ScanTiming) (known outcome.ScanTiming) {
	now := c.now()
	c.tenant.timing.update(func(state *timingState) {
		last := state.timing
		known = outcome.ScanTiming{
			Cold:              cmp.Or(timed.Cold, last.Cold),
			Repeated:          timed.Repeated,
			Light:             cmp.Or(timed.Light, last.Light),
			Source:            cmp.Or(timed.Source, last.Source),
			SourceOverColumns: cmp.Or(timed.SourceOverColumns, last.SourceOverColumns),
		}
		state.tables = cmp.Or(c.CountedTables(), state.tables)
		known.FetchesAtOnce = outcome.FetchesAtOnce(known.Cold, state.tables)
		state.timing = known
		state.isInDoubt = state.isInDoubt && timed.Cold == 0
		state.isWanted = false
		state.next = now.Add(timingInterval)
		state.nextIfCold = state.next
		if known.Cold == 0 {
			state.nextIfCold = now
		}
	})
	return known
}

// ScanSpeedup returns the value for [facts.Facts.ScanSpeedup]. It is 0 for catproxy's own reads, so that
// the rehearsals of the next timing do not depend on this one.
func (c *Conn) ScanSpeedup(r *request.Read) float64 {
	state := c.tenant.timing.load()
	if state.isInDoubt || !r.IsClients() {
		return 0
	}
	return route.ScanSpeedup(&state.timing, state.tables)
}
