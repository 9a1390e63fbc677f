package bench

import (
	"context"
	"path/filepath"
	"strconv"

	"github.com/catproxy/catproxy/tests/harness"
)

// maxClients leaves room in the configurations of PostgreSQL and PgBouncer.
const maxClients = 256

// The upstreams.
const (
	postgreSQL   = "PostgreSQL"
	standalone   = "standalone duckgres"
	controlPlane = "control-plane duckgres"
	testServer   = "the DuckDB test server"
)

// The contenders that several workloads have.
const (
	direct    = "direct"
	byteCopy  = "bare Go byte copy"
	pgBouncer = "PgBouncer"
	catproxy  = "catproxy"
)

// A cluster is the PostgreSQL server, without TLS or passwords.
type cluster struct {
	*harness.Postgres
	catalogs map[int]harness.Endpoint // databases, by their number of tables
}

func (r *rig) postgres(ctx context.Context) (*cluster, error) {
	return r.cluster.get(func() (*cluster, error) {
		r.progress("starting PostgreSQL")
		server, err := harness.StartPostgres(ctx, harness.PostgresOptions{Settings: map[string]string{
			"max_connections": "1400", "shared_buffers": "256MB", "synchronous_commit": "off",
			// Background work would fall on whichever contender is running.
			"autovacuum": "off", "max_wal_size": "4GB", "checkpoint_timeout": "1h",
		}})
		if err != nil {
			return nil, err
		}
		r.onClose(server.Close)
		bin, err := harness.PostgresBin()
		r.recordVersion(ctx, "PostgreSQL", filepath.Join(bin, "postgres"))
		return &cluster{Postgres: server, catalogs: map[int]harness.Endpoint{}}, err
	})
}

// catalog returns a database of so many tables.
func (r *rig) catalog(ctx context.Context, tables int) (e harness.Endpoint, err error) {
	c, err := r.postgres(ctx)
	if err != nil {
		return e, err
	}
	if e, ok := c.catalogs[tables]; ok {
		return e, nil
	}
	database, err := c.CreateDatabase(ctx)
	if err != nil {
		return e, err
	}
	if err := r.fill(ctx, database.Endpoint, tables); err != nil {
		return e, err
	}
	c.catalogs[tables] = database.Endpoint
	return database.Endpoint, database.Exec(ctx, "ANALYZE pg_class, pg_attribute, pg_namespace, pg_type")
}

func (r *rig) fill(ctx context.Context, e harness.Endpoint, tables int) error {
	r.progress("creating %s tables", count(tables))
	return harness.Fill(ctx, e, tables, func(done int) {
		if done%5000 == 0 {
			r.progress("  %s", count(done))
		}
	})
}

// initPgbench creates pgbench's own tables.
func initPgbench(ctx context.Context, e harness.Endpoint, scale int) error {
	cmd, err := pgbenchCommand(ctx, e, "--initialize", "--quiet", "--scale", strconv.Itoa(scale))
	if err == nil {
		_, err = output(cmd)
	}
	return err
}

// A route is one way to reach a database.
type route struct {
	name string
	harness.Endpoint
}

// relays returns each route to a database with pgbench's tables, the direct one first.
func (r *rig) relays(ctx context.Context) ([]route, error) {
	return r.routes.get(func() ([]route, error) {
		c, err := r.postgres(ctx)
		if err != nil {
			return nil, err
		}
		if err := initPgbench(ctx, c.Endpoint, r.size(10, 1)); err != nil {
			return nil, err
		}
		bare, err := r.startByteCopy(ctx, c.Endpoint)
		if err != nil {
			return nil, err
		}
		routes := []route{{direct, c.Endpoint}, {byteCopy, bare}}
		if bouncer, err := r.startPgBouncer(ctx, c.Endpoint); err == nil {
			routes = append(routes, route{pgBouncer, bouncer})
		} else if !r.leftOut(err) {
			return nil, err
		}
		p, err := r.startProxy(ctx, c.Endpoint)
		if err != nil {
			return nil, err
		}
		return append(routes, route{catproxy, p.Endpoint}), nil
	})
}

// overEach returns a contender for each route.
func overEach(routes []route, run func(harness.Endpoint) runner) []*contender {
	var contenders []*contender
	for _, route := range routes {
		contenders = append(contenders, &contender{name: route.name, run: run(route.Endpoint)})
	}
	return contenders
}
