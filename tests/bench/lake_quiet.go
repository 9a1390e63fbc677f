package bench

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/catproxy/catproxy/tests/harness"
)

// awaitQuiet waits out the statistics scans that an earlier run has left behind,
// which would take the processor from any workload. Each shows in the metadata
// database as an open transaction.
func (r *rig) awaitQuiet(ctx context.Context) (err error) {
	const scans = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND xact_start < now()"
	dsn := os.Getenv(harness.CatalogEnv)
	if dsn == "" {
		return nil
	}
	conn, err := pgx.Connect(ctx, dsn)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, conn.Close(ctx)) }()

	r.progress("waiting for the lake to be idle (at most 2 minutes)")
	for tick, giveUp := time.Tick(time.Second), time.After(2*time.Minute); ; {
		var open int
		if err := conn.QueryRow(ctx, scans).Scan(&open); err != nil || open == 0 {
			return err
		}
		select {
		case <-tick:
		case <-giveUp:
			r.report.note("Something else was using the lake when the run began.")
			return nil
		}
	}
}
