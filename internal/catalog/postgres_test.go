package catalog_test

import (
	"testing"
	"time"

	"github.com/catproxy/catproxy/internal/catalog"
	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/outcome"
	"github.com/catproxy/catproxy/tests/scripted"
)

func TestPostgreSQLSaysWhetherATransactionHasHiddenDDL(t *testing.T) {
	c := scripted.NewWorld(t, catalog.Options{}).Connect(dialect.Postgres)
	c.Want(c.Read(scripted.Exists, "app", "a"), outcome.Miss, "settings")
	c.Begin()
	c.Want(c.Read(scripted.Exists, "app", "a"), outcome.Hit, "")
	c.Status.Statements = 1
	c.Status.RanInTransaction = true
	c.Want(c.Read(scripted.Exists, "app", "a"), outcome.Hit, "settings")
	c.Want(c.Read(scripted.Exists, "app", "a"), outcome.Hit, "")

	c.Status.Statements = 2
	c.WroteCatalog = true
	d := c.Ask(scripted.Exists, "app", "a")
	if d.Action != catalog.Forward || d.RecordLimit > 0 || !d.FoundChange {
		t.Errorf("got %+v", d)
	}
}

func TestPostgreSQLsSettingsAreAskedForAgainWhenTheyMayHaveChanged(t *testing.T) {
	c := scripted.NewWorld(t, catalog.Options{}).Connect(dialect.Postgres)
	c.Read(scripted.Exists, "app", "a")
	c.Status.Statements++
	c.Want(c.Read(scripted.Exists, "app", "a"), outcome.Hit, "")
	c.Status.SettingChanges++
	c.Want(c.Read(scripted.Exists, "app", "a"), outcome.Hit, "settings")
	c.Pass(time.Minute)
	c.Want(c.Read(scripted.Exists, "app", "a"), outcome.Miss, "")
	c.Status.Statements++
	c.Want(c.Read(scripted.Exists, "app", "a"), outcome.Hit, "settings")
}
