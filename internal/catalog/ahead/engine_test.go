package ahead_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/catproxy/catproxy/internal/catalog"
	"github.com/catproxy/catproxy/internal/catalog/ahead"
	"github.com/catproxy/catproxy/internal/outcome"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/tests/scripted"
)

// walk asks for the columns of some tables. It counts the reads that were forwarded, and the batches.
func walk(c *scripted.Client, from, to int) (singles, batches int) {
	for i := from; i < to; i++ {
		if c.Read(scripted.Columns, "app", scripted.Table(i)).Outcome.Forwards() {
			singles++
		}
		if slices.Contains(c.Purposes, string(runner.ForListing)) {
			batches++
		}
	}
	return singles, batches
}

func TestBatchesGrowWithTheWalk(t *testing.T) {
	for tables, want := range map[int]int{3: 0, 5: 1, 11: 1, 12: 2, 120: 3, 600: 4} {
		c := scripted.NewWorld(t, catalog.Options{}).Duck(false)
		singles, batches := walk(c, 0, tables)
		if singles != 3 || batches != want {
			t.Errorf("%d tables took %d single reads and %d batches, want 3 and %d", tables, singles, batches, want)
		}
	}
}

func TestAnAnswerThatWasReadAheadEndsWithItsTable(t *testing.T) {
	c := scripted.NewWorld(t, catalog.Options{}).Duck(false)
	walk(c, 0, 4)
	c.Alter(scripted.Table(5))
	singles, batches := walk(c, 4, 5)
	if singles+batches != 0 {
		t.Errorf("DDL on another table has ended it: %q", c.Purposes)
	}
	singles, batches = walk(c, 5, 6)
	if singles+batches != 1 {
		t.Errorf("it has outlived DDL on its table: %q", c.Purposes)
	}
	c.Pass(time.Hour)
	singles, _ = walk(c, 6, 7)
	if singles != 1 {
		t.Errorf("it has outlived --max-age: %q", c.Purposes)
	}
}

func TestABatchThatDisagreesWithAnEarlierAnswerIsNotUsed(t *testing.T) {
	c := scripted.NewWorld(t, catalog.Options{}).Duck(false)
	c.InBatch = "another"
	singles, batches := walk(c, 0, 20)
	if singles != 20 || batches != 1 {
		t.Errorf("got %d single reads and %d batches", singles, batches)
	}
}

func TestABatchIsGivenUpOnlyIfItWouldFailAgain(t *testing.T) {
	for err, want := range map[error]int{
		scripted.Outage:  2,
		wire.ErrTooLarge: 1,
		scripted.ServerError("42000", scripted.InResult+"Conversion Error: no"): 1,
	} {
		c := scripted.NewWorld(t, catalog.Options{}).Duck(false)
		c.Failures["catproxy_keys"] = err
		singles, batches := walk(c, 0, 8)
		if singles != 8 || batches != want {
			t.Errorf("%v: %d single reads and %d batches, want 8 and %d", err, singles, batches, want)
		}
	}
}

func TestACanceledDescribeDoesNotStopLaterBatches(t *testing.T) {
	w := scripted.NewWorld(t, catalog.Options{})
	canceled := w.Duck(false)
	canceled.Begin()
	canceled.Failures["catproxy_keys"] = scripted.ServerError("57014", "canceling statement due to user request")
	walk(canceled, 0, 3)
	d := canceled.Ask(scripted.Columns, "app", scripted.Table(3))
	if d.Action != catalog.Fail {
		t.Fatalf("got %+v", d)
	}
	delete(canceled.Failures, "catproxy_keys")
	singles, batches := walk(w.Duck(false), 0, 8)
	if singles != 0 || batches != 1 {
		t.Errorf("another connection took %d single reads and %d batches", singles, batches)
	}
}

func TestAListingComesWithTheFourthTableOfOneGeneration(t *testing.T) {
	c := scripted.NewWorld(t, catalog.Options{}).Duck(false)
	firstListed := func(tables string) string {
		for table := range strings.FieldsSeq(tables) {
			if c.Read(scripted.Exists, "app", table).Outcome == outcome.Listed {
				return table
			}
		}
		return ""
	}
	got := firstListed("a a b c a")
	if got != "" {
		t.Errorf("three tables have caused a listing, at %s", got)
	}
	c.Flush()
	got = firstListed("d e f g h")
	if got != "g" {
		t.Errorf("after a flush, the listing came at %q", got)
	}
}

func TestATransactionGetsNoBatchIfAFailureToPlanOneWouldAbortIt(t *testing.T) {
	for version, want := range map[string]int{"v1.5.5": 1, "v2.0.0": 0} {
		c := scripted.NewWorld(t, catalog.Options{}).Duck(false, []string{"version", "", "", version, ""})
		c.Begin()
		_, batches := walk(c, 0, 8)
		if batches != want {
			t.Errorf("on DuckDB %s: %d batches, want %d", version, batches, want)
		}
	}
}

func TestAListingIsGivenUpOnlyIfItWouldFailAgain(t *testing.T) {
	for err, triedAgain := range map[error]bool{
		scripted.Outage:  true,
		wire.ErrTooLarge: false,
		scripted.ServerError("42000", scripted.InResult+"Conversion Error: no"): false,
	} {
		c := scripted.NewWorld(t, catalog.Options{}).Duck(false)
		c.Failures["catproxy_key"] = err
		listings := 0
		for i := range 2 * (ahead.Singles + 1) {
			c.Read(scripted.Exists, "app", strings.Repeat("t", i+1))
			if slices.Contains(c.Purposes, string(runner.ForListing)) {
				listings++
			}
		}
		want := map[bool]int{false: 1, true: 2}[triedAgain]
		if listings != want {
			t.Errorf("%v: %d listings, want %d", err, listings, want)
		}
	}
}
