package catalog

import (
	"strings"
	"testing"
	"time"

	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/internal/wire"
)

var (
	leftTable = []string{"table", "memory", "main", "left", "digest"}
	denied    = serverError("42501", "permission denied")
)

func TestALastingRefusalIsBelievedAndAPassingFaultIsNot(t *testing.T) {
	for err, lasting := range map[error]bool{
		serverError("XX000", atPrepare+"Catalog Error: Table with name ducklake_snapshot does not exist!"): true,
		serverError("42P01", "Catalog Error: Table with name ducklake_snapshot does not exist!"):           true,
		denied: true, outage: false,
	} {
		c := newWorld(t, Options{}).connect(dialect.Duckgres)
		c.failures["ducklake_snapshot"] = err
		if d := c.prepare(); d.Action != Forward || c.conn.WantsPreparation() {
			t.Errorf("%v: got %+v, or it is tried again at once", err, d)
		}
		if c.now = c.now.Add(retryAfter); c.conn.WantsPreparation() == lasting || c.conn.login.can.lake != lasting {
			t.Errorf("%v: got %+v", err, c.conn.login.can)
		}
	}
}

func TestAnotherLakesMetadataIsNotUsed(t *testing.T) {
	for ahead, used := range map[int64]bool{-1: false, 0: true, 1: false} {
		c := newWorld(t, Options{}).connect(dialect.Duckgres)
		c.aheadOfMetadata = ahead
		if can, err := c.conn.Check(); err != nil || !can.Lake || can.Metadata != used || can.Lookup != used {
			t.Errorf("%d snapshots ahead: got %+v and error %v", ahead, can, err)
		}
	}
}

func TestAFailedCheckIsMadeUpForBeforeALaterTransaction(t *testing.T) {
	c := newWorld(t, Options{}).connect(dialect.Duckgres)
	c.failures[""] = outage
	c.prepare()
	clear(c.failures)
	c.now = c.now.Add(retryAfter)
	c.prepare()
	c.begin()
	c.want(c.read(exists, "app", "a"), Probed, "generation describe probe")
}

func TestOnlyALoginThatReadsTheCatalogIsCheckedAgain(t *testing.T) {
	c := newWorld(t, Options{}).duck(false)
	c.now = c.now.Add(time.Hour)
	before := c.conn.WantsPreparation()
	c.begin()
	if c.read(exists, "app", "a"); before || !c.conn.WantsPreparation() {
		t.Errorf("before a read it wants a check: %t, and after one: %t", before, c.conn.WantsPreparation())
	}
}

func TestAnAbsentTableIsAbsentInAnyWrapper(t *testing.T) {
	for _, wrapper := range []string{"", atPrepare} {
		c := newWorld(t, Options{Probe: ProbeLimit0}).duck(false)
		c.failures[`"app"."a" LIMIT 0`] = serverError("XX000", wrapper+"Catalog Error: Table with name a does not exist!")
		c.want(c.read(exists, "app", "a"), Probed, "describe probe probe probe generation")
	}
}

func TestOnlyKnownViewsAreImitated(t *testing.T) {
	const pgTables = "select 1 from pg_tables where schemaname = $1 and tablename = $2"
	changed := []string{"view", "memory", "main", "pg_tables", "another release's digest"}
	for _, probe := range []string{ProbeLookup, ProbeLimit0} {
		c := newWorld(t, Options{Probe: probe}).duck(false, changed)
		if got := c.read(exists, "app", "a"); got.Outcome != Probed {
			t.Errorf("%s, a known view: got %+v", probe, got)
		}
		c.want(c.read(pgTables, "app", "a"), Miss, "generation")
	}

	c := newWorld(t, Options{}).duck(false, []string{"macro", "temp", "main", "duckdb_tables", "digest"})
	c.want(c.read(exists, "app", "a"), Miss, "generation")
}

func scoped(w *world, workers bool) *client {
	c := w.connect(dialect.Duckgres)
	c.workers, c.failures = workers, map[string]error{"duckdb_": denied, "ducklake_current": denied}
	c.prepare()
	return c
}

func TestWithoutTheDefinitionsOnlyNamesAndCheckedColumnsAreProbed(t *testing.T) {
	c := scoped(newWorld(t, Options{}), false)
	c.want(c.read(exists, "app", "a"), Probed, "describe probe probe probe")
	c.want(c.read(strings.Replace(exists, "1", "*", 1), "app", "a"), Miss, "")

	w := newWorld(t, Options{})
	w.usualTables = true
	c = scoped(w, false)
	c.want(c.read(strings.Replace(exists, "1", "*", 1), "app", "a"), Probed, "describe probe probe probe")
}

