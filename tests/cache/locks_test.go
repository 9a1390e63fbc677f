package cache

import (
	"context"
	"fmt"
	"testing"

	"github.com/jackc/pgproto3/v2"
	"github.com/jackc/pgx/v5"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

// newRealLake skips the test unless there is a real duckgres, whose metadata database can be reached.
func newRealLake(t *testing.T, flags ...string) *rig.Rig {
	up := harness.NewDuck(t)
	if up.Kind != harness.Duckgres || up.CatalogDSN == "" {
		t.Skip("only a real duckgres reads its metadata from PostgreSQL")
	}
	return rig.New(t, up, flags...)
}

func dialMetadata(r *rig.Rig) *pgx.Conn {
	r.T.Helper()
	conn, err := pgx.Connect(r.T.Context(), r.Upstream.CatalogDSN)
	r.Must(err)
	return conn
}

// inMetadata runs SQL in a real lake's metadata database.
func inMetadata(r *rig.Rig, sql string) {
	r.T.Helper()
	conn := dialMetadata(r)
	r.Must(conn.PgConn().Exec(r.T.Context(), sql).Close())
	r.Must(conn.Close(r.T.Context()))
}

// whileLocked locks a metadata table, calls start, waits until a query is waiting for the lock,
// and calls meanwhile before it unlocks.
func whileLocked(r *rig.Rig, table string, start, meanwhile func()) {
	r.T.Helper()
	ctx, locker := context.WithoutCancel(r.T.Context()), dialMetadata(r)
	defer func() { r.Must(locker.Close(ctx)) }()
	r.Must(locker.PgConn().Exec(ctx, "BEGIN; LOCK "+table).Close())
	start()
	r.Eventually("a query waits for the lock", func() (waits bool) {
		r.Must(locker.QueryRow(ctx, "SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted AND relation = $1::text::regclass)", table).Scan(&waits))
		return waits
	})
	meanwhile()
}

func TestCancelWhileTheAbilityCheckWaitsDoesNotFailTheBegin(t *testing.T) {
	r := newRealLake(t)
	s := r.Dial(t)
	whileLocked(r, "ducklake_snapshot",
		func() {
			r.Must(s.Send(harness.Query("BEGIN"), harness.Query(r.Expand("INSERT INTO @.orders VALUES (1, 'a')"))))
		},
		func() { r.Must(s.Cancel(t.Context())) })
	replies, err := s.ReceiveUntil(2, 'Z')
	if r.Must(err); len(replies.Tags()) == 0 || replies.Tags()[0] != "BEGIN" {
		t.Errorf("the client got:\n%s", replies)
	}
	r.Run(s, "ROLLBACK")
	wantRows(r, "after ROLLBACK", r.Try(r.Direct, "SELECT id FROM @.orders"), "[]")
}

func TestCancelWhileTheGenerationCheckWaitsFailsTheRead(t *testing.T) {
	r := newRealLake(t, "--max-staleness", "0")
	for _, w := range []way{simple, extended} {
		s := r.Connect()
		read := w.messages(rig.ExistsSQL, []string{r.Schema, "orders"})
		r.Must(s.Do(read...).Err())
		whileLocked(r, "ducklake_snapshot", func() { r.Must(s.Send(read...)) }, func() { r.Must(s.Cancel(t.Context())) })
		replies, err := s.ReceiveUntil(1, 'Z')
		if r.Must(err); replies.Code() != canceled || replies.Status() != 'I' {
			t.Errorf("%s: the client got:\n%s", w.name, replies)
		}
	}
}

func TestCancelOfAHitsGenerationCheckFailsTheRead(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewDuck(t), "--max-staleness", "0")
	s := r.Connect()
	r.WantExists(s, "orders", true)
	hold := r.Tap.HoldReply(rig.GenerationRead)
	finish := r.Start(s, rig.ExistsSQL, "@", "orders")
	r.Await(hold)
	r.Must(s.Cancel(t.Context()))
	hold.Release()
	if replies := finish(); replies.Code() != canceled {
		t.Errorf("the client got:\n%s", replies)
	}
}

func TestCanceledMetadataQueryTurnsNothingOff(t *testing.T) {
	r := newRealLake(t)
	r.CreateTables(walkTables)
	const cancelWaiters = "SELECT pg_cancel_backend(pid) FROM pg_locks WHERE NOT granted"
	s := r.Dial(t)
	var finish func() harness.Replies
	whileLocked(r, "ducklake_snapshot", func() { finish = r.Start(s, rig.ExistsSQL, "@", "t0") }, func() { inMetadata(r, cancelWaiters) })
	wantRows(r, "the read whose ability check failed", finish(), "[[1]]")
	r.Flush()
	for i := range 3 {
		r.WantExists(s, fmt.Sprint("t", i), true)
	}
	whileLocked(r, "ducklake_table", func() { finish = r.Start(s, rig.ExistsSQL, "@", "t3") }, func() { inMetadata(r, cancelWaiters) })
	wantRows(r, "the read whose listing failed", finish(), "[[1]]")

	r.Flush()
	r.Tap.Reset()
	walk(r, s, extended, rig.ExistsSQL)
	r.WantSent(1, "listings afterwards", rig.Listing)
	r.WantSent(0, "scans afterwards", rig.Scan)
}

func TestConnectionWithASuspendedPortalHoldsUpNobody(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewDuck(t))
	hanging, other := r.Connect(), r.Connect()
	r.WantColumns(other, "absent", "")
	hanging.Do(&pgproto3.Parse{Query: "SELECT * FROM range(3)"}, &pgproto3.Bind{DestinationPortal: "p"},
		&pgproto3.Execute{Portal: "p", MaxRows: 1}, &pgproto3.Sync{})
	hold := r.Tap.HoldStatement(rig.ColumnRead) // Standalone duckgres would hang by itself.
	defer hold.Cut()
	r.Start(hanging, rig.ColumnsSQL, "@", "orders")
	r.Await(hold)
	other.Timeout /= 4 // That is less than a wait for another connection's read.
	r.WantColumns(other, "orders", "id note")
}
