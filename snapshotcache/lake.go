package snapshotcache

import (
	"errors"
	"math"
	"strconv"
	"sync"
	"time"
)

// A Snapshot is one commit to a lake.
type Snapshot struct {
	ID            int64
	SchemaVersion int64
	// Time is when it was made, in any one unit. It tells a snapshot from one
	// that got the same ID after a restore.
	Time int64
}

// A History reads the first and the last of a lake's snapshots whose IDs lie
// between from and to inclusive. It returns ErrNoSnapshot if there are none.
type History func(from, to int64) (first, last Snapshot, err error)

// ErrNoSnapshot reports that a snapshot is not in a lake's history.
var ErrNoSnapshot = errors.New("no such snapshot")

var (
	errNoCache   = errors.New("the Lake was not made by Cache.NewLake")
	errNoHistory = errors.New("the History is nil")
)

// A Lake follows the schema version of one lake. It is safe for concurrent use.
// The zero value belongs to no Cache, and never has a generation.
type Lake struct {
	cache  *Cache
	tenant *Tenant // nil for a Lake of the Cache itself

	mu    sync.Mutex
	state lakeState
}

type lakeState struct {
	era    uint64   // changes when the lake's history is found broken
	known  bool     // whether newest is set
	newest Snapshot // the newest snapshot that has been seen
	since  int64    // snapshots from this ID to newest's have one schema version

	confirmed time.Time // when the last read of the newest snapshot began
	events    uint64    // what changesAndFlushes counted when that read began
	quiet     bool      // whether no change was under way when that read began
}

// NewLake returns a Lake whose generations are distinct from all others.
func (c *Cache) NewLake() *Lake { return &Lake{cache: c, state: lakeState{era: c.newEra()}} }

func (c *Cache) newEra() uint64 { return firstLakeEra + c.eras.Add(1) }

// changesAndFlushes counts the events after which a generation has to be
// confirmed again, and reports whether no change is under way.
func (l *Lake) changesAndFlushes() (count uint64, quiet bool) {
	var begun uint64
	if l.tenant != nil {
		begun, quiet = l.tenant.changes()
	} else {
		begun, quiet = l.cache.forAll.load()
	}
	return begun + l.cache.flushes.Load(), quiet
}

func (l *Lake) canRead(history History) error {
	switch {
	case l.cache == nil:
		return errNoCache
	case history == nil:
		return errNoHistory
	}
	return nil
}

func (l *Lake) load() lakeState {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.state
}

func (l *Lake) generation(era uint64, s Snapshot, asked time.Time) Generation {
	g := l.cache.generation(era, s.SchemaVersion, asked)
	g.snapshot = s.ID
	return g
}

func (l *Lake) fresh(s lakeState, now time.Time) bool {
	return s.known && now.Sub(s.confirmed) < l.cache.opts.MaxStaleness
}

// Current returns the lake's generation if it has been confirmed within
// MaxStaleness, by a read that began after the last possible change had ended.
func (l *Lake) Current() (Generation, bool) {
	if l.cache == nil {
		return Generation{}, false
	}
	now := l.cache.now()
	events, _ := l.changesAndFlushes()
	s := l.load()
	if !l.fresh(s, now) || !s.quiet || s.events != events {
		return Generation{}, false
	}
	return l.generation(s.era, s.newest, now), true
}

// Join lets readers for whom Current has failed share one Confirm, in the manner
// of [Cache.Join]. A waiter calls Current again.
func (l *Lake) Join() (done <-chan struct{}, release func()) {
	if l.cache == nil {
		return nil, func() {}
	}
	if _, ok := l.Current(); ok {
		return closed, nil
	}
	events, quiet := l.changesAndFlushes()
	if !quiet {
		return nil, func() {}
	}
	g := l.cache.generation(eraConfirming, int64(events), l.cache.now())
	g.lifetime = l.cache.opts.MaxStaleness
	return l.cache.Join(g, strconv.FormatUint(l.load().era, 10))
}

// Confirm reads the newest snapshot and returns its generation.
func (l *Lake) Confirm(history History) (Generation, error) {
	if err := l.canRead(history); err != nil {
		return Generation{}, err
	}
	g, err := l.confirm(history)
	if errors.Is(err, ErrNoSnapshot) { // The history was broken. Read it again, as a new one.
		return l.confirm(history)
	}
	return g, err
}

func (l *Lake) confirm(history History) (Generation, error) {
	began := l.cache.now()
	events, quiet := l.changesAndFlushes()
	before := l.load()
	first, last, err := history(before.newest.ID, math.MaxInt64)
	if errors.Is(err, ErrNoSnapshot) || err == nil && before.known && first != before.newest {
		l.breakHistory(before.era)
		return Generation{}, ErrNoSnapshot
	}
	if err != nil {
		return Generation{}, err
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	if l.state.era != before.era {
		// Another reader has found the history broken, and this read may be from before or after that.
		return Generation{}, ErrNoSnapshot
	}
	l.advance(last)
	if !began.Before(l.state.confirmed) {
		l.state.confirmed = began
		l.state.events = events
		l.state.quiet = quiet
	}
	l.cache.lastLake.Store(l)
	return l.generation(before.era, last, began), nil
}

// Pinned returns the generation of the snapshot that a transaction reads. history
// may itself be pinned, at another snapshot.
func (l *Lake) Pinned(id int64, history History) (Generation, error) {
	if err := l.canRead(history); err != nil {
		return Generation{}, err
	}
	now := l.cache.now()
	before := l.load()
	if l.fresh(before, now) && before.since <= id && id <= before.newest.ID {
		return l.generation(before.era, Snapshot{ID: id, SchemaVersion: before.newest.SchemaVersion}, now), nil
	}

	// Read the pinned snapshot together with the newest one seen, which proves
	// that both are of one history.
	anchor := before.newest.ID
	if !before.known {
		anchor = id
	}
	seen, pinned, err := history(min(anchor, id), max(anchor, id))
	if id < anchor {
		seen, pinned = pinned, seen
	}
	switch {
	case err != nil:
		return Generation{}, err
	case pinned.ID != id:
		return Generation{}, ErrNoSnapshot
	case before.known && seen != before.newest:
		if id < anchor && seen.ID != anchor {
			// The newest snapshot is missing, but that proves no break: history may itself be
			// pinned at an earlier one.
			return Generation{}, ErrNoSnapshot
		}
		before.era = l.breakHistory(before.era)
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	if l.state.era != before.era {
		return Generation{}, ErrNoSnapshot
	}
	l.advance(pinned)
	return l.generation(before.era, pinned, now), nil
}

// advance notes a snapshot of the current era. The caller holds l.mu.
func (l *Lake) advance(s Snapshot) {
	state := &l.state
	if state.known && s.ID <= state.newest.ID {
		return
	}
	if !state.known || s.SchemaVersion != state.newest.SchemaVersion {
		state.since = s.ID
		if state.known {
			l.cache.invalidations.Add(1)
		}
	}
	state.known = true
	state.newest = s
}

// breakHistory ends an era whose newest snapshot has expired or been replaced:
// after a restore, its version numbers can come to mean other catalogs. It
// returns the new era, or eraNone if another reader has ended the old one first.
func (l *Lake) breakHistory(era uint64) uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.state.era != era {
		return eraNone
	}
	l.state = lakeState{era: l.cache.newEra()}
	l.cache.invalidations.Add(1)
	return l.state.era
}
