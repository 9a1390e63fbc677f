package catalog

import (
	"cmp"
	"errors"
	"time"

	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/session"
)

// Abilities report what catproxy does for a duckgres login.
type Abilities struct {
	// Lake is set if it sees a lake through duckgres's own catalog views.
	Lake bool
	// Workers is set if duckgres runs in control-plane mode.
	Workers bool
	// CheapScan is set for a build of DuckLake that fetches all statistics in one query.
	CheapScan bool
	// Metadata is set if it may read the metadata tables, which then list that many Tables.
	Metadata bool
	Tables   int
	// Existence and Listing say how ExistenceCheck and TableListing have fared.
	Existence, Listing Rehearsal
	// Survey is nil if it may not read the definitions of duckgres's views.
	Survey *ducklake.Survey
	// SameLake is set if the watcher's database has the snapshot that it sees.
	SameLake bool
	Lost     []Loss
}

// The reads that [Conn.Check] tries. They find nothing.
const (
	ExistenceCheck = "SELECT 1 FROM information_schema.tables WHERE table_schema = 'public' AND table_name = 'catproxy_check'"
	TableListing   = "SELECT relname FROM pg_catalog.pg_class WHERE relkind = 'r' AND relname LIKE 'catproxy_check%'"
)

// Check finds out what catproxy does for the login, by taking two reads through the steps of a
// miss. It forwards neither. The upstream must be duckgres, and no transaction may be open.
func (c *Conn) Check() (Abilities, error) {
	l, isLake := c.upstream.(*lakeConn)
	if !isLake {
		return Abilities{}, errors.New("the upstream is not duckgres")
	}
	c.run.Start(runner.Turn{Duckgres: true})
	can, err := l.check()
	if err != nil || can.kind <= noLake {
		return Abilities{Lost: l.login.load().lost}, err
	}
	l.login.update(func(known *knowledge) { known.can, known.recheckAt = can, c.now().Add(time.Hour) })

	found := Abilities{Lake: true, Workers: can.workers, CheapScan: can.fetchesAtOnce, Metadata: can.kind == withMetadata, Tables: l.login.load().size.Tables}
	l.rehearse(ExistenceCheck, session.Status{}) // The first pays for what is done once.
	found.Existence, found.Listing = l.rehearse(ExistenceCheck, session.Status{}), l.rehearse(TableListing, session.Status{})
	found.Survey = l.observe(l.beginRehearsal(TableListing, session.Status{}), place{opts: &c.opts, can: can}, false).survey // On a small lake neither has taken one.
	if found.Listing.Route == OverLight {
		l.findUnexpectedViews(l.beginRehearsal(TableListing, session.Status{}), found.Survey)
	}
	found.SameLake, found.Lost = l.login.load().trust.agreed, l.login.load().lost
	return found, c.run.Failure()
}

// A Rehearsal is the path that a read has taken when the cache missed it, and how long that took.
type Rehearsal struct {
	Path
	// Took is 0 for a read that would have been forwarded.
	Took time.Duration
}

// beginRehearsal begins a turn for a read that no client has sent. No transaction may be open.
func (l *lakeConn) beginRehearsal(sql string, status session.Status) *read {
	l.run.Start(runner.Turn{Duckgres: true})
	q := session.Question{Topic: session.Read, Status: status, Plan: l.service.plan(sql)}
	return &read{Question: q, scans: true, isOwn: true, limit: runner.SmallResult, began: l.service.now()}
}

func (l *lakeConn) rehearse(sql string, status session.Status) Rehearsal {
	r := l.beginRehearsal(sql, status)
	p := l.examine(r, l.locate(r))
	a := l.try(r, &p)
	if a.result == nil {
		return Rehearsal{Path: Path{Route: ByScan, WhyScanned: cmp.Or(a.whyScanned, p.unshared)}}
	}
	return Rehearsal{Path{Route: a.route}, l.service.now().Sub(r.began)}
}
