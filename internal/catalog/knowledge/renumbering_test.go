package knowledge_test

import (
	"testing"
	"time"

	"github.com/catproxy/catproxy/internal/catalog"
	"github.com/catproxy/catproxy/internal/outcome"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/tests/scripted"
)

const joinsOIDs = "select c.relname from pg_class c join pg_namespace n on n.oid = c.relnamespace"

func TestAJoinIsNotKeptIfTheLakeWasRenumberedMeanwhile(t *testing.T) {
	for _, inTransaction := range []bool{false, true} {
		c := scripted.NewWorld(t, catalog.Options{Light: true}).Duck(true)
		if inTransaction {
			c.Begin()
		}
		c.OnRun = func(purpose runner.Purpose) {
			if purpose == runner.ForLight {
				c.Reloads = 1
			}
		}
		for i, want := range []outcome.Outcome{outcome.Light, outcome.Light, outcome.Hit} {
			if got := c.Read(joinsOIDs); got.Outcome != want {
				t.Errorf("in a transaction: %t; read %d got %+v after %q", inTransaction, i, got, c.Purposes)
			}
		}
	}
}

func TestAForwardedJoinIsCheckedTooOrElseKeptBriefly(t *testing.T) {
	c := scripted.NewWorld(t, catalog.Options{}).Duck(true)
	d := c.Ask(joinsOIDs)
	c.Reloads++
	scripted.Finish(d)
	c.Want(c.Read(joinsOIDs), outcome.Miss, "generation generation")
	c.Want(c.Read(joinsOIDs), outcome.Hit, "")

	c.Flush()
	c.Begin()
	for i, want := range []outcome.Outcome{outcome.Miss, outcome.Hit, outcome.Miss} {
		if got := c.Read(joinsOIDs); got.Outcome != want {
			t.Errorf("read %d in a transaction got %+v", i, got)
		}
		c.Pass(40 * time.Second)
	}
}

func TestStandaloneDuckgresNeedsNoCheckOfTheOIDs(t *testing.T) {
	c := scripted.NewWorld(t, catalog.Options{}).Duck(false)
	c.Want(c.Read(joinsOIDs), outcome.Miss, "survey audit generation")
}

func TestAJoinIsNotKeptIfDDLOnAnyTableCameDuringItsRead(t *testing.T) {
	const joined = "select a.attname from pg_attribute a join pg_class c on c.oid = a.attrelid " +
		"join pg_namespace n on n.oid = c.relnamespace where n.nspname = $1 and c.relname = $2"
	for sql, want := range map[string]outcome.Outcome{joined: outcome.Miss, scripted.Columns: outcome.Hit} {
		c := scripted.NewWorld(t, catalog.Options{}).Duck(false)
		d := c.Ask(sql, "app", "a")
		c.Alter("b")
		scripted.Finish(d)
		if got := c.Read(sql, "app", "a"); got.Outcome != want {
			t.Errorf("%s: got %+v after %q", sql, got, c.Purposes)
		}
	}
}
