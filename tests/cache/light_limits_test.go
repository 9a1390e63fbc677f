package cache

import (
	"context"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/catproxy/catproxy/tests/duckserver"
	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

// lightMacro matches the statement that puts the light source in place.
var lightMacro = harness.Containing("temp macro duckdb_tables")

// readEveryKind makes one read of each kind that the light source serves, and expects true answers.
func readEveryKind(r *rig.Rig, s *harness.Session) {
	r.T.Helper()
	for _, read := range [][]string{
		{rig.ExistsSQL, "@", "orders"}, {rig.ExistsSQL, "@", "absent"}, {oidSQL, "@", "orders"}, {commentsSQL, "@"}, {rowCountsSQL, "@"},
		{"select table_name from information_schema.tables where table_schema = $1", "@"},
	} {
		wantAsBypassed(r, read[0], r.Try(s, read[0], read[1:]...), r.Try(s, bypass+read[0], read[1:]...))
	}
}

func TestFlagTurnsTheLightSourceOff(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewDuck(t), "--light-source=false")
	s := r.Dial(t)
	for _, sql := range []string{"SELECT 1", "BEGIN", "CREATE TABLE @.t (i int)"} {
		r.Run(s, sql)
		readEveryKind(r, s)
	}
	r.WantSent(0, "macros", lightMacro)
}

func TestWithoutTheLightSourceAReaderStaysOnItsExploratoryWorker(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewTestServer(t, duckserver.Config{ControlPlane: true, LazyWorkers: true}), "--light-source=false")
	before := r.Upstream.Server.WorkersAcquired()
	readEveryKind(r, r.Dial(t))
	if got := r.Upstream.Server.WorkersAcquired() - before; got != 1 {
		t.Errorf("the session was given %d workers, want 1", got)
	}
}

func TestBuiltInWithAnUnexpectedColumnIsLeftAlone(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewTestServer(t, duckserver.Config{ExtraColumn: true}))
	s := r.Dial(t)
	for _, sql := range []string{"SELECT 1", "BEGIN", "CREATE TABLE @.t (i int)"} {
		r.Run(s, sql)
		readEveryKind(r, s)
	}
	r.WantSent(0, "macros", lightMacro)
}

func TestScopedLoginNeedsNoScanForExistenceAndListings(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewTestServer(t, duckserver.Config{Users: scopedUsers}))
	r.Outside("CREATE SCHEMA mine", "CREATE TABLE mine.t (i int)", "CREATE VIEW mine.v AS SELECT * FROM mine.t", "CREATE TABLE mine.duckdbx (i int)",
		"CREATE TABLE mine.gone (i int)", "CREATE VIEW mine.broken AS SELECT * FROM mine.gone", "DROP TABLE mine.gone")
	s := harness.NewSession(t, r.Proxy.As("scoped", "secret"))
	for _, sql := range []string{"SELECT 1", "BEGIN", "CREATE TABLE mine.made (i int)", "DROP VIEW mine.v", "COMMIT"} {
		r.Flush()
		r.Run(s, sql)
		for _, name := range []string{"t", "T", "v", "broken", "made", "duckdbx"} {
			wantLight(r, s, rig.ExistsSQL, "mine", name)
		}
		wantRows(r, "another project's table", wantLight(r, s, rig.ExistsSQL, "@", "orders"), "[]")
		wantLight(r, s, "select table_name, table_type from information_schema.tables where table_schema = $1", "mine")
		wantLight(r, s, "select * from information_schema.tables")
		wantLight(r, s, "select tablename from pg_tables where schemaname = $1", "mine")
	}
}

func TestTransactionNeverReadsTheMetadataTables(t *testing.T) {
	rig.Parallel(t)
	for _, staleness := range []string{"0", "1h"} {
		up := harness.NewDuck(t)
		if up.Server == nil {
			t.Skip("TestTransactionOutlivesTheMetadataDatabasesIdleTimeout is for a real duckgres")
		}
		r := rig.New(t, up, "--max-staleness", staleness)
		for _, first := range []string{"SELECT 1", "SELECT * FROM @.orders", "INSERT INTO @.orders VALUES (1, 'a')", "CREATE TABLE @.t (i int)"} {
			s := r.Dial(t) // so that the proxy knows nothing of the connection
			r.Run(s, "BEGIN", first)
			r.Outside("CREATE OR REPLACE TABLE @.other (i int)")
			if readEveryKind(r, s); up.Server.MetadataTransactions() > 0 {
				t.Errorf("with a staleness of %s, the transaction read the metadata tables after %s", staleness, first)
			}
			r.Run(s, "COMMIT")
		}
	}
}

func TestTransactionOutlivesTheMetadataDatabasesIdleTimeout(t *testing.T) {
	up := harness.NewDuck(t)
	if up.Kind != harness.Duckgres || up.CatalogDSN == "" {
		t.Skip("only a real duckgres has transactions in a metadata database")
	}
	ctx := context.WithoutCancel(t.Context())
	metadata, err := pgx.Connect(ctx, up.CatalogDSN)
	rig.Must(t, err)
	defer func() { rig.Must(t, metadata.Close(ctx)) }()
	setTimeout := func(value string) {
		_, err := metadata.Exec(ctx, "ALTER DATABASE "+pgx.Identifier{metadata.Config().Database}.Sanitize()+
			" SET idle_in_transaction_session_timeout = "+value)
		rig.Must(t, err)
	}
	setTimeout("'6s'")
	defer setTimeout("DEFAULT")

	r := rig.New(t, up)
	s := r.Dial(t)
	r.Run(s, "BEGIN")
	r.WantExists(s, "orders", true)
	for began := time.Now(); time.Since(began) < 8*time.Second; {
		r.Run(s, "SELECT count(*) FROM @.orders")
	}
	var held int
	r.Must(metadata.QueryRow(ctx, "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND state = 'idle in transaction'").Scan(&held))
	if held != 1 {
		t.Errorf("the transaction holds %d metadata connections, want 1", held)
	}
	r.Run(s, "INSERT INTO @.orders VALUES (1, 'a')", "COMMIT")
	wantRows(r, "after COMMIT", r.Try(r.Direct, "SELECT id FROM @.orders"), "[[1]]")
}
