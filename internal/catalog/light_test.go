package catalog

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/scope"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/internal/wire"
)

const (
	classes    = "select relname from pg_class"
	oids       = "select oid from pg_class"
	rowCounts  = "select reltuples from pg_class"
	remarks    = "select description from pg_class c join pg_description d on d.objoid = c.oid"
	createsIt  = "CREATE OR REPLACE TEMP MACRO"
	inMetadata = "__ducklake_metadata_"
)

var aborted = serverError("42601", "syntax error: TransactionContext Error: Current transaction is aborted (please ROLLBACK)")

func lit(t *testing.T) *client { return newWorld(t, Options{Light: true}).duck(false) }

// verbs returns the first word of each statement since the last question began.
func (c *client) verbs() string {
	var verbs []string
	for _, sql := range c.sql {
		verbs = append(verbs, strings.Fields(sql)[0])
	}
	return strings.Join(verbs, " ")
}

func (c *client) wantVerbs(want string) {
	c.t.Helper()
	if got := c.verbs(); got != want {
		c.t.Errorf("it ran %s, want %s", got, want)
	}
}

func TestTheLightSourceIsNeverCommitted(t *testing.T) {
	c := lit(t)
	c.want(c.read(classes), Light, "light generation")
	c.wantVerbs("BEGIN CREATE select ROLLBACK SELECT")
	c.want(c.read(classes), Hit, "")

	c.begin()
	c.want(c.read(classes+" where relkind = 'r'"), Light, "generation light")
	c.wantVerbs("SELECT CREATE select DROP")
}

func TestWhatTakesTheBuiltIn(t *testing.T) {
	inTransaction := func(c *client) { c.begin() }
	for _, test := range []struct {
		sql, param string
		state      func(*client)
		want       reason.Reason
	}{
		{sql: rowCounts},
		{sql: rowCounts, state: inTransaction, want: reason.InexactColumn},
		{sql: "select sql from duckdb_tables()", want: reason.InexactColumn},
		{sql: "select nextval('s') from pg_class", want: reason.MayWrite},
		{sql: "select 1 from pg_class where relname::int = 1"},
		{sql: "select 1 from pg_class where relname::int = 1", state: inTransaction, want: reason.MayFail},
		{sql: "select relname from pg_class where oid = $1", param: "16384", state: inTransaction},
		{sql: "select relname from pg_class where oid = $1", param: "orders", state: inTransaction, want: reason.MayFail},
		{sql: classes, state: func(c *client) { c.status.HasCursor = true }, want: reason.OpenCursor},
		{sql: classes, state: func(c *client) { c.opts.Light = false }, want: reason.LightOff},
		{sql: classes, state: func(c *client) { c.failures[classes] = outage }, want: reason.LightFailed},
		{sql: remarks, state: inTransaction},
		{sql: remarks, state: func(c *client) { c.begin(); c.status.Transaction = session.Changed }, want: reason.InexactColumn},
		{sql: "select description from pg_description", state: func(c *client) { c.status.HasObjects = true }},
		{sql: "select description from pg_description", state: func(c *client) { c.status.HasObjects, c.status.RanWideDDL = true, true }, want: reason.InexactColumn},
		{sql: classes, state: func(c *client) { c.status.Private = true }},
		{sql: classes, want: reason.LightUnavailable, state: func(c *client) {
			c.status.Private, c.survey = true, [][]string{{"macro", "temp", "main", "duckdb_tables", "the client's own"}}
			c.WorkerChanged()
		}},
	} {
		c := lit(t)
		if test.state != nil {
			test.state(c)
		}
		d := c.ask(test.sql, strings.Fields(test.param)...)
		if d.Release(); d.BuiltIn != test.want || (d.Outcome == Light) != (test.want == "") || !d.Scans {
			t.Errorf("%s: got %+v after %q, want the built-in for %q", test.sql, d.Report, c.purposes, test.want)
		}
	}
}

func TestACommentIsKnownUnlessTheTransactionMayHaveChangedIt(t *testing.T) {
	for ddl, known := range map[string]bool{"create table app.other (i int)": true, `drop table "APP".Noted`: false, "drop schema app cascade": false} {
		w := newWorld(t, Options{Light: true})
		w.comments = [][]string{{"app", "noted", "it's $1"}}
		c := w.duck(false)
		c.begin()
		c.status.Transaction, c.status.Targets = session.Changed, scope.OfSQL(ddl)
		if got := c.read(remarks); (got.Outcome == Light) != known || strings.Contains(strings.Join(c.sql, ""), "it's") {
			t.Errorf("after %s: got %+v from %q", ddl, got, c.sql)
		}
	}
}

