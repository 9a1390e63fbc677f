package cache

import (
	"slices"
	"strings"
	"testing"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/testdata"
)

// Shapes that are not named here are cached, unless their family is must_not_cache.
var (
	probedOnDuck = strings.Fields(`te01 te02 te03 te04 te05 te06 te08 te09 te11 te12 te14 te16 te17 te20 te23 te24
		se03 lt01 lt02 lt04 lt05 lt06 lt10 lt11 oc06`)
	passedOnDuck     = strings.Fields(`oc01`)
	passedOnPostgres []string
	volatileShapes   = strings.Fields(`nc01 nc08 nc09 oc01`)
)

func shapeComparison(shape testdata.Shape, up *harness.Upstream) comparison {
	c := comparison{sql: shape.SQL, params: shape.Params, want: cached, volatile: slices.Contains(volatileShapes, shape.ID)}
	switch {
	case shape.Family == "must_not_cache",
		up.IsDuck() && slices.Contains(passedOnDuck, shape.ID), !up.IsDuck() && slices.Contains(passedOnPostgres, shape.ID):
		c.want = passed
	case up.IsDuck() && slices.Contains(probedOnDuck, shape.ID):
		c.want = probed
	}
	return c
}

func (r *rig) loadFixture() { r.outside(testdata.Fixture, "DROP TABLE IF EXISTS app.missing") }

func readingShapes() []testdata.Shape {
	shapes := testdata.Shapes()
	return shapes[:len(shapes)-2]
}

func TestClientShapesGetTheUpstreamsMessagesColdAndWarm(t *testing.T) {
	parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := newRig(t, up)
		r.loadFixture()
		s := r.connect()
		for _, shape := range readingShapes() {
			c := shapeComparison(shape, up)
			if shape.ID == "nc01" { // even the number of rows varies
				c.sql += " limit 0"
			}
			r.compare(s, c, everyWay...)
		}
	})
}

func TestShapesThatWriteReachTheUpstreamAndAreSeenAfterwards(t *testing.T) {
	parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := newRig(t, up)
		r.loadFixture()
		tidy := []string{"DROP TABLE IF EXISTS app.table_list", "DROP TABLE IF EXISTS app.missing"}
		r.afterwards(tidy...)
		s := r.connect()
		for _, shape := range testdata.Shapes()[len(readingShapes()):] {
			want := r.direct.Try(shape.SQL)
			r.outside(tidy...)
			r.same(s, existsSQL, "app", "table_list")
			r.same(s, existsSQL, "app", "missing")
			r.equal(shape.SQL, s.Try(shape.SQL), want)
			r.same(s, existsSQL, "app", "table_list")
			r.same(s, existsSQL, "app", "missing")
			r.run(s, tidy...)
		}
	})
}
