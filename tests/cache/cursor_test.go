package cache

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgproto3/v2"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

const (
	tableNames = "select tablename from pg_tables where schemaname = '@' order by 1"
	// tableFacts has a column of each kind that can be put into a cursor.
	tableFacts = "select relname, relnatts, relkind = 'r' as Is_Table, null::text as nothing from pg_class c " +
		"join pg_namespace n on n.oid = relnamespace where nspname = '@' and relkind = 'r' order by 1"
	// untranslated is a read that duckgres passes to DuckDB as it is, except in a cursor.
	untranslated = "select table_name as Mixed_Case from duckdb_tables() where schema_name = '@' order by 1"
	unbound      = "select absent from pg_tables"
	failsOnARow  = "select tablename::int from pg_tables where schemaname = '@' order by tablename"
)

// A cursorStep is what a client sends before it waits for the replies.
type cursorStep []harness.Message

func asQuery(sql string) cursorStep    { return cursorStep{harness.Query(sql)} }
func asExtended(sql string) cursorStep { return harness.Extended(sql) }

func asUndescribed(sql string) cursorStep { return undescribed.messages(sql, nil) }
func asPrepared(sql string) cursorStep    { return inBinary.messages(sql, nil) }

func describeCursor(name string) cursorStep {
	return cursorStep{&pgproto3.Describe{ObjectType: 'P', Name: name}, &pgproto3.Sync{}}
}

func queries(sql ...string) (steps []cursorStep) {
	for _, each := range sql {
		steps = append(steps, asQuery(each))
	}
	return steps
}

// A cursorPair is a connection through the proxy, and a direct one.
type cursorPair struct {
	rig             *rig.Rig
	proxied, direct *harness.Session
}

func newCursorPair(r *rig.Rig) cursorPair {
	r.T.Helper()
	return cursorPair{rig: r, proxied: r.Connect(), direct: r.DialDirect(r.T)}
}

// play sends the steps on both connections, and compares all replies. It then closes their cursors.
func (p cursorPair) play(steps ...cursorStep) {
	p.rig.T.Helper()
	p.rig.Tap.Reset()
	steps = slices.Concat(steps, queries("close all"))
	for i, step := range steps {
		got, want := p.proxied.Do(step...), p.direct.Do(step...)
		if !got.Equal(want) {
			p.rig.T.Fatalf("%sthrough the proxy:\n%.1500s\ndirectly:\n%.1500s", showSteps(steps[:i+1]), got, want)
		}
	}
}

func showSteps(steps []cursorStep) string {
	var text strings.Builder
	for _, message := range slices.Concat(steps...) {
		fmt.Fprintf(&text, "%T %+[1]v\n", message)
	}
	return text.String()
}

func wantNoScanPaid(r *rig.Rig) {
	r.T.Helper()
	s := r.Dial(r.T)
	if paid := scansPaid(r, s); len(paid) > 0 {
		r.T.Errorf("reads have scanned: %v", paid)
	}
	r.Must(s.Close())
}

// spelledCursor matches the DECLARE with which catproxy fills a cursor.
var spelledCursor = harness.Containing("declare", "as spelt")

func TestACursorIsServedWhicheverMessageOpensIt(t *testing.T) {
	rig.Parallel(t)
	r := newSessionRig(t)
	pair := newCursorPair(r)
	declare := r.Expand("declare c cursor with hold for " + tableFacts)
	for name, opening := range map[string][]cursorStep{
		"psycopg":           {asExtended(declare), describeCursor("c"), asQuery(`FETCH FORWARD 1 FROM "c"`)},
		"simple":            queries(declare, "fetch c"),
		"move":              queries(declare, "MOVE 1 IN C"),
		"no rows":           queries(declare, "fetch 0 c"),
		"extended":          {asExtended(declare), asExtended("fetch next from c")},
		"undescribed":       {asUndescribed(declare), asUndescribed("fetch 1 c")},
		"prepared":          {asPrepared(declare), asPrepared("fetch 1 c")},
		"pipelined":         {slices.Concat(asExtended(declare)[:4], asExtended("fetch 1 c"))},
		"after another one": queries(declare, "select 1", "fetch 1 c"),
	} {
		for _, start := range []string{"begin", "select 1"} {
			r.Flush()
			rest := queries("fetch all from c", "close c", "rollback")
			pair.play(slices.Concat(queries(start), opening, rest)...)
			r.WantSent(1, name+", after "+start, spelledCursor)
		}
	}
	wantNoScanPaid(r)
}

func TestACursorsColumnsAreNamedAsInACursor(t *testing.T) {
	rig.Parallel(t)
	r := newSessionRig(t)
	pair := newCursorPair(r)
	read := r.Expand(untranslated)
	pair.play(queries("begin", read, "declare c cursor for "+read, "fetch all c", "commit")...)
	r.WantSent(1, "filled cursors", spelledCursor)
}

func TestACursorsBinaryValuesHaveTheTypesThatItsDescriptionHides(t *testing.T) {
	rig.Parallel(t)
	r := newSessionRig(t)
	declare := r.Expand("declare c cursor for select 1 as relname, 2 as attlen from pg_tables where schemaname = '@'")
	newCursorPair(r).play(asQuery(declare), asPrepared("fetch all c"))
	r.WantSent(1, "filled cursors", spelledCursor)
}

