package duckserver_test

// The tests in this file also run on a real duckgres, if one is configured,
// which shows that their expectations are its behaviour.

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgproto3/v2"

	"github.com/catproxy/catproxy/tests/harness"
)

const (
	metaCatalog  = "__ducklake_metadata_ducklake"
	meta         = metaCatalog + ".public"
	newestRow    = "select snapshot_id, schema_version from " + meta + ".ducklake_snapshot order by snapshot_id desc limit 1"
	pinnedID     = "select id from ducklake_current_snapshot('ducklake')"
	listedCount  = "select count(*) from information_schema.tables where table_schema = $1 and table_name = $2"
	lookupAtSnap = `select count(*) from ` + meta + `.ducklake_table t join ` + meta + `.ducklake_schema s using (schema_id)
		where schema_name = $1 and table_name = $2 and t.begin_snapshot <= $3 and (t.end_snapshot is null or t.end_snapshot > $3)`
)

// lake is a schema of the test's own, which @ stands for in SQL.
type lake struct {
	*harness.Upstream
	t      *testing.T
	schema string
}

func newLake(t *testing.T) *lake {
	t.Helper()
	u := harness.NewDuck(t)
	return &lake{Upstream: u, t: t, schema: harness.NewSchema(t, u)}
}

func (l *lake) sql(text string) string { return strings.ReplaceAll(text, "@", l.schema) }

func (l *lake) session(setup ...string) *harness.Session {
	l.t.Helper()
	s := harness.NewSession(l.t, l.Endpoint)
	for _, sql := range setup {
		s.Run(l.sql(sql))
	}
	return s
}

// byMode returns the one of two values that holds in the upstream's mode.
func (l *lake) byMode(standalone, controlPlane string) string {
	if l.ControlPlane {
		return controlPlane
	}
	return standalone
}

