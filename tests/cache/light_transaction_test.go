package cache

import (
	"regexp"
	"testing"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
	"github.com/catproxy/catproxy/tests/testdata"
)

// readsRowCounts matches the shapes that are promised to need no scan only outside a transaction.
var readsRowCounts = regexp.MustCompile(`reltuples|pg_stat_user_tables|\* from pg_class`)

func TestShapesNeedNoScanInATransaction(t *testing.T) {
	rig.Parallel(t)
	for turn, c := range []struct {
		name      string
		opening   []string
		percent   int
		countsAll bool
	}{
		{"at its start", []string{"BEGIN"}, 97, false},
		{"after its own DDL", []string{"BEGIN", "CREATE TABLE app.missing (id bigint)", "ALTER TABLE app.orders ADD COLUMN added int"}, 88, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			rig.Parallel(t)
			r := newAwkwardLake(t)
			s := r.Connect()
			var reads tally
			eachShape(2+turn, func(_ int, shape testdata.Shape, w way) {
				r.Run(s, c.opening...)
				got := watchScan(r, s, w, shape.SQL, shape.Params...)
				wantCommitSafe(r, shape.ID+" ("+w.name+")")
				if got.replies.Err() != nil {
					r.Run(s, "ROLLBACK")
					r.Run(s, c.opening...)
				}
				want := watchScan(r, s, w, bypass+shape.SQL, shape.Params...)
				want.scanned = want.scanned && (c.countsAll || !readsRowCounts.MatchString(shape.SQL))
				reads.compare(r, shape, w, got, want)
				r.Run(s, "ROLLBACK")
			})
			reads.wantSpared(r, c.name, c.percent)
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
