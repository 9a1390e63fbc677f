package cache

import (
	"fmt"
	"strings"
	"testing"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
	"github.com/catproxy/catproxy/tests/testdata"
)

// scansPaid returns the proxy's count of scans, by their reasons.
func scansPaid(r *rig.Rig, s *harness.Session) map[string]string {
	paid := map[string]string{}
	for _, row := range r.Try(s, "show catproxy.stats").Rows() {
		if reason, found := strings.CutPrefix(row[0], "scans_paid_"); found {
			paid[reason] = row[1]
		}
	}
	return paid
}

// play runs statements, which may fail, on a new connection to each side, and compares all replies.
// The last has the parameters.
func play(r *rig.Rig, statements []string, params ...string) {
	r.T.Helper()
	s, direct := r.Connect(), r.DialDirect(r.T)
	for _, each := range []*harness.Session{s, direct} { // A view has a width only once its instance has bound it.
		r.Run(each, "select count(*) from duckdb_columns() /* catproxy:bypass */")
	}
	for i, sql := range statements {
		if i < len(statements)-1 {
			r.SameAs(direct, s, sql)
		} else {
			r.SameAs(direct, s, sql, params...)
		}
	}
	for _, sql := range []string{"select 1", "rollback"} { // Both are left in the same state.
		r.SameAs(direct, s, sql)
	}
	r.Must(direct.Close())
	r.Must(s.Close())
}

func newSessionRig(t *testing.T) *rig.Rig {
	r := rig.New(t, harness.NewDuck(t))
	r.Outside(`CREATE TABLE @."Mixed 'Case" (i int)`, "CREATE VIEW @.recent AS SELECT id FROM @.orders",
		"INSERT INTO @.orders VALUES (1, 'recent'), (2, NULL)", "COMMENT ON TABLE @.orders IS 'it''s'")
	return r
}

func TestReadsInCursorsSharedMessagesAndTransactionsDoNotScan(t *testing.T) {
	rig.Parallel(t)
	r := newSessionRig(t)
	inSchema := strings.NewReplacer("'app'", "'@'", "app.", "@.", "to app", "to @")
	shapes := append(testdata.SessionShapes(),
		testdata.Shape{SQL: "START TRANSACTION; SHOW search_path; select count(*) from pg_tables where schemaname = '@'; COMMIT"},
		testdata.Shape{SQL: `COPY (SELECT tablename, NULL FROM pg_tables WHERE schemaname = '@' ORDER BY 1) TO STDOUT (FORMAT csv)`},
		testdata.Shape{SQL: "select * exclude (table_catalog) from information_schema.tables where table_schema = '@' order by all"},
		testdata.Shape{SQL: "PRAGMA show_tables"},
		testdata.Shape{SQL: "select tablename, id from pg_tables, @.orders where schemaname = '@' order by 1, 2"},
		testdata.Shape{
			Before: []string{"BEGIN", "DECLARE C CURSOR FOR select relname, relnatts, relkind = 'r' as is_table, null::text as nothing from pg_class c " +
				"join pg_namespace n on n.oid = relnamespace where nspname = '@' order by 1", "FETCH 1 FROM c", "MOVE 1 IN c"},
			SQL: "FETCH ALL FROM c",
		},
		testdata.Shape{Before: []string{"BEGIN", "declare c cursor for select tablename from pg_tables where tablename = 'absent'"}, SQL: "fetch c"},
	)
	for _, shape := range shapes {
		var statements, params []string
		for _, sql := range append(shape.Before, shape.SQL) {
			statements = append(statements, inSchema.Replace(sql))
		}
		for _, param := range shape.Params {
			params = append(params, strings.Replace(param, "app", "@", 1))
		}
		r.Flush()
		before := r.Metric(`catproxy_passed_total{reason="in_cursor"}`)
		play(r, statements, params...)
		if r.Metric(`catproxy_passed_total{reason="in_cursor"}`) != before {
			t.Errorf("%s: its cursor has scanned", shape.SQL)
		}
		for _, sent := range r.Tap.Statements() {
			// The first is a key query that fails before it scans. EXECUTE is left to scan.
			excused := strings.Contains(sent.SQL, "indisprimary") || strings.HasPrefix(sent.SQL, "prepare") ||
				strings.Contains(strings.ToLower(sent.SQL), "declare")
			if rig.Scan(sent) && !excused {
				t.Errorf("%s: it has sent %.300s", shape.Like+shape.ID, sent.SQL)
			}
		}
	}
	if paid := fmt.Sprint(scansPaid(r, r.Connect())); paid != "map[prepared:1]" {
		t.Errorf("the scans were %s", paid)
	}
}

