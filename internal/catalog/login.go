package catalog

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/catproxy/catproxy/internal/scope"
	"github.com/catproxy/catproxy/snapshotcache"
)

// A login is what the connections of one tenant, database and user share. It has
// a lake of its own, since nothing says that two logins see the same one.
type login struct {
	lake    *snapshotcache.Lake
	changes scope.Log
	// reads is set once it has read the catalog.
	reads atomic.Bool
	// These say when it last was in use; read the catalog in a transaction that had run
	// other statements; read tables' comments; and failed to list the lake's views or comments.
	active, readsLate, readsComments, viewsFailed, commentsFailed lastTime

	mu        sync.Mutex
	can       abilities
	trust     trust
	confirmed confirmation
}

// A lastTime is when something last happened. It is safe for concurrent use.
type lastTime struct{ nanoseconds atomic.Int64 }

func (l *lastTime) note(now time.Time) { l.nanoseconds.Store(now.UnixNano()) }

func (l *lastTime) within(now time.Time, span time.Duration) bool {
	last := l.nanoseconds.Load()
	return last != 0 && now.Sub(time.Unix(0, last)) < span
}

// forgetAfter is how long a login is kept that neither connects nor confirms a generation.
// Jobs mint a new one every few minutes.
const forgetAfter = time.Hour

func (s *Service) loginOf(name string) *login {
	now := s.now()
	l, ok := s.logins.Get(name)
	if !ok {
		l = &login{lake: s.cache.NewLake()}
		l.active.note(now)
		if earlier, raced, _ := s.logins.PeekOrAdd(name, l); raced {
			l = earlier
		}
	}
	l.active.note(now)
	if oldestName, oldest, ok := s.logins.GetOldest(); ok && !oldest.active.within(now, max(forgetAfter, s.opts.Cache.MaxAge)) {
		s.logins.Remove(oldestName)
	} else if ok {
		s.logins.Get(oldestName) // so that the next login looks at another
	}
	return l
}

func (l *login) loadAbilities() abilities {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.can
}

func (l *login) loadConfirmation() confirmation {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.confirmed
}

func (l *login) noteConfirmation(c confirmation) {
	l.active.note(c.began)
	l.mu.Lock()
	defer l.mu.Unlock()
	if c.gen.Valid() && !c.began.Before(l.confirmed.began) {
		l.confirmed = c
	}
}
