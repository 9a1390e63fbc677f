package catalog

import (
	"testing"
	"time"

	"github.com/catproxy/catproxy/internal/reason"
)

func lakeOf(t *testing.T, tables int) *world {
	w := newWorld(t, Options{Light: true, SmallLake: 20})
	w.tables = tables
	return w
}

func TestACheapReadCostsNothingUntilTheLoginRepeatsIt(t *testing.T) {
	for _, sql := range []string{"select schema_name from information_schema.schemata", "select indexname from pg_indexes"} {
		w := lakeOf(t, 3000)
		first, second := w.duck(true), w.duck(true)
		first.want(first.read(sql), Passed, "")
		second.want(second.read(sql), Miss, "survey survey generation")
		first.want(first.read(sql), Hit, "survey")
	}
}

func TestWhenALakeIsReadDirectly(t *testing.T) {
	for _, test := range []struct {
		sql                   string
		tables, columns       int
		fork, workers, direct bool
	}{
		{classes, 19, 90_000, false, false, true},
		{classes, 20, 20, false, false, false},
		{classes, 2000, 6000, true, true, true},
		{classes, 800, 19_000, true, false, true},
		{classes, 100, 20_000, true, false, false},
		{exists, 1, 20, true, false, false},
		{exists, 7, 140, false, true, true},
		{exists, 8, 160, false, true, false},
	} {
		w := lakeOf(t, test.tables)
		w.columns, w.fork = test.columns, test.fork
		c := w.duck(test.workers)
		params := map[string][]string{exists: {"app", "a"}}[test.sql]
		got := c.read(test.sql, params...)
		if direct := got.WhyScanned == reason.SmallLake && len(c.sql) == 0; direct != test.direct {
			t.Errorf("%+v: got %+v after %q", test, got, c.purposes)
		}
	}
}

func TestARepeatedReadOfASmallLakeIsCached(t *testing.T) {
	c := lakeOf(t, 5).duck(false)
	c.want(c.read(classes), Passed, "")
	c.want(c.read(classes), Miss, "survey generation")
	c.want(c.read(classes), Hit, "")
}

func TestALakeThatMayHaveGrownIsCountedAgain(t *testing.T) {
	for name, event := range map[string]func(*client){
		"much DDL": func(c *client) {
			for range 15 {
				c.BeginChange(nil)
				c.EndChange(nil)
			}
		},
		"the end of --max-age": func(c *client) { c.now = c.now.Add(time.Hour) },
	} {
		for tables, want := range map[int]Outcome{5: Miss, 3000: Light} {
			c := lakeOf(t, 5).duck(false)
			event(c)
			c.begin() // There the login is not checked again.
			if c.tables = tables; c.read(classes).Outcome != want {
				t.Errorf("after %s, with %d tables: it ran %q", name, tables, c.purposes)
			}
		}
	}
}

func TestAWalkOfCheapReadsStillGetsItsBatch(t *testing.T) {
	c := lakeOf(t, 19).duck(false)
	var got Report
	for i := range 7 {
		got = c.read(columns, "app", walked(i))
	}
	if got.Outcome != Listed {
		t.Errorf("got %+v after %q", got, c.purposes)
	}
}

func TestACheapReadOfOIDsIsNeverAHitNorForeseenAsOne(t *testing.T) {
	for _, shadow := range []bool{false, true} {
		c := newWorld(t, Options{Light: true, Shadow: shadow}).duck(false)
		c.begin()
		for range 3 {
			if got := c.read("select oid from duckdb_schemas()"); got.Outcome != Passed || got.WhyUncached != reason.PrivateOIDs {
				t.Errorf("shadow %t: got %+v", shadow, got)
			}
		}
	}
}
