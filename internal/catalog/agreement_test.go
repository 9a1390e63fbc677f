package catalog_test

import (
	"cmp"
	"slices"
	"testing"

	"github.com/catproxy/catproxy/internal/catalog"
	"github.com/catproxy/catproxy/internal/catalog/ahead"
	"github.com/catproxy/catproxy/internal/catalog/forecast"
	"github.com/catproxy/catproxy/internal/catalog/route"
	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/outcome"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/rewrite"
	"github.com/catproxy/catproxy/tests/scripted"
	"github.com/catproxy/catproxy/tests/testdata"
)

// These tests hold mode on, shadow mode and catproxy explain to the same route for every recorded statement.

// A routed is what the operator is told of a read's route.
type routed struct {
	Outcome                 outcome.Outcome
	WhyUncached, WhyScanned reason.Reason
}

func routedBy(report outcome.Report) routed {
	return routed{report.Outcome, report.WhyUncached, report.WhyScanned}
}

func effectOf(sql string) rewrite.Effect {
	return new(rewrite.Scanner).ScanEach([]byte(sql), nil, func(rewrite.Statement) {})
}

// clientIn returns a client on a large lake, with the default flags but for --small-lake.
func clientIn(t *testing.T, shadow, inTransaction bool) *scripted.Client {
	c := scripted.NewWorld(t, catalog.Options{Light: true, Shadow: shadow}).Duck(false)
	if inTransaction {
		c.Begin()
	}
	return c
}

// send has a client send a statement as the session would.
func send(c *scripted.Client, sql string, params []string) outcome.Report {
	plan, whyUncached, asks := c.Conn.PlanOf([]byte(sql), effectOf(sql))
	if !asks {
		return c.Conn.Unasked(session.Passed{Plan: plan, Reason: whyUncached})
	}
	q := session.Question{Plan: plan, WhyUncached: whyUncached, Described: true}
	q.Simple = len(params) == 0
	q.Bound = !q.Simple
	for _, param := range params {
		q.Params = append(q.Params, []byte(param))
	}
	return scripted.Finish(c.Decide(q))
}

func explain(sql string, inTransaction bool) (forecast.Forecast, forecast.Miss) {
	f := forecast.Of(sql, effectOf(sql), dialect.Duckgres)
	if inTransaction {
		return f, f.Inside
	}
	return f, f.Outside
}

func explainedRoute(sql string, inTransaction bool) routed {
	f, miss := explain(sql, inTransaction)
	explained := routed{WhyUncached: f.WhyUncached, WhyScanned: miss.WhyScanned}
	switch {
	case miss.Way != route.NoWay:
		explained.Outcome = miss.Way.Outcome()
	case f.WhyUncached == "":
		explained.Outcome = outcome.Miss
	}
	return explained
}

func TestAllThreeGiveARecordedStatementTheSameRoute(t *testing.T) {
	outcomes := map[outcome.Outcome]int{}
	for _, shape := range slices.Concat(testdata.Shapes(), testdata.ToolShapes()) {
		for _, inTransaction := range []bool{false, true} {
			f, _ := explain(shape.SQL, inTransaction)
			if f.Plan.Separable {
				continue // The session takes it apart, and each part then has a route of its own.
			}
			on := routedBy(send(clientIn(t, false, inTransaction), shape.SQL, shape.Params))
			shadow := routedBy(send(clientIn(t, true, inTransaction), shape.SQL, shape.Params))
			explained := explainedRoute(shape.SQL, inTransaction)
			if shadow != on || explained != on {
				t.Errorf("%s (in a transaction: %t): mode on %v, shadow %v, explain %v",
					shape.ID, inTransaction, on, shadow, explained)
			}
			outcomes[on.Outcome]++
		}
	}
	for _, each := range []outcome.Outcome{outcome.Probed, outcome.Light, outcome.Miss, outcome.Passed} {
		if outcomes[each] < 10 {
			t.Errorf("only %d statements were %s", outcomes[each], each)
		}
	}
}

// failsAsABatch is safe in a transaction by itself, since its cast meets only the rows that it is asked about.
// Inside a batch the cast may meet other rows too.
const failsAsABatch = "select c.relname::int from pg_catalog.pg_class c where c.relname = $1 order by 1"

func TestAllThreeAgreeOnWhichWalksAreReadAhead(t *testing.T) {
	walks := append(testdata.WalkShapes(), testdata.Shape{ID: "cast", SQL: failsAsABatch, Params: []string{"name"}})
	verdicts := map[bool]int{}
	for _, shape := range walks {
		for _, inTransaction := range []bool{false, true} {
			on := clientIn(t, false, inTransaction)
			walk(on, shape)
			isReadAhead := on.Ran(runner.ForListing)
			verdicts[isReadAhead]++

			// Outside a transaction, shadow mode runs the statement for many tables too.
			shadow := clientIn(t, true, inTransaction)
			isForeseen := walk(shadow, shape).Outcome == outcome.Listed || shadow.Ran(runner.ForListing)
			_, miss := explain(shape.SQL, inTransaction)
			if isForeseen != isReadAhead || miss.ReadsAhead != isReadAhead {
				t.Errorf("%s (in a transaction: %t): mode on %t, shadow %t, explain %t",
					shape.ID, inTransaction, isReadAhead, isForeseen, miss.ReadsAhead)
			}
		}
	}
	if verdicts[true] < 10 || verdicts[false] == 0 {
		t.Errorf("%d walks were read ahead, and %d were not", verdicts[true], verdicts[false])
	}
}

// walk sends a statement about one table after another, and returns the report of the first that could be read ahead.
func walk(c *scripted.Client, shape testdata.Shape) (last outcome.Report) {
	for i := range ahead.Singles + 1 {
		values := map[string]string{"schema": "app", "name": scripted.Table(i), "oid": scripted.OID(i)}
		var params []string
		for _, role := range shape.Params {
			params = append(params, cmp.Or(values[role], role))
		}
		last = send(c, shape.SQL, params)
	}
	return last
}