// atPrepare returns the SQLSTATE, if any, of a query that fails before it runs,
// given the one in standalone mode.
func (l *lake) atPrepare(code string) string {
	if code == "" {
		return ""
	}
	return l.byMode(code, "XX000")
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func newest(t *testing.T, s *harness.Session) (id, version int) {
	t.Helper()
	row := s.Run(newestRow).Rows()[0]
	id, err := strconv.Atoi(row[0])
	must(t, err)
	version, err = strconv.Atoi(row[1])
	must(t, err)
	return id, version
}

func TestProbeVersusListing(t *testing.T) {
	l := newLake(t)
	long := strings.Repeat("n", 70)
	s := l.session(`create table @.orders (i int, j int)`, `create table @."Ünï" (i int)`, `create table @."a""b" (i int)`,
		`create table @."`+long+`" (i int)`, `create table @.duckdbx (i int)`, `create table @.pg_tables (i int)`,
		`create table @.pg_type (i int)`, `create table @.base (i int)`, `create view @.no_table as select * from @.base`,
		`drop table @.base`, `create view @.no_column as select j from @.orders`, `alter table @.orders drop column j`,
		`create schema memory.@`, `create table memory.@.monly (i int)`, `create temp table tt (i int)`)
	defer s.Run(l.sql("drop schema memory.@ cascade")) // A worker would keep it.
	for _, c := range []struct{ schema, name, listed, probe, lakeProbe string }{
		{"@", "orders", "1", "", ""},
		{"@", "ORDERS", "0", "", ""},
		{"@", "ünï", "0", "42P01", "42P01"},
		{"@", `a"b`, "1", "", ""},
		{"@", long, "1", "", ""},
		{"@", long[:63], "0", "42P01", "42P01"},
		{"@", "", "0", "42601", "42601"},
		{"@", "no_table", "1", "42P01", "42P01"},
		{"@", "no_column", "1", "42703", "42703"},
		{"@", "duckdbx", "0", "", ""},
		{"@", "pg_tables", "0", "", ""},
		{"@", "pg_type", "1", "", ""},
		{"@", "monly", "1", "42P01", "42P01"},
		{"@", "csv", "0", "XX000", "XX000"},
		{"@", "orderz", "0", "42P01", "42P01"},
		{"@", "schema_migrations", "0", "3F000", "3F000"},
		{"no_such", "orders", "0", "3F000", "3F000"},
		{"system", "checkpoints", "1", "42702", ""},
		{"main", "tt", "0", "", "42P01"},
		{"temp", "tt", "0", "", "3F000"},
		{"memory", "pg_type", "0", "", "3F000"},
		{"pg_catalog", "pg_class", "0", "", ""},
		{"information_schema", "tables", "0", "", ""},
		{"public", "pg_type", "1", "3F000", "42P01"},
	} {
		if c.schema == "system" && l.Kind == harness.Duckgres {
			continue // Whether duckgres makes that table depends on its configuration.
		}
		schema := l.sql(c.schema)
		name := `"` + schema + `"."` + strings.ReplaceAll(c.name, `"`, `""`) + `"`
		expect(t, name+" listed", s.Value(listedCount, schema, c.name), c.listed)
		expect(t, name+" probe", s.Try("SELECT 1 FROM "+name+" LIMIT 0").Code(), l.atPrepare(c.probe))
		if c.name != "" { // Else a check for DuckDB's own syntax refuses it first, alike in both modes.
			c.lakeProbe = l.atPrepare(c.lakeProbe)
		}
		expect(t, name+" lake probe", s.Try(`SELECT 1 FROM "ducklake".`+name+" LIMIT 0").Code(), c.lakeProbe)
	}
	s.Run("USE memory")
	expect(t, "listed after USE memory", s.Value(listedCount, l.schema, "orders"), "1")
	expect(t, "lake probe after USE memory", s.Try(l.sql("select 1 from ducklake.@.orders")).Code(), "")
}

// A real control plane passes only if it may start three workers.
func TestMemoryAndAttachedCatalogsArePrivate(t *testing.T) {
	l := newLake(t)
	setup := []string{`create schema memory.@`, `create table memory.@.m (i int)`, `attach ':memory:' as ext`, `create table ext.e (i int)`}
	first := l.session(setup...)
	second := l.session(setup...)
	for _, s := range []*harness.Session{first, second} { // Workers would keep these.
		defer s.Run(l.sql("drop schema memory.@ cascade"))
		defer s.Run("detach ext")
	}
	other := l.session()
	const views = "select count(*) from duckdb_views() where database_name = 'memory' and not internal"
	expect(t, "owner lists it", first.Value(listedCount, l.schema, "m"), "1")
	expect(t, "other lists it", other.Value(listedCount, l.schema, "m"), "0")
	expect(t, "owner's catalogs", first.Value("select count(*) from duckdb_tables() where database_name = 'ext'"), "1")
	expect(t, "other reads attached", other.Try("select * from ext.e").Code(), l.atPrepare("3F000"))
	expect(t, "built-in views", first.Value(views), other.Value(views))
	expect(t, "listed built-in views", other.Value(`select count(*) from information_schema.tables
		where table_schema = 'public' and table_name like 'pg%'`), "33")
}

func TestWhatMovesSnapshotAndVersion(t *testing.T) {
	l := newLake(t)
	s := l.session()
	for _, c := range []struct {
		sql, tag          string
		snapshot, version int
	}{
		{"create table if not exists @.t (i int)", "CREATE TABLE", 1, 1},
		{"create table if not exists @.t (i int)", "CREATE TABLE", 0, 0},
		{"create table if not exists @.T (i int)", "CREATE TABLE", 0, 0},
		{"create schema if not exists @", "CREATE SCHEMA", 0, 0},
		{"insert into @.t select range from range(1000)", "INSERT 0 1000", 1, 0},
		{"update @.t set i = 0 where i < 0", "UPDATE 0", 0, 0},
		{"delete from @.t where i < 500", "DELETE 500", 1, 0},
		{"merge into @.t using (select range j from range(2000, 3000)) on i = j when not matched then insert values (j)", "SELECT", 1, 0},
		{"truncate @.t", "TRUNCATE TABLE", 1, 0},
		{"alter table @.t add column j int", "ALTER TABLE", 1, 1},
		{"alter table @.t add column if not exists j int", "ALTER TABLE", 0, 0},
		{"alter table @.t drop column if exists k", "ALTER TABLE", 0, 0},
		{"alter table @.t alter column j type bigint", "ALTER TABLE", 1, 1},
		{"alter table @.t alter column j set default 1", "ALTER TABLE", 0, 0},
		{"alter table @.t rename column j to k", "ALTER TABLE", 1, 1},
		{"comment on table @.t is 'x'", "COMMENT", 0, 0},
		{"create index x on @.t (i)", "CREATE INDEX", 0, 0},
		{"alter table @.t rename to u", "ALTER TABLE", 1, 1},
		{"create or replace table @.u (i int, k bigint)", "CREATE", 1, 1},
		{"create view @.v as select 1", "CREATE VIEW", 1, 1},
		{"create or replace view @.v as select 1", "CREATE VIEW", 1, 1},
		{"alter view @.v rename to w", "ALTER TABLE", 1, 1},
		{"alter table @.w rename to v", "ALTER TABLE", 1, 1},
		{"drop table @.v", "DROP TABLE", 1, 1},
		{"drop table if exists @.absent", "DROP TABLE", 0, 0},
		{"explain analyze create table @.e as select 1 i", "SELECT 1", 1, 1},
		{l.byMode("select 1; ", "") + "create macro @.m() as 1", l.byMode("SELECT 0", "CREATE"), 1, 1},
		{"drop macro @.m", "DROP", 1, 1},
		{"create or replace secret s (type http, bearer_token 'x')", "CREATE", 0, 0},
		{"create temp table scratch (i int); insert into scratch values (1)", "INSERT 0 1", 0, 0},
		{"begin; create table @.a (i int); rollback", "ROLLBACK", 0, 0},
		{"begin; create table @.a (i int); drop table @.a; commit", "COMMIT", 0, 0},
		{"begin; create table @.a (i int); create table @.b (i int); commit", "COMMIT", 1, 1},
		{"drop schema @ cascade", "DROP SCHEMA", 1, 1},
	} {
		id, version := newest(t, s)
		tags := s.Run(l.sql(c.sql)).Tags()
		newID, newVersion := newest(t, s)
		expect(t, c.sql, [3]any{tags[len(tags)-1], newID - id, newVersion - version}, [3]any{c.tag, c.snapshot, c.version})
	}
}

func TestHistoryAnswersForEachSnapshot(t *testing.T) {
	l := newLake(t)
	s := l.session()
	var ids []string
	for _, sql := range []string{"select 1", "create table @.a (i int)", "alter table @.a rename to b", "create or replace table @.b (j int)", "drop table @.b"} {
		s.Run(l.sql(sql))
		ids = append(ids, s.Value(pinnedID))
	}
	for name, want := range map[string]string{"a": "01000", "b": "00110"} {
		var got string
		for _, id := range ids {
			got += s.Value(lookupAtSnap, l.schema, name, id)
		}
		expect(t, "snapshots with "+name, got, want)
	}
}

func TestTransactionsPinLakeAndMetadataApart(t *testing.T) {
	l := newLake(t)
	writer := l.session("create table @.t (i int)")
	s := l.session()
	for i, c := range []struct {
		first              string
		pinsLake, pinsMeta bool
	}{
		{"select 1", false, false},
		{"select 1+1", true, false},
		{"select lower('A')", true, false},
		{"select * from @.t", true, false},
		{"select count(*) from information_schema.columns", true, false},
		{pinnedID, true, false},
		{"select snapshot_id, schema_version from " + meta + ".ducklake_snapshot where snapshot_id >= 0", false, true},
	} {
		table := "new" + strconv.Itoa(i)
		before, _ := newest(t, writer)
		s.Run("BEGIN")
		s.Run(l.sql(c.first))
		writer.Run(l.sql("create table @." + table + " (i int)"))
		inMeta, _ := newest(t, s)
		expect(t, c.first+" pins the metadata", inMeta == before, c.pinsMeta)
		expect(t, c.first+" pins the lake", s.Value(pinnedID) == strconv.Itoa(before), c.pinsLake)
		expect(t, c.first+" hides the new table", s.Value(listedCount, l.schema, table) == "0", c.pinsLake)
		s.Run("COMMIT")
	}
}

func TestTransactionStatus(t *testing.T) {
	l := newLake(t)
	l.session("create table @.t (i int)", "create table @.orders (i int)") // The SQLSTATE depends on the name that is suggested.
	const insert = "insert into @.t values (1)"
	for name, c := range map[string]struct {
		sql      []string
		outcomes string // for each statement its SQLSTATE, if any, and the status
		stored   string
	}{
		"catalog error keeps writes": {[]string{"begin", insert, "select * from @.orderz", insert, "commit"}, "T T " + l.atPrepare("42P01") + "E E I", "2"},
		"file error loses writes":    {[]string{"begin", insert, "select * from @.csv", insert, "commit"}, "T T XX000E 25000E I", "0"},
		"cast error loses writes":    {[]string{"begin", insert, "select 'x'::int", "commit"}, l.byMode("T T 22P02E I", "T T 42000E I"), "0"},
		"savepoint":                  {[]string{"begin", "savepoint s", "begin", "select 1", "rollback"}, "T 42601E 25000E " + l.atPrepare("25000") + "E I", "0"},
		"start transaction":          {[]string{"start transaction", insert, "rollback"}, "I I I", "0"},
		"begin after end":            {[]string{"begin", "end", "begin", insert, "rollback"}, "T T T T 25000E", "1"},
		"batches are not atomic":     {[]string{insert + "; select * from @.orderz; " + insert}, l.atPrepare("42P01") + "I", "1"},
		"native batch runs twice":    {[]string{"begin; create macro @.m() as 1", insert, "rollback"}, "42723I I I", "0"},
	} {
		s := l.session("delete from @.t")
		var outcomes []string
		for _, sql := range c.sql {
			replies := s.Try(l.sql(sql))
			outcomes = append(outcomes, replies.Code()+string(replies.Status()))
		}
		expect(t, name, strings.Join(outcomes, " "), c.outcomes)
		expect(t, name+": rows stored", l.session().Value(l.sql("select count(*) from @.t")), c.stored)
	}
}

func TestFlushAndNamedPortals(t *testing.T) {
	s := newLake(t).session()
	must(t, s.Send(
		&pgproto3.Parse{Name: "s", Query: "select * from (values ($1), ('b')) v(table_name)"},
		&pgproto3.Bind{DestinationPortal: "p", PreparedStatement: "s", Parameters: harness.Values("a")},
		&pgproto3.Execute{Portal: "p"}, &pgproto3.Close{ObjectType: 'P', Name: "p"}, &pgproto3.Flush{}))
	replies, err := s.ReceiveUntil(1, '3', 'E')
	must(t, err)
	expect(t, "replies before Sync", replies.Types(), "12TDDC3")
	expect(t, "closed portal", s.Do(&pgproto3.Execute{Portal: "p"}, &pgproto3.Sync{}).Code(), "34000")
}

func TestValuesInTextAndBinary(t *testing.T) {
	l := newLake(t)
	s := l.session()
	const sql = `select true, 1::smallint, 2::bigint, 1.5::double, 12.50::numeric(12,2), 3::ubigint, 'é', '', null::text,
		date '2024-02-29', timestamp '2024-02-29 01:02:03.5', timestamptz '2024-02-29 01:02:03+00',
		'00000000-0000-0000-0000-0000000000ff'::uuid, array[1,2]`
	want := []string{
		"t", "1", "2", "1.5", "12.50", "3", "é", "", harness.Null, "2024-02-29", "2024-02-29 01:02:03.5", "2024-02-29 01:02:03+00",
	}
	if got := s.Run(sql).Rows()[0]; !slices.Equal(got[:len(want)], want) || got[13] != "{1,2}" {
		t.Errorf("got %q, want %q first", got, want)
	}
	row := s.Do(&pgproto3.Parse{Query: sql}, &pgproto3.Bind{ResultFormatCodes: []int16{1}}, &pgproto3.Execute{}, &pgproto3.Sync{}).Rows()[0]
	for i, want := range map[int]string{
		0: "\x01", 1: "\x00\x01", 3: "\x3f\xf8\x00\x00\x00\x00\x00\x00", 5: "3",
		7: "", 8: harness.Null, 9: "\x00\x00\x22\x79",
		12: l.byMode(strings.Repeat("\x00", 15)+"\xff", "00000000-0000-0000-0000-0000000000ff"),
	} {
		expect(t, "binary column "+strconv.Itoa(i), strconv.Quote(row[i]), strconv.Quote(want))
	}
}

func TestCopyRoundTrip(t *testing.T) {
	l := newLake(t)
	s := l.session("create table @.t (i int, s text)")
	conn := harness.NewConn(t, l.Endpoint).PgConn()
	for options, data := range map[string]string{"": "1\ta b\n2\t\\N\n", "with (format csv)": "1,\"a,b\"\n2,c\n"} {
		s.Run(l.sql("delete from @.t"))
		tag, err := conn.CopyFrom(t.Context(), strings.NewReader(data), l.sql("copy @.t from stdin ")+options)
		must(t, err)
		expect(t, "tag", tag.String(), "COPY 2")
		var out strings.Builder
		_, err = conn.CopyTo(t.Context(), &out, l.sql("copy (select * from @.t order by i) to stdout ")+options)
		must(t, err)
		if l.Kind == harness.TestServer || options == "" { // duckgres does not quote CSV.
			expect(t, "data", out.String(), data)
		}
	}
}

func TestOIDsArePrivateToAConnection(t *testing.T) {
	l := newLake(t)
	oid := func(s *harness.Session) string {
		return s.Value(`select c.oid from pg_class c join pg_namespace n on n.oid = relnamespace join pg_attribute on attrelid = c.oid
			where nspname = $1 and relname = 't'`, l.schema)
	}
	s := l.session("create table @.t (i int)")
	first := oid(s)
	s.Run(l.sql("insert into @.t select range from range(1000)"))
	expect(t, "after an INSERT", oid(s), first)

	other := l.session()
	s.Run("BEGIN")
	oid(s)
	other.Run(l.sql("create table @.u (i int)"))
	expect(t, "in a transaction that began before DDL", oid(s), first)
	s.Run("COMMIT")
	expect(t, "same after DDL", oid(s) == first, false)
	expect(t, "relations with the old OID", s.Value("select count(*) from pg_class where oid = "+first), "0")
	if l.ControlPlane && l.Kind == harness.Duckgres {
		return // Its workers have a past that the test does not know.
	}
	fresh := oid(l.session())
	expect(t, "same on a fresh connection", fresh == oid(s), false)
	expect(t, "on another fresh one", oid(l.session()), fresh)
}

func TestMetadataCatalogIsHiddenAndDefaultsToPublic(t *testing.T) {
	s := newLake(t).session()
	for _, kind := range strings.Fields("databases schemas tables columns") {
		expect(t, kind, s.Value("select count(*) from duckdb_"+kind+"() where database_name = '"+metaCatalog+"'"), "0")
	}
	const count = "select count(*) from %s.ducklake_snapshot"
	expect(t, "two-part name", s.Value(fmt.Sprintf(count, metaCatalog)), s.Value(fmt.Sprintf(count, meta)))
}

func TestExpiryDeletesNamesThatNoSnapshotHas(t *testing.T) {
	l := newLake(t)
	s := l.session("create table @.daily (i int)", "create or replace table @.daily as select 2 as a",
		"create table @.dropped (i int)", "drop table @.dropped", "create table @.old (i int)", "alter table @.old rename to new",
		"create view @.v as select 1", "alter view @.v rename to w")
	names := func(kind string) string {
		return s.Value(fmt.Sprintf(`select string_agg(%s_name, ' ' order by %[1]s_name) from %s.ducklake_%[1]s
			join %[2]s.ducklake_schema using (schema_id) where schema_name = $1`, kind, meta), l.schema)
	}
	expect(t, "before", names("table")+", "+names("view"), "daily daily dropped new old, v w")
	s.Run("call ducklake_expire_snapshots('ducklake', older_than => now())")
	expect(t, "after", names("table")+", "+names("view"), "daily new old, w")
	expect(t, "snapshots left", s.Value("select count(*) from "+meta+".ducklake_snapshot"), "1")
}

func TestOnlyAControlPlaneTakesASearchPathAtStartup(t *testing.T) {
	l := newLake(t)
	c, err := l.Open(t.Context())
	must(t, err)
	defer func() { must(t, c.Terminate()) }()
	must(t, c.Login(0, map[string]string{"options": l.sql("-c search_path=@")}))
	replies, err := c.Query("select current_schema()")
	must(t, err)
	expect(t, "schema", fmt.Sprint(replies.Rows()), "[["+l.byMode("main", l.schema)+"]]")
}

func TestExtendedProtocolIgnoresCancelRequests(t *testing.T) {
	s := newLake(t).session()
	must(t, s.Send(harness.Extended("select count(*) from range(30000000) where hash(range) > 0")...))
	replies := cancelUntilReady(t, s)
	must(t, replies.Err())
	expect(t, "replies", replies.Types(), "12TDCZ")
}

func TestATransactionKeepsTheColumnsThatItsViewsHad(t *testing.T) {
	u := harness.NewDuck(t)
	schema, reader, writer := harness.NewSchema(t, u), harness.NewSession(t, u.Endpoint), harness.NewSession(t, u.Endpoint)
	in := func(sql string) string { return strings.ReplaceAll(sql, "@", schema) }
	writer.Run(in("create table @.t (i int); create view @.v as select * from @.t; create view @.w as select * from @.v"))
	columns := in("select count(*) from information_schema.columns where table_schema = '@'")
	reader.Run("begin")
	reader.Run(in("select * from @.t"))
	writer.Run(in("alter table @.t add column j int"))
	expect(t, "in the transaction", reader.Value(columns), "3")
	reader.Run("commit")
	expect(t, "after it", reader.Value(columns), "6")
}

func TestLockingClausesAreIgnored(t *testing.T) {
	l := newLake(t)
	s := l.session("create table @.t as select 7 as i")
	for _, clause := range []string{"for update", "FOR\nSHARE", "for no key update", "for key share nowait"} {
		expect(t, clause, s.Value(l.sql("select i from (select i from @.t "+clause+") as q "+clause)), "7")
	}
}

func TestDropKnowsPublicOnlyAfterTheCatalog(t *testing.T) {
	l := newLake(t)
	s := l.session("create table public.@ (i int)")
	if err := s.Try(l.sql("drop table public.@")).Err(); err == nil {
		t.Fatal("DROP TABLE public.t succeeded")
	}
	s.Run(l.sql("drop table ducklake.public.@"))
	expect(t, "listed", s.Value(listedCount, "public", l.schema), "0")
}

func TestAColumnMayBeQualifiedByARelationOfPGCatalog(t *testing.T) {
	l := newLake(t)
	s := l.session("create table @.qualified (i int)")
	expect(t, "the table", s.Value("select pg_class.relname from pg_catalog.pg_class where pg_class.relname = 'qualified'"), "qualified")
	if s.Try("select tables.table_name from information_schema.tables").Err() == nil {
		t.Error("a relation of information_schema kept its name")
	}
}
