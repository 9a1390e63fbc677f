package ways_test

import (
	"strings"
	"testing"

	"github.com/catproxy/catproxy/internal/catalog"
	"github.com/catproxy/catproxy/internal/catalog/facts"
	"github.com/catproxy/catproxy/internal/catalog/ways"
	"github.com/catproxy/catproxy/internal/outcome"
	"github.com/catproxy/catproxy/tests/scripted"
)

func TestAnAbsentTableIsAbsentInAnyWrapper(t *testing.T) {
	for _, wrapper := range []string{"", scripted.AtPrepare} {
		c := scripted.NewWorld(t, catalog.Options{Probe: facts.ProbeLimit0}).Duck(false)
		c.Failures[`"app"."a" LIMIT 0`] = scripted.ServerError("XX000",
			wrapper+"Catalog Error: Table with name a does not exist!")
		c.Want(c.Read(scripted.Exists, "app", "a"), outcome.Probed,
			"survey audit probe probe describe probe generation")
	}
}

func TestOnlyViewsThatAreUnderstoodTakeTheLookup(t *testing.T) {
	unusual := []string{"text of view", "memory", "main", "pg_any", "CREATE VIEW pg_any (a) AS FROM duckdb_tables();"}
	other := scripted.NewWorld(t, catalog.Options{}).Duck(false, unusual)
	other.Want(other.Read(scripted.Exists, "app", "a"), outcome.Miss, "survey audit generation")

	macro := []string{"foreign macro", "temp", "main", "duckdb_tables", "digest"}
	c := scripted.NewWorld(t, catalog.Options{}).Duck(false, macro)
	c.Want(c.Read(scripted.Exists, "app", "a"), outcome.Passed, "survey audit")
}

func TestWithoutTheDefinitionsOnlyNamesAndCheckedColumnsAreProbed(t *testing.T) {
	c := scripted.NewWorld(t, catalog.Options{}).Restricted(false)
	c.Want(c.Read(scripted.Exists, "app", "a"), outcome.Probed, "probe probe describe probe")
	c.Want(c.Read(strings.Replace(scripted.Exists, "1", "*", 1), "app", "a"), outcome.Miss, "")

	w := scripted.NewWorld(t, catalog.Options{})
	w.UsualTables = true
	c = w.Restricted(false)
	c.Want(c.Read(strings.Replace(scripted.Exists, "1", "*", 1), "app", "a"), outcome.Probed,
		"probe probe describe probe")
}

func TestALookupThatAChangeHasOvertakenIsMadeAgainButNotForEver(t *testing.T) {
	c := scripted.NewWorld(t, catalog.Options{}).Duck(false)
	c.Read(scripted.Exists, "app", "a")
	c.Oldest, c.Newest = 2, 2
	c.Want(c.Read(scripted.Exists, "app", "b"), outcome.Probed, "probe generation generation audit probe generation")

	c.OnInlined = func() { c.Oldest, c.Newest = c.Newest+1, c.Newest+1 }
	d := c.Ask(scripted.Exists, "app", "c")
	if d.Action != catalog.Forward || strings.Count(strings.Join(c.Purposes, " "), "probe") != ways.MaxTries {
		t.Errorf("got %+v after %q", d, c.Purposes)
	}
}