func TestReadsBesideAStartedCursorOnAControlPlane(t *testing.T) {
	rig.Parallel(t)
	if os.Getenv(harness.ModeEnv) != "control-plane" {
		t.Skip("standalone duckgres hangs on them")
	}
	r := newSessionRig(t)
	pair := newCursorPair(r)
	facts := r.Expand(tableFacts)
	// The worker has sent all of a short result, and stays busy with a long one.
	for rows, filled := range map[string]int{"3": 1, "5000000": 0} {
		r.Flush()
		pair.play(queries("begin", r.Expand(tableNames),
			"declare other cursor for select * from range("+rows+")", "fetch other",
			facts, "declare c cursor for "+facts, "fetch c", "fetch other")...)
		r.WantSent(filled, "filled cursors", spelledCursor)
		// A worker takes a moment to stop sending, so the transaction's end may be turned down at first.
		for _, s := range []*harness.Session{pair.proxied, pair.direct} {
			r.Eventually("the transaction ends", func() bool { return s.Try("rollback").Err() == nil })
		}
	}
}

func TestReadsAvoidTheScanOnceNoCursorIsLeft(t *testing.T) {
	rig.Parallel(t)
	r := newSessionRig(t)
	pair := newCursorPair(r)
	declare := func(name string) string { return "declare " + name + " cursor with hold for select 1" }
	for _, before := range [][]string{
		{declare("c"), "close c"},
		{declare("c"), declare("C"), "fetch c", `close "c"`},
		{declare("c"), declare("d"), "close all"},
		{declare("c") + " -- " + strings.Repeat("long", 1<<18), "close c"},
		{declare("c"), "begin", "commit"},
		{"declare c cursor for"},
	} {
		r.Flush()
		pair.play(queries(append(before, r.Expand(tableFacts))...)...)
	}
	wantNoScanPaid(r)
}

func TestAHeldCursorSurvivesOtherReads(t *testing.T) {
	rig.Parallel(t)
	r := newSessionRig(t)
	pair := newCursorPair(r)
	facts, held := r.Expand(tableFacts), "declare held cursor with hold for select 1"
	for _, script := range [][]string{
		{held, facts},
		{held, "declare c cursor for " + facts, "fetch all c"},
		{held, "end", facts},
		{"declare held cursor for select array[relname] as cannot_be_spelt from pg_class where relname = ''"},
	} {
		r.Flush()
		pair.play(queries(append(script, "fetch all held")...)...)
	}
}

func TestAReadBesideAnOpenHeldCursorAvoidsTheScan(t *testing.T) {
	rig.Parallel(t)
	r := newSessionRig(t)
	newCursorPair(r).play(queries("declare held cursor with hold for select 1", r.Expand(tableFacts), "fetch all held")...)
	wantNoScanPaid(r)
}

func TestARefusedFetchLeavesTheCursorUnread(t *testing.T) {
	rig.Parallel(t)
	r := newSessionRig(t)
	s := r.Connect()
	r.Run(s, "declare c cursor with hold for "+tableNames)
	for _, refused := range []string{"fetch backward 1 c", "fetch prior c", "move absolute 1 in c", "fetch first c"} {
		if code := s.Try(refused).Code(); code != "0A000" {
			t.Errorf("%s: got SQLSTATE %q", refused, code)
		}
	}
	r.WantSent(0, "filled cursors", spelledCursor)
	r.Run(s, "create table @.later (i int)")
	if got := rig.FirstColumn(s.Run("fetch all c")); got != "Mixed 'Case later orders" {
		t.Errorf("got %q", got)
	}
	wantNoScanPaid(r)
}

func TestACursorOverAFailingQueryFailsAsItWouldDirectly(t *testing.T) {
	rig.Parallel(t)
	r := newSessionRig(t)
	pair := newCursorPair(r)
	const withParameter = "select tablename, now() is null from pg_tables where schemaname = $1"
	for _, query := range []string{unbound, failsOnARow, withParameter} {
		declare := harness.Extended(r.Expand("declare c cursor for "+query), r.Schema)
		for _, start := range []string{"begin", "select 1"} {
			for _, opening := range []cursorStep{asQuery("fetch c"), describeCursor("c")} {
				rest := queries("fetch c", "close c", "select 1", "rollback")
				pair.play(append([]cursorStep{asQuery(start), declare, opening}, rest...)...)
			}
		}
	}
}

func TestVerifyComparesACursorsRows(t *testing.T) {
	rig.Parallel(t)
	r := newSessionRig(t).WithProxy(t, "--verify", "100%")
	pair := newCursorPair(r)
	script := queries("begin", r.Expand("declare c cursor for "+tableFacts), "fetch 1 c", "fetch all c", "commit")
	pair.play(script...)
	r.WantMetric(`catproxy_comparisons_total{mode="verify",verdict="agree"}`, 1)

	// The cache does not know of this table yet, so only the upstream's rows have it.
	held := queries(r.Expand("declare c cursor for "+tableNames), "fetch all c")
	pair.play(held...)
	r.Outside("CREATE TABLE @.unannounced (i int)")
	pair.play(held...)
	r.WantMetric(`catproxy_comparisons_total{mode="verify",verdict="stale"}`, 1)
}
