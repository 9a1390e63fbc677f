// Package scripted lets the tests of the catalog's packages run without a socket. A [Client] is a
// catalog.Conn over a link that answers as an upstream would, and lists the statements that it is sent.
package scripted

import (
	"cmp"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/catproxy/catproxy/internal/catalog"
	"github.com/catproxy/catproxy/internal/catalog/facts"
	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/snapshotcache"
)

// CacheSize is that of every World. --max-staleness is a minute there, and --max-age an hour.
const CacheSize = 8 << 20

// Reads that many tests use.
const (
	Exists    = "select 1 from information_schema.tables where table_schema = $1 and table_name = $2"
	Columns   = "select column_name from information_schema.columns where table_schema = $1 and table_name = $2"
	Classes   = "select relname from pg_class"
	OIDs      = "select oid from pg_class"
	RowCounts = "select reltuples from pg_class"
	Remarks   = "select description from pg_class c join pg_description d on d.objoid = c.oid"
)

// A World is a catalog.Service with a clock, and the lake that its clients' links report.
type World struct {
	*catalog.Service
	t   testing.TB
	Now time.Time

	// Snapshots from Oldest to Newest exist. Each has a schema version of its own.
	Oldest, Newest int64
	// ChangesMade is that column of the last commit. By default the commit has made a macro.
	ChangesMade string
	// ChangedTable is the table of the schema app that the last commit has touched.
	ChangedTable string
	// But the last DataCommits of them have changed only rows.
	DataCommits int64
	// TableCount is the lake's.
	TableCount int
	// Fork is set for the build that lists its metadata database.
	Fork bool
	// UsualTables is set if information_schema.tables has the stand-in's constants.
	UsualTables bool
	// Comments has the schema and name of each table that has one.
	Comments [][]string
}

// NewWorld returns a World whose lake has 1,000 tables. It sets opts.Cache.
func NewWorld(t testing.TB, opts catalog.Options) *World {
	w := &World{t: t, Now: time.Unix(1, 0), Oldest: 1, Newest: 1, TableCount: 1000}
	opts.Probe = cmp.Or(opts.Probe, facts.ProbeAuto)
	opts.Cache = snapshotcache.Options{
		MaxBytes:     CacheSize,
		MaxStaleness: time.Minute,
		MaxAge:       time.Hour,
		Now:          func() time.Time { return w.Now },
	}
	w.Service = catalog.NewService(opts)
	return w
}

// Pass moves the clock on.
func (w *World) Pass(d time.Duration) { w.Now = w.Now.Add(d) }

// Alter commits a change to one table behind the proxy's back, and lets --max-staleness pass.
func (w *World) Alter(table string) {
	w.Newest++
	w.ChangesMade = "altered_table:7"
	w.ChangedTable = table
	w.Pass(time.Minute)
}

// Insert commits rows behind the proxy's back. No Alter may follow it.
func (w *World) Insert() {
	w.Newest++
	w.DataCommits++
}

// Table returns the name of one of the lake's tables.
func Table(i int) string { return fmt.Sprintf("t%04d", i) }

// Connect returns a client of the login sink, which has run nothing yet.
func (w *World) Connect(traits *dialect.Traits) *Client {
	return w.ConnectAs(catalog.Identity{User: "sink"}, traits)
}

// ConnectAs is Connect for any login.
func (w *World) ConnectAs(id catalog.Identity, traits *dialect.Traits) *Client {
	c := &Client{World: w, Failures: map[string]error{}}
	c.Conn = w.NewConn(id, traits, c, slog.New(slog.DiscardHandler))
	return c
}

// Duck returns a client of duckgres whose login has been checked. survey is as in a Client.
func (w *World) Duck(workers bool, survey ...[]string) *Client {
	c := w.Connect(dialect.Duckgres)
	c.Workers = workers
	c.Survey = survey
	c.Prepare()
	return c
}

// Restricted is like Duck, for a login that may read nothing but the catalog's views.
func (w *World) Restricted(workers bool) *Client {
	c := w.Connect(dialect.Duckgres)
	c.Workers = workers
	c.Failures = map[string]error{"duckdb_": Denied, "ducklake_current": Denied}
	c.Prepare()
	return c
}
