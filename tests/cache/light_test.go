package cache

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgproto3/v2"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
	"github.com/catproxy/catproxy/tests/testdata"
)

const bypass = "/* catproxy:bypass */ "

const amongOthers = "among other statements"

// lightWays are the ways of running a statement that the light source must serve.
var lightWays = []way{
	simple, extended, inBinary,
	{"named portal", func(sql string, params []string) []harness.Message {
		return []harness.Message{
			&pgproto3.Parse{Query: sql}, &pgproto3.Bind{DestinationPortal: "p", Parameters: harness.Values(params...)},
			&pgproto3.Describe{ObjectType: 'P', Name: "p"}, &pgproto3.Execute{Portal: "p"}, &pgproto3.Sync{},
			&pgproto3.Close{ObjectType: 'P', Name: "p"}, &pgproto3.Sync{},
		}
	}},
	{"named portal, executed after Sync", func(sql string, params []string) []harness.Message {
		return []harness.Message{
			&pgproto3.Parse{Query: sql}, &pgproto3.Bind{DestinationPortal: "p", Parameters: harness.Values(params...)}, &pgproto3.Sync{},
			&pgproto3.Execute{Portal: "p"}, &pgproto3.Sync{}, &pgproto3.Close{ObjectType: 'P', Name: "p"}, &pgproto3.Sync{},
		}
	}},
	{amongOthers, func(sql string, params []string) []harness.Message {
		sql = strings.TrimRight(inline(sql, params), "; \n")
		return []harness.Message{harness.Query("select 1; " + sql + "; select 2")}
	}},
}

// otherReads are what the recorded shapes leave out.
var otherReads = []string{
	"show tables",
	"SHOW ALL TABLES",
	"select * from pg_class",
	"select * from pg_tables",
	"select * from information_schema.tables",
	"select * from pg_stat_user_tables",
	"select * from pg_description where description is not null",
	"select 'events'::regclass, 'absent'::regclass",
	"select relname from pg_class where oid = to_regclass('@.orders')",
	"select relname, relnatts, relkind from pg_class where relname like '%broken%'",
	"select relname, now() > '2000-01-01', random() < 2 from pg_class where relname ilike 'ORD%'",
	"select database_name, schema_name, table_name, table_oid, column_count, temporary from duckdb_tables()",
	"select n.nspname, count(*) from pg_class c, pg_namespace n where n.oid = c.relnamespace group by 1 having count(*) > 1",
	"select relname from pg_class union all select tablename from pg_tables union all select viewname from pg_views order by 1",
	"select relname from pg_class c where not exists (select 1 from pg_index i where i.indrelid = c.oid)",
}

func lightShapes() []testdata.Shape {
	shapes := slices.DeleteFunc(slices.Concat(readingShapes(), testdata.ToolShapes()), func(s testdata.Shape) bool {
		return s.ID == "nc01" // pg_stat_activity shows the statement itself
	})
	for i, sql := range otherReads {
		shapes = append(shapes, testdata.Shape{ID: fmt.Sprint("other", i), SQL: sql})
	}
	return shapes
}

// newAwkwardLake has comments, rows, views, broken views, and orders in two schemas.
func newAwkwardLake(t *testing.T, flags ...string) *rig.Rig {
	t.Helper()
	up := harness.NewDuck(t)
	r := rig.New(t, up, flags...)
	loadFixture(r)
	r.Afterwards(testdata.Fixture)
	r.Outside("INSERT INTO app.orders (id) VALUES (1), (2), (3)", "INSERT INTO @.orders VALUES (1, 'a')",
		up.Comment("TABLE app.orders", "it's \"quoted\", ünï; and pg_class -- $1"), up.Comment("TABLE @.orders", "the other orders"),
		up.Comment("COLUMN app.orders.total", "a column's"), up.Comment("VIEW app.order_view", "a view's"),
		"CREATE TABLE @.gone (i int)", "CREATE VIEW @.broken AS SELECT * FROM @.gone", "DROP TABLE @.gone")
	return r
}

// scans returns how often the built-in duckdb_tables() has run. Only the test server can tell.
func scans(r *rig.Rig) int { return r.Upstream.Scans() }

// A lightOutcome is the replies to a statement, and whether it made the upstream scan.
type lightOutcome struct {
	replies harness.Replies
	scanned bool
}

