package knowledge_test

import (
	"testing"
	"time"

	"github.com/catproxy/catproxy/internal/catalog"
	"github.com/catproxy/catproxy/internal/footprint"
	"github.com/catproxy/catproxy/internal/outcome"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/tests/scripted"
)

func TestAnAnswerOutlivesChangesToOtherTables(t *testing.T) {
	c := scripted.NewWorld(t, catalog.Options{}).Duck(false)
	for _, table := range []string{"a", "b", "a_view"} {
		c.Read(scripted.Columns, "app", table)
	}
	c.Alter("b")
	c.Want(c.Read(scripted.Columns, "app", "a"), outcome.Hit, "generation changes changes")
	c.Want(c.Read(scripted.Columns, "app", "b"), outcome.Miss, "generation")
	c.Want(c.Read(scripted.Columns, "app", "a_view"), outcome.Miss, "audit generation")

	c.Alter("b")
	c.ChangesMade = "created_scalar_macro:1"
	c.Want(c.Read(scripted.Columns, "app", "a"), outcome.Miss, "generation changes audit generation changes")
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
		c := scripted.NewWorld(t, catalog.Options{}).Duck(false)
		c.Read(scripted.Columns, "app", "a")
		change := footprint.OfSQL(ddl)
		c.RunDDL(change)
		got := c.Read(scripted.Columns, "app", "a")
		if got.Outcome != outcome.Hit || (len(c.SQL) > 0) != doubted {
			t.Errorf("%s: got %+v after %q", ddl, got, c.Purposes)
		}
	}
}

func TestAnyDDLCastsDoubtOnAViewsColumns(t *testing.T) {
	c := scripted.NewWorld(t, catalog.Options{}).Duck(false)
	c.Read(scripted.Columns, "app", "a_view")
	c.Conn.BeginChange(footprint.OfSQL("alter table app.b add column i int"))
	c.Want(c.Read(scripted.Columns, "app", "a_view"), outcome.Hit, "generation")
}

func TestATransactionIsServedForTheTablesThatItHasNotTouched(t *testing.T) {
	c := scripted.NewWorld(t, catalog.Options{}).Duck(false)
	for _, table := range []string{"a", "b", "a_view"} {
		c.Read(scripted.Columns, "app", table)
	}
	c.Begin()
	c.Status.Transaction = session.Changed
	c.Status.Targets = footprint.OfSQL("alter table app.b add column i int")
	for table, want := range map[string]outcome.Outcome{
		"a":          outcome.Hit,
		"b":          outcome.Passed,
		"a_view":     outcome.Passed,
		"not_cached": outcome.Passed,
	} {
		got := c.Read(scripted.Columns, "app", table)
		if got.Outcome != want {
			t.Errorf("%s: got %+v, want %v", table, got, want)
		}
	}
}

func TestATransactionsPinSparesItsConnectionTheNextGenerationCheck(t *testing.T) {
	w := scripted.NewWorld(t, catalog.Options{})
	c, other := w.Duck(false), w.Duck(false)
	c.Read(scripted.Exists, "app", "a")
	w.Pass(time.Minute - 1)
	c.Begin()
	c.Read(scripted.Exists, "app", "a")
	c.Status.Transaction = session.NoTransaction
	w.Now = w.Now.Add(time.Minute - 1)
	c.Want(c.Read(scripted.Exists, "app", "a"), outcome.Hit, "")
	other.Want(other.Read(scripted.Exists, "app", "a"), outcome.Hit, "generation")
	w.Alter("a")
	got := c.Read(scripted.Exists, "app", "a")
	if got.Outcome != outcome.Probed {
		t.Errorf("after --max-staleness: got %+v", got)
	}
}
