package bench

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/sink"
	"github.com/catproxy/catproxy/tests/testdata"
)

// activityShape reads pg_stat_activity, which differs from one run to the next.
const activityShape = "nc01"

// A shapeRun sends the statements of real tools to the lake, and sees which scan.
type shapeRun struct {
	*rig
	lake  *lake
	scans *scanCounter
}

// readingShapes returns all shapes but those that write.
func readingShapes() []testdata.Shape {
	shapes := testdata.Shapes()
	return slices.Concat(shapes[:len(shapes)-2], testdata.ToolShapes())
}

func toolShapes(ctx context.Context, r *rig) error {
	if os.Getenv(harness.DuckgresEnv) == "" {
		r.report.note("Left out: shapes, since only a real duckgres has the scan that it counts.")
		return nil
	}
	l, err := r.openLake(ctx)
	if err != nil {
		return err
	}
	s := &shapeRun{rig: r, lake: l}
	if s.scans, err = r.countScans(ctx, l); err != nil {
		return err
	}
	if err := r.createFixture(ctx, l); err != nil {
		return err
	}
	if err := l.settle(ctx); err != nil {
		return err
	}
	scans := testdata.Scans()
	if r.RecordScans != "" {
		if scans, err = s.recordScans(ctx); err != nil {
			return err
		}
	}
	return s.measure(ctx, scans)
}

// createFixture uses a fixture that is there already. Otherwise it makes one until the
// rig closes, unless that would replace other tables.
func (r *rig) createFixture(ctx context.Context, l *lake) error {
	const taken = "SELECT DISTINCT table_name FROM information_schema.columns " +
		"WHERE table_schema = 'app' OR (table_schema = 'public' AND table_name = 'events') ORDER BY 1"
	rows, err := sink.Query(ctx, l.direct, taken)
	if err != nil {
		return err
	}
	switch names := slices.Concat(rows...); {
	case slices.Equal(names, []string{"MixedCase", "events", "order_view", "orders"}):
		return nil
	case len(names) > 0:
		return fmt.Errorf("the fixture needs the schema app and public.events to itself, but the lake has %s there", strings.Join(names, ", "))
	}
	// In a DROP, duckgres does not take public for main.
	r.tidyUp(ctx, l, "DROP SCHEMA IF EXISTS app CASCADE", "DROP TABLE IF EXISTS main.events")
	r.progress("creating the fixture")
	if err := l.direct.Exec(ctx, testdata.Fixture).Close(); err != nil {
		return fmt.Errorf("create the fixture: %w", err)
	}
	return nil
}

func (s *shapeRun) recordScans(ctx context.Context) (scans []testdata.Scan, err error) {
	s.progress("finding which statements scan directly")
	var lines bytes.Buffer
	for _, shape := range readingShapes() {
		o, err := s.try(ctx, attempt{conn: s.lake.direct, shape: shape})
		if err != nil {
			return nil, err
		}
		if !o.scanned {
			continue
		}
		s.progress("  %s scans", shape.ID)
		scans = append(scans, testdata.Scan{ID: shape.ID, Fails: o.sqlState != ""})
		if err := json.NewEncoder(&lines).Encode(scans[len(scans)-1]); err != nil {
			return nil, err
		}
	}
	if len(scans) == 0 {
		return nil, errors.New("no statement was seen to scan directly, so there is nothing to record")
	}
	return scans, os.WriteFile(s.RecordScans, lines.Bytes(), 0o644)
}

// measure puts a direct scan before and after the others, which also shows that scans are seen.
func (s *shapeRun) measure(ctx context.Context, scans []testdata.Scan) error {
	tally := newShapeTally()
	if err := s.timeDirectScan(ctx, tally); err != nil {
		return err
	}
	f := s.lake.fronts[0]
	s.progress("%d statements that scan directly, in %d ways each", len(scans), len(tally.passes))
	for _, shape := range readingShapes() {
		i := slices.IndexFunc(scans, func(scan testdata.Scan) bool { return scan.ID == shape.ID })
		if i < 0 && !s.Verify {
			continue
		}
		if err := f.flush(ctx); err != nil {
			return err
		}
		for _, p := range tally.passes {
			o, err := s.try(ctx, attempt{conn: f.conn, shape: shape, afterOwnDDL: p.afterOwnDDL, verify: s.Verify && shape.ID != activityShape})
			if err != nil {
				return err
			}
			if o.differs || i >= 0 && scans[i].Fails != (o.sqlState != "") {
				p.wrong = append(p.wrong, shape.ID)
			}
			if i >= 0 {
				p.add(shape.ID, o)
			}
			if o.scanned {
				s.progress("  %s scans %s: %s", shape.ID, p.name, millis.format(o.took))
			}
		}
	}
	if err := s.timeDirectScan(ctx, tally); err != nil {
		return err
	}
	res := tally.result(s.lake.label)
	if s.Verify {
		res.Notes = append(res.Notes, fmt.Sprintf("The answers to all %d statements but %s were compared with those of catproxy:bypass, "+
			"in any order of rows.", len(readingShapes()), activityShape))
	}
	s.record(res)
	return nil
}

func (s *shapeRun) timeDirectScan(ctx context.Context, tally *shapeTally) error {
	if s.SkipSlow && len(tally.direct.values) > 0 {
		return nil
	}
	check := testdata.Shape{ID: "the existence check", SQL: sink.ExistsSQL, Params: nameOf(0)}
	o, err := s.try(ctx, attempt{conn: s.lake.direct, shape: check})
	if err == nil && !o.scanned {
		err = fmt.Errorf("no scan was seen for a direct existence check: either this DuckLake has none, or %s is not its metadata", harness.CatalogEnv)
	}
	tally.direct.add(sample{value: o.took})
	return err
}
