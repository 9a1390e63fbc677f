package knowledge

import (
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/catproxy/catproxy/internal/catalog/answers"
	"github.com/catproxy/catproxy/internal/catalog/facts"
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/gate"
)

const (
	maxLogins = 10000
	// forgetAfter is how long a login is kept that neither connects nor confirms a generation.
	// Jobs make a new login every few minutes, and never come back to it.
	forgetAfter = time.Hour
)

// Options configure a Registry.
type Options struct {
	Flags *facts.Flags
	// MetadataSchema is the schema of DuckLake's tables, or empty for the default one.
	MetadataSchema string
	// Watcher has the connections of --catalog-dsn. It may be nil.
	Watcher *ducklake.Watcher
}

// A Registry holds the knowledge that connections share. It is safe for concurrent use.
type Registry struct {
	Changes ChangeFeed

	opts   Options
	cache  *answers.Cache
	gates  *gate.Gates
	logins *lru.Cache[string, *login]
}

// NewRegistry returns a Registry that knows nothing yet.
func NewRegistry(cache *answers.Cache, opts Options) *Registry {
	logins, _ := lru.New[string, *login](maxLogins) // The only error is for a size below 1.
	return &Registry{
		Changes: ChangeFeed{cache: cache},
		opts:    opts,
		cache:   cache,
		gates:   gate.New(cache.Now),
		logins:  logins,
	}
}

// loginNamed returns the login of a connection that has just been authenticated.
func (reg *Registry) loginNamed(name string) *login {
	now := reg.cache.Now()
	found, isKnown := reg.logins.Get(name)
	if !isKnown {
		found = newLogin(newLake(reg.cache), now)
		if earlier, raced, _ := reg.logins.PeekOrAdd(name, found); raced {
			found = earlier
		}
	}
	found.noteActivity(now)
	reg.forgetOneIdleLogin(now)
	return found
}

// forgetOneIdleLogin looks at one login for each new connection, which keeps up with any number of new logins.
func (reg *Registry) forgetOneIdleLogin(now time.Time) {
	name, oldest, found := reg.logins.GetOldest()
	switch {
	case !found:
	case now.Sub(oldest.lastActive()) >= max(forgetAfter, reg.opts.Flags.MaxAge):
		reg.logins.Remove(name)
	default:
		// This moves it to the back of the line, so that the next connection looks at another.
		reg.logins.Get(name)
	}
}
