package catalog

import (
	"testing"
	"time"

	"github.com/catproxy/catproxy/internal/footprint"
	"github.com/catproxy/catproxy/internal/session"
)

// alter commits a change to one table behind the proxy's back, and lets that become due.
func (w *world) alter(table string) {
	w.newest++
	w.changesMade, w.changedTable, w.now = "altered_table:7", table, w.now.Add(time.Minute)
}

func TestAnAnswerOutlivesChangesToOtherTables(t *testing.T) {
	c := newWorld(t, Options{}).duck(false)
	for _, table := range []string{"a", "b", "a_view"} {
		c.read(columns, "app", table)
	}
	c.alter("b")
	c.want(c.read(columns, "app", "a"), Hit, "generation changes changes")
	c.want(c.read(columns, "app", "b"), Miss, "generation")
	c.want(c.read(columns, "app", "a_view"), Miss, "audit generation")

	c.alter("b")
	c.changesMade = "created_scalar_macro:1"
	c.want(c.read(columns, "app", "a"), Miss, "generation changes audit generation changes")
}

func TestPossibleDDLCastsDoubtOnlyOnItsTargets(t *testing.T) {
	for ddl, doubted := range map[string]bool{
		"create table if not exists app.markers (i int)": false,
		"create schema if not exists app":                false,
		"create table other.a (i int)":                   false,
		"create table if not exists A (i int)":           true,
		"alter table app.b rename to a":                  true,
		"drop schema app cascade":                        true,
		"call something()":                               true,
	} {
		c := newWorld(t, Options{}).duck(false)
		c.read(columns, "app", "a")
		change := footprint.OfSQL(ddl)
		c.BeginChange(change)
		c.EndChange(change)
		if got := c.read(columns, "app", "a"); got.Outcome != Hit || (len(c.sql) > 0) != doubted {
			t.Errorf("%s: got %+v after %q", ddl, got, c.purposes)
		}
	}
}

func TestAnyDDLCastsDoubtOnAViewsColumns(t *testing.T) {
	c := newWorld(t, Options{}).duck(false)
	c.read(columns, "app", "a_view")
	c.BeginChange(footprint.OfSQL("alter table app.b add column i int"))
	c.want(c.read(columns, "app", "a_view"), Hit, "generation")
}

func TestATransactionIsServedForTheTablesThatItHasNotTouched(t *testing.T) {
	c := newWorld(t, Options{}).duck(false)
	for _, table := range []string{"a", "b", "a_view"} {
		c.read(columns, "app", table)
	}
	c.begin()
	c.status.Transaction, c.status.Targets = session.Changed, footprint.OfSQL("alter table app.b add column i int")
	for table, want := range map[string]Outcome{"a": Hit, "b": Passed, "a_view": Passed, "not_cached": Passed} {
		if got := c.read(columns, "app", table); got.Outcome != want {
			t.Errorf("%s: got %+v, want %v", table, got, want)
		}
	}
}

func TestATransactionsPinSparesItsConnectionTheNextGenerationCheck(t *testing.T) {
	w := newWorld(t, Options{})
	c, other := w.duck(false), w.duck(false)
	c.read(exists, "app", "a")
	w.now = w.now.Add(time.Minute - 1)
	c.begin()
	c.read(exists, "app", "a")
	c.status.Transaction, w.now = session.NoTransaction, w.now.Add(time.Minute-1)
	c.want(c.read(exists, "app", "a"), Hit, "")
	other.want(other.read(exists, "app", "a"), Hit, "generation")
	w.alter("a")
	if got := c.read(exists, "app", "a"); got.Outcome != Probed {
		t.Errorf("after --max-staleness: got %+v", got)
	}
}