func TestAMessageThatIsTakenApartStopsAtItsFirstError(t *testing.T) {
	rig.Parallel(t)
	r := newSessionRig(t)
	const read = "select tablename from pg_tables where schemaname = '@' order by 1"
	for _, sql := range []string{
		"begin; " + read + "; fetch absent; commit", "begin; select absent from pg_class; commit", "begin; begin; " + read + ";;",
		"begin; /* a /* nested */ comment */ " + read, "set search_path = absent; " + read, "/* a */ begin; -- b\n" + read + "; rollback; " + read + " -- c",
	} {
		play(r, []string{sql})
	}
}

func TestAReadInAFailedTransactionFaresAsItWouldDirectly(t *testing.T) {
	rig.Parallel(t)
	r := newSessionRig(t)
	for _, failing := range []string{"select absent", "select note::int from @.orders"} {
		for _, read := range []string{"select tablename from pg_tables where schemaname = '@'", "select count(*) from pg_class where relname = 'absent'"} {
			play(r, []string{read, "begin", read, "insert into @.orders values (3, '3')", failing, read, "select count(*) from @.orders"})
		}
	}
}

func TestRowCountsInATransactionAreThoseOfTheBuiltIn(t *testing.T) {
	rig.Parallel(t)
	r := newSessionRig(t)
	const counts = "select relname, n_live_tup from pg_stat_user_tables where schemaname = '@' order by 1"
	play(r, []string{"begin", counts, "insert into @.orders values (3, 'own')", counts})

	s, direct := r.Connect(), r.DialDirect(t)
	for _, each := range []*harness.Session{s, direct} {
		r.Run(each, "begin", "select count(*) from @.orders")
	}
	r.Outside("INSERT INTO @.orders VALUES (4, 'later')")
	r.SameAs(direct, s, counts)
}

func TestEveryScanIsCountedWithItsReason(t *testing.T) {
	rig.Parallel(t)
	base := newSessionRig(t)
	const read = "select relname from pg_class"
	for want, statements := range map[string][]string{
		"in_cursor:1":   {"begin", "declare c cursor for " + read, "move 1 in c; fetch 1 from c", "fetch all from c"},
		"prepared:2":    {"prepare p as " + read, "execute p", "EXECUTE P"},
		"may_write:1":   {"create table @.copied as " + read},
		"may_write:2":   {"create table @.twice as " + read, "begin; " + read + "; insert into @.orders values (3, '')"},
		"too_complex:1": {read + " where relname <> '" + strings.Repeat("x", 70<<10) + "'"},
		"bypassed:1":    {"copy (" + read + " /* catproxy:bypass */) to stdout"},
	} {
		r := base.WithProxy(t)
		s := r.Connect()
		r.Run(s, statements...)
		if got := fmt.Sprint(scansPaid(r, r.Connect())); got != "map["+want+"]" {
			t.Errorf("%.100q: got %s, want %s", statements, got, want)
		}
		r.Must(s.Close())
	}
}

func TestACastOfAParameterToRegclassFailsInATransactionOnlyIfItWouldDirectly(t *testing.T) {
	rig.Parallel(t)
	r := newSessionRig(t)
	r.Afterwards("DROP SCHEMA IF EXISTS @_other CASCADE")
	r.Outside("CREATE SCHEMA @_other", "CREATE TABLE @_other.orders (i int)")
	for table, scans := range map[string]int{"recent": 0, "absent": 0, "orders": 1} {
		play(r, []string{"begin", "select attname from pg_attribute where attrelid = $1::text::regclass"}, table)
		r.WantSent(scans, "scans for "+table, func(s harness.Statement) bool { return !s.Light && strings.Contains(s.SQL, "::regclass") })
	}
}
