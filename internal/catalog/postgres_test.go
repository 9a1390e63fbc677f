package catalog

import (
	"testing"
	"time"

	"github.com/catproxy/catproxy/internal/dialect"
)

func TestPostgreSQLSaysWhetherATransactionHasHiddenDDL(t *testing.T) {
	c := newWorld(t, Options{}).connect(dialect.Postgres)
	c.want(c.read(exists, "app", "a"), Miss, "settings")
	c.begin()
	c.want(c.read(exists, "app", "a"), Hit, "")
	c.status.Statements, c.status.RanInTransaction = 1, true
	c.want(c.read(exists, "app", "a"), Hit, "settings")
	c.want(c.read(exists, "app", "a"), Hit, "")

	c.status.Statements, c.wroteCatalog = 2, true
	if d := c.ask(exists, "app", "a"); d.Action != Forward || d.RecordLimit > 0 || !d.FoundChange {
		t.Errorf("got %+v", d)
	}
}

func TestPostgreSQLsSettingsAreAskedForAgainWhenTheyMayHaveChanged(t *testing.T) {
	c := newWorld(t, Options{}).connect(dialect.Postgres)
	c.read(exists, "app", "a")
	c.status.Statements++
	c.want(c.read(exists, "app", "a"), Hit, "")
	c.status.SettingChanges++
	c.want(c.read(exists, "app", "a"), Hit, "settings")
	c.now = c.now.Add(time.Minute)
	c.want(c.read(exists, "app", "a"), Miss, "")
	c.status.Statements++
	c.want(c.read(exists, "app", "a"), Hit, "settings")
}
