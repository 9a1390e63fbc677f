package footprint

import "sync"

// Pending keeps the changes that are under way, and the last that have ended. The zero
// value is ready for use, and safe for concurrent use.
type Pending struct {
	mu       sync.Mutex
	underWay map[*Change]int
	ended    uint64
	recent   [256]*Change // the one that ended as number n is at n % len(recent)
}

// Begin notes a request that may commit c.
func (p *Pending) Begin(c *Change) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.underWay == nil {
		p.underWay = map[*Change]int{}
	}
	p.underWay[c]++
}

// End notes that such a request has ended, however it did.
func (p *Pending) End(c *Change) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.underWay[c]--; p.underWay[c] == 0 {
		delete(p.underWay, c)
	}
	p.recent[p.ended%uint64(len(p.recent))] = c
	p.ended++
}

// Ended returns how many changes have ended.
func (p *Pending) Ended() uint64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.ended
}

// Touch reports whether r may be touched by a change that had not ended when Ended
// returned since. r must not be about a view.
func (p *Pending) Touch(r Read, since uint64) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ended-since > uint64(len(p.recent)) {
		return true
	}
	for n := since; n < p.ended; n++ {
		if p.recent[n%uint64(len(p.recent))].Touches(r) {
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
