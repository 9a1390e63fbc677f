package duckserver_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgproto3/v2"
	"github.com/jackc/pgx/v5"

	"github.com/catproxy/catproxy/tests/duckserver"
	"github.com/catproxy/catproxy/tests/harness"
)

// login returns "ok", the SQLSTATE of a refusal, or "dropped".
func login(t *testing.T, e harness.Endpoint) string {
	t.Helper()
	c, err := e.Dial(t.Context())
	if refusal, ok := errors.AsType[*harness.ServerError](err); ok {
		return refusal.Code
	} else if err != nil {
		return "dropped"
	}
	must(t, c.Close())
	return "ok"
}

func TestFailedLoginsBanTheAddress(t *testing.T) {
	u := harness.NewTestServer(t, duckserver.Config{})
	fail := func(n int) {
		for range n {
			expect(t, "wrong password", login(t, u.As("postgres", "wrong")), "28P01")
		}
	}
	fail(4)
	expect(t, "after four failures", login(t, u.Endpoint), "ok")
	fail(4)
	c, err := u.Open(t.Context())
	must(t, err)
	must(t, c.Send(&pgproto3.StartupMessage{ProtocolVersion: 3 << 16, Parameters: map[string]string{"user": "postgres"}}))
	_, err = c.Receive()
	must(t, errors.Join(err, c.Close()))
	fail(1)
	expect(t, "after five in a row", login(t, u.Endpoint), "dropped")
	expect(t, "passwords checked", len(u.Server.Logins()), 10)
	u.Server.LiftBans()
	expect(t, "after the ban", login(t, u.Endpoint), "ok")

	plain := u.Endpoint
	plain.TLS = false
	expect(t, "without TLS", login(t, plain), "28000")
}

func TestServerNameSelectsTheLake(t *testing.T) {
	u := withFixture(t, duckserver.Config{Tenants: []string{"a.test"}})
	for name, want := range map[string]string{"a.test": "0", "other.test": "1", "": "1"} {
		e := u.Endpoint
		e.ServerName = name
		expect(t, "app.orders for "+name, harness.NewSession(t, e).Value(listedCount, "app", "orders"), want)
		logins := u.Server.Logins()
		expect(t, "recorded name", logins[len(logins)-1].ServerName, name)
	}
}

func TestProjectScopedLogin(t *testing.T) {
	u := withFixture(t, duckserver.Config{Users: map[string]duckserver.User{"p": {Password: "p", Schemas: []string{"app"}}}})
	s := harness.NewSession(t, u.As("p", "p"))
	for sql, want := range map[string]string{
		newestRow:                             "42501",
		"select * from public.events":         "42501",
		"select * from events":                "42501",
		"describe app.orders":                 "42501",
		"select * from duckdb_views()":        "42501",
		"select md5('a'), version()":          "",
		"select epoch_us(now())":              "",
		"select * from pg_description":        "42501",
		noTables:                              "42501",
		restoreTables:                         "42501",
		"select getvariable('v')":             "",
		"select nextval('app.s')":             "42501",
		"set search_path = app":               "42501",
		"drop schema app":                     "42501",
		pinnedID:                              "",
		"with c as (select 1) table c":        "",
		"create table app.mine (i int)":       "",
		`select 1 from "ducklake".app.orders`: "",
	} {
		expect(t, sql, s.Try(sql).Code(), want)
		if want != "" {
			expect(t, "Parse of "+sql, s.Do(harness.Extended(sql)...).Types(), "EZ")
		}
	}
	for _, kind := range strings.Fields("columns views schemas functions types sequences indexes databases settings tables") {
		for _, qualifier := range []string{"", "system.main."} {
			sql := "select * from " + qualifier + "duckdb_" + kind + "()"
			expect(t, sql, s.Try(sql).Code(), "42501")
		}
	}
	for _, view := range []string{"tables", "columns", "views"} {
		expect(t, view, s.Value("select distinct table_schema from information_schema."+view), "app")
	}
}

// cancelUntilReady sends cancel requests until s has its replies, because one
// that arrives before the statement starts is lost.
func cancelUntilReady(t *testing.T, s *harness.Session) harness.Replies {
	t.Helper()
	var replies harness.Replies
	done := make(chan error, 1)
	go func() {
		var err error
		replies, err = s.ReceiveUntil(1, 'Z')
		done <- err
	}()
	for {
		must(t, s.Cancel(t.Context()))
		select {
		case err := <-done:
			must(t, err)
			return replies
		default:
		}
	}
}

func TestCancel(t *testing.T) {
	for _, controlPlane := range []bool{false, true} {
		s := harness.NewSession(t, harness.NewTestServer(t, duckserver.Config{ControlPlane: controlPlane}).Endpoint)
		must(t, s.Send(harness.Query("select sum(hash(range)) from range(1000000000000)")))
		expect(t, "SQLSTATE", cancelUntilReady(t, s).Code(), "57014")
		expect(t, "next statement", s.Value("select 1"), "1")
	}
}

