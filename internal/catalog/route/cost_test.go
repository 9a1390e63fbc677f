package route_test

import (
	"testing"
	"time"

	"github.com/catproxy/catproxy/internal/catalog"
	"github.com/catproxy/catproxy/internal/catalog/facts"
	"github.com/catproxy/catproxy/internal/catalog/route"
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
	for _, sql := range []string{
		"select schema_name from information_schema.schemata",
		"select indexname from pg_indexes",
	} {
		w := lakeOf(t, 3000)
		first, second := w.Duck(true), w.Duck(true)
		first.Want(first.Read(sql), outcome.Passed, "")
		second.Want(second.Read(sql), outcome.Miss, "survey survey generation")
		first.Want(first.Read(sql), outcome.Hit, "survey")
	}
}

func TestALakeIsReadDirectlyIfItHasFewTables(t *testing.T) {
	for _, workers := range []bool{false, true} {
		for sql, params := range map[string][]string{scripted.Classes: nil, scripted.Exists: {"app", "a"}} {
			for tables, want := range map[int]bool{19: true, 20: false} {
				c := lakeOf(t, tables).Duck(workers)
				got := c.Read(sql, params...)
				isDirect := got.WhyScanned == reason.SmallLake && len(c.SQL) == 0
				if isDirect != want {
					t.Errorf("%s, %d tables, workers %t: got %+v after %q", sql, tables, workers, got, c.Purposes)
				}
			}
		}
	}
}

func TestAVisibleMetadataDatabaseSaysNothingOfTheScansCost(t *testing.T) {
	w := lakeOf(t, 300)
	w.Fork = true
	got := w.Duck(true).Read(scripted.Classes)
	if got.Outcome != outcome.Light {
		t.Errorf("got %+v", got)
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
			c.TableCount = tables
			if c.Read(scripted.Classes).Outcome != want {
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
			got := c.Read("select oid from duckdb_schemas()")
			if got.Outcome != outcome.Passed || got.WhyUncached != reason.PrivateOIDs {
				t.Errorf("shadow %t: got %+v", shadow, got)
			}
		}
	}
}

func TestAWideCursorTakesALargerLakeToBeWorthFilling(t *testing.T) {
	for _, test := range []struct {
		tables, columns int
		speedup         float64
		isCheap         bool
	}{
		{tables: 19, columns: 1, isCheap: true},
		{tables: 20, columns: 7},
		{tables: 79, columns: 30, isCheap: true},
		{tables: 300, columns: 30},
		{tables: 300, columns: 30, speedup: 10, isCheap: true},
	} {
		known := facts.Facts{
			Flags:       &facts.Flags{SmallLake: 20},
			Tables:      facts.Of(test.tables),
			ScanSpeedup: test.speedup,
		}
		got := route.IsCursorCheapToScan(known, test.columns)
		if got != test.isCheap {
			t.Errorf("%+v: got %t", test, got)
		}
	}
}