func watchScan(r *rig.Rig, s *harness.Session, w way, sql string, params ...string) lightOutcome {
	r.T.Helper()
	before := scans(r)
	replies := s.Do(w.messages(r.Expand(sql), r.ExpandAll(params))...)
	return lightOutcome{replies, scans(r) > before}
}

// excerpt is the end of an error's message, which quotes the statement with its comments.
var excerpt = regexp.MustCompile(`(?s)(\n|\\n)+LINE \d+:.*`)

// wantAsBypassed compares the replies to a statement with those under catproxy:bypass.
func wantAsBypassed(r *rig.Rig, what string, got, want harness.Replies) {
	r.T.Helper()
	if got.Err() == nil || want.Err() == nil {
		r.Equal(what, got, want)
		return
	}
	summary := func(replies harness.Replies) string {
		return fmt.Sprintf("%s %s %c %s", replies.Types(), replies.Code(), replies.Status(), excerpt.ReplaceAllString(replies.Err().Error(), ""))
	}
	if summary(got) != summary(want) {
		r.T.Errorf("%s\nthrough the proxy:\n%s\nbypassed:\n%s", what, got, want)
	}
}

// wantLight expects a read to succeed without a scan, and to equal its bypassed form.
func wantLight(r *rig.Rig, s *harness.Session, sql string, params ...string) harness.Replies {
	r.T.Helper()
	got := watchScan(r, s, extended, sql, params...)
	if err := got.replies.Err(); err != nil || got.scanned {
		r.T.Errorf("%.90s %q: error %v, scanned %t; want neither", sql, params, err, got.scanned)
	}
	wantAsBypassed(r, fmt.Sprintf("%s %q", sql, params), got.replies, watchScan(r, s, extended, bypass+sql, params...).replies)
	return got.replies
}

// failAsTheyRun names the shapes whose error duckgres may not report when they are among other statements.
var failAsTheyRun = []string{"se06", "ts22"}

// A tally checks that, of the shapes which scan directly, exactly the known ones still do through the proxy.
type tally struct {
	when        string
	knownToScan []string // the shapes' IDs
	direct      int      // how many statements have scanned directly
}

func (c *tally) compare(r *rig.Rig, shape testdata.Shape, w way, got, want lightOutcome) {
	r.T.Helper()
	what := fmt.Sprintf("%s, %s (%s): %s %q", c.when, shape.ID, w.name, shape.SQL, shape.Params)
	wantAsBypassed(r, what, got.replies, want.replies)
	fails := want.replies.Err() != nil || slices.Contains(failAsTheyRun, shape.ID)
	if fails || !want.scanned {
		return
	}
	c.direct++
	known := slices.Contains(c.knownToScan, shape.ID)
	if got.scanned != known {
		r.T.Errorf("scanned: %t, want %t: %s", got.scanned, known, what)
	}
}

// wantSomeCompared guards against a test server that has stopped counting its scans.
func (c *tally) wantSomeCompared(r *rig.Rig) {
	r.T.Helper()
	if r.Upstream.Server != nil && c.direct == 0 {
		r.T.Errorf("%s: no statement scanned directly", c.when)
	}
}

// wayTurn goes round the ways, by one step in every n commits.
func wayTurn(n int) int { return rig.Turn() / n % len(lightWays) }

// eachShape visits the shapes, or with -short one in every n, each in one of the ways. Both the sample and
// the ways change with turn and with the commit, so that 6n commits in a row send each shape in every way.
func eachShape(n, turn int, visit func(i int, shape testdata.Shape, w way)) {
	for i, shape := range lightShapes() {
		if rig.InSample(i, n, turn) {
			visit(i, shape, lightWays[(i/2+turn+wayTurn(n))%len(lightWays)])
		}
	}
}

func TestShapesNeedNoScanColdOrRepeated(t *testing.T) {
	rig.Parallel(t)
	r := newAwkwardLake(t)
	s := r.Connect()
	cold, repeated := tally{when: "cold"}, tally{when: "repeated"}
	eachShape(1, 0, func(_ int, shape testdata.Shape, w way) {
		r.Flush()
		first, second := watchScan(r, s, w, shape.SQL, shape.Params...), watchScan(r, s, w, shape.SQL, shape.Params...)
		want := watchScan(r, s, w, bypass+shape.SQL, shape.Params...)
		cold.compare(r, shape, w, first, want)
		repeated.compare(r, shape, w, second, want)
	})
	cold.wantSomeCompared(r)
	repeated.wantSomeCompared(r)
}
