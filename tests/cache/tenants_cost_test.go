package cache

import (
	"errors"
	"fmt"
	"testing"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
	"github.com/catproxy/catproxy/tests/sink"
)

func TestServiceLoginsJobTakesAtMostFiveStatementsFromTheSecondOn(t *testing.T) {
	rig.Parallel(t)
	r := rig.NewTenant(t, harness.NewMultiTenant(t, oneLake))
	loader := sink.Sink{Schema: r.Schema, Table: "events", Short: true}
	runJob := func(e harness.Endpoint, id int) {
		conn := harness.NewConn(t, e)
		r.Must(loader.Batch(t.Context(), conn.PgConn(), id))
		r.Must(conn.Close(t.Context()))
		r.AwaitConnections(0)
	}
	runJob(r.Upstream.Endpoint, 0) // It creates the sink's tables.

	for job := 1; job <= 4; job++ {
		r.Tap.Reset()
		runJob(r.NewServiceLogin(), job)
		t.Logf("job %d: %q", job, r.Purposes())
		if job > 1 {
			r.WantAtMost(5, fmt.Sprint("catproxy's statements in job ", job), rig.Own)
			r.WantSent(0, fmt.Sprint("catalog reads in job ", job), rig.CatalogRead)
		}
	}
	wantRows(r, "after all jobs", r.Try(r.Direct, "SELECT count(*) FROM @.events"), "[[5]]")
}

func TestServiceLoginsMetadataSyncIsAsWarmAsALastingLogins(t *testing.T) {
	rig.Parallel(t)
	tables := 200
	if testing.Short() {
		tables = 12
	}
	r := rig.NewTenant(t, harness.NewMultiTenant(t, oneLake))
	r.CreateTables(tables)
	const (
		listSQL = "select table_name from information_schema.tables where table_schema = $1 order by 1"
		// An answer with OIDs is true for one connection only.
		oidsSQL = "select c.oid, a.attname from pg_catalog.pg_class c " +
			"join pg_catalog.pg_namespace n on n.oid = c.relnamespace " +
			"join pg_catalog.pg_attribute a on a.attrelid = c.oid where n.nspname = $1 and c.relname = $2"
	)
	// sync returns how many catalog reads have gone upstream, for the names and for the rest.
	sync := func(s *harness.Session) (names, others int) {
		r.Tap.Reset()
		if got := len(s.Run(listSQL, r.Schema).Rows()); got != tables+1 {
			t.Errorf("%d tables are listed, want %d", got, tables+1)
		}
		for i := range tables {
			r.WantExists(s, fmt.Sprint("t", i), true)
		}
		names = r.Tap.Count(rig.CatalogRead)
		for i := range tables {
			r.WantColumns(s, fmt.Sprint("t", i), fmt.Sprintf("c%d id", i))
		}
		for _, table := range []string{"t0", "t1", "t2"} {
			if got := len(s.Run(oidsSQL, r.Schema, table).Rows()); got != 2 {
				t.Errorf("%s has %d attributes, want 2", table, got)
			}
		}
		others = r.Tap.Count(rig.CatalogRead) - names
		r.Must(s.Terminate())
		return names, others
	}

	// The lasting login has a proxy of its own, so that it gains nothing from the service logins.
	shared := r.Proxy
	r.Proxy = rig.NewDefaultProxy(t, r.Tap.Endpoint)
	sync(r.Dial(t))
	_, lastingOthers := sync(r.Dial(t))

	r.Proxy = shared
	coldNames, coldOthers := sync(r.DialAsService())
	names, others := sync(r.DialAsService())
	t.Logf("reads of names and others: %d and %d when cold, %d and %d for the next service login; "+
		"%d others for a lasting login", coldNames, coldOthers, names, others, lastingOthers)
	if names > 0 || others > lastingOthers || coldNames == 0 {
		t.Error("the second service login's sync is not as warm as a lasting login's")
	}
}

func TestScopedSinksRepeatedBatchTakesAtMostTwoStatements(t *testing.T) {
	rig.Parallel(t)
	r := newWatchedTenant(t, oneLake)
	schema, table := createForScoped(r, "TABLE", "events", "(id bigint)")
	s := r.DialAsScoped()
	awaitScopedWatcher(r, s)
	// A scoped login may not create a schema, so this is the sink's batch without its setup.
	runBatch := func() {
		wantRows(r, "the table", s.Run(sink.ExistsSQL, schema, table), "[[1]]")
		r.Run(s, "BEGIN")
		wantRows(r, "the columns", s.Run(sink.ColumnsSQL, schema, table), "[[id bigint]]")
		r.Run(s, "INSERT INTO "+schema+"."+table+" VALUES (1)", "COMMIT")
	}
	// The first BEGIN moves the session to another worker, which ends the answer that came before it.
	runBatch()
	runBatch()

	for batch := 3; batch <= 6; batch++ {
		r.Tap.Reset()
		runBatch()
		t.Logf("batch %d: %q", batch, r.Purposes())
		r.WantAtMost(2, fmt.Sprint("catproxy's statements in batch ", batch), rig.Own)
		r.WantSent(0, fmt.Sprint("catalog reads in batch ", batch), rig.CatalogRead)
	}
}

func TestHitsOfOneTenantCostNoStatementDuringDDLOfAnother(t *testing.T) {
	rig.Parallel(t)
	lakes := rig.NewTenant(t, harness.NewMultiTenant(t, twoLakes))
	otherLake := lakes.OtherTenant()

	// Each of these has a login of the other tenant checked, and returns a session for that tenant's DDL.
	for name, getChecked := range map[string]func(*rig.Rig, *harness.Session) *harness.Session{
		"at its first catalog read": func(r *rig.Rig, s *harness.Session) *harness.Session {
			r.WantExists(s, "orders", true)
			return s
		},
		"at its first BEGIN": func(r *rig.Rig, s *harness.Session) *harness.Session {
			r.Run(s, "BEGIN", "ROLLBACK")
			return s
		},
		"before its second DDL": func(r *rig.Rig, s *harness.Session) *harness.Session {
			r.Run(s, "CREATE SCHEMA IF NOT EXISTS @")
			return s
		},
		"as a connection that ran DDL ends": func(r *rig.Rig, s *harness.Session) *harness.Session {
			r.Run(s, "CREATE SCHEMA IF NOT EXISTS @")
			r.Must(s.Terminate())
			r.AwaitConnections(1)
			return r.DialAsService()
		},
	} {
		t.Run(name, func(t *testing.T) {
			first := lakes.WithProxy(t)
			other := *otherLake
			other.T, other.Tap, other.Proxy = t, first.Tap, first.Under(first.Upstream.Tenancy.Other).Proxy

			reader := first.DialAsService()
			// The DDL names the very table that the reader asks about.
			read := func() {
				first.WantExists(reader, "orders", true)
				first.WantColumns(reader, "orders", "id note")
			}
			writer := other.DialAsService()
			read()
			writer = getChecked(&other, writer)
			read()

			for _, ddl := range []string{"ADD COLUMN added int", "DROP COLUMN added"} {
				hold := first.Tap.HoldReply(harness.Containing(ddl))
				// In the extended protocol, a second DDL still costs other tenants one read of their generation.
				other.Must(writer.Send(harness.Query(other.Expand("ALTER TABLE @.orders " + ddl))))
				first.Await(hold)
				first.Tap.Reset()
				read()
				hold.Release()
				replies, err := writer.ReceiveUntil(1, 'Z')
				other.Must(errors.Join(err, replies.Err()))
				read()
				first.WantSent(0, "statements during and after "+ddl, rig.Anything)
			}
		})
	}
}
