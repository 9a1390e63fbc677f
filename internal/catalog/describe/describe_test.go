package describe_test

import (
	"slices"
	"testing"
	"time"

	"github.com/catproxy/catproxy/internal/catalog"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/sqltext"
	"github.com/catproxy/catproxy/tests/scripted"
)

func TestAColumnNamedAfterItsArgumentsGetsTheirValues(t *testing.T) {
	c := scripted.NewWorld(t, catalog.Options{}).Duck(true)
	c.NamesAfterSQL = true
	for i, table := range []string{"a", "it's", "catproxy:parameter0"} {
		d := c.Ask(scripted.Exists, "app", table)
		got := string(d.Result.Columns()[0].Name)
		want := "column 'app' " + sqltext.Quote(table)
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		described := slices.Contains(c.Purposes, "describe")
		if described != (i == 0) {
			t.Errorf("%s: it ran %q", table, c.Purposes)
		}
	}
	c.Ask(scripted.Exists, "app", `\`)
	if !slices.Contains(c.Purposes, string(runner.ForDescribe)) {
		t.Errorf("an unusual value is not left to the upstream: it ran %q", c.Purposes)
	}
}

func TestADescriptionThatAMacroCouldChangeIsKeptNoLongerThanItsAnswer(t *testing.T) {
	c := scripted.NewWorld(t, catalog.Options{}).Restricted(false)
	for range 2 {
		c.Pass(time.Minute)
		c.Read("select lower(table_name) from information_schema.tables")
		if !slices.Contains(c.Purposes, "describe") {
			t.Errorf("it ran %q", c.Purposes)
		}
	}
}
