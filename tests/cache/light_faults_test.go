package cache

import (
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

// A mishap strikes while one of the statements that a read takes is held on its way upstream.
type mishap struct {
	name     string
	strike   func(*trial, *harness.Hold, harness.Statement)
	fatal    bool // to the client's connection
	injected bool // which only the test server can do
}

var mishaps = []mishap{
	{name: "cancel", strike: func(c *trial, hold *harness.Hold, _ harness.Statement) {
		c.Must(c.client.Cancel(c.T.Context()))
		hold.Release()
	}},
	{name: "error", injected: true, strike: func(c *trial, hold *harness.Hold, s harness.Statement) {
		c.mend = c.Upstream.Server.FailOnce(s.SQL, "Catalog Error: out of order", false)
		hold.Release()
	}},
	{name: "error that aborts", injected: true, strike: func(c *trial, hold *harness.Hold, s harness.Statement) {
		c.mend = c.Upstream.Server.FailOnce(s.SQL, "IO Error: out of order", true)
		hold.Release()
	}},
	{name: "disconnect", fatal: true, strike: func(c *trial, hold *harness.Hold, _ harness.Statement) {
		c.Must(c.client.Close())
		hold.Release()
	}},
	{name: "kill", fatal: true, strike: func(c *trial, hold *harness.Hold, _ harness.Statement) {
		c.Must(c.Proxy.Kill())
		hold.Release()
		c.Rig = c.WithProxy(c.T)
	}},
}

// A setting is a read in the midst of other work.
type setting struct {
	name          string
	inTransaction bool
	writesFirst   bool
	way           way
	sql           string
}

var settings = []setting{
	{name: "outside a transaction", way: simple, sql: rowCountsSQL},
	{name: "at the start of a transaction", inTransaction: true, way: extended, sql: commentsSQL},
	{name: "after a write", inTransaction: true, writesFirst: true, way: simple, sql: "select c.oid, c.relname" + ownClasses + " where n.nspname = $1"},
}

// A trial runs a setting again and again, with a mishap at each step in turn.
type trial struct {
	*rig.Rig
	setting
	client *harness.Session
	at     string     // the step, for messages
	mend   func() int // ends an injected error
	stored int        // rows that @.orders must have
}

func TestMishapAtAnyStepOfALightReadLosesNoWriteAndLeavesNoTrace(t *testing.T) {
	rig.Parallel(t)
	for _, m := range mishaps {
		t.Run(m.name, func(t *testing.T) {
			rig.Parallel(t)
			up := harness.NewDuck(t)
			if m.injected && up.Server == nil {
				t.Skip("only the test server can inject errors")
			}
			c := &trial{Rig: rig.New(t, up)}
			c.Outside("CREATE TABLE @.counted AS SELECT * FROM range(3)", up.Comment("TABLE @.counted", "three"))
			for _, c.setting = range settings {
				for step := 0; !t.Failed() && c.try(m, step); step++ {
					c.wantNextSessionClean()
				}
				if !t.Failed() && !slices.ContainsFunc(c.Tap.Statements(), lightMacro) {
					t.Errorf("%s: the read did not use the light source, but ran %.100v", c.name, c.Tap.Statements())
				}
			}
		})
	}
}

// try reports whether the read had that many steps.
func (c *trial) try(m mishap, step int) bool {
	sessions := c.sessions()
	c.client, c.mend = c.Connect(), func() int { return 0 }
	defer func() {
		_ = c.client.Close() // The mishap may have closed it.
		c.Eventually("the upstream has ended the session", func() bool { return c.sessions() <= sessions })
	}()
	c.Flush()
	if c.inTransaction {
		c.Run(c.client, "BEGIN")
	}
	if c.writesFirst {
		c.Run(c.client, "INSERT INTO @.orders VALUES (1, 'before')")
	}

	seen, done := 0, make(chan struct{})
	hold := c.Tap.HoldStatement(func(harness.Statement) bool { seen++; return seen > step })
	defer hold.Release()
	var (
		replies harness.Replies
		lost    error
	)
	go func() {
		defer close(done)
		replies, lost = c.client.Exchange(c.way.messages(c.sql, []string{c.Schema})...)
	}()
	select {
	case <-done:
		c.Must(lost)
		c.Must(replies.Err())
		return false
	case <-hold.Reached():
	}
	held, err := hold.Wait(c.T.Context())
	c.Must(err)
	c.at = fmt.Sprintf("%s, step %d (%.60s)", c.name, step, held.SQL)
	m.strike(c, hold, held)
	<-done
	c.mend()
	switch {
	case m.fatal:
	case lost == nil:
		c.goOn(replies)
	case !m.injected: // The proxy may hang up if it cannot undo its own work.
		c.T.Errorf("%s: the connection was lost: %v", c.at, lost)
	}
	return true
}

// goOn does what a client does that takes no notice of errors: it writes, and commits.
func (c *trial) goOn(read harness.Replies) {
	warned := read.Err() != nil
	if (read.Status() != 'I') != c.inTransaction {
		c.T.Errorf("%s: the read changed the transaction's status:\n%s", c.at, read)
	}
	if !warned {
		wantAsBypassed(c.Rig, c.at, read, c.client.Do(c.way.messages(bypass+c.sql, []string{c.Schema})...))
	}
	written := 0
	if c.writesFirst {
		written++
	}
	if err := c.Try(c.client, "INSERT INTO @.orders VALUES (2, 'after')").Err(); err != nil {
		if written = 0; !warned || !c.inTransaction {
			c.T.Errorf("%s: the next statement failed: %v\nafter a read that gave:\n%s", c.at, err, read)
		}
	} else {
		written++
		c.wantClean("the next statement", c.client)
	}
	if c.inTransaction {
		c.wantStored("before COMMIT")
		c.Run(c.client, "COMMIT")
		c.wantClean("after COMMIT", c.client)
	}
	c.stored += written
}

func (c *trial) wantStored(when string) {
	if got := c.Direct.Value(c.Expand("SELECT count(*) FROM @.orders")); got != strconv.Itoa(c.stored) {
		c.T.Errorf("%s: %s the table has %s rows, want %d", c.at, when, got, c.stored)
	}
}

// wantClean expects a session to have the built-in duckdb_tables(), which alone knows a table's SQL.
func (c *trial) wantClean(who string, s *harness.Session) {
	const sql = bypass + "select estimated_size, sql like 'CREATE TABLE%', (select count(*) from duckdb_functions() " +
		"where database_name = 'temp' and function_name = 'duckdb_tables') from duckdb_tables() where schema_name = '@' and table_name = 'counted'"
	wantRows(c.Rig, c.at+": row count, SQL and macros for "+who, c.Try(s, sql), "[[3 t 0]]")
}

// wantNextSessionClean looks at what the client left. A control plane gives its worker to the next session.
func (c *trial) wantNextSessionClean() {
	c.wantStored("in the end")
	if c.Upstream.ControlPlane {
		s := c.DialDirect(c.T)
		c.wantClean("the next session", s)
		c.Must(s.Terminate())
	}
}

// sessions returns how many the upstream has.
func (c *trial) sessions() int {
	if c.Upstream.Server != nil {
		return c.Upstream.Server.Sessions()
	}
	return len(c.Direct.Run("SELECT * FROM pg_stat_activity").Rows())
}
