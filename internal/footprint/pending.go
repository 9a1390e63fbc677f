package footprint

import "sync"

// recentChanges is how many ended changes a [Pending] remembers.
const recentChanges = 256

// Pending keeps the footprints of the DDL that clients are running through catproxy, and of the last that has ended.
// With it, a read that none of that DDL touches can be answered without first confirming the lake's version again.
//
// The zero value is ready for use. A Pending is safe for concurrent use.
type Pending struct {
	mu sync.Mutex
	// underWay counts, for each change, the requests that have begun and not yet ended.
	underWay map[*Change]int
	// ended counts the requests that have ended.
	ended uint64
	// recent is a ring of the last changes that have ended. They are numbered from 0 as they end, and number n is at
	// index n % recentChanges.
	recent [recentChanges]*Change
}

// Begin notes that a client's request, which may commit the change, is about to go to the upstream.
func (p *Pending) Begin(c *Change) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.underWay == nil {
		p.underWay = map[*Change]int{}
	}
	p.underWay[c]++
}

// End notes that a request has ended, whether it succeeded or not. c must be the pointer that [Pending.Begin] was
// given.
func (p *Pending) End(c *Change) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.underWay[c]--
	if p.underWay[c] == 0 {
		delete(p.underWay, c)
	}
	p.recent[p.ended%recentChanges] = c
	p.ended++
}

// Ended returns how many changes have ended so far. The number marks this moment for a later call of [Pending.Touch].
func (p *Pending) Ended() uint64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.ended
}

// Touches reports whether a read may be touched by a change that is under way, or by one that has ended since
// [Pending.Ended] returned since. Like [Change.Touches], it does not notice a change beneath a view.
func (p *Pending) Touches(r Read, since uint64) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ended-since > recentChanges {
		return true // Some of those changes have been forgotten, and could have touched anything.
	}
	for n := since; n < p.ended; n++ {
		if p.recent[n%recentChanges].Touches(r) {
			return true
		}
	}
	for c := range p.underWay {
		if c.Touches(r) {
			return true
		}
	}
	return false
}
