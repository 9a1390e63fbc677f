package catalog

import (
	"slices"

	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/wire"
)

// This file finds out, by trying, what a release of duckgres or DuckLake does. One try serves all of
// a login's workers that look alike.

// unexpectedViews are those of duckgres's that use the list of tables otherwise than catproxy expects. In
// the client's transaction the light source has to be silent about a column that it does not know, so
// a release that reads one elsewhere would get wrong values.
type unexpectedViews struct{ names []string }

// Size returns an estimate of the bytes that u keeps alive.
func (u *unexpectedViews) Size() int {
	const perName = 96
	return perName * len(u.names)
}

// areNone is false also if u is nil.
func (u *unexpectedViews) areNone() bool { return u != nil && len(u.names) == 0 }

// slotFor returns where the answer to a question about the instances with a survey is kept.
func (l *lakeConn) slotFor(question string, survey *ducklake.Survey) slot {
	return slot{l.service.cache.Constant(), l.store.surveyKey(question + survey.Key)}
}

// findUnexpectedViews returns nil on a fault.
func (l *lakeConn) findUnexpectedViews(r *read, survey *ducklake.Survey) *unexpectedViews {
	return shared(l.store, r, l.slotFor("views", survey), func() *unexpectedViews {
		reply := l.run.Run(runner.ForSurvey, runner.SmallResult, wire.Call{SQL: survey.Views.UnexpectedViews()})
		if reply.Err != nil {
			return nil
		}
		found := &unexpectedViews{names: slices.Concat(reply.Result.Text()...)}
		if !found.areNone() {
			l.noteLoss(lostLightInside, "a view of duckgres's reads more of duckdb_tables() than catproxy knows")
		}
		return found
	})
}

// A finding is the answer to a question of yes or no.
type finding struct{ holds bool }

func (*finding) Size() int { return 0 }

// findUncountedNull reports whether DuckLake is seen to give NULL as the row count of a table that
// was never written. Among the builds that list their metadata database, some do and some give 0.
// It takes one scan, which the read would otherwise have taken.
func (l *lakeConn) findUncountedNull(r *read, p *place) bool {
	found := shared(l.store, r, l.slotFor("row counts", p.survey), func() *finding {
		result, err := l.run.Query(runner.ForSurvey, ducklake.UncountedTables)
		if err != nil {
			return nil
		}
		return &finding{result.Count > 0}
	})
	return found != nil && found.holds
}
