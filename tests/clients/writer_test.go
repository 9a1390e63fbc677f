//go:build clients

package clients

import (
	"cmp"
	"context"
	"testing"
	"time"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

// newWrittenTable creates a table for a writer, and returns its name.
func newWrittenTable(t testing.TB, u *harness.Upstream) string {
	table := harness.NewSchema(t, u) + ".written"
	rig.Must(t, u.Exec(t.Context(), "CREATE TABLE "+table+" (n bigint)"))
	return table
}

// besideWriter returns a job that does the same as run while a writer inserts into a table.
func besideWriter(u *harness.Upstream, table string, run job) job {
	return func(t testing.TB, on target) string {
		watch, err := harness.StartStopwatch(t.Context(), on.Endpoint)
		rig.Must(t, err)
		defer func() { rig.Must(t, watch.Close()) }()
		defer startWriter(t, u, table, watch)()
		return run(t, on.at(watch.Endpoint))
	}
}

const writeEvery = 500 * time.Millisecond

// startWriter inserts into a table now, and then until stop is called. It skips
// its turn if the tool has had no reply since the last one, or a slow commit of
// the tool's could lose every race against it.
func startWriter(t testing.TB, u *harness.Upstream, table string, watch *harness.Stopwatch) (stop func()) {
	conn, err := u.Connect(t.Context())
	rig.Must(t, err)
	// This many rows make a data file, and any new data file discards all tables' statistics.
	insert := func() error {
		return conn.PgConn().Exec(t.Context(), "INSERT INTO "+table+" SELECT * FROM generate_series(1, 1000)").Close()
	}
	rig.Must(t, insert())

	stopped, failed := make(chan struct{}), make(chan error, 1)
	go func() {
		defer close(failed)
		for tick, seen := time.Tick(writeEvery), 0; ; {
			select {
			case <-stopped:
				return
			case <-tick:
			}
			if replies := len(watch.Waits()); replies > seen {
				seen = replies
				if err := insert(); err != nil {
					failed <- err
					return
				}
			}
		}
	}()
	return func() {
		close(stopped)
		if err := cmp.Or(<-failed, conn.Close(context.Background())); err != nil {
			t.Errorf("the writer: %v", err)
		}
	}
}
