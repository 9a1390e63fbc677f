package ways_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/catproxy/catproxy/internal/catalog"
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/footprint"
	"github.com/catproxy/catproxy/internal/outcome"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/tests/scripted"
)

const inMetadata = "__ducklake_metadata_"

func lit(t *testing.T) *scripted.Client {
	return scripted.NewWorld(t, catalog.Options{Light: true}).Duck(false)
}

// verbs returns the first word of each statement since the last question began.
func verbs(c *scripted.Client) string {
	var words []string
	for _, sql := range c.SQL {
		words = append(words, strings.Fields(sql)[0])
	}
	return strings.Join(words, " ")
}

func wantVerbs(t *testing.T, c *scripted.Client, want string) {
	t.Helper()
	got := verbs(c)
	if got != want {
		t.Errorf("it ran %s, want %s", got, want)
	}
}

func TestAPlainReadTakesTheLightSourceIntoItsText(t *testing.T) {
	c := lit(t)
	c.Want(c.Read(scripted.Classes), outcome.Light, "survey audit light generation")
	wantVerbs(t, c, "WITH SELECT WITH SELECT")
	c.Want(c.Read(scripted.Classes), outcome.Hit, "")
}

func TestTheMacroIsNeverCommitted(t *testing.T) {
	c := lit(t)
	c.Want(c.Read("copy ("+scripted.Classes+") to stdout"), outcome.Light,
		"survey audit light generation generation light light cleanup")
	wantVerbs(t, c, "WITH SELECT BEGIN SELECT SELECT CREATE copy ROLLBACK")

	c.Begin()
	c.Read(scripted.Classes + " where relkind = 'v'") // The first also checks duckgres's views.
	c.Want(c.Read(scripted.Classes+" where relkind = 'r'"), outcome.Light, "describe light light cleanup")
	wantVerbs(t, c, "SELECT CREATE select DROP")
}

func TestAReadThatKeepsBeingOvertakenTakesItsTablesFromTheColumns(t *testing.T) {
	c := lit(t)
	c.OnInlined = func() { c.Newest++ }
	c.Want(c.Read(scripted.Classes), outcome.Light, "survey audit light generation audit light generation")
}

func TestAReadThatTheUpstreamRefusesIsTriedOnce(t *testing.T) {
	c := lit(t)
	c.Read(scripted.Exists, "app", "a")
	c.Failures["catproxy_listed"] = scripted.ServerError("42703", "Binder Error: Referenced column not found")
	c.Want(c.Ask(scripted.Exists, "app", "b").Report, outcome.Passed, "probe")
}

func TestACommentIsKnownUnlessTheTransactionMayHaveChangedIt(t *testing.T) {
	for ddl, known := range map[string]bool{
		"create table app.other (i int)": true,
		`drop table "APP".Noted`:         false,
		"drop schema app cascade":        false,
	} {
		w := scripted.NewWorld(t, catalog.Options{Light: true})
		w.Comments = [][]string{{"app", "noted"}}
		c := w.Duck(false)
		c.Begin()
		c.Status.Transaction = session.Changed
		c.Status.Targets = footprint.OfSQL(ddl)
		got := c.Read(scripted.Remarks)
		if (got.Outcome == outcome.Light) != known {
			t.Errorf("after %s: got %+v from %q", ddl, got, c.SQL)
		}
	}
}

func TestAnErrorThatNoPlanAvoidsIsNotWorthAScan(t *testing.T) {
	conversion := scripted.ServerError("22P02", "Conversion Error: Could not convert string 'a' to INT32")
	for sql, want := range map[string]catalog.Action{
		"copy (select relname::int from pg_class) to stdout":             catalog.Fail,
		"copy (select 1 from pg_class where relname::int = 1) to stdout": catalog.Forward,
	} {
		c := lit(t)
		c.Failures[sql] = conversion
		d := c.Ask(sql)
		if d.Action != want || c.SQL[len(c.SQL)-1] != "ROLLBACK" {
			t.Errorf("%s: got %+v after %s", sql, d, verbs(c))
		}
	}
}

func TestAnAnswerWithOIDsIsItsConnectionsAndNeverStale(t *testing.T) {
	c := lit(t)
	other := c.Duck(false)
	for i, reader := range []*scripted.Client{c, other, c} {
		if i == 2 {
			c.Newest++
		}
		got := reader.Read(scripted.OIDs)
		if got.Outcome != outcome.Light {
			t.Errorf("read %d: got %+v", i, got)
		}
		reader.Want(reader.Read(scripted.OIDs), outcome.Hit, "generation")
	}
}

func TestATransactionLiftsItsIdleTimeoutOnceAndBeforeItReadsTheMetadata(t *testing.T) {
	for _, sql := range []string{"select 1 from pg_tables where tablename = 'a'", scripted.Remarks, scripted.Classes} {
		c := lit(t)
		for range 2 {
			c.Newest++
			c.Begin()
			got := c.Read(sql)
			first := slices.IndexFunc(c.SQL, func(ran string) bool { return strings.Contains(ran, inMetadata) })
			wasForwarded := got.Outcome == outcome.Miss || got.Outcome == outcome.Passed
			liftedAgain := slices.Contains(c.SQL[first+1:], ducklake.LiftIdleTimeout)
			rolledBack := slices.Contains(c.SQL, "ROLLBACK")
			if wasForwarded || c.SQL[first] != ducklake.LiftIdleTimeout || liftedAgain || rolledBack {
				t.Errorf("%s: got %+v after %s", sql, got, c.Purposes)
			}
		}
	}
}
