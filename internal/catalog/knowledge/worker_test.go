package knowledge_test

import (
	"encoding/hex"
	"strings"
	"testing"
	"time"

	"github.com/catproxy/catproxy/internal/catalog"
	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/outcome"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/internal/sqltext"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/tests/scripted"
)

var leftTable = []string{"table", "memory", "main", "left", "digest"}

func TestConnectionsShareAnswersOnlyIfTheirWorkersLookAlike(t *testing.T) {
	w := scripted.NewWorld(t, catalog.Options{})
	clean, alike, used := w.Duck(true), w.Duck(true), w.Duck(true, leftTable)
	clean.Want(clean.Read(scripted.Columns, "public", "left"), outcome.Miss, "survey survey changes generation")
	alike.Want(alike.Read(scripted.Columns, "public", "left"), outcome.Hit, "survey")
	used.Want(used.Read(scripted.Columns, "public", "left"), outcome.Miss, "survey survey audit generation")
	used.Read(scripted.Exists, "public", "left")
	if !strings.Contains(used.SQL[0], hex.EncodeToString([]byte(sqltext.Hex("left")))) {
		t.Errorf("the lookup lacks the worker's table: %s", used.SQL[0])
	}

	w = scripted.NewWorld(t, catalog.Options{})
	first, second := w.Restricted(true), w.Restricted(true)
	first.Want(first.Read(scripted.Columns, "app", "a"), outcome.Miss, "")
	first.Want(first.Read(scripted.Columns, "app", "a"), outcome.Hit, "")
	second.Want(second.Read(scripted.Columns, "app", "a"), outcome.Miss, "")
}

func TestAnAnswerFromAWorkerThatHasChangedDoesNotSpread(t *testing.T) {
	for _, inTransaction := range []bool{false, true} {
		w := scripted.NewWorld(t, catalog.Options{})
		changed, other := w.Duck(true), w.Duck(true)
		changed.Survey = append(changed.Survey, leftTable)
		if inTransaction {
			changed.Begin()
		}
		d := changed.Ask(scripted.Columns, "public", "left")
		before := len(changed.SQL)
		d.Forwarded(wire.Reply{Result: scripted.Rows([]string{"i"})})
		if inTransaction && len(changed.SQL) > before {
			t.Error("a statement ran in the transaction after the client's")
		}
		other.Want(other.Read(scripted.Columns, "public", "left"), outcome.Miss, "survey survey changes generation")
	}
}

func TestWhenAWorkersFingerprintIsReadAgain(t *testing.T) {
	for name, event := range map[string]func(*scripted.Client){
		"a change through the proxy": func(c *scripted.Client) { c.Conn.WorkerChanged() },
		"the end of --max-staleness": func(c *scripted.Client) { c.Pass(time.Minute) },
		"a move to another worker":   func(c *scripted.Client) { c.Status.Worker++ },
		"a change that a transaction may have missed": func(c *scripted.Client) {
			c.Begin()
			c.Conn.WorkerChanged()
			c.Read(scripted.Exists, "app", "a")
			c.Want(c.Read(scripted.Exists, "app", "a"), outcome.Hit, "")
			c.Status.Transaction = session.NoTransaction
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := scripted.NewWorld(t, catalog.Options{}).Connect(dialect.Duckgres)
			c.Workers = true
			c.Read(scripted.Exists, "app", "a")
			event(c)
			got := c.Read(scripted.Exists, "app", "a")
			if got.Outcome != outcome.Hit || len(c.SQL) != 1 || !strings.Contains(c.SQL[0], "fingerprint") {
				t.Errorf("got %+v after %q", got, c.Purposes)
			}
			c.Want(c.Read(scripted.Exists, "app", "a"), outcome.Hit, "")
		})
	}
}

func TestAnyDDLMayChangeAWorkerThatHasLeftovers(t *testing.T) {
	w := scripted.NewWorld(t, catalog.Options{})
	for c, checked := range map[*scripted.Client]bool{w.Duck(true): false, w.Duck(true, leftTable): true} {
		c.Read(scripted.Exists, "app", "a")
		c.RunDDL(nil)
		c.Want(c.Read(scripted.Exists, "app", "a"), outcome.Hit, "generation")
		if strings.Contains(c.SQL[0], "fingerprint") != checked {
			t.Errorf("with %q it ran %s", c.Survey, c.SQL[0])
		}
	}
}

func TestAWorkerThatHoldsTooMuchIsSurveyedOnceAndSharesNothing(t *testing.T) {
	w := scripted.NewWorld(t, catalog.Options{})
	other, c := w.Duck(true), w.Duck(true, leftTable)
	other.Read(scripted.Columns, "app", "a")
	c.Failures["TABLE_ENTRY"] = wire.ErrTooLarge
	c.Want(c.Read(scripted.Columns, "app", "a"), outcome.Miss, "survey survey audit generation")
	c.Want(c.Read(scripted.Columns, "app", "a"), outcome.Hit, "")
	c.Pass(time.Minute)
	c.Want(c.Read(scripted.Columns, "app", "a"), outcome.Miss, "generation generation")
}

func TestAnyDDLMayChangeADatabaseThatIsAttachedToAWorker(t *testing.T) {
	for _, sql := range []string{"select table_name from duckdb_tables()", "select table_oid from duckdb_tables()"} {
		c := scripted.NewWorld(t, catalog.Options{}).Duck(true, []string{"database", "ext", "", "", "its path"})
		c.Read(sql)
		before := c.Read(sql)
		c.RunDDL(nil)
		after := c.Read(sql)
		if before.Outcome != outcome.Hit || after.Outcome == outcome.Hit {
			t.Errorf("%s: got %+v, and after DDL %+v", sql, before, after)
		}
	}
}

func TestASurveyAfterUncommittedDDLDoesNotOutliveItsTransaction(t *testing.T) {
	w := scripted.NewWorld(t, catalog.Options{Light: true})
	clean, c := w.Duck(true), w.Duck(true)
	clean.Status.Worker, c.Status.Worker = session.LastWorker, session.LastWorker
	clean.Read(scripted.Columns, "public", "left")
	c.Begin()
	c.Status.Transaction = session.Changed // It has dropped the table.
	c.Read(scripted.Classes)
	c.Status.Transaction = session.NoTransaction
	c.Survey = [][]string{leftTable}
	got := c.Read(scripted.Columns, "public", "left")
	if got.Outcome == outcome.Hit {
		t.Errorf("got %+v after %q", got, c.Purposes)
	}
}

func TestEachMissInATransactionChecksTheWorker(t *testing.T) {
	w := scripted.NewWorld(t, catalog.Options{})
	other, c := w.Duck(true), w.Duck(true)
	c.Begin()
	c.Read(scripted.Columns, "app", "a")
	c.Survey = [][]string{{"setting", "", "default_collation", "nocase", ""}}
	c.Read(scripted.Columns, "app", "B")
	got := other.Read(scripted.Columns, "app", "B")
	if got.Outcome == outcome.Hit {
		t.Errorf("got %+v", got)
	}
}

func TestAWorkersSurveyIsSharedOnlyWithTheSameTemporaryMacros(t *testing.T) {
	w := scripted.NewWorld(t, catalog.Options{})
	w.Duck(true).Read(scripted.Exists, "app", "a")
	for temporaries, purposes := range map[string]string{"": "survey", "left behind": "survey survey"} {
		c := w.Duck(true)
		c.Temporaries = temporaries
		c.Want(c.Read(scripted.Exists, "app", "a"), outcome.Hit, purposes)
	}
}
