package route_test

import (
	"testing"
	"time"

	"github.com/catproxy/catproxy/internal/catalog"
	"github.com/catproxy/catproxy/internal/outcome"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/tests/scripted"
)

func lakeOf(t *testing.T, tables int) *scripted.World {
	w := scripted.NewWorld(t, catalog.Options{Light: true, SmallLake: 20})
	w.TableCount = tables
	return w
}

func TestACheapReadCostsNothingUntilTheLoginRepeatsIt(t *testing.T) {
	for _, sql := range []string{"select schema_name from information_schema.schemata", "select indexname from pg_indexes"} {
		w := lakeOf(t, 3000)
		first, second := w.Duck(true), w.Duck(true)
		first.Want(first.Read(sql), outcome.Passed, "")
		second.Want(second.Read(sql), outcome.Miss, "survey survey generation")
		first.Want(first.Read(sql), outcome.Hit, "survey")
	}
}

func TestWhenALakeIsReadDirectly(t *testing.T) {
	for _, test := range []struct {
		sql                   string
		tables, columns       int
		fork, workers, direct bool
	}{
		{scripted.Classes, 19, 90_000, false, false, true},
		{scripted.Classes, 20, 20, false, false, false},
		{scripted.Classes, 2000, 6000, true, true, true},
		{scripted.Classes, 800, 19_000, true, false, true},
		{scripted.Classes, 100, 20_000, true, false, false},
		{scripted.Exists, 1, 20, true, false, false},
		{scripted.Exists, 7, 140, false, true, true},
		{scripted.Exists, 8, 160, false, true, false},
	} {
		w := lakeOf(t, test.tables)
		w.ColumnCount, w.Fork = test.columns, test.fork
		c := w.Duck(test.workers)
		params := map[string][]string{scripted.Exists: {"app", "a"}}[test.sql]
		got := c.Read(test.sql, params...)
		if direct := got.WhyScanned == reason.SmallLake && len(c.SQL) == 0; direct != test.direct {
			t.Errorf("%+v: got %+v after %q", test, got, c.Purposes)
		}
	}
}

func TestARepeatedReadOfASmallLakeIsCached(t *testing.T) {
	c := lakeOf(t, 5).Duck(false)
	c.Want(c.Read(scripted.Classes), outcome.Passed, "")
	c.Want(c.Read(scripted.Classes), outcome.Miss, "survey generation")
	c.Want(c.Read(scripted.Classes), outcome.Hit, "")
}

func TestALakeThatMayHaveGrownIsCountedAgain(t *testing.T) {
	for name, event := range map[string]func(*scripted.Client){
		"much DDL": func(c *scripted.Client) {
			for range 15 {
				c.RunDDL(nil)
			}
		},
		"the end of --max-age": func(c *scripted.Client) { c.Pass(time.Hour) },
	} {
		for tables, want := range map[int]outcome.Outcome{5: outcome.Miss, 3000: outcome.Light} {
			c := lakeOf(t, 5).Duck(false)
			event(c)
			c.Begin() // There the login is not checked again.
			if c.TableCount = tables; c.Read(scripted.Classes).Outcome != want {
				t.Errorf("after %s, with %d tables: it ran %q", name, tables, c.Purposes)
			}
		}
	}
}

func TestAWalkOfCheapReadsStillGetsItsBatch(t *testing.T) {
	c := lakeOf(t, 19).Duck(false)
	var got outcome.Report
	for i := range 7 {
		got = c.Read(scripted.Columns, "app", scripted.Table(i))
	}
	if got.Outcome != outcome.Listed {
		t.Errorf("got %+v after %q", got, c.Purposes)
	}
}

func TestACheapReadOfOIDsIsNeverAHitNorForeseenAsOne(t *testing.T) {
	for _, shadow := range []bool{false, true} {
		c := scripted.NewWorld(t, catalog.Options{Light: true, Shadow: shadow}).Duck(false)
		c.Begin()
		for range 3 {
			if got := c.Read("select oid from duckdb_schemas()"); got.Outcome != outcome.Passed || got.WhyUncached != reason.PrivateOIDs {
				t.Errorf("shadow %t: got %+v", shadow, got)
			}
		}
	}
}
