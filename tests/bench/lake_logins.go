package bench

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/sink"
)

const (
	lastingLogin       = "a lasting login"
	serviceLogin       = "a new service login"
	lastingLoginDirect = "a lasting login, direct"
	serviceLoginDirect = "a new service login, direct"
)

// serviceJobs compares a sink's job that mints its login with one that keeps it.
func serviceJobs(ctx context.Context, r *rig) error {
	l, err := realLake(ctx)
	if err != nil {
		return err
	}
	r.onClose(l.Close)
	if l.Kind != harness.Duckgres || !l.CanMintLogins() {
		r.report.note("Left out: logins, which needs the Kubernetes backend and " + harness.AdminURLEnv + ".")
		return nil
	}
	const drop = "DROP SCHEMA IF EXISTS " + jobsSchema + " CASCADE"
	r.onClose(func() error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), harness.Timeout)
		defer cancel()
		return l.Exec(ctx, drop)
	})
	if err := l.Exec(ctx, drop); err != nil {
		return err
	}

	jobs := []*jobSeries{
		{name: lastingLoginDirect},
		{name: serviceLoginDirect, mints: true},
		{name: lastingLogin, isProxied: true},
		{name: serviceLogin, isProxied: true, mints: true},
	}
	var contenders []*contender
	for _, j := range jobs {
		if err := j.warmUp(ctx, r, l); err != nil {
			return fmt.Errorf("%s: %w", j.name, err)
		}
		contenders = append(contenders, &contender{name: j.name, run: j.run})
	}
	err = r.compare(ctx, &comparison{
		title: "A sink's job of one short batch",
		on:    l.label,
		method: "It includes the login, but neither the minting nor the close. " +
			"Each kind of login has a catproxy of its own, which has seen one job before.",
		unit:       millis,
		contenders: contenders,
		targets: []target{
			atMost(1.1, serviceLogin, lastingLogin),
			ratio(serviceLoginDirect, lastingLoginDirect),
			ratio(serviceLogin, serviceLoginDirect),
		},
		turns: r.size(8, 2),
	})
	for _, j := range jobs {
		if j.isProxied {
			r.report.note(j.describeStatements())
		}
	}
	return err
}

// jobsSchema is the schema that the jobs write to.
const jobsSchema = scratch + "_jobs"

// A jobSeries is the jobs of one contender.
type jobSeries struct {
	name             string
	isProxied, mints bool

	lake  *lake
	proxy *proxy
	// statements counts the jobs by the number of statements that catproxy has run before their clients left.
	statements map[int]int
}

// warmUp starts the series's catproxy, if it has one, and runs a job that is not counted.
func (j *jobSeries) warmUp(ctx context.Context, r *rig, l *lake) (err error) {
	j.lake = l
	j.statements = map[int]int{}
	if j.isProxied {
		if j.proxy, err = r.startProxy(ctx, l.Endpoint); err != nil {
			return err
		}
	}
	_, err = j.run(ctx)
	clear(j.statements)
	return err
}

// run measures one job, and waits until its connection has ended.
func (j *jobSeries) run(ctx context.Context) (s sample, err error) {
	login := j.lake.Endpoint
	if j.mints {
		if login.User, login.Password, err = j.lake.MintLogin(ctx); err != nil {
			return s, err
		}
	}
	var conn *pgx.Conn
	job := timed(func(ctx context.Context) (err error) {
		if conn, err = login.Connect(ctx); err != nil {
			return err
		}
		loader := sink.Sink{Schema: jobsSchema, Table: "events", Short: true}
		return loader.Batch(ctx, conn.PgConn(), int(j.lake.batches.Add(1)))
	})
	if j.isProxied {
		login.Addr = j.proxy.Addr
		job = job.watched(j.proxy, j.count)
	}

	s, err = job(ctx)
	if conn != nil {
		err = errors.Join(err, conn.Close(ctx))
	}
	if err == nil && j.isProxied {
		_, err = j.proxy.awaitNoConnection(ctx)
	}
	return s, err
}

func (j *jobSeries) count(s *sample, a activity) {
	s.reads = a.reads()
	own := 0.0
	for series := range a.after {
		if strings.HasPrefix(series, "catproxy_own_statement_duration_seconds_count") {
			own += a.grown(series)
		}
	}
	j.statements[int(own)]++
}

func (j *jobSeries) describeStatements() string {
	var parts []string
	for _, n := range slices.Sorted(maps.Keys(j.statements)) {
		parts = append(parts, fmt.Sprintf("%d in %d of the jobs", n, j.statements[n]))
	}
	return fmt.Sprintf("catproxy's own statements for %s: %s.", j.name, strings.Join(parts, ", "))
}
