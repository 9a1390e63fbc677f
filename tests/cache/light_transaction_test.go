package cache

import (
	"strings"
	"testing"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
	"github.com/catproxy/catproxy/tests/testdata"
)

// scanAfterOwnDDL names the shapes that still scan in a transaction which has run DDL. They read
// row counts or comments, which the metadata tables may not have as the transaction sees them.
var scanAfterOwnDDL = strings.Fields(`te25 te26 nc06 ts02 ts04 ts05 ts08 ts29 ts56 ts59 other2 other5 other6`)

func TestShapesNeedNoScanInATransaction(t *testing.T) {
	rig.Parallel(t)
	for turn, c := range []struct {
		name        string
		opening     []string
		knownToScan []string
	}{
		{"at its start", []string{"BEGIN"}, nil},
		{"after its own DDL", []string{
			"BEGIN", "CREATE TABLE app.missing (id bigint)", "ALTER TABLE app.orders ADD COLUMN added int",
		}, scanAfterOwnDDL},
	} {
		t.Run(c.name, func(t *testing.T) {
			rig.Parallel(t)
			r := newAwkwardLake(t)
			s := r.Connect()
			reads := tally{when: c.name, knownToScan: c.knownToScan}
			eachShape(2, turn, func(_ int, shape testdata.Shape, w way) {
				r.Run(s, c.opening...)
				got := watchScan(r, s, w, shape.SQL, shape.Params...)
				wantCommitSafe(r, shape.ID+" ("+w.name+")")
				if got.replies.Err() != nil {
					r.Run(s, "ROLLBACK")
					r.Run(s, c.opening...)
				}
				want := watchScan(r, s, w, bypass+shape.SQL, shape.Params...)
				reads.compare(r, shape, w, got, want)
				r.Run(s, "ROLLBACK")
			})
			reads.wantSomeCompared(r)
		})
	}
}

// Migration tools send these between their own DDL statements.
var readsOfMigrations = []string{
	"select nspname from pg_namespace where nspname !~ '^pg_temp_' or nspname = (current_schemas(true))[1]",
	"select a.attname from pg_attribute a join pg_class b on a.attrelid = b.oid and relnamespace = " +
		"(select oid from pg_namespace where nspname = '@') where b.relname = 'added'",
	"select attname from pg_attribute where attrelid = (select c.oid from pg_class c join pg_namespace n on n.oid = c.relnamespace " +
		"where n.nspname = '@' and c.relname = 'orders')",
	"select typinput = 'pg_catalog.array_in'::regproc, typname from pg_type left join (select ns.oid as nspoid, r.r from pg_namespace as ns " +
		"join (select s.r, (current_schemas(false))[s.r] as nspname from generate_series(1, array_upper(current_schemas(false), 1)) as s(r)) as r " +
		"using (nspname)) as sp on sp.nspoid = typnamespace where pg_type.oid = 23",
}

func TestReadsOfMigrationsNeedNoScanAfterDDL(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewDuck(t))
	s := r.Connect()
	r.Run(s, "BEGIN", "CREATE TABLE @.added (i int)", bypass+"select count(*) from information_schema.columns") // That binds the views.
	for _, sql := range readsOfMigrations {
		wantLight(r, s, sql)
	}
	r.WantSent(len(readsOfMigrations), "light sources", rig.LightSource)

	// With a schema that is really named public, a name may find two.
	r.Run(s, `CREATE SCHEMA "public"`)
	r.Tap.Reset()
	wantTrue(r, s, readsOfMigrations[1])
	r.WantSent(0, "light sources", rig.LightSource)
	r.Run(s, "ROLLBACK")
}

// duckgres goes by the first word when it decides whether to send rows, and whether to add LIMIT 0.
func TestAReadIsAnsweredHoweverItBegins(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, newControlPlane(t))
	s := r.Connect()
	const first, rest = "select tablename from pg_tables where schemaname = '@'", " union all select 'a' union all select 'b'"
	for _, opening := range []string{"SELECT 1", "BEGIN; INSERT INTO @.orders VALUES (1, 'a')"} {
		r.Run(s, opening)
		for _, sql := range []string{first + rest, "(" + first + ")" + rest, "with w as (select 1) " + first + rest, "; " + first + rest, ";" + first, "desc"} {
			for _, w := range lightWays {
				wantAsBypassed(r, sql+" ("+w.name+")", watchScan(r, s, w, sql).replies, watchScan(r, s, w, bypass+sql).replies)
			}
		}
	}
	r.Run(s, "ROLLBACK")
}