func TestConnectionsShareAnswersOnlyIfTheirWorkersLookAlike(t *testing.T) {
	w := newWorld(t, Options{})
	clean, alike, used := w.duck(true), w.duck(true), w.duck(true, leftTable)
	clean.want(clean.read(columns, "public", "left"), Miss, "generation survey")
	alike.want(alike.read(columns, "public", "left"), Hit, "survey")
	used.want(used.read(columns, "public", "left"), Miss, "survey generation survey")
	if used.read(exists, "public", "left"); !strings.Contains(used.sql[1], "'main', 'left', false") {
		t.Errorf("the lookup lacks the worker's table: %s", used.sql[1])
	}

	w = newWorld(t, Options{})
	first, second := scoped(w, true), scoped(w, true)
	first.want(first.read(columns, "app", "a"), Miss, "")
	first.want(first.read(columns, "app", "a"), Hit, "")
	second.want(second.read(columns, "app", "a"), Miss, "")
}

func TestAnAnswerFromAWorkerThatHasChangedDoesNotSpread(t *testing.T) {
	for _, inTransaction := range []bool{false, true} {
		w := newWorld(t, Options{})
		changed, other := w.duck(true), w.duck(true)
		if changed.survey = append(changed.survey, leftTable); inTransaction {
			changed.begin()
		}
		d := changed.ask(columns, "public", "left")
		before := len(changed.sql)
		if d.Forwarded(wire.Reply{Result: rows([]string{"i"})}); inTransaction && len(changed.sql) > before {
			t.Error("a statement ran in the transaction after the client's")
		}
		other.want(other.read(columns, "public", "left"), Miss, "survey generation survey")
	}
}

func TestWhenAWorkerIsSurveyedAgain(t *testing.T) {
	for name, event := range map[string]func(*client){
		"a change through the proxy": func(c *client) { c.WorkerChanged() },
		"a move to another worker":   func(c *client) { c.status.Escalated = true },
		"a change that a transaction may have missed": func(c *client) {
			c.begin()
			c.WorkerChanged()
			c.read(exists, "app", "a")
			c.want(c.read(exists, "app", "a"), Hit, "")
			c.status.Transaction = session.NoTransaction
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := newWorld(t, Options{}).connect(dialect.Duckgres)
			c.workers = true
			c.read(exists, "app", "a")
			event(c)
			c.want(c.read(exists, "app", "a"), Hit, "survey")
			c.want(c.read(exists, "app", "a"), Hit, "")
		})
	}
}

func TestAnyDDLMayChangeAWorkerThatHasLeftovers(t *testing.T) {
	w := newWorld(t, Options{})
	for c, purposes := range map[*client]string{w.duck(true): "generation", w.duck(true, leftTable): "survey generation"} {
		c.read(exists, "app", "a")
		w.BeginChange(nil)
		w.EndChange(nil)
		c.want(c.read(exists, "app", "a"), Hit, purposes)
	}
}

func TestAWorkerThatHoldsTooMuchIsSurveyedOnceAndSharesNothing(t *testing.T) {
	w := newWorld(t, Options{})
	other, c := w.duck(true), w.duck(true)
	other.read(columns, "app", "a")
	c.failures["duckdb_functions"] = wire.ErrTooLarge
	c.want(c.read(columns, "app", "a"), Miss, "survey generation")
	c.want(c.read(columns, "app", "a"), Hit, "")
	c.want(c.read(exists, "app", "a"), Probed, "describe probe probe probe generation")
}

func TestAColumnNamedAfterItsArgumentsGetsTheirValues(t *testing.T) {
	c := newWorld(t, Options{}).duck(true)
	for i, table := range []string{"a", "it's", parameterPrefix + "0"} {
		d := c.ask(exists, "app", table)
		if got, want := string(columnsIn(d.Result.Description)[0].Name), "column 'app' "+quote(table); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		if described := c.purposes[0] == string(ForDescribe); described != (i == 0) {
			t.Errorf("%s: it ran %q", table, c.purposes)
		}
	}
	if c.ask(exists, "app", `\`); c.purposes[0] != string(ForDescribe) {
		t.Errorf("an unusual value is not left to the upstream: it ran %q", c.purposes)
	}
}
