package bench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/catproxy/catproxy/tests/duckserver"
	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/sink"
)

const (
	// scratch is the schema that the benchmarks write to, and drop. Only the shapes' fixture lies outside it.
	scratch = "catproxy_bench"
	meta    = "__ducklake_metadata_ducklake.public."

	withCatalog = "catproxy --catalog-dsn"
	baseline    = "baseline"
)

// A lake is a real duckgres or the test server. Its connections stay open until
// the end: duckgres takes seconds to open one on a large lake, and follows each
// close with a statistics scan, which would slow down whatever is measured next.
type lake struct {
	*harness.Upstream
	label   string       // for titles
	tables  int          // in the whole lake, before the benchmarks' own
	file    string       // the sink's input
	batches atomic.Int64 // begun so far
	pinged  time.Time

	direct *pgconn.PgConn

	// The writer is also used in the background.
	writing sync.Mutex
	writer  *pgconn.PgConn
	changes int // statements of changeOtherTable so far

	// fronts has a plain catproxy, then the baseline and one with --catalog-dsn if those can be had.
	fronts []*front
}

// A front is a catproxy and a connection through it.
type front struct {
	*proxy
	name string
	conn *pgconn.PgConn
}

// lake returns the lake, at rest.
func (r *rig) lake(ctx context.Context) (*lake, error) {
	l, err := r.openLake(ctx)
	if err != nil {
		return nil, err
	}
	return l, l.settle(ctx)
}

func (r *rig) openLake(ctx context.Context) (*lake, error) {
	return r.duckLake.get(func() (l *lake, err error) {
		if os.Getenv(harness.DuckgresEnv) != "" {
			l, err = realLake(ctx)
		} else {
			l, err = r.testLake(ctx)
		}
		if err != nil {
			return nil, err
		}
		r.progress("connecting to %s", l.label)
		if l.direct, err = r.connect(ctx, l.Endpoint); err != nil {
			return nil, err
		}
		if l.writer, err = r.connect(ctx, l.Endpoint); err != nil {
			return nil, err
		}
		if err := r.describeLake(ctx, l); err != nil {
			return nil, err
		}
		if err := r.createScratch(ctx, l); err != nil {
			return nil, err
		}
		if err := l.createSinkTables(ctx); err != nil {
			return nil, err
		}
		if err := r.addFront(ctx, l, catproxy); err != nil {
			return nil, err
		}
		if r.Baseline != "" {
			if err := r.addFront(ctx, l, baseline); err != nil {
				return nil, err
			}
		}
		if l.CatalogDSN == "" {
			r.report.note("Left out: --catalog-dsn, which needs " + harness.CatalogEnv + ".")
			return l, nil
		}
		return l, r.addWatchingFront(ctx, l)
	})
}

func realLake(ctx context.Context) (*lake, error) {
	upstream, err := harness.StartDuck(ctx)
	if err != nil {
		return nil, err
	}
	label := standalone
	if upstream.ControlPlane {
		label = controlPlane
	}
	return &lake{Upstream: upstream, label: label, file: "/tmp/catproxy-bench.parquet"}, nil
}

func (r *rig) testLake(ctx context.Context) (*lake, error) {
	r.report.note("The DuckDB test server stands in for duckgres. It lacks DuckLake's statistics scan, so its figures " +
		"show neither the cost that catproxy removes nor whether duckgres's targets are met. Set " + harness.DuckgresEnv + " for those.")
	dir, err := r.tempDir()
	if err != nil {
		return nil, err
	}
	server, err := r.postgres(ctx)
	if err != nil {
		return nil, err
	}
	mirror, err := server.CreateDatabase(ctx)
	if err != nil {
		return nil, err
	}
	upstream, err := harness.StartTestServer(ctx, duckserver.Config{MirrorDSN: mirror.DSN()})
	if err != nil {
		return nil, err
	}
	r.onClose(upstream.Close)
	l := &lake{Upstream: upstream, label: testServer, file: filepath.Join(dir, "sink.parquet")}
	return l, r.fill(ctx, l.Endpoint, r.tables())
}

// describeLake records the lake's size, and refuses one that has not been filled.
func (r *rig) describeLake(ctx context.Context, l *lake) error {
	if err := askAbout(ctx, l.direct, sink.ColumnsSQL, r.tables()-1); err != nil {
		return fmt.Errorf("%w; to fill an empty lake: go run ./tests/cmd/fill", err)
	}
	rows, err := sink.Query(ctx, l.direct, "SELECT (SELECT library_version FROM pragma_version()), "+
		"(SELECT count(*) FROM "+meta+"ducklake_table WHERE end_snapshot IS NULL), (SELECT count(*) FROM "+meta+"ducklake_snapshot)")
	if err != nil {
		return err
	}
	r.report.fact("Lake", fmt.Sprintf("%s on DuckDB %s, with %s tables and %s snapshots", l.label, rows[0][0], rows[0][1], rows[0][2]))
	l.tables, err = strconv.Atoi(rows[0][1])
	return err
}

