package stats

import (
	"cmp"
	"slices"
	"time"
)

// A Snapshot is a copy of the whole proxy's figures at one moment.
type Snapshot struct {
	Counts
	Gauges
	Uptime                    time.Duration
	Passed, Refused, Uncached map[string]uint64    // by reason
	Own                       map[string]Histogram // by purpose
	Statements                []Statement          // costliest first
}

// Snapshot returns the figures as they stand.
func (r *Recorder) Snapshot() *Snapshot {
	s := &Snapshot{Gauges: r.gauges(), Uptime: time.Since(r.started)}
	r.mu.Lock()
	s.Counts = r.counts
	s.Passed, s.Refused, s.Uncached = r.passed.snapshot(), r.refused.snapshot(), r.uncached.snapshot()
	s.Own = r.own.snapshot()
	s.Statements = slices.Clone(r.statements.entries[:len(r.statements.slots)])
	r.mu.Unlock()

	slices.SortStableFunc(s.Statements, func(a, b Statement) int { return cmp.Compare(b.Cost(), a.Cost()) })
	return s
}

// Total sums up all reads.
func (c *Counts) Total() Tally {
	total := Tally{Saved: c.Saved}
	for outcome := range c.Reads {
		total.Outcomes[outcome] = c.Reads[outcome].Count
		total.Took += c.Reads[outcome].Sum
	}
	return total
}

// Open returns the number of client connections.
func (c *Counts) Open() uint64 { return c.Opened - min(c.Closed, c.Opened) }
