package route_test

import (
	"strings"
	"testing"

	"github.com/catproxy/catproxy/internal/catalog/route"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/tests/scripted"
)

func TestWhichProbesAreOpenToARead(t *testing.T) {
	const (
		inPGTables = "select 1 from pg_tables where schemaname = $1 and tablename = $2"
		ofSchema   = "select table_name from information_schema.tables where table_schema = $1"
		mayFail    = "select 1 from information_schema.tables where table_name like 'a' || $1 limit $2"
	)
	for _, c := range []struct{ sql, circumstances, want string }{
		{scripted.Exists, "", "lookup"},
		{scripted.Exists, "transaction", "lookup"},
		{scripted.Exists, "temp-table collates", "lookup"},
		{scripted.Exists, "backslash", "lookup"},
		{scripted.Exists, "backslash transaction", ""},
		{scripted.Exists, "own-ddl", ""},
		{scripted.Exists, "private", ""},
		{scripted.Exists, "hidden", ""},
		{scripted.Exists, "clashes", ""},
		{scripted.Exists, "probe=off", ""},
		{scripted.Exists, "limit0", "limit0"},
		{scripted.Exists, "limit0 transaction", ""},
		{scripted.Exists, "scoped", "limit0 names"},
		{scripted.Exists, "scoped workers", "limit0 names"},
		{scripted.Exists, "scoped transaction", "names"},
		{scripted.Exists, "scoped own-ddl", ""},
		{scripted.Exists, "scoped collates", ""},
		{scripted.Exists, "no-metadata temp-table", ""},
		{inPGTables, "scoped", "limit0 names"},
		{inPGTables, "scoped workers", ""},
		{inPGTables, "no-metadata workers leftovers", ""},
		{ofSchema, "scoped", "names"},
		{mayFail, "", "lookup"},
		{mayFail, "transaction", ""},
		{scripted.Classes, "", ""},
	} {
		names := map[route.Way]string{
			route.ByLookup:        "lookup",
			route.ByLimit0:        "limit0",
			route.OverListedNames: "names",
		}
		var open []string
		for _, way := range routeOf(c.sql, c.circumstances).Ways {
			if way != route.OverLight {
				open = append(open, names[way])
			}
		}
		got := strings.Join(open, " ")
		if got != c.want {
			t.Errorf("%s (%s): got %q, want %q", c.sql, c.circumstances, got, c.want)
		}
	}
}

func TestWhyAReadCannotTakeTheLightSource(t *testing.T) {
	const byOID, descriptions = "select relname from pg_class where oid = $1", "select description from pg_description"
	const joined = "select 1 from pg_class, app.orders"
	for _, c := range []struct {
		sql, circumstances string
		want               reason.Reason
	}{
		{scripted.Classes, "", ""},
		{scripted.Classes, "private", ""},
		{scripted.Classes, "own-ddl cursor", ""},
		{scripted.Classes, "no-metadata", ""},
		{scripted.Classes, "cursor", ""},
		{"select relname from only pg_class", "", ""},
		{"select relname from only pg_class", "cursor", reason.OpenCursor},
		{"select relname from only pg_class", "workers", reason.WouldMove},
		{"select relname from only pg_class", "workers transaction", ""},
		{"show all tables", "workers", ""},
		{scripted.Classes, "light=off", reason.LightOff},
		{scripted.Classes, "new-column transaction", ""},
		{"select table_name from duckdb_tables()", "new-column", ""},
		{"select table_name from duckdb_tables()", "new-column transaction", reason.InexactColumn},
		{scripted.Classes, "scoped", reason.LightUnavailable},
		{scripted.Classes, "hidden", reason.AmbiguousName},
		{"select nextval('s') from pg_class", "", reason.MayWrite},
		{"select unknown_macro(relname) from pg_class", "", reason.MayWrite},
		{"select sql from duckdb_tables()", "", reason.InexactColumn},
		{scripted.RowCounts, "", ""},
		{scripted.RowCounts, "transaction", ""},
		{scripted.RowCounts, "transaction written", reason.InexactColumn},
		{scripted.RowCounts, "own-ddl", reason.InexactColumn},
		{joined, "", ""},
		{joined, "temp-table", reason.MayWrite},
		{joined, "no-metadata", reason.MayWrite},
		{scripted.RowCounts, "no-metadata", reason.InexactColumn},
		{scripted.Remarks, "transaction", ""},
		{scripted.Remarks, "own-ddl", reason.InexactColumn},
		{descriptions, "temp-table", ""},
		{descriptions, "temp-table wide-ddl", reason.InexactColumn},
		{descriptions, "workers leftovers", reason.InexactColumn},
		{"select 1 from pg_class where relname::int = 1", "", ""},
		{"select 1 from pg_class where relname::int = 1", "transaction", reason.MayFail},
		{byOID, "transaction number", ""},
		{byOID, "transaction", reason.MayFail},
	} {
		got := routeOf(c.sql, c.circumstances).WhyScanned
		if got != c.want {
			t.Errorf("%s (%s): got %q, want %q", c.sql, c.circumstances, got, c.want)
		}
	}
}

func TestWhenTheLightSourceNeedsTheLakesColumns(t *testing.T) {
	const everywhere = "select table_name from duckdb_tables()"
	for _, c := range []struct {
		sql, circumstances string
		needs, mayBind     bool
	}{
		{scripted.Classes, "", false, false},
		{scripted.Classes, "temp-table fork", false, false},
		{scripted.Classes, "own-ddl narrow-ddl", true, true},
		{scripted.Classes, "own-ddl narrow-ddl file-views large", true, false},
		{scripted.Classes, "own-ddl no-metadata", true, false},
		{scripted.Classes, "clashes", true, false},
		{scripted.Remarks, "own-ddl", true, true},
		{"select attname from pg_attribute", "own-ddl", true, true}, // It binds them itself.
		{scripted.OIDs, "", true, true},
		{scripted.OIDs, "file-views", true, false},
		{scripted.OIDs, "file-views large", true, true},
		{scripted.OIDs, "temp-table", true, false},
		{everywhere, "", false, false},
		{everywhere, "temp-table", true, false},
	} {
		rt := routeOf(c.sql, c.circumstances)
		needs := rt.LightIsOverColumns()
		mayBind := rt.MayBindViews()
		if needs != c.needs || mayBind != c.mayBind {
			t.Errorf("%s (%s): it needs them: %t, and may bind views: %t", c.sql, c.circumstances, needs, mayBind)
		}
	}
}
