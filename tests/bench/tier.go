package bench

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/catproxy/catproxy/tests/duckserver"
	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/testdata"
)

// quickStride says that a quick run takes one statement in so many.
const quickStride = 8

// A tierRun sends each statement of real tools on new connections, and sees which workers those get.
type tierRun struct {
	*rig
	lake  *lake
	scans *scanCounter
}

// A visit is what came of one statement on a new connection.
type visit struct {
	replies harness.Replies // with the rows sorted
	tiers   duckserver.Tiers
	scanned bool
	took    float64 // in milliseconds
	differs bool    // from the upstream's own answer
}

func sameWorkers(ctx context.Context, r *rig) error {
	l, err := realLake(ctx)
	if err != nil {
		return err
	}
	if l.Kind != harness.Duckgres || !l.ShowsTiers() {
		r.report.note("Left out: tier, which needs a real control plane, and its log in " + harness.LogEnv + ".")
		return l.Close()
	}
	t := &tierRun{rig: r, lake: l}
	if err := t.setUp(ctx); err != nil {
		return err
	}
	var shapes []shapeVisits
	for i, shape := range slices.Concat(testdata.Shapes(), testdata.ToolShapes()) {
		if r.Quick && i%quickStride != 0 {
			continue
		}
		visits, err := t.visitAll(ctx, shape)
		if err != nil {
			return fmt.Errorf("%s: %w", shape.ID, err)
		}
		shapes = append(shapes, visits)
	}
	r.record(tierResult(shapes, l.label))
	return nil
}

func (t *tierRun) setUp(ctx context.Context) (err error) {
	l := t.lake
	if t.scans, err = t.countScans(ctx, l); err != nil {
		return err
	}
	if l.writer, err = t.connect(ctx, l.Endpoint); err != nil {
		return err
	}
	l.direct = l.writer
	if err := t.createScratch(ctx, l); err != nil {
		return err
	}
	return t.createFixture(ctx, l)
}

// visitAll starts a new catproxy for each mode, so that the first visit also has the check of the login.
func (t *tierRun) visitAll(ctx context.Context, shape testdata.Shape) (shapeVisits, error) {
	directly, err := t.visit(ctx, t.lake.Endpoint, shape, nil)
	if err != nil {
		return shapeVisits{}, err
	}
	all := shapeVisits{id: shape.ID, direct: directly, through: map[tierPass]visit{}}
	for _, mode := range tierModes {
		p, err := t.startProxy(ctx, t.lake.Endpoint, "--mode", mode)
		if err != nil {
			return all, err
		}
		for _, pass := range passesIn(mode) {
			v, err := t.visit(ctx, p.Endpoint, shape, directly.replies)
			if err != nil {
				return all, err
			}
			all.through[pass] = v
			t.progress("  %s, %s: %s; directly: %s", shape.ID, pass, v, directly)
		}
		if err := p.Kill(); err != nil {
			return all, err
		}
	}
	return all, nil
}

// visit compares the replies with want, unless that is nil. It returns once the worker is free again.
func (t *tierRun) visit(
	ctx context.Context, e harness.Endpoint, shape testdata.Shape, want harness.Replies,
) (visit, error) {
	if err := t.lake.write(ctx, testdata.UndoShapes); err != nil {
		return visit{}, err
	}
	if err := t.lake.insert(ctx); err != nil {
		return visit{}, err
	}
	client, err := e.Dial(ctx)
	if err != nil {
		return visit{}, err
	}
	client.Timeout = runTimeout
	v, err := t.watch(ctx, client, shape)
	if err == nil && want != nil && shape.ID != activityShape && !v.replies.Equal(want) {
		// OIDs differ between workers and process IDs between sessions, so this session has the last word.
		shape.SQL = "/* catproxy:bypass */ " + shape.SQL
		want, err = client.Exchange(harness.ShapeMessages(shape)...)
		v.differs = !v.replies.Equal(want.Sorted())
	}
	return v, errors.Join(err, client.Terminate())
}

// watch sends a connection's first statement.
func (t *tierRun) watch(ctx context.Context, client *harness.Client, shape testdata.Shape) (v visit, err error) {
	exchange := func() error {
		began := time.Now()
		replies, err := client.Exchange(harness.ShapeMessages(shape)...)
		v.took = milliseconds(time.Since(began))
		v.replies = replies.Sorted()
		return err
	}
	v.tiers, err = t.lake.TiersDuring(func() (err error) {
		v.scanned, err = t.scans.during(ctx, exchange)
		return err
	})
	return v, err
}

func (v visit) String() string {
	text := fmt.Sprintf("%s, %s", v.tiers, millis.format(v.took))
	if v.scanned {
		text += ", scans"
	}
	if v.differs {
		text += ", another answer"
	}
	return text
}