func (r *rig) createScratch(ctx context.Context, l *lake) error {
	const drop = "DROP SCHEMA IF EXISTS " + scratch + " CASCADE"
	r.tidyUp(ctx, l, drop)
	r.progress("creating the schema %s", scratch)
	return execute(ctx, l.writer, drop, "BEGIN", "CREATE SCHEMA "+scratch, "CREATE TABLE "+scratch+".written (n bigint)", "COMMIT")
}

func (l *lake) createSinkTables(ctx context.Context) error {
	if err := sink.WriteFile(ctx, l.writer, l.file); err != nil {
		return err
	}
	return l.batch(ctx, l.writer, sink.OwnProbe)
}

// tidyUp runs statements on the lake when the rig closes.
func (r *rig) tidyUp(ctx context.Context, l *lake, statements ...string) {
	r.onClose(func() error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), harness.Timeout)
		defer cancel()
		if l.writer.IsClosed() { // by an interrupt
			return l.Exec(ctx, statements...)
		}
		return l.write(ctx, statements...)
	})
}

// keepAlive pings the connections now and then, since a control plane closes one
// that has been idle for a minute.
func (l *lake) keepAlive(ctx context.Context) error {
	if !l.ControlPlane || time.Since(l.pinged) < 10*time.Second {
		return nil
	}
	l.pinged = time.Now()
	conns := []*pgconn.PgConn{l.direct}
	for _, f := range l.fronts {
		conns = append(conns, f.conn)
	}
	if l.writing.TryLock() { // Else it is not idle.
		defer l.writing.Unlock()
		conns = append(conns, l.writer)
	}
	for _, conn := range conns {
		if err := conn.Ping(ctx); err != nil {
			return fmt.Errorf("keep a connection to the lake open: %w", err)
		}
	}
	return nil
}

func (r *rig) addFront(ctx context.Context, l *lake, name string, flags ...string) error {
	path, err := harness.Binary(ctx)
	if err != nil {
		return err
	}
	if name == baseline {
		path = r.Baseline
	}
	p, err := r.startBinary(ctx, path, l.Endpoint, flags...)
	if err != nil {
		return err
	}
	conn, err := r.connect(ctx, p.Endpoint)
	if err == nil {
		l.fronts = append(l.fronts, &front{proxy: p, name: name, conn: conn})
	}
	return err
}

// addWatchingFront commits until catproxy trusts --catalog-dsn, which it does
// only after seeing a new snapshot both there and upstream.
func (r *rig) addWatchingFront(ctx context.Context, l *lake) error {
	if err := r.addFront(ctx, l, withCatalog, "--catalog-dsn", l.CatalogDSN); err != nil {
		return err
	}
	f := l.fronts[len(l.fronts)-1]
	for range 20 {
		if err := l.batch(ctx, f.conn, sink.Plain); err != nil {
			return err
		}
		if strings.Contains(f.Log(), "now supplies its generation") {
			return nil
		}
	}
	return fmt.Errorf("catproxy did not take up --catalog-dsn:\n%s", f.Log())
}

func (l *lake) batch(ctx context.Context, conn *pgconn.PgConn, variant sink.Variant) error {
	return l.load(ctx, conn, sink.Sink{File: l.file, Variant: variant})
}

func (l *lake) load(ctx context.Context, conn *pgconn.PgConn, s sink.Sink) error {
	s.Schema, s.Table = scratch, "events"
	return s.Batch(ctx, conn, int(l.batches.Add(1)))
}

// loadCatalog has the connection pay for any DDL since its last statement.
func loadCatalog(ctx context.Context, conn *pgconn.PgConn) error {
	return execute(ctx, conn, "SELECT 1 FROM "+strings.Join(nameOf(0), ".")+" LIMIT 0")
}

// settle has every connection load the catalog, so that an earlier workload's DDL
// does not fall on the first turn of the next.
func (l *lake) settle(ctx context.Context) error {
	err := loadCatalog(ctx, l.direct)
	for _, f := range l.fronts {
		err = errors.Join(err, loadCatalog(ctx, f.conn))
	}
	return errors.Join(err, l.insert(ctx))
}