func TestADetourIsBroughtToItsEnd(t *testing.T) {
	canceled := serverError(queryCanceled, "canceling statement due to user request")
	nested := serverError("25000", "TransactionContext Error: cannot start a transaction within a transaction")
	for _, test := range []struct {
		inTransaction bool
		failing       string
		err           error
		verbs         string
		action        Action
	}{
		{false, "BEGIN", outage, "BEGIN ROLLBACK", Forward},
		{false, "BEGIN", nested, "BEGIN", Fail}, // a ROLLBACK would end the client's transaction in silence
		{false, createsIt, outage, "BEGIN CREATE ROLLBACK", Forward},
		{false, classes, canceled, "BEGIN CREATE select ROLLBACK", Fail},
		{true, createsIt, outage, "SELECT CREATE DROP", Fail},
		{true, createsIt, aborted, "SELECT CREATE", Forward},
		{true, classes, outage, "SELECT CREATE select DROP", Fail},
		{true, ducklake.DropLight, aborted, "SELECT CREATE select DROP", Fail},
	} {
		c := lit(t)
		if c.failures[test.failing] = test.err; test.inTransaction {
			c.begin()
		}
		d := c.ask(classes)
		if d.Release(); c.verbs() != test.verbs || d.Action != test.action || d.Action == Fail && !errors.Is(d.Err, test.err) {
			t.Errorf("%+v: got %+v after %s", test, d, c.verbs())
		}
	}
}

func TestAnErrorThatNoPlanAvoidsIsNotWorthAScan(t *testing.T) {
	conversion := serverError("22P02", "Conversion Error: Could not convert string 'a' to INT32")
	for sql, want := range map[string]Action{"select relname::int from pg_class": Fail, "select 1 from pg_class where relname::int = 1": Forward} {
		c := lit(t)
		c.failures[sql] = conversion
		if d := c.ask(sql); d.Action != want || c.sql[len(c.sql)-1] != "ROLLBACK" {
			t.Errorf("%s: got %+v after %s", sql, d, c.verbs())
		}
	}
}

func TestAConnectionEndsIfItsDetourCannot(t *testing.T) {
	for _, failing := range []string{"ROLLBACK", ducklake.DropLight} {
		c := lit(t)
		if c.failures[failing] = outage; failing != "ROLLBACK" {
			c.begin()
		}
		if d := c.ask(classes); d.Action != Fail || d.Err == nil || wire.SQLState(d.Err) != "" {
			t.Errorf("%s: got %+v after %s", failing, d, c.verbs())
		}
	}
}

func TestAnAnswerWithOIDsIsItsConnectionsAndNeverStale(t *testing.T) {
	c := lit(t)
	c.want(c.read(oids), Light, "generation light generation")
	c.want(c.read(oids), Hit, "generation")
	other := c.duck(false)
	other.want(other.read(oids), Light, "generation light generation")
	c.newest++
	c.want(c.read(oids), Light, "generation light generation")
}

func TestATransactionNeverReadsTheMetadataTables(t *testing.T) {
	for _, untouched := range []bool{false, true} {
		for _, sql := range []string{"select 1 from pg_tables where tablename = 'a'", remarks} {
			c := lit(t)
			c.newest++ // behind the proxy's back
			c.begin()
			c.status.Untouched = untouched
			got := c.read(sql)
			outside := false
			for _, ran := range c.sql {
				if outside = ran == "ROLLBACK" || outside && ran != "BEGIN"; !outside && strings.Contains(ran, inMetadata) {
					t.Errorf("in the transaction it ran %s", ran)
				}
			}
			steppedOut := slices.Contains(c.sql, "ROLLBACK")
			if outside || steppedOut != untouched || (got.Outcome == Light) != (untouched || sql != remarks) {
				t.Errorf("%s (untouched: %t): got %+v after %s", sql, untouched, got, c.purposes)
			}
		}
	}
}

func TestALoginThatNeedsCommentsLateLearnsThemBeforeEachTransaction(t *testing.T) {
	c := lit(t)
	c.read(classes)
	if c.conn.WantsPreparation() {
		t.Error("it wants to learn although nothing has needed that")
	}
	c.newest++
	c.begin()
	c.read(remarks)
	if c.status.Transaction = session.NoTransaction; !c.conn.WantsPreparation() {
		t.Fatal("it does not want to learn")
	}
	c.prepare()
	c.begin()
	if got := c.read(remarks); got.Outcome != Light {
		t.Errorf("got %+v", got)
	}
}

func TestACheapReadIsNotMadeToWait(t *testing.T) {
	const schemas = "select schema_name from information_schema.schemata"
	w := newWorld(t, Options{})
	w.duck(true)
	c := w.connect(w.duck(true).conn.traits)
	c.workers = true
	for range maxCheapReads {
		c.want(c.read(schemas), Passed, "")
	}
	c.want(c.read(schemas), Miss, "survey generation survey")
	c.want(c.read(schemas), Hit, "")

	c = newWorld(t, Options{}).duck(false)
	c.read(schemas)
	c.want(c.read(schemas), Hit, "")
	c.now = c.now.Add(time.Minute)
	c.want(c.read(schemas), Passed, "")
}
