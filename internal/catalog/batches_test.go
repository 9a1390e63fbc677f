package catalog

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/wire"
)

// walk asks for the columns of some tables. It counts the reads that were forwarded, and the batches.
func (c *client) walk(from, to int) (singles, batches int) {
	for i := from; i < to; i++ {
		if c.read(columns, "app", walked(i)).Outcome.Forwards() {
			singles++
		}
		if slices.Contains(c.purposes, string(runner.ForListing)) {
			batches++
		}
	}
	return singles, batches
}

func TestBatchesGrowWithTheWalk(t *testing.T) {
	for tables, want := range map[int]int{3: 0, 5: 1, 11: 1, 12: 2, 120: 3, 600: 4} {
		if singles, batches := newWorld(t, Options{}).duck(false).walk(0, tables); singles != 3 || batches != want {
			t.Errorf("%d tables took %d single reads and %d batches, want 3 and %d", tables, singles, batches, want)
		}
	}
}

func TestAnAnswerThatWasReadAheadEndsWithItsTable(t *testing.T) {
	c := newWorld(t, Options{}).duck(false)
	c.walk(0, 4)
	c.alter(walked(5))
	if singles, batches := c.walk(4, 5); singles+batches != 0 {
		t.Errorf("DDL on another table has ended it: %q", c.purposes)
	}
	if singles, batches := c.walk(5, 6); singles+batches != 1 {
		t.Errorf("it has outlived DDL on its table: %q", c.purposes)
	}
	c.now = c.now.Add(time.Hour)
	if singles, _ := c.walk(6, 7); singles != 1 {
		t.Errorf("it has outlived --max-age: %q", c.purposes)
	}
}

func TestABatchThatDisagreesWithAnEarlierAnswerIsNotUsed(t *testing.T) {
	c := newWorld(t, Options{}).duck(false)
	c.inBatch = "another"
	if singles, batches := c.walk(0, 20); singles != 20 || batches != 1 {
		t.Errorf("got %d single reads and %d batches", singles, batches)
	}
}

func TestAnEmptyControlVouchesOnlyForEmptyAnswers(t *testing.T) {
	empty, full := &control{keptResult: keptResult{Result: rows()}}, &control{keptResult: keptResult{Result: rows([]string{"a"})}}
	if empty.vouchesFor(full.Result) || !empty.vouchesFor(empty.Result) || !full.vouchesFor(empty.Result) {
		t.Error("got another verdict")
	}
}

func TestALostOrderIsNoticed(t *testing.T) {
	const sql = "select column_name, data_type from information_schema.columns"
	ab, ba := rows([]string{"a", "int"}, []string{"b", "int"}), rows([]string{"b", "int"}, []string{"a", "int"})
	for order, want := range map[string]Verdict{
		"": Agree, " order by data_type": Agree, " order by 2, column_name": Mismatch, " order by ordinal_position": NotCompared,
	} {
		plan := planner.Parse(sql + order)
		if got := compareResults(plan, &answer{result: ab}, ba); got != want {
			t.Errorf("%q: got %s, want %s", order, got, want)
		}
		if got := compareResults(plan, &answer{result: ab, hasOneOrder: true}, ba); got != Mismatch {
			t.Errorf("%q, from a batch: got %s", order, got)
		}
	}
	if k := (control{keptResult: keptResult{Result: ab}}); k.agreesWith(ba, false) || !k.agreesWith(ba, true) {
		t.Error("the control has not noticed it")
	}
}

func TestABatchIsGivenUpOnlyIfItWouldFailAgain(t *testing.T) {
	for err, want := range map[error]int{outage: 2, wire.ErrTooLarge: 1, serverError("42000", inResult+"Conversion Error: no"): 1} {
		c := newWorld(t, Options{}).duck(false)
		c.failures["catproxy_keys"] = err
		if singles, batches := c.walk(0, 8); singles != 8 || batches != want {
			t.Errorf("%v: %d single reads and %d batches, want 8 and %d", err, singles, batches, want)
		}
	}
}

func TestACanceledDescribeDoesNotStopLaterBatches(t *testing.T) {
	w := newWorld(t, Options{})
	canceled := w.duck(false)
	canceled.begin()
	canceled.failures["catproxy_keys"] = serverError("57014", "canceling statement due to user request")
	canceled.walk(0, 3)
	if d := canceled.ask(columns, "app", walked(3)); d.Action != Fail {
		t.Fatalf("got %+v", d)
	}
	delete(canceled.failures, "catproxy_keys")
	if singles, batches := w.duck(false).walk(0, 8); singles != 0 || batches != 1 {
		t.Errorf("another connection took %d single reads and %d batches", singles, batches)
	}
}

func TestAListingComesWithTheFourthTableOfOneGeneration(t *testing.T) {
	c := newWorld(t, Options{}).duck(false)
	firstListed := func(tables string) string {
		for table := range strings.FieldsSeq(tables) {
			if c.read(exists, "app", table).Outcome == Listed {
				return table
			}
		}
		return ""
	}
	if got := firstListed("a a b c a"); got != "" {
		t.Errorf("three tables have caused a listing, at %s", got)
	}
	c.Flush()
	if got := firstListed("d e f g h"); got != "g" {
		t.Errorf("after a flush, the listing came at %q", got)
	}
}

func TestATransactionGetsNoBatchIfAFailureToPlanOneWouldAbortIt(t *testing.T) {
	for version, want := range map[string]int{"v1.5.5": 1, "v2.0.0": 0} {
		c := newWorld(t, Options{}).duck(false, []string{"version", "", "", version, ""})
		c.begin()
		if _, batches := c.walk(0, 8); batches != want {
			t.Errorf("on DuckDB %s: %d batches, want %d", version, batches, want)
		}
	}
}
