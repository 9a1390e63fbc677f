package bench

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/catproxy/catproxy/tests/harness"
)

// awaitQuiet waits out the statistics scans that an earlier run has left behind.
// Each shows in the metadata database as an open transaction.
func (r *rig) awaitQuiet(ctx context.Context, l *lake) (err error) {
	const scans = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND xact_start < now()"
	if l.Kind != harness.Duckgres || l.CatalogDSN == "" {
		return nil
	}
	conn, err := pgx.Connect(ctx, l.CatalogDSN)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, conn.Close(ctx)) }()

	r.progress("waiting for the lake to be idle")
	for tick, giveUp := time.Tick(time.Second), time.After(2*time.Minute); ; {
		var open int
		if err := conn.QueryRow(ctx, scans).Scan(&open); err != nil || open == 0 {
			return err
		}
		select {
		case <-tick:
		case <-giveUp:
			r.report.note("Something else was using the lake when its workloads began.")
			return nil
		}
	}
}
