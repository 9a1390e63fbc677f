package relay_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/loginguard"
	"github.com/catproxy/catproxy/snapshotcache"
	"github.com/catproxy/catproxy/tests/duckserver"
	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

func newWatcher(t *testing.T, dsn, schema string) *ducklake.Watcher {
	t.Helper()
	w, err := ducklake.NewWatcher(dsn, schema, loginguard.New(time.Now), slog.New(slog.DiscardHandler))
	rig.Must(t, err)
	t.Cleanup(w.Close)
	return w
}

// addSnapshots gives a schema the snapshots 1 to n, each with ten times its ID as its version.
func addSnapshots(t *testing.T, e harness.Endpoint, schema string, n int) {
	t.Helper()
	rig.Must(t, e.Exec(t.Context(), "CREATE SCHEMA IF NOT EXISTS "+schema, fmt.Sprintf("CREATE TABLE %s.ducklake_snapshot AS "+
		"SELECT i AS snapshot_id, to_timestamp(i) AS snapshot_time, 10 * i AS schema_version FROM generate_series(1, %d) AS i", schema, n)))
}

func TestWatcherFindsItsSchema(t *testing.T) {
	rig.Parallel(t)
	db := harness.NewPostgres(t)
	wantFault := func(e harness.Endpoint, text string) {
		t.Helper()
		if err := newWatcher(t, e.DSN(), "").Check(t.Context()); err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("got %v, want an error with %q", err, text)
		}
	}
	want := func(e harness.Endpoint, flag, schema string, newest int64) {
		t.Helper()
		w := newWatcher(t, e.DSN(), flag)
		rig.Must(t, w.Check(t.Context()))
		if u := w.Uptime(); u.Schema != schema || u.First != newest {
			t.Errorf("got snapshot %d of %q, want %d of %q", u.First, u.Schema, newest, schema)
		}
	}
	wantFault(db.Endpoint, "no table ducklake_snapshot")
	addSnapshots(t, db.Endpoint, `"a ""lake"""`, 1)
	want(db.Endpoint, "", `a "lake"`, 1)
	addSnapshots(t, db.Endpoint, "other", 2)
	wantFault(db.Endpoint, `["a \"lake\"" "other"] holds a lake: choose one with --catalog-schema`)
	addSnapshots(t, db.Endpoint, "public", 3)
	want(db.Endpoint, "", "public", 3)
	want(db.Endpoint, "other", "other", 2)

	reader := db.As(rig.SchemaName(), "")
	rig.Must(t, db.Exec(t.Context(), "CREATE USER "+reader.User, "GRANT SELECT ON other.ducklake_snapshot TO "+reader.User))
	wantFault(reader, "no table ducklake_snapshot")
	rig.Must(t, db.Exec(t.Context(), "GRANT USAGE ON SCHEMA other TO "+reader.User))
	want(reader, "", "other", 2)
}

func TestWatcherThroughPgBouncer(t *testing.T) {
	rig.Parallel(t)
	for mode, settings := range map[string]string{
		"session": "",
		// Nothing that a transaction leaves on a server connection is there for the next.
		"transaction": "server_reset_query = DISCARD ALL\nserver_reset_query_always = 1",
	} {
		t.Run(mode, func(t *testing.T) {
			db := harness.NewPostgres(t)
			addSnapshots(t, db.Endpoint, "meta", 5)
			config := fmt.Sprintf("[databases]\n* = host=127.0.0.1 port=6543 user=%s\n[pgbouncer]\n"+
				"listen_addr = 127.0.0.1\nlisten_port = 6432\nunix_socket_dir =\nauth_type = any\npool_mode = %s\n%s\n", db.User, mode, settings)
			w := newWatcher(t, newPgBouncer(t, db.Endpoint, config).DSN(), "")
			rig.Must(t, w.Check(t.Context()))
			began := w.Uptime()
			for range 5 { // each Check adds a connection if the reads before it had to wait
				var readers sync.WaitGroup
				for range 8 {
					readers.Go(func() {
						first, last, err := w.History(2, math.MaxInt64)
						if err != nil || first != (snapshotcache.Snapshot{ID: 2, SchemaVersion: 20, Time: 2e6}) || last.ID != 5 {
							t.Errorf("got %v to %v, and error %v", first, last, err)
						}
					})
				}
				readers.Wait()
				rig.Must(t, w.Check(t.Context()))
			}
			if _, _, err := w.History(6, 7); !errors.Is(err, snapshotcache.ErrNoSnapshot) || w.Uptime() != began {
				t.Errorf("an empty range gave error %v", err)
			}
		})
	}
}

func TestWatcherWithAWrongPasswordCostsOneOfTheClientsFailures(t *testing.T) {
	rig.Parallel(t)
	u := harness.NewControlPlane(t, duckserver.Config{})
	proxy := rig.NewProxy(t, u.Endpoint, "--catalog-dsn", u.As("root", "wrong").DSN())
	_, err := proxy.WaitForLog(t.Context(), "rejected the password of --catalog-dsn")
	rig.Must(t, err)
	for i := range 10 {
		_, err := proxy.As(fmt.Sprint("user", i), "wrong").Dial(t.Context())
		wantError(t, err, "28P01")
	}
	if logins := u.Server.Logins(); len(logins) != 3 { // all that one host gets
		t.Errorf("the upstream saw %v", logins)
	}
}

// The watcher's statement runs out of time, at which pgconn sends a cancel request by itself.
func TestWatcherCancelsBeforeTLS(t *testing.T) {
	rig.Parallel(t)
	s := newScripted(t)
	w := newWatcher(t, s.DSN(), "public")
	ctx, cancel := context.WithCancel(t.Context())
	var checking sync.WaitGroup
	defer checking.Wait()
	defer cancel()
	checking.Go(func() { _ = w.Check(ctx) })
	p := s.next()
	p.askPassword()
	p.greet(postgresVersion, 7)
	p.ready()
	_, err := p.Read(make([]byte, 1))
	rig.Must(t, err)
	cancel()
	s.nextCancel(7, false)
}

func TestSIGTERMDoesNotWaitForASilentMetadataDatabase(t *testing.T) {
	rig.Parallel(t)
	db := harness.NewPostgres(t)
	addSnapshots(t, db.Endpoint, "public", 1)
	tap := harness.NewTap(t, db.Endpoint)
	proxy := rig.NewProxy(t, db.Endpoint, "--catalog-dsn", tap.DSN(), "--shutdown-timeout", "3s")
	_, err := proxy.WaitForLog(t.Context(), "metadata database is up")
	rig.Must(t, err)
	rig.Await(t, tap.HoldStatement(harness.Containing("")))

	rig.Must(t, proxy.Signal(syscall.SIGTERM))
	select {
	case <-proxy.Exited():
		wantCleanExit(t, proxy)
	case <-time.After(10 * time.Second): // pgconn would hold on for 15
		t.Error("catproxy waits for the metadata database")
	}
}
