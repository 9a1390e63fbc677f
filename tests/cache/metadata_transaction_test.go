package cache

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/catproxy/catproxy/tests/duckserver"
	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

// wantCommitSafe expects that no idle timeout of the metadata database could fail an open
// transaction. Only the test server can tell.
func wantCommitSafe(r *rig.Rig, after string) {
	r.T.Helper()
	if server := r.Upstream.Server; server != nil {
		if _, mayTimeOut := server.MetadataTransactions(); mayTimeOut > 0 {
			r.T.Errorf("after %s the transaction's second metadata connection can time out", after)
		}
	}
}

func TestTransactionLiftsTheIdleTimeoutBeforeItReadsTheMetadata(t *testing.T) {
	rig.Parallel(t)
	lake := rig.NewLake(t, harness.NewTestServer(t, duckserver.Config{}))
	for _, staleness := range []string{"0", "1h"} {
		r := lake.WithProxy(t, "--max-staleness", staleness)
		for _, first := range []string{"SELECT 1", "SELECT * FROM @.orders", "INSERT INTO @.orders VALUES (1, 'a')", "CREATE TABLE @.t (i int)"} {
			s := r.Dial(t) // The proxy thus knows nothing of the connection.
			r.Outside("CREATE OR REPLACE TABLE @.other (i int)")
			r.Run(s, "BEGIN", first)
			readEveryKind(r, s)
			if open, _ := r.Upstream.Server.MetadataTransactions(); open != 1 {
				t.Errorf("with a staleness of %s, %d transactions have read the metadata after %s", staleness, open, first)
			}
			wantCommitSafe(r, first)
			r.Run(s, "ROLLBACK")
		}
	}
}

func TestTransactionThatIsServedFromTheCacheHoldsNoSecondMetadataConnection(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewTestServer(t, duckserver.Config{}))
	s := r.Connect()
	for batch := range 3 {
		r.Outside("INSERT INTO @.orders VALUES (1, 'a')")
		r.Run(s, "BEGIN")
		r.WantExists(s, "orders", true)
		r.WantColumns(s, "orders", "id note")
		if open, _ := r.Upstream.Server.MetadataTransactions(); batch > 0 && open > 0 {
			t.Errorf("batch %d has read the metadata tables", batch)
		}
		r.Run(s, "COMMIT")
	}
}

func TestClientsTransactionControlGoesUpstreamOnceAndAlone(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewDuck(t), "--max-staleness", "0")
	s := r.Connect()
	r.Outside("CREATE TABLE @.unseen (i int)")
	r.Run(s, "BEGIN")
	readEveryKind(r, s)
	r.Run(s, "COMMIT")
	for _, control := range []string{"BEGIN", "COMMIT", "ROLLBACK"} {
		r.WantSent(map[bool]int{true: 1}[control != "ROLLBACK"], control, sent(control))
	}

	r.Tap.Reset()
	for range 20 {
		r.Run(s, "BEGIN", "SELECT * FROM @.orders", "COMMIT")
	}
	r.WantSent(60, "statements for 20 transactions without a catalog read", rig.Anything)
}

// connectToMetadata returns a connection to the lake's metadata database, in which transactions
// of connections that are made from now on may idle for only that long.
func connectToMetadata(t *testing.T, up *harness.Upstream, idleTimeout time.Duration) *pgx.Conn {
	ctx := context.WithoutCancel(t.Context())
	metadata, err := pgx.Connect(ctx, up.CatalogDSN)
	rig.Must(t, err)
	setTimeout := func(value string) {
		_, err := metadata.Exec(ctx, "ALTER DATABASE "+pgx.Identifier{metadata.Config().Database}.Sanitize()+
			" SET idle_in_transaction_session_timeout = "+value)
		rig.Must(t, err)
	}
	setTimeout("'" + idleTimeout.String() + "'")
	t.Cleanup(func() {
		setTimeout("DEFAULT")
		rig.Must(t, metadata.Close(ctx))
	})
	return metadata
}

// outliveIdleTimeout begins an idle transaction in the metadata database, and calls meanwhile until
// PostgreSQL has ended it.
func outliveIdleTimeout(r *rig.Rig, metadata *pgx.Conn, meanwhile func()) {
	ctx := r.T.Context()
	canary, err := pgx.Connect(ctx, r.Upstream.CatalogDSN)
	r.Must(err)
	defer func() { _ = canary.Close(ctx) }() // PostgreSQL has closed it.
	_, err = canary.Exec(ctx, "BEGIN")
	r.Must(err)
	r.Eventually("an idle transaction has timed out", func() (gone bool) {
		meanwhile()
		r.Must(metadata.QueryRow(ctx, "SELECT NOT EXISTS (SELECT FROM pg_stat_activity WHERE pid = $1)", canary.PgConn().PID()).Scan(&gone))
		return gone
	})
}

var postgresQuery = regexp.MustCompile(`(?s)postgres_query\('\w+', '(.*)'\)`)

// On the test server, what catproxy has sent for PostgreSQL is replayed on a real one.
func TestTransactionOutlivesTheMetadataDatabasesIdleTimeout(t *testing.T) {
	rig.Parallel(t)
	up := harness.NewDuckWithCatalog(t)
	metadata := connectToMetadata(t, up, time.Second)
	r := rig.New(t, up)
	s := r.Connect()
	r.Outside("CREATE TABLE @.unseen (i int)")
	r.Run(s, "BEGIN")
	r.WantExists(s, "unseen", true)
	wantRows(r, "comments", r.Try(s, commentsSQL, "@"), "[[orders "+harness.Null+"] [unseen "+harness.Null+"]]")
	wantCommitSafe(r, "the reads")

	replay, err := pgx.Connect(t.Context(), up.CatalogDSN)
	r.Must(err)
	defer func() { r.Must(replay.Close(t.Context())) }()
	statements := []string{"BEGIN ISOLATION LEVEL REPEATABLE READ"}
	for _, sent := range r.Tap.Statements() {
		if inner := postgresQuery.FindStringSubmatch(sent.SQL); inner != nil {
			statements = append(statements, strings.ReplaceAll(inner[1], "''", "'"))
		}
	}
	if !slices.ContainsFunc(statements, func(sql string) bool { return strings.Contains(sql, "ducklake_column") }) {
		t.Fatalf("the transaction has not read the metadata itself: %q", statements)
	}
	for _, sql := range statements {
		r.Must(replay.PgConn().Exec(t.Context(), sql).Close())
	}

	// Reading a table keeps DuckLake's own metadata connection from idling.
	outliveIdleTimeout(r, metadata, func() { r.Run(s, "SELECT count(*) FROM @.orders WHERE id > 0") })
	r.Must(replay.PgConn().Exec(t.Context(), "COMMIT").Close())
	r.Run(s, "INSERT INTO @.orders VALUES (1, 'a')", "COMMIT")
	wantRows(r, "after COMMIT", r.Try(r.Direct, "SELECT id FROM @.orders"), "[[1]]")
}
