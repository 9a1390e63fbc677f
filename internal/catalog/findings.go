package catalog

import (
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/wire"
)

// This file finds out, by trying, what a release of duckgres or DuckLake does. One try serves all of
// a login's workers that look alike.

// A finding is the answer to one of those questions.
type finding struct{ holds bool }

func (*finding) Size() int { return 0 }

// find returns a finding about the instances with a survey. try returns nil on a fault.
func (l *lakeConn) find(r *read, question string, survey *ducklake.Survey, try func() *finding) bool {
	found := shared(l.store, r, slot{l.service.cache.Constant(), l.store.surveyKey(question + survey.Key)}, try)
	return found != nil && found.holds
}

// checkViews reports whether duckgres's views use the list of tables only as catproxy expects. In
// the client's transaction the light source has to be silent about a column that it does not know,
// so a release that reads one elsewhere would get wrong values.
func (l *lakeConn) checkViews(r *read, survey *ducklake.Survey) bool {
	return l.find(r, "views", survey, func() (found *finding) {
		l.with(r, ducklake.MarkUnknown, func() {
			if reply := l.run.Run(runner.ForSurvey, runner.SmallResult, wire.Call{SQL: ducklake.UnexpectedViews}); reply.Err == nil {
				found = &finding{reply.Result.Count == 0}
			}
		})
		if found != nil && !found.holds {
			l.noteLoss(lostLightInside, "a view of duckgres's reads more of duckdb_tables() than catproxy knows")
		}
		return found
	})
}

// findUncountedNull reports whether DuckLake is seen to give NULL as the row count of a table that
// was never written. Among the builds that list their metadata database, some do and some give 0.
// It takes one scan, which the read would otherwise have taken.
func (l *lakeConn) findUncountedNull(r *read, p *place) bool {
	return l.find(r, "row counts", p.survey, func() *finding {
		result, err := l.run.Query(runner.ForSurvey, ducklake.UncountedTables)
		if err != nil {
			return nil
		}
		return &finding{result.Count > 0}
	})
}
