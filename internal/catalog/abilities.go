package catalog

import (
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/rewrite"
	"github.com/catproxy/catproxy/snapshotcache"
)

// retryAfter is how long a passing fault in finding abilities is believed.
const retryAfter = 2 * time.Second

// A login is what the connections of one tenant, database and user share. It has
// a lake of its own, since nothing says that two logins see the same one.
type login struct {
	lake *snapshotcache.Lake

	mu    sync.Mutex
	can   abilities
	trust trust
}

// abilities are what a duckgres login may run. They are found by trying, which
// is safe only outside a transaction.
type abilities struct {
	expires time.Time

	lake     bool     // it sees a lake, through duckgres's own catalog views
	pin      bool     // it may ask which snapshot it sees
	history  bool     // it may read the snapshot table
	lookup   bool     // and the tables of names
	builtIns []string // if lookup is set
}

// Prepare finds out what the login may run, while no transaction is open yet.
// Many clients never send a catalog read outside one.
func (c *Conn) Prepare() {
	if c.traits.Lake {
		c.abilities(false)
	}
}

// Abilities report what a duckgres login may run.
type Abilities struct {
	// Lake is set if it sees a lake through duckgres's own catalog views.
	Lake bool
	// Pin is set if it may ask which snapshot it sees.
	Pin bool
	// Metadata is set if it may read the snapshot table, and Lookup if it may also
	// read the tables of names.
	Metadata, Lookup bool
	// SameLake is set if the watcher's database has the snapshot that it sees.
	SameLake bool
}

// Check finds out afresh what the login may run.
func (c *Conn) Check() (Abilities, error) {
	can, err := c.findAbilities()
	if err == nil && can.pin && !can.history {
		c.currentSnapshot(can)
	}
	return Abilities{Lake: can.lake, Pin: can.pin, Metadata: can.history, Lookup: can.lookup, SameLake: c.loadTrust().agreed}, err
}

func (c *Conn) abilities(inTx bool) abilities {
	load := func() abilities {
		c.login.mu.Lock()
		defer c.login.mu.Unlock()
		return c.login.can
	}
	can := load()
	if inTx || c.now().Before(can.expires) {
		return can
	}
	_, release := c.share(c.cache.Constant(), c.prefix)
	defer release()
	if can = load(); c.now().Before(can.expires) {
		return can
	}

	found, err := c.findAbilities()
	if found.expires = c.now().Add(max(c.opts.Cache.MaxAge, retryAfter)); err != nil {
		c.log.Warn("could not find out what this login may run; catalog reads may be slow for now", "error", err)
		found, found.expires = can, c.now().Add(retryAfter)
	}
	c.login.mu.Lock()
	defer c.login.mu.Unlock()
	c.login.can = found
	return found
}

func (c *Conn) findAbilities() (abilities, error) {
	var can abilities
	began := time.Now()
	described, err := c.link.Describe("SELECT * FROM information_schema.tables LIMIT 0", nil)
	if c.ran(forAbilities, began, err); err != nil {
		return can, err
	}
	var description pgproto3.RowDescription
	if description.Decode(wire.Body(described.Description)) != nil || len(description.Fields) != ducklake.TablesColumns {
		return can, nil
	}

	_, err = c.query(forAbilities, ducklake.CurrentSnapshot)
	// Without a lake, each connection has a database to itself. A login that is
	// denied the question has an access policy, and those come with a lake.
	can.pin, can.lake = err == nil, err == nil || sqlState(err) == "42501"
	if err == nil {
		_, err = c.login.lake.Confirm(c.upstreamHistory(forAbilities))
		can.history = err == nil
	}
	if err == nil && c.allows(ProbeLookup) {
		can.builtIns, err = c.tryLookup()
		can.lookup = err == nil
	}
	if refused(err) {
		err = nil
	}
	return can, err
}

func (c *Conn) tryLookup() (builtIns []string, err error) {
	result, err := c.query(forAbilities, ducklake.BuiltInViews)
	if err != nil {
		return nil, err
	}
	for _, row := range result.Text() {
		builtIns = append(builtIns, row...)
	}
	standIn := ducklake.StandIn{Names: c.metadata.Names(0), BuiltIns: builtIns}
	_, err = c.query(forAbilities, "SELECT count(*) FROM ("+standIn.Query(rewrite.Tables)+") AS t")
	return builtIns, err
}

func (c *Conn) allows(probe string) bool { return c.opts.Probe == ProbeAuto || c.opts.Probe == probe }

// refused reports whether err will come again: a missing privilege or object.
func refused(err error) bool {
	code := sqlState(err)
	return strings.HasPrefix(code, "42") || code == "3F000" || code == "0A000"
}

func sqlState(err error) string {
	if server, ok := errors.AsType[*wire.ServerError](err); ok {
		return server.Code
	}
	return ""
}
