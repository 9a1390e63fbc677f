package scope

import "sync"

// Doubts keeps the changes that are under way, and the last that have ended. The zero
// value is ready for use, and safe for concurrent use.
type Doubts struct {
	mu       sync.Mutex
	underWay map[*Change]int
	ended    uint64
	recent   [256]*Change // the one that ended as number n is at n % len(recent)
}

// Begin notes a request that may commit c.
func (d *Doubts) Begin(c *Change) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.underWay == nil {
		d.underWay = map[*Change]int{}
	}
	d.underWay[c]++
}

// End notes that such a request has ended, however it did.
func (d *Doubts) End(c *Change) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.underWay[c]--; d.underWay[c] == 0 {
		delete(d.underWay, c)
	}
	d.recent[d.ended%uint64(len(d.recent))] = c
	d.ended++
}

// Ended returns how many changes have ended.
func (d *Doubts) Ended() uint64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.ended
}

// Touch reports whether r may be touched by a change that had not ended when Ended
// returned since. r must not be about a view.
func (d *Doubts) Touch(r Read, since uint64) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.ended-since > uint64(len(d.recent)) {
		return true
	}
	for n := since; n < d.ended; n++ {
		if d.recent[n%uint64(len(d.recent))].Touches(r) {
			return true
		}
	}
	for c := range d.underWay {
		if c.Touches(r) {
			return true
		}
	}
	return false
}
