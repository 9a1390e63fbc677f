package catalog

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/catproxy/catproxy/internal/footprint"
	"github.com/catproxy/catproxy/snapshotcache"
)

// A login is what the connections of one tenant, database and user share. It has
// a lake of its own, since nothing says that two logins see the same one.
type login struct {
	lake    *snapshotcache.Lake
	changes footprint.Log
	// active is when it last connected or confirmed a generation, in Unix nanoseconds.
	active atomic.Int64

	mu    sync.Mutex // is held to replace known
	known atomic.Pointer[knowledge]
}

// knowledge is what a login's connections have found out. It is replaced, and never changed.
type knowledge struct {
	can abilities
	// recheckAt is when can is to be checked again. checkFailed is set if the last check has failed.
	recheckAt   time.Time
	checkFailed bool

	trust     trust
	confirmed confirmation
	// tooManyViews is when a list of the lake's views has last been too large.
	tooManyViews time.Time

	size  lakeSize
	costs wayCosts
	lost  []Loss
}

func (l *login) load() *knowledge { return l.known.Load() }

func (l *login) update(change func(*knowledge)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	next := *l.load()
	change(&next)
	l.known.Store(&next)
}

// forgetAfter is how long a login is kept that neither connects nor confirms a generation.
// Jobs mint a new one every few minutes.
const forgetAfter = time.Hour

func (s *Service) loginOf(name string) *login {
	now := s.now()
	l, ok := s.logins.Get(name)
	if !ok {
		l = &login{lake: s.cache.NewLake()}
		l.known.Store(&knowledge{})
		l.active.Store(now.UnixNano())
		if earlier, raced, _ := s.logins.PeekOrAdd(name, l); raced {
			l = earlier
		}
	}
	l.active.Store(now.UnixNano())
	switch oldestName, oldest, ok := s.logins.GetOldest(); {
	case !ok:
	case now.Sub(time.Unix(0, oldest.active.Load())) >= max(forgetAfter, s.opts.Cache.MaxAge):
		s.logins.Remove(oldestName)
	default:
		s.logins.Get(oldestName) // The next login then looks at another.
	}
	return l
}
