package cache

import (
	"testing"

	"github.com/catproxy/catproxy/tests/duckserver"
	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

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
	r.WantSent(0, "light sources", rig.LightSource)
}

func TestAReadThatDuckgresRefusesCostsAtMostTwoStatements(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewDuck(t))
	isOwn := func(s harness.Statement) bool { return s.Purpose != "" }
	refused := []string{
		"select absent from pg_class where relname = 'orders'",
		"select pg_get_serial_sequence(relname, 'id', 1, 2) from pg_class",
		"select c.relname, a.attabsent from pg_class c join pg_attribute a on a.attrelid = c.oid",
		"select absent from information_schema.tables where table_name = 'orders'",
	}
	for _, opening := range []string{"SELECT 1", "BEGIN"} {
		s := r.Dial(t)
		r.Run(s, opening)
		r.Run(s, "select relname from pg_class where relname = 'orders'")
		for _, sql := range refused {
			for _, w := range []way{simple, extended} {
				r.Tap.Reset()
				if s.Do(w.messages(sql, nil)...).Err() == nil {
					t.Fatalf("%s has run", sql)
				}
				if own := r.Tap.Count(isOwn); own > 2 {
					t.Errorf("after %s, %q drew %d statements: %.80v", opening, sql, own, r.Tap.Statements())
				}
			}
		}
	}
}

func TestScopedLoginNeedsNoScanForExistenceAndListings(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewTestServer(t, duckserver.Config{Users: scopedUsers}))
	r.Outside("CREATE SCHEMA mine", "CREATE TABLE mine.t (i int)", "CREATE VIEW mine.v AS SELECT * FROM mine.t", "CREATE TABLE mine.duckdbx (i int)",
		"CREATE TABLE mine.gone (i int)", "CREATE VIEW mine.broken AS SELECT * FROM mine.gone", "DROP TABLE mine.gone")
	s := harness.NewSession(t, r.Proxy.As("scoped", "secret"))
	for _, step := range [][]string{{"SELECT 1"}, {"BEGIN"}, {"CREATE TABLE mine.made (i int)", "DROP VIEW mine.v", "COMMIT"}} {
		r.Flush()
		r.Run(s, step...)
		for _, name := range []string{"t", "T", "v", "broken", "made", "duckdbx"} {
			wantLight(r, s, rig.ExistsSQL, "mine", name)
		}
		wantRows(r, "another project's table", wantLight(r, s, rig.ExistsSQL, "@", "orders"), "[]")
		wantLight(r, s, "select table_name, table_type from information_schema.tables where table_schema = $1", "mine")
		wantLight(r, s, "select * from information_schema.tables")
		if !r.Upstream.ControlPlane { // There it could not tell a worker's tables from the lake's.
			wantLight(r, s, "select tablename from pg_tables where schemaname = $1", "mine")
		}
	}
}
