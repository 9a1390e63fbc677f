package stats

import (
	"time"

	"github.com/catproxy/catproxy/internal/outcome"
)

// A read can be spared its scan before any scan of its lake has been timed. It then counts as neither a gain
// nor a loss, and awaits the timing. Such reads are kept in groups, and each group is rated by its mean.

// maxGroups bounds the groups of one lake. Reads that would need a further one are rated for their tenant and
// for the proxy. For their login and their statement, their direct cost stays unknown.
const maxGroups = 128

// scanCosts has what is known of the scans of one lake.
type scanCosts struct {
	timing outcome.ScanTiming
	// forwarded are the latest scans that clients have waited for.
	forwarded runs
	awaiting  map[groupKey]*group
}

// A groupKey is equal for reads that would have cost about the same directly, and that count in the same tallies.
type groupKey struct {
	// login is nil for the reads that have found no room in a group of their own. statement is then 0.
	login         *Login
	statement     statementID
	kind          outcome.ScanKind
	reruns        int
	isOverColumns bool
}

type group struct {
	reads uint64
	// took and overLight are sums over those reads.
	took, overLight time.Duration
}

// await adds a read to its group.
func (s *scanCosts) await(login *Login, id statementID, r rating, work lightWork) {
	key := groupKey{login: login, statement: id, kind: r.ScanKind, reruns: r.Reruns, isOverColumns: work.isOverColumns}
	if s.awaiting[key] == nil && len(s.awaiting) >= maxGroups {
		key.login = nil
		key.statement = 0
		login.account.stopAwaiting(1)
	}
	if s.awaiting == nil {
		s.awaiting = map[groupKey]*group{}
	}
	g := s.awaiting[key]
	if g == nil {
		g = &group{}
		s.awaiting[key] = g
	}
	g.reads++
	g.took += r.overhead()
	g.overLight += work.took
}

// A settlement is the late rating of a group of reads.
type settlement struct {
	reads uint64
	// direct and gain are means.
	direct Estimate
	gain   time.Duration
}

// NoteScanTiming takes the timing of the login's lake, and rates the reads that have been awaiting it.
func (l *Login) NoteScanTiming(timing outcome.ScanTiming) {
	r := l.recorder
	r.mu.Lock()
	defer r.mu.Unlock()
	l.scans.timing = timing
	for key, g := range l.scans.awaiting {
		count := time.Duration(g.reads)
		work := lightWork{took: g.overLight / count, isOverColumns: key.isOverColumns}
		direct := l.scans.estimate(key.kind, key.reruns, work)
		if direct.Basis == Unmeasured {
			continue
		}
		delete(l.scans.awaiting, key)

		settled := settlement{reads: g.reads, direct: direct, gain: direct.Cost - g.took/count}
		r.account.settle(settled)
		r.settleHistory(settled)
		l.tenant.account.settle(settled)
		if key.login != nil {
			key.login.account.settle(settled)
			r.statements.settle(key.statement, settled, l.tenant.name)
			l.tenant.statements.settle(key.statement, settled, l.tenant.name)
		}
	}
}

// settle rates reads that have been counted as Awaiting. A statement's row may be younger than some of them.
func (t *Tally) settle(s settlement) (reads uint64) {
	reads = min(s.reads, t.Awaiting)
	t.Awaiting -= reads
	total := Seconds(s.gain.Seconds()) * Seconds(reads)
	if s.gain < 0 {
		t.Slower += reads
		t.Added -= total
	} else {
		t.SpedUp[TimedScan] += reads
		t.Saved += total
	}
	return reads
}

// stopAwaiting is for reads whose timing will never come.
func (t *Tally) stopAwaiting(reads uint64) {
	t.Awaiting -= reads
	t.SpedUp[Unmeasured] += reads
}
