package catalog

import (
	"errors"
	"log/slog"
	"time"

	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/stats"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/snapshotcache"
)

// A Link is a client's upstream connection while it has nothing else to do.
//
// The link decides which failures the client must hear of, such as a cancel or
// any error inside a transaction. After one of those, every call fails.
type Link interface {
	// Run runs a statement of catproxy's own. It returns ErrTooLarge if the
	// result has more than limit bytes.
	Run(call wire.Call, limit int) (*wire.Result, error)
	// Describe returns the descriptions of a statement of catproxy's own.
	Describe(sql string, types []uint32) (*wire.Result, error)
	// Forward sends the client's own messages. The reply goes to the client
	// whatever happens, and is also returned if it is a plain, whole result of at
	// most limit bytes. If it is longer, giveUp is called before it is sent on.
	Forward(limit int, giveUp func()) (*wire.Result, error)
	// Deliver sends the client its earlier replies. Once other connections wait
	// for this one, it must not be held up by a client that is slow to take them.
	Deliver()
	// Wait waits for done, and reports whether that came within the timeout.
	Wait(done <-chan struct{}, timeout time.Duration) bool
}

// ErrTooLarge reports a result that was not kept.
var ErrTooLarge = errors.New("the result is too large to keep")

// An Identity says whose connection it is. The upstream has authenticated it.
type Identity struct {
	Tenant, Database, User string
	// Options are the other startup parameters that may change answers.
	Options string
}

// A Conn answers the catalog reads of one connection. It is not safe for
// concurrent use.
type Conn struct {
	*Service
	link    Link
	traits  *dialect.Traits
	session dialect.Session
	log     *slog.Logger

	login   *login
	figures *stats.Login
	prefix  string // of its cache keys
	key     []byte // scratch

	pin       pin
	vouched   *ducklake.Uptime // this connection has checked the watcher during it
	nextProof time.Time        // before which it does not try that again
	walks     map[string]*walk
	lastHit   struct {
		key string
		gen snapshotcache.Generation
	}
	saidPrivate bool
}

// NewConn returns the Conn for a client that has just logged in.
func (s *Service) NewConn(id Identity, traits *dialect.Traits, session dialect.Session, link Link, log *slog.Logger) *Conn {
	name := string(appendTexts(nil, id.Tenant, id.Database, id.User))
	l, ok := s.logins.Get(name)
	if !ok {
		l = &login{lake: s.cache.NewLake()}
		if earlier, raced, _ := s.logins.PeekOrAdd(name, l); raced {
			l = earlier
		}
	}
	return &Conn{
		Service: s, link: link, traits: traits, session: session, log: log,
		login: l, figures: s.stats.Login(name), prefix: string(appendTexts(nil, name, id.Options)),
	}
}

// The purposes of catproxy's own statements, as they are counted.
const (
	forAbilities  = "capability"
	forSettings   = "settings"
	forGeneration = "generation"
	forDescribe   = "describe"
	forProbe      = "probe"
	forListing    = "listing"
)

// smallResult bounds the results that catproxy reads for itself.
const smallResult = 1 << 20

func (c *Conn) run(purpose string, call wire.Call, limit int) (*wire.Result, error) {
	began := time.Now()
	result, err := c.link.Run(call, limit)
	c.ran(purpose, began, err)
	return result, err
}

func (c *Conn) query(purpose, sql string) (*wire.Result, error) {
	return c.run(purpose, wire.Call{SQL: sql}, smallResult)
}

func (c *Conn) ran(purpose string, began time.Time, err error) {
	c.stats.Own(purpose, time.Since(began))
	// The message is left out: it quotes the statement, and with it the client's literals.
	if server, ok := errors.AsType[*wire.ServerError](err); ok {
		c.log.Debug("a statement of catproxy's own failed", "purpose", purpose, "sqlstate", server.Code)
	}
}

// share returns the value under key, after waiting for any other connection
// that is reading it. If there is none, the caller reads it and calls release.
func (c *Conn) share(g snapshotcache.Generation, key string) (value snapshotcache.Value, release func()) {
	c.link.Deliver()
	done, release := c.cache.Join(g, key)
	if done == nil {
		return nil, release
	}
	// One wait only: behind a read that fails, a queue would go one by one.
	c.link.Wait(done, maxWait)
	value, _ = c.cache.Get(g, key)
	return value, func() {}
}

func (c *Conn) inTransaction() bool { return c.session.Transaction() != dialect.None }
