package cache

import (
	"slices"
	"strings"
	"testing"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
	"github.com/catproxy/catproxy/tests/testdata"
)

// Shapes that are not named here are cached, unless their family is must_not_cache.
var (
	probedOnDuck   = strings.Fields(`te01 te02 te03 te04 te05 te06 te08 te09 te11 te12 te14 te16 te17 lt01 lt02 lt04 lt05 lt06`)
	lightOnDuck    = strings.Fields(`te20 te23 te24 te25 te26 te27 ce05 co09 co10 co12 co13 co14 co15 se03 lt10 lt11 oc01 oc02 oc06`)
	volatileShapes = strings.Fields(`nc01 nc08 nc09 oc01`)
)

func shapeComparison(shape testdata.Shape, up *harness.Upstream) comparison {
	c := comparison{sql: shape.SQL, params: shape.Params, want: cached, volatile: slices.Contains(volatileShapes, shape.ID)}
	switch {
	case shape.Family == "must_not_cache":
		c.want = passed
	case up.IsDuck() && slices.Contains(lightOnDuck, shape.ID):
		c.want = light
	case up.IsDuck() && slices.Contains(probedOnDuck, shape.ID):
		c.want = probed
	}
	return c
}

func loadFixture(r *rig.Rig) { r.Outside(testdata.Fixture, "DROP TABLE IF EXISTS app.missing") }

func readingShapes() []testdata.Shape {
	shapes := testdata.Shapes()
	return shapes[:len(shapes)-2]
}

func TestClientShapesGetTheUpstreamsMessagesColdAndWarm(t *testing.T) {
	rig.Parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := rig.New(t, up)
		loadFixture(r)
		s := r.Connect()
		for i, shape := range readingShapes() {
			c := shapeComparison(shape, up)
			if shape.ID == "nc01" { // even the number of rows varies
				c.sql += " limit 0"
			}
			compare(r, s, c, rig.Sample(everyWay, len(everyWay), i)...)
		}
	})
}

func TestShapesThatWriteReachTheUpstreamAndAreSeenAfterwards(t *testing.T) {
	rig.Parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := rig.New(t, up)
		loadFixture(r)
		tidy := []string{"DROP TABLE IF EXISTS app.table_list", "DROP TABLE IF EXISTS app.missing"}
		r.Afterwards(tidy...)
		s := r.Connect()
		for _, shape := range testdata.Shapes()[len(readingShapes()):] {
			want := r.Direct.Try(shape.SQL)
			r.Outside(tidy...)
			r.Same(s, rig.ExistsSQL, "app", "table_list")
			r.Same(s, rig.ExistsSQL, "app", "missing")
			r.Equal(shape.SQL, s.Try(shape.SQL), want)
			r.Same(s, rig.ExistsSQL, "app", "table_list")
			r.Same(s, rig.ExistsSQL, "app", "missing")
			r.Run(s, tidy...)
		}
	})
}
