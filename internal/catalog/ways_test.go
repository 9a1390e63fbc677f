package catalog

import (
	"strings"
	"testing"

	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/footprint"
	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/session"
)

// circumstances has, by name, the ways in which a read and its place can differ from the usual ones.
var circumstances = map[string]func(*read, *place){
	"transaction": func(r *read, _ *place) { r.Transaction = session.Open },
	"own-ddl":     func(r *read, p *place) { r.Transaction, p.seesOwnDDL = session.Changed, true },
	"narrow-ddl":  func(r *read, _ *place) { r.Targets = footprint.OfSQL("create table t (i int)") },
	"file-views":  func(_ *read, p *place) { p.audit.FileViews = 20 },
	"large":       func(_ *read, p *place) { p.audit.Tables = 3000 },
	"new-column":  func(_ *read, p *place) { p.survey.MoreColumns = true },
	"written":     func(r *read, _ *place) { r.MayHaveWritten = true },
	"cursor":      func(r *read, _ *place) { r.HasCursor = true },
	"temp-table":  func(r *read, _ *place) { r.HasObjects = true },
	"wide-ddl":    func(r *read, _ *place) { r.RanWideDDL = true },
	"private":     func(r *read, _ *place) { r.Private = true },
	"number":      func(r *read, _ *place) { r.Params[0] = []byte("16384") },
	"backslash":   func(r *read, _ *place) { r.Params[0] = []byte(`a\`) },
	"scoped":      func(_ *read, p *place) { p.can.kind, p.survey, p.audit = scoped, nil, nil },
	"no-metadata": func(_ *read, p *place) { p.can.kind, p.audit = withoutMetadata, nil },
	"workers":     func(_ *read, p *place) { p.can.workers = true },
	"leftovers":   func(_ *read, p *place) { p.can.workers, p.survey.HasLeftovers = true, true },
	"clashes":     func(_ *read, p *place) { p.audit.Clashes = true },
	"hidden":      func(_ *read, p *place) { p.hidden = true },
	"collates":    func(_ *read, p *place) { p.collates = true },
	"fork":        func(_ *read, p *place) { p.survey.ShowsMetadata = true },
	"light=off":   func(_ *read, p *place) { p.opts.Light = false },
	"probe=off":   func(_ *read, p *place) { p.opts.Probe = ProbeOff },
	"limit0":      func(_ *read, p *place) { p.opts.Probe = ProbeLimit0 },
}

func situation(sql, names string) (*read, *place) {
	r, p := &read{Question: session.Question{Topic: session.Read, Plan: planner.Parse(sql)}}, usualPlace
	for range r.Plan.Params {
		r.Params = append(r.Params, []byte("name"))
	}
	p.opts, p.survey, p.audit = new(*p.opts), new(*p.survey), &ducklake.Audit{}
	for name := range strings.FieldsSeq(names) {
		circumstances[name](r, &p)
	}
	return r, &p
}

func TestWhichProbesAreOpenToARead(t *testing.T) {
	const (
		inPGTables = "select 1 from pg_tables where schemaname = $1 and tablename = $2"
		ofSchema   = "select table_name from information_schema.tables where table_schema = $1"
		mayFail    = "select 1 from information_schema.tables where table_name like 'a' || $1 limit $2"
	)
	for _, c := range []struct{ sql, circumstances, want string }{
		{exists, "", "lookup"},
		{exists, "transaction", "lookup"},
		{exists, "temp-table collates", "lookup"},
		{exists, "backslash", "lookup"},
		{exists, "backslash transaction", ""},
		{exists, "own-ddl", ""},
		{exists, "private", ""},
		{exists, "hidden", ""},
		{exists, "clashes", ""},
		{exists, "probe=off", ""},
		{exists, "limit0", "limit0"},
		{exists, "limit0 transaction", ""},
		{exists, "scoped", "limit0 names"},
		{exists, "scoped workers", "limit0 names"},
		{exists, "scoped transaction", "names"},
		{exists, "scoped own-ddl", ""},
		{exists, "scoped collates", ""},
		{exists, "no-metadata temp-table", ""},
		{inPGTables, "scoped", "limit0 names"},
		{inPGTables, "scoped workers", ""},
		{inPGTables, "no-metadata leftovers", ""},
		{ofSchema, "scoped", "names"},
		{mayFail, "", "lookup"},
		{mayFail, "transaction", ""},
		{classes, "", ""},
	} {
		r, p := situation(c.sql, c.circumstances)
		var open []string
		for _, w := range ways {
			if name := map[Route]string{ByLookup: "lookup", ByLimit0: "limit0", OverListedNames: "names"}[w.route]; name != "" && w.refuses(r, p) == "" {
				open = append(open, name)
			}
		}
		if got := strings.Join(open, " "); got != c.want {
			t.Errorf("%s (%s): got %q, want %q", c.sql, c.circumstances, got, c.want)
		}
	}
}

func TestWhyTheLightSourceRefusesARead(t *testing.T) {
	const byOID, descriptions = "select relname from pg_class where oid = $1", "select description from pg_description"
	const joined = "select 1 from pg_class, app.orders"
	for _, c := range []struct {
		sql, circumstances string
		want               reason.Reason
	}{
		{classes, "", ""},
		{classes, "private", ""},
		{classes, "own-ddl cursor", ""},
		{classes, "no-metadata", ""},
		{classes, "cursor", ""},
		{"select relname from only pg_class", "", ""},
		{"select relname from only pg_class", "cursor", reason.OpenCursor},
		{"select relname from only pg_class", "workers", reason.WouldMove},
		{"select relname from only pg_class", "workers transaction", ""},
		{"show all tables", "workers", ""},
		{classes, "light=off", reason.LightOff},
		{classes, "new-column transaction", ""},
		{"select table_name from duckdb_tables()", "new-column", ""},
		{"select table_name from duckdb_tables()", "new-column transaction", reason.InexactColumn},
		{classes, "scoped", reason.LightUnavailable},
		{classes, "hidden", reason.AmbiguousName},
		{"select nextval('s') from pg_class", "", reason.MayWrite},
		{"select unknown_macro(relname) from pg_class", "", reason.MayWrite},
		{"select sql from duckdb_tables()", "", reason.InexactColumn},
		{rowCounts, "", ""},
		{rowCounts, "transaction", ""},
		{rowCounts, "transaction written", reason.InexactColumn},
		{rowCounts, "own-ddl", reason.InexactColumn},
		{joined, "", ""},
		{joined, "temp-table", reason.MayWrite},
		{joined, "no-metadata", reason.MayWrite},
		{rowCounts, "no-metadata", reason.InexactColumn},
		{remarks, "transaction", ""},
		{remarks, "own-ddl", reason.InexactColumn},
		{descriptions, "temp-table", ""},
		{descriptions, "temp-table wide-ddl", reason.InexactColumn},
		{descriptions, "leftovers", reason.InexactColumn},
		{"select 1 from pg_class where relname::int = 1", "", ""},
		{"select 1 from pg_class where relname::int = 1", "transaction", reason.MayFail},
		{byOID, "transaction number", ""},
		{byOID, "transaction", reason.MayFail},
	} {
		if got := refusesLight(situation(c.sql, c.circumstances)); got != c.want {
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
		{classes, "", false, false},
		{classes, "temp-table fork", false, false},
		{classes, "own-ddl narrow-ddl", true, true},
		{classes, "own-ddl narrow-ddl file-views large", true, false},
		{classes, "own-ddl no-metadata", true, false},
		{classes, "clashes", true, false},
		{remarks, "own-ddl", true, true},
		{"select attname from pg_attribute", "own-ddl", true, true}, // It binds them itself.
		{oids, "", true, true},
		{oids, "file-views", true, false},
		{oids, "file-views large", true, true},
		{oids, "temp-table", true, false},
		{everywhere, "", false, false},
		{everywhere, "temp-table", true, false},
	} {
		if r, p := situation(c.sql, c.circumstances); needsColumns(r, p) != c.needs || mayBindViews(r, p) != c.mayBind {
			t.Errorf("%s (%s): it needs them: %t, and may bind views: %t", c.sql, c.circumstances, needsColumns(r, p), mayBindViews(r, p))
		}
	}
}
