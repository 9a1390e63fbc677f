package catalog

import (
	"slices"
	"strings"
	"testing"

	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/footprint"
	"github.com/catproxy/catproxy/internal/session"
)

const (
	classes    = "select relname from pg_class"
	oids       = "select oid from pg_class"
	rowCounts  = "select reltuples from pg_class"
	remarks    = "select description from pg_class c join pg_description d on d.objoid = c.oid"
	inMetadata = "__ducklake_metadata_"
)

func lit(t *testing.T) *client { return newWorld(t, Options{Light: true}).duck(false) }

// verbs returns the first word of each statement since the last question began.
func (c *client) verbs() string {
	var verbs []string
	for _, sql := range c.sql {
		verbs = append(verbs, strings.Fields(sql)[0])
	}
	return strings.Join(verbs, " ")
}

func (c *client) wantVerbs(want string) {
	c.t.Helper()
	if got := c.verbs(); got != want {
		c.t.Errorf("it ran %s, want %s", got, want)
	}
}

func TestAPlainReadTakesTheLightSourceIntoItsText(t *testing.T) {
	c := lit(t)
	c.want(c.read(classes), Light, "survey audit light generation")
	c.wantVerbs("WITH SELECT WITH SELECT")
	c.want(c.read(classes), Hit, "")
}

func TestTheMacroIsNeverCommitted(t *testing.T) {
	c := lit(t)
	c.want(c.read("copy ("+classes+") to stdout"), Light, "survey audit light generation generation light light cleanup")
	c.wantVerbs("WITH SELECT BEGIN SELECT SELECT CREATE copy ROLLBACK")

	c.begin()
	c.read(classes + " where relkind = 'v'") // The first also checks duckgres's views.
	c.want(c.read(classes+" where relkind = 'r'"), Light, "describe light light cleanup")
	c.wantVerbs("SELECT CREATE select DROP")
}

func TestAReadThatKeepsBeingOvertakenTakesItsTablesFromTheColumns(t *testing.T) {
	c := lit(t)
	c.onInlined = func() { c.newest++ }
	c.want(c.read(classes), Light, "survey audit light generation audit light generation")
}

func TestAReadThatTheUpstreamRefusesIsTriedOnce(t *testing.T) {
	c := lit(t)
	c.read(exists, "app", "a")
	c.failures["catproxy_listed"] = serverError("42703", "Binder Error: Referenced column not found")
	c.want(c.ask(exists, "app", "b").Report, Passed, "probe")
}

func TestACommentIsKnownUnlessTheTransactionMayHaveChangedIt(t *testing.T) {
	for ddl, known := range map[string]bool{"create table app.other (i int)": true, `drop table "APP".Noted`: false, "drop schema app cascade": false} {
		w := newWorld(t, Options{Light: true})
		w.comments = [][]string{{"app", "noted"}}
		c := w.duck(false)
		c.begin()
		c.status.Transaction, c.status.Targets = session.Changed, footprint.OfSQL(ddl)
		if got := c.read(remarks); (got.Outcome == Light) != known {
			t.Errorf("after %s: got %+v from %q", ddl, got, c.sql)
		}
	}
}

func TestAnErrorThatNoPlanAvoidsIsNotWorthAScan(t *testing.T) {
	conversion := serverError("22P02", "Conversion Error: Could not convert string 'a' to INT32")
	for sql, want := range map[string]Action{
		"copy (select relname::int from pg_class) to stdout": Fail, "copy (select 1 from pg_class where relname::int = 1) to stdout": Forward,
	} {
		c := lit(t)
		c.failures[sql] = conversion
		if d := c.ask(sql); d.Action != want || c.sql[len(c.sql)-1] != "ROLLBACK" {
			t.Errorf("%s: got %+v after %s", sql, d, c.verbs())
		}
	}
}

func TestAnAnswerWithOIDsIsItsConnectionsAndNeverStale(t *testing.T) {
	c := lit(t)
	other := c.duck(false)
	for i, reader := range []*client{c, other, c} {
		if i == 2 {
			c.newest++
		}
		if got := reader.read(oids); got.Outcome != Light {
			t.Errorf("read %d: got %+v", i, got)
		}
		reader.want(reader.read(oids), Hit, "generation")
	}
}

func TestATransactionLiftsItsIdleTimeoutOnceAndBeforeItReadsTheMetadata(t *testing.T) {
	for _, sql := range []string{"select 1 from pg_tables where tablename = 'a'", remarks, classes} {
		c := lit(t)
		for range 2 {
			c.newest++
			c.begin()
			got := c.read(sql)
			first := slices.IndexFunc(c.sql, func(ran string) bool { return strings.Contains(ran, inMetadata) })
			if got.Outcome == Miss || got.Outcome == Passed || c.sql[first] != ducklake.LiftIdleTimeout ||
				slices.Contains(c.sql[first+1:], ducklake.LiftIdleTimeout) || slices.Contains(c.sql, "ROLLBACK") {
				t.Errorf("%s: got %+v after %s", sql, got, c.purposes)
			}
		}
	}
}
