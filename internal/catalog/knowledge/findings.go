package knowledge

import (
	"slices"

	"github.com/catproxy/catproxy/internal/catalog/answers"
	"github.com/catproxy/catproxy/internal/catalog/request"
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/wire"
)

// This file finds out, by trying, what a release of duckgres or DuckLake does. One try serves all
// workers that have the same survey.

// A finding is the result of such a try, as the cache keeps it. It has the values of all the query's rows.
type finding struct{ values []string }

// Size returns an estimate of the bytes that f keeps alive.
func (f *finding) Size() int {
	const perValue = 96
	return perValue * len(f.values)
}

// find runs a query once for the instances with some survey, and returns the values in its rows.
// It reports false on a fault.
func (c *Conn) find(r *request.Read, survey *ducklake.Survey, topic string, query func() wire.Reply) ([]string, bool) {
	at := c.store.Constant(c.lake.key(answers.KindFinding, c.asker.Options, survey.Key, topic))
	found := answers.Load(c.store, r, at, func() *finding {
		reply := query()
		if reply.Err != nil {
			return nil
		}
		return &finding{values: slices.Concat(reply.Result.Text()...)}
	})
	if found == nil {
		return nil, false
	}
	return found.values, true
}

// FindUnexpectedViews returns those of duckgres's views that read a column of duckdb_tables() which catproxy
// does not expect them to read. It reports false on a fault.
//
// In a client's transaction, the light source must not fail, so it gives NULL for a column that it does
// not know. Such a view would then show wrong values.
func (c *Conn) FindUnexpectedViews(r *request.Read, survey *ducklake.Survey) ([]string, bool) {
	views, ok := c.find(r, survey, "views", func() wire.Reply {
		return c.run.Run(runner.ForSurvey, runner.SmallResult, wire.Call{SQL: survey.Views.UnexpectedViews()})
	})
	if len(views) > 0 {
		c.noteLoss(lostLightInside, "a view of duckgres's reads more of duckdb_tables() than catproxy knows")
	}
	return views, ok
}

// FindUncountedIsNull reports whether DuckLake is seen to give NULL as the row count of a table that was
// never written. Among the builds that list their metadata database, some do and some give 0.
// To find that out takes one scan, which the read would otherwise have taken.
func (c *Conn) FindUncountedIsNull(r *request.Read, survey *ducklake.Survey) bool {
	uncounted, _ := c.find(r, survey, "row counts", func() wire.Reply {
		result, err := c.run.Query(runner.ForSurvey, ducklake.UncountedTables)
		return wire.Reply{Result: result, Err: err}
	})
	return len(uncounted) > 0
}
