package catalog

import (
	"errors"
	"math"
	"time"

	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/snapshotcache"
)

// reproveAfter is how often a trusted watcher is compared with the upstream again.
const reproveAfter = 10 * time.Second

// trust is the evidence that the watcher's database is a login's lake.
//
// Agreement on one snapshot is not enough, since a copy of the database agrees
// until the next commit. The two have to agree on a snapshot that was made while
// catproxy watched. Each new connection compares them once more, because a
// duckgres that is pointed at another database has been restarted.
type trust struct {
	uptime   *ducklake.Uptime // what follows holds during this one
	agreed   bool
	baseline int64 // if agreed: a snapshot that proves nothing yet
	proven   bool
	checked  time.Time
	warned   bool
}

func (c *Conn) uptime() *ducklake.Uptime {
	if c.opts.Watcher == nil {
		return nil
	}
	return c.opts.Watcher.Uptime()
}

func (c *Conn) loadTrust() trust {
	c.login.mu.Lock()
	defer c.login.mu.Unlock()
	return c.login.trust
}

func (c *Conn) watcherTrusted() bool {
	uptime := c.uptime()
	if uptime == nil || c.comparedDuring != uptime {
		return false
	}
	t := c.loadTrust()
	return t.uptime == uptime && t.proven && c.now().Sub(t.checked) < reproveAfter
}

func (c *Conn) wantsProof() bool { return c.uptime() != nil && !c.watcherTrusted() }

// proveBySnapshot looks in the watcher's database for a snapshot that the
// upstream has shown.
func (c *Conn) proveBySnapshot(s snapshotcache.Snapshot) {
	uptime := c.uptime()
	if uptime == nil {
		return
	}
	found, _, err := c.opts.Watcher.History(s.ID, s.ID)
	if err == nil || errors.Is(err, snapshotcache.ErrNoSnapshot) {
		c.judge(uptime, err == nil && found == s, s.ID, uptime.First)
	}
}

// beginProofByID serves a login that sees only its snapshot's ID. That has to
// lie between the watcher's newest before and after the question, and has to do
// so for two different IDs.
func (c *Conn) beginProofByID(inTransaction bool) (finish func(id int64)) {
	uptime := c.uptime()
	_, before, err := c.opts.Watcher.History(0, math.MaxInt64)
	return func(id int64) {
		// A transaction may have pinned its snapshot earlier, which shows nothing either way.
		if uptime == nil || err != nil || id < before.ID && inTransaction {
			return
		}
		if _, after, err := c.opts.Watcher.History(0, math.MaxInt64); err == nil {
			c.judge(uptime, before.ID <= id && id <= after.ID, id, id)
		}
	}
}

// judge records one comparison, made at snapshot id.
func (c *Conn) judge(uptime *ducklake.Uptime, agree bool, id, baseline int64) {
	c.login.mu.Lock()
	defer c.login.mu.Unlock()
	t := &c.login.trust
	if t.uptime != uptime {
		*t = trust{uptime: uptime}
	}
	if !agree {
		if !t.warned {
			c.log.Warn("--catalog-dsn is not this upstream's lake, and is not used for it: "+
				"check the database and --catalog-schema", "upstream_snapshot", id)
		}
		*t = trust{uptime: uptime, warned: true}
		return
	}
	if !t.agreed {
		t.agreed, t.baseline = true, baseline
	}
	if !t.proven && id > t.baseline {
		t.proven = true
		c.log.Info("--catalog-dsn follows this upstream's lake, and now supplies its generation")
	}
	t.checked, c.comparedDuring = c.now(), uptime
}
