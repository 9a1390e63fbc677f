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

// A proof is one connection's part in its login's trust.
type proof struct {
	*connection
	watcher *ducklake.Watcher // nil without one
	// comparedDuring is the watcher's uptime in which the connection has last compared it with the upstream.
	comparedDuring *ducklake.Uptime
}

func (p *proof) uptime() *ducklake.Uptime {
	if p.watcher == nil {
		return nil
	}
	return p.watcher.Uptime()
}

// trusted reports whether the watcher may supply the connection's generation.
func (p *proof) trusted() bool {
	uptime := p.uptime()
	if uptime == nil || p.comparedDuring != uptime {
		return false
	}
	t := p.login.load().trust
	return t.uptime == uptime && t.proven && p.service.now().Sub(t.checked) < reproveAfter
}

func (p *proof) wanted() bool { return p.uptime() != nil && !p.trusted() }

// bySnapshot looks in the watcher's database for a snapshot that the upstream has shown.
func (p *proof) bySnapshot(s snapshotcache.Snapshot) {
	uptime := p.uptime()
	if uptime == nil {
		return
	}
	found, _, err := p.watcher.History(s.ID, s.ID)
	if err == nil || errors.Is(err, snapshotcache.ErrNoSnapshot) {
		p.judge(uptime, err == nil && found == s, s.ID, uptime.First)
	}
}

// byID serves a login that sees only its snapshot's ID, which the caller reads before it calls
// finish. That has to lie between the watcher's newest before and after, and has to do so for two
// different IDs.
func (p *proof) byID(inTransaction bool) (finish func(id int64)) {
	uptime := p.uptime()
	_, before, err := p.watcher.History(0, math.MaxInt64)
	return func(id int64) {
		// A transaction may have pinned its snapshot earlier, which shows nothing either way.
		if uptime == nil || err != nil || id < before.ID && inTransaction {
			return
		}
		if _, after, err := p.watcher.History(0, math.MaxInt64); err == nil {
			p.judge(uptime, before.ID <= id && id <= after.ID, id, id)
		}
	}
}

// judge records one comparison, made at snapshot id.
func (p *proof) judge(uptime *ducklake.Uptime, agree bool, id, baseline int64) {
	p.login.update(func(known *knowledge) {
		t := &known.trust
		if t.uptime != uptime {
			*t = trust{uptime: uptime}
		}
		if !agree {
			if !t.warned {
				p.log.Warn("--catalog-dsn is not this upstream's lake, and is not used for it: "+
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
			p.log.Info("--catalog-dsn follows this upstream's lake, and now supplies its generation")
		}
		t.checked, p.comparedDuring = p.service.now(), uptime
	})
}
