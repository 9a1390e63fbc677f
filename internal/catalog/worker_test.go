package catalog

import (
	"encoding/hex"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/internal/sqltext"
	"github.com/catproxy/catproxy/internal/wire"
)

var leftTable = []string{"table", "memory", "main", "left", "digest"}

func TestConnectionsShareAnswersOnlyIfTheirWorkersLookAlike(t *testing.T) {
	w := newWorld(t, Options{})
	clean, alike, used := w.duck(true), w.duck(true), w.duck(true, leftTable)
	clean.want(clean.read(columns, "public", "left"), Miss, "survey survey changes generation")
	alike.want(alike.read(columns, "public", "left"), Hit, "survey")
	used.want(used.read(columns, "public", "left"), Miss, "survey survey audit generation")
	if used.read(exists, "public", "left"); !strings.Contains(used.sql[0], hex.EncodeToString([]byte(sqltext.Hex("left")))) {
		t.Errorf("the lookup lacks the worker's table: %s", used.sql[0])
	}

	w = newWorld(t, Options{})
	first, second := w.scoped(true), w.scoped(true)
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
		other.want(other.read(columns, "public", "left"), Miss, "survey survey changes generation")
	}
}

func TestWhenAWorkersFingerprintIsReadAgain(t *testing.T) {
	for name, event := range map[string]func(*client){
		"a change through the proxy": func(c *client) { c.WorkerChanged() },
		"the end of --max-staleness": func(c *client) { c.now = c.now.Add(time.Minute) },
		"a move to another worker":   func(c *client) { c.status.Worker++ },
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
			if got := c.read(exists, "app", "a"); got.Outcome != Hit || len(c.sql) != 1 || !strings.Contains(c.sql[0], "fingerprint") {
				t.Errorf("got %+v after %q", got, c.purposes)
			}
			c.want(c.read(exists, "app", "a"), Hit, "")
		})
	}
}

func TestAnyDDLMayChangeAWorkerThatHasLeftovers(t *testing.T) {
	w := newWorld(t, Options{})
	for c, checked := range map[*client]bool{w.duck(true): false, w.duck(true, leftTable): true} {
		c.read(exists, "app", "a")
		w.BeginChange(nil)
		w.EndChange(nil)
		if c.want(c.read(exists, "app", "a"), Hit, "generation"); strings.Contains(c.sql[0], "fingerprint") != checked {
			t.Errorf("with %q it ran %s", c.survey, c.sql[0])
		}
	}
}

func TestAWorkerThatHoldsTooMuchIsSurveyedOnceAndSharesNothing(t *testing.T) {
	w := newWorld(t, Options{})
	other, c := w.duck(true), w.duck(true, leftTable)
	other.read(columns, "app", "a")
	c.failures["TABLE_ENTRY"] = wire.ErrTooLarge
	c.want(c.read(columns, "app", "a"), Miss, "survey survey audit generation")
	c.want(c.read(columns, "app", "a"), Hit, "")
	c.now = c.now.Add(time.Minute)
	c.want(c.read(columns, "app", "a"), Miss, "generation generation")
}

func TestAColumnNamedAfterItsArgumentsGetsTheirValues(t *testing.T) {
	c := newWorld(t, Options{}).duck(true)
	c.namesAfterSQL = true
	for i, table := range []string{"a", "it's", parameterPrefix + "0"} {
		d := c.ask(exists, "app", table)
		if got, want := string(d.Result.Columns()[0].Name), "column 'app' "+sqltext.Quote(table); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		if described := slices.Contains(c.purposes, "describe"); described != (i == 0) {
			t.Errorf("%s: it ran %q", table, c.purposes)
		}
	}
	if c.ask(exists, "app", `\`); !slices.Contains(c.purposes, string(runner.ForDescribe)) {
		t.Errorf("an unusual value is not left to the upstream: it ran %q", c.purposes)
	}
}

func TestAnyDDLMayChangeADatabaseThatIsAttachedToAWorker(t *testing.T) {
	for _, sql := range []string{"select table_name from duckdb_tables()", "select table_oid from duckdb_tables()"} {
		c := newWorld(t, Options{}).duck(true, []string{"database", "ext", "", "", "its path"})
		c.read(sql)
		before := c.read(sql)
		c.BeginChange(nil)
		c.EndChange(nil)
		if after := c.read(sql); before.Outcome != Hit || after.Outcome == Hit {
			t.Errorf("%s: got %+v, and after DDL %+v", sql, before, after)
		}
	}
}

func TestASurveyAfterUncommittedDDLDoesNotOutliveItsTransaction(t *testing.T) {
	w := newWorld(t, Options{Light: true})
	clean, c := w.duck(true), w.duck(true)
	clean.status.Worker, c.status.Worker = session.LastWorker, session.LastWorker
	clean.read(columns, "public", "left")
	c.begin()
	c.status.Transaction = session.Changed // It has dropped the table.
	c.read(classes)
	c.status.Transaction, c.survey = session.NoTransaction, [][]string{leftTable}
	if got := c.read(columns, "public", "left"); got.Outcome == Hit {
		t.Errorf("got %+v after %q", got, c.purposes)
	}
}

func TestEachMissInATransactionChecksTheWorker(t *testing.T) {
	w := newWorld(t, Options{})
	other, c := w.duck(true), w.duck(true)
	c.begin()
	c.read(columns, "app", "a")
	c.survey = [][]string{{"setting", "", "default_collation", "nocase", ""}}
	c.read(columns, "app", "B")
	if got := other.read(columns, "app", "B"); got.Outcome == Hit {
		t.Errorf("got %+v", got)
	}
}

func TestADescriptionThatAMacroCouldChangeIsKeptNoLongerThanItsAnswer(t *testing.T) {
	c := newWorld(t, Options{}).scoped(false)
	for range 2 {
		c.now = c.now.Add(time.Minute)
		if c.read("select lower(table_name) from information_schema.tables"); !slices.Contains(c.purposes, "describe") {
			t.Errorf("it ran %q", c.purposes)
		}
	}
}

func TestAWorkersSurveyIsSharedOnlyWithTheSameTemporaryMacros(t *testing.T) {
	w := newWorld(t, Options{})
	w.duck(true).read(exists, "app", "a")
	for temporaries, purposes := range map[string]string{"": "survey", "left behind": "survey survey"} {
		c := w.duck(true)
		c.temporaries = temporaries
		c.want(c.read(exists, "app", "a"), Hit, purposes)
	}
}
