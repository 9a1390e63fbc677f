package knowledge

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/catproxy/catproxy/internal/catalog/answers"
	"github.com/catproxy/catproxy/internal/catalog/facts"
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/gate"
)

const (
	maxLogins = 10000
	// maxIdleTenants bounds the tenants that are remembered without a connection.
	maxIdleTenants = 1000
	// forgetAfter is how long a login or a tenant is kept that is not in use. Jobs make a new login every
	// few minutes, and never come back to it.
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
	opts   Options
	cache  *answers.Cache
	gates  *gate.Gates
	logins *lru.Cache[loginKey, *login]
	// lastID is the source of the tenants' and the lakes' IDs.
	lastID atomic.Uint64

	mu      sync.Mutex
	tenants []*tenant
	// changing has the connections that have a change under way.
	changing map[*ChangeFeed]bool
}

type loginKey struct {
	tenant uint64
	user   string
}

// NewRegistry returns a Registry that knows nothing yet.
func NewRegistry(cache *answers.Cache, opts Options) *Registry {
	logins, _ := lru.New[loginKey, *login](maxLogins) // The only error is for a size below 1.
	return &Registry{
		opts:     opts,
		cache:    cache,
		gates:    gate.New(cache.Now),
		logins:   logins,
		changing: map[*ChangeFeed]bool{},
	}
}

// NewChangeFeed returns that of a connection which has just been authenticated. The caller has to close it.
func (reg *Registry) NewChangeFeed(name TenantName) *ChangeFeed {
	reg.mu.Lock()
	defer reg.mu.Unlock()
	var t *tenant
	i := slices.IndexFunc(reg.tenants, func(t *tenant) bool { return t.name == name })
	if i >= 0 {
		t = reg.tenants[i]
	} else {
		reg.forgetIdleTenants()
		t = reg.addTenant(name)
	}
	t.connections++
	return &ChangeFeed{registry: reg, tenant: t}
}

// addTenant adds one, and tells it of the changes that are under way. Any of them may be to its lake.
// The caller holds reg.mu.
func (reg *Registry) addTenant(name TenantName) *tenant {
	t := &tenant{name: name, id: reg.lastID.Add(1), cache: reg.cache.NewTenant()}
	reg.tenants = append(reg.tenants, t)
	for feed := range reg.changing {
		for i := range feed.underWay {
			feed.underWay[i].tell(t)
		}
	}
	return t
}

// forgetIdleTenants drops those that have long had no connection. If too many others have none either, it also
// drops the one that has been idle longest. The caller holds reg.mu.
func (reg *Registry) forgetIdleTenants() {
	var idle []*tenant
	for _, t := range reg.tenants {
		if t.connections == 0 {
			idle = append(idle, t)
		}
	}
	forgetUpTo := reg.cache.Now().Add(-max(forgetAfter, reg.opts.Flags.MaxAge))
	if len(idle) >= maxIdleTenants {
		longest := slices.MinFunc(idle, func(a, b *tenant) int { return a.lastLeft.Compare(b.lastLeft) })
		if longest.lastLeft.After(forgetUpTo) {
			forgetUpTo = longest.lastLeft
		}
	}
	reg.tenants = slices.DeleteFunc(reg.tenants, func(t *tenant) bool {
		return t.connections == 0 && !t.lastLeft.After(forgetUpTo)
	})
}

// Flush forgets every answer, and what is known of each worker.
func (reg *Registry) Flush() {
	reg.mu.Lock()
	defer reg.mu.Unlock()
	for _, t := range reg.tenants {
		// To a read that goes by the pending changes alone, this is a change of everything.
		t.pending.Begin(nil)
		defer t.pending.End(nil)
		t.inWorkers.Add(1)
	}
	reg.cache.Flush()
}

// loginOf returns the login of a connection that has just been authenticated.
func (reg *Registry) loginOf(t *tenant, user string) *login {
	now := reg.cache.Now()
	key := loginKey{t.id, user}
	found, isKnown := reg.logins.Get(key)
	if !isKnown {
		found = newLogin(reg.newLake(t, ducklake.Identity{}), now)
		earlier, raced, _ := reg.logins.PeekOrAdd(key, found)
		if raced {
			found = earlier
		}
	}
	found.noteActivity(now)
	reg.forgetOneIdleLogin(now)
	return found
}

// forgetOneIdleLogin looks at one login for each new connection, which keeps up with any number of new logins.
func (reg *Registry) forgetOneIdleLogin(now time.Time) {
	key, oldest, found := reg.logins.GetOldest()
	switch {
	case !found:
	case now.Sub(oldest.lastActive()) >= max(forgetAfter, reg.opts.Flags.MaxAge):
		reg.logins.Remove(key)
	default:
		// This moves it to the back of the line, so that the next connection looks at another.
		reg.logins.Get(key)
	}
}
