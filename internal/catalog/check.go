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
	// Metadata is set if it may read the metadata tables, which then list that many Tables.
	Metadata bool
	Tables   int
	// Existence and Listing are the paths that ExistenceCheck and TableListing have taken.
	Existence, Listing Path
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

	found := Abilities{Lake: true, Workers: can.workers, Metadata: can.kind == withMetadata, Tables: l.login.load().size.tables}
	found.Existence, found.Listing = l.rehearse(ExistenceCheck), l.rehearse(TableListing)
	found.Survey = l.observe(l.ownRead(TableListing), place{opts: &c.opts, can: can}, false).survey // On a small lake neither has taken one.
	if found.Listing.Route == OverLight {
		r := l.ownRead(TableListing)
		c.run.InOwnTransaction(runner.ForSurvey, func() { l.checkViews(r, found.Survey) })
	}
	found.SameLake, found.Lost = l.login.load().trust.agreed, l.login.load().lost
	return found, c.run.Failure()
}

// ownRead begins a turn for a read that no client has sent.
func (l *lakeConn) ownRead(sql string) *read {
	l.run.Start(runner.Turn{Duckgres: true})
	return &read{Question: session.Question{Topic: session.Read, Plan: l.service.plan(sql)}, scans: true, limit: runner.SmallResult}
}

// rehearse returns the path of a read that the cache has missed.
func (l *lakeConn) rehearse(sql string) Path {
	r := l.ownRead(sql)
	p := l.examine(r, l.locate(r))
	a := l.try(r, &p)
	if a.result == nil {
		return Path{Route: ByScan, NotLight: cmp.Or(a.whyScanned, p.unshared)}
	}
	return Path{Route: a.route}
}
