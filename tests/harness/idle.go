package harness

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/jackc/pgx/v5"
)

// AwaitIdleLake waits out the statistics scans that earlier sessions have left behind on a
// real duckgres, which would take the processor from a measurement. Each shows in the metadata
// database as an open transaction. It reports false if the lake is still busy after two
// minutes, and waits for nothing unless CatalogEnv is set.
func AwaitIdleLake(ctx context.Context) (idle bool, err error) {
	const scans = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND xact_start < now()"
	dsn := os.Getenv(CatalogEnv)
	if dsn == "" {
		return true, nil
	}
	conn, err := pgx.Connect(ctx, dsn)
	if err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, conn.Close(ctx)) }()

	for tick, giveUp := time.Tick(time.Second), time.After(2*time.Minute); ; {
		var open int
		if err := conn.QueryRow(ctx, scans).Scan(&open); err != nil || open == 0 {
			return err == nil, err
		}
		select {
		case <-tick:
		case <-giveUp:
			return false, nil
		}
	}
}