func TestCloseInterruptsStatements(t *testing.T) {
	u := harness.NewTestServer(t, duckserver.Config{})
	s := harness.NewSession(t, u.Endpoint)
	must(t, s.Send(harness.Query("select 1"), harness.Query("select sum(hash(range)) from range(1000000000000)")))
	_, err := s.ReceiveUntil(1, 'Z')
	must(t, errors.Join(err, u.Close()))
}

func TestReadersSeeCommitAndMetadataTogether(t *testing.T) {
	u := harness.NewTestServer(t, duckserver.Config{MirrorDSN: harness.NewDatabase(t).DSN()})
	mirror, err := pgx.Connect(t.Context(), u.CatalogDSN)
	must(t, err)
	defer func() { must(t, mirror.Close(t.Context())) }()

	const writers, tables = 3, 15
	var group sync.WaitGroup
	defer group.Wait()
	for range writers { // They race to create the same tables.
		group.Go(func() {
			for i := range tables {
				if err := u.Exec(t.Context(), fmt.Sprintf("create table if not exists t%d (i int); insert into t%[1]d values (1)", i)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	s := harness.NewSession(t, u.Endpoint)
	const inLake = "select count(*) from pg_tables where schemaname = 'public'"
	const inMeta = "select count(*) from " + meta + ".ducklake_table where table_name like 't%'"
	for seen := 0; seen < tables && !t.Failed(); {
		seen, err = strconv.Atoi(s.Value(inLake))
		must(t, err)
		var mirrored int
		must(t, mirror.QueryRow(t.Context(), "select count(*) from ducklake_table where table_name like 't%'").Scan(&mirrored))
		if mirrored < seen {
			t.Errorf("the mirror has %d tables after %d were listed", mirrored, seen)
		}
		expect(t, "agreement in one statement", s.Value("select ("+inLake+") = ("+inMeta+")"), "t")
		s.Run("BEGIN")
		id := s.Value(pinnedID)
		expect(t, "agreement at the pin", s.Value(inMeta+" and begin_snapshot <= "+id), s.Value(inLake))
		s.Run("COMMIT")
	}
}

func TestMirrorCatchesUpAfterAnOutage(t *testing.T) {
	store := harness.NewPostgres(t)
	tap := harness.NewTap(t, store.Endpoint)
	u := harness.NewTestServer(t, duckserver.Config{MirrorDSN: tap.DSN(), MirrorSchema: "lake meta"})
	s := harness.NewSession(t, u.Endpoint)
	tap.Refuse(true)
	tap.CutAll()
	s.Run(`create table "it's" (i int)`)
	tap.Refuse(false)
	s.Run(`insert into "it's" values (1)`)
	mirror := harness.NewSession(t, store.Endpoint)
	mirror.Run("set timezone = 'UTC'")
	for _, query := range []string{"select * from %s.ducklake_snapshot order by 1", "select table_id, table_name from %s.ducklake_table order by 1"} {
		expect(t, query, fmt.Sprint(mirror.Run(fmt.Sprintf(query, `"lake meta"`)).Rows()), fmt.Sprint(s.Run(fmt.Sprintf(query, meta)).Rows()))
	}
}

func TestExpireAndRestore(t *testing.T) {
	u := harness.NewTestServer(t, duckserver.Config{})
	s := harness.NewSession(t, u.Endpoint)
	s.Run("create table a (i int)")
	early := u.Server.Snapshot()
	id := fmt.Sprint(early.ID)
	timeOfEarly := "select snapshot_time from " + meta + ".ducklake_snapshot where snapshot_id = " + id
	before := s.Value(timeOfEarly)
	s.Run("drop table a; create table b (i int)")

	must(t, u.Server.Restore(t.Context(), early))
	expect(t, "newest snapshot", fmt.Sprint(s.Run(newestRow).Rows()), fmt.Sprintf("[[%d %d]]", early.ID, early.SchemaVersion))
	expect(t, "same time", s.Value(timeOfEarly) == before, false)
	expect(t, "a and b", s.Value(lookupAtSnap, "main", "a", id)+s.Value(lookupAtSnap, "main", "b", id), "01")

	s.Run("insert into b values (1)")
	must(t, u.Server.ExpireSnapshots(t.Context(), early.ID+100))
	expect(t, "snapshots left", s.Value("select snapshot_id from "+meta+".ducklake_snapshot"), fmt.Sprint(early.ID+1))
}

func TestSinkBatchStaysOffline(t *testing.T) {
	s := harness.NewSession(t, withFixture(t, duckserver.Config{}).Endpoint)
	file := filepath.Join(t.TempDir(), "batch.parquet")
	s.Run("copy (select 1 as id, 'x' as extra) to '" + file + "' (format parquet)")
	source := "read_parquet(['" + file + "'])"
	for _, sql := range []string{
		"INSTALL httpfs", "LOAD httpfs", "CREATE OR REPLACE SECRET sink (TYPE http, BEARER_TOKEN 'x')",
		"CREATE TABLE IF NOT EXISTS app.markers (name text PRIMARY KEY)", "DESCRIBE SELECT * FROM " + source + " LIMIT 0",
		"BEGIN", "ALTER TABLE app.orders ADD COLUMN extra text", "INSERT INTO app.orders (id, extra) SELECT * FROM " + source,
		"INSERT INTO app.markers VALUES ('done')", "COMMIT",
	} {
		must(t, s.Do(harness.Extended(sql)...).Err())
	}
	expect(t, "stored", s.Value("select extra from app.orders"), "x")
	expect(t, "httpfs loaded", s.Value("select count(*) from duckdb_extensions() where extension_name = 'httpfs' and loaded"), "0")
}

func TestCopyInBinaryEscapedAndFailed(t *testing.T) {
	u := withFixture(t, duckserver.Config{})
	conn := harness.NewConn(t, u.Endpoint)
	_, err := conn.CopyFrom(t.Context(), pgx.Identifier{"app", "orders"}, []string{"id", "note"},
		pgx.CopyFromRows([][]any{{int64(1), "a\t\"b\"\n"}, {int64(2), nil}, {int64(3), ""}}))
	must(t, err)
	s := harness.NewSession(t, u.Endpoint)
	copyIn := harness.Query("copy app.orders (id, note) from stdin")
	data := &pgproto3.CopyData{Data: []byte("4\t\\\\N\n5\tx\\ty\n")}
	expect(t, "failed COPY", s.Do(copyIn, data, &pgproto3.CopyFail{Message: "no"}).Types(), "GEZ")
	expect(t, "COPY", s.Do(copyIn, data, &pgproto3.CopyDone{}).Types(), "GCZ")
	expect(t, "rows", fmt.Sprintf("%q", s.Run("select note from app.orders order by id").Rows()),
		`[["a\t\"b\"\n"] ["<NULL>"] [""] ["\\N"] ["x\ty"]]`)
}

func TestOddSQLGetsAnAnswer(t *testing.T) {
	s := harness.NewSession(t, harness.NewTestServer(t, duckserver.Config{}).Endpoint)
	for _, sql := range []string{
		"", ";", "-- only a comment", `"`, "'", "/*", "$x$", "(", "copy", "create table if", "insert", "use", "attach", "with", "\xff pg_",
		"select 1" + strings.Repeat("+1", 32_000) + " from pg_class", "select 1" + strings.Repeat("+1", 3900) + " from pg_class",
		"select " + strings.Repeat("(", 20_000) + "1" + strings.Repeat(")", 20_000),
	} {
		s.Try(sql)
		s.Do(harness.Extended(sql)...)
	}
	expect(t, "afterwards", s.Value("select 1"), "1")
}

func BenchmarkLargeLake(b *testing.B) {
	u := harness.NewTestServer(b, duckserver.Config{})
	if err := harness.Fill(b.Context(), u.Endpoint, 3173, nil); err != nil {
		b.Fatal(err)
	}
	schema, table := harness.FillName(7)
	where := fmt.Sprintf(" where table_schema = '%s' and table_name = '%s'", schema, table)
	for name, sql := range map[string]string{
		"insert":       "insert into " + schema + "." + table + " (c0) values (1)",
		"no-op create": "create table if not exists " + schema + "." + table + " (i int)",
		"replace":      "create or replace table t (i int)",
		"exists":       "select 1 from information_schema.tables" + where,
		"columns":      "select column_name from information_schema.columns" + where,
		"lookup":       "select 1 from " + meta + ".ducklake_table where table_name = '" + table + "'",
		"snapshot":     newestRow,
	} {
		b.Run(name, func(b *testing.B) {
			s := harness.NewSession(b, u.Endpoint)
			for b.Loop() {
				s.Run(sql)
			}
		})
	}
}

func TestMetadataSchema(t *testing.T) {
	for schema, twoParts := range map[string]bool{"main": true, "lake meta": false} {
		s := harness.NewSession(t, harness.NewTestServer(t, duckserver.Config{MetadataSchema: schema}).Endpoint)
		finds := func(name string) bool { return s.Try("select * from "+name+".ducklake_snapshot").Err() == nil }
		expect(t, schema, finds(metaCatalog+`."`+schema+`"`), true)
		expect(t, "public for "+schema, finds(meta), false)
		expect(t, "two-part name for "+schema, finds(metaCatalog), twoParts)
		expect(t, "snapshots in "+schema, s.Value("select max(snapshot_id) from ducklake_snapshots('ducklake')"), s.Value(pinnedID))
	}
}

func TestFailOnce(t *testing.T) {
	u := harness.NewTestServer(t, duckserver.Config{})
	s := harness.NewSession(t, u.Endpoint)
	for _, aborts := range []bool{false, true} {
		s.Run("begin")
		stop := u.Server.FailOnce("select 1", "IO Error: outage", aborts)
		expect(t, "the first fails", s.Try("select 1").Err() != nil, true)
		expect(t, "the second fails", s.Try("select 1").Err() != nil, aborts)
		expect(t, "struck", stop(), 1)
		s.Run("rollback")
	}
}
