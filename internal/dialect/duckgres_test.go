package dialect

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/catproxy/catproxy/rewrite"
)

// play reports statements to a session. Each is the status of its ReadyForQuery,
// then ! if it failed, ? if it got a notice or else a space, and then its SQL.
func play(s Session, statements ...string) Session {
	var scanner rewrite.Scanner
	for _, statement := range statements {
		sql := statement[2:]
		s.Ran(Outcome{Effect: scanner.Scan([]byte(sql), nil), Text: sql, Failed: statement[1] == '!', Noticed: statement[1] == '?'})
		s.Ready(statement[0])
	}
	return s
}

// duckView returns the view after statements that are separated by bars.
func duckView(t *testing.T, statements string) View {
	t.Helper()
	s := Duckgres.NewSession(0, time.Now)
	for sql := range strings.SplitSeq(statements, "|") {
		if !strings.HasPrefix(sql, "!") {
			sql = " " + sql
		}
		play(s, "I"+sql)
	}
	view, err := s.View(nil)
	if err != nil {
		t.Fatal(err)
	}
	return view
}

func TestDuckgresTransactionsAreFollowedByStatement(t *testing.T) {
	for _, c := range []struct {
		statements []string
		want       Transaction
	}{
		{[]string{"I!SELECT x"}, None},
		{[]string{"T BEGIN"}, Open},
		{[]string{"T BEGIN", "T?BEGIN"}, Open},
		{[]string{"T BEGIN", "I COMMIT"}, None},
		{[]string{"T BEGIN", "E!SELECT x"}, Doubtful},
		{[]string{"T BEGIN", "E!SELECT x", "E SELECT 1"}, Doubtful},
		{[]string{"T BEGIN", "E!SELECT x", "I ROLLBACK"}, None},
		{[]string{"T BEGIN", "E!COMMIT", "E!ROLLBACK"}, Doubtful},
		{[]string{"I START TRANSACTION"}, Open},
		{[]string{"I START TRANSACTION", "I!SELECT x"}, Doubtful},
		{[]string{"I START TRANSACTION", "I END"}, None},
		{[]string{"T BEGIN", "T END"}, Doubtful},
		{[]string{"T BEGIN", "T END", "T?BEGIN"}, Doubtful},
		{[]string{"I!begin; create macro m() as 1"}, Doubtful},
		{[]string{"I BEGIN; SELECT 1; COMMIT"}, None},
		{[]string{"T BEGIN", "T COMMIT; BEGIN"}, Doubtful},
	} {
		if got := play(Duckgres.NewSession(0, time.Now), c.statements...).Transaction(); got != c.want {
			t.Errorf("%q: got state %d, want %d", c.statements, got, c.want)
		}
	}
}

func TestDuckgresConnectionsShareAKeyOnlyInTheSameState(t *testing.T) {
	for _, c := range []struct {
		a, b string
		same bool
	}{
		{"", "SET application_name = 'x'|SET s3_region = 'y'|INSTALL httpfs|LOAD httpfs|CREATE OR REPLACE SECRET s (TYPE s3)", true},
		{"", "!SET search_path = nope", true},
		{"", "SET search_path = a", false},
		{"", "SET default_order = 'desc'", false},
		{"", "SET search_path = a|RESET ALL", false},
		{"", "SET search_path = a|DISCARD ALL", false},
		{"", "BEGIN|SET search_path = a|ROLLBACK", false},
		{"SET search_path = a", "SET search_path = b", false},
		{"SET search_path = a", "SET search_path = b|SET search_path = a", true},
		{"SET search_path = a", "USE memory|SET search_path = a", false},
		{"USE ducklake.a", "USE memory|USE ducklake.a", true},
		{"SET search_path = a|USE ducklake", "USE ducklake|SET search_path = a", false},
	} {
		a, b := duckView(t, c.a), duckView(t, c.b)
		if a.Key == b.Key != c.same || a.Private || b.Private || a.HasObjects || b.HasObjects {
			t.Errorf("%q and %q: got %+v and %+v, want the same key: %t", c.a, c.b, a, b, c.same)
		}
	}
}

func TestDuckgresPrivateState(t *testing.T) {
	var many []string
	for i := range maxSettings + 1 {
		many = append(many, fmt.Sprintf("SET VARIABLE v = %d", i))
	}
	for statements, want := range map[string]View{
		"CREATE TABLE t (i int)":                                  {},
		"!CREATE TABLE memory.t (i int)":                          {},
		"USE memory|USE ducklake|CREATE TABLE t (i int)":          {},
		"SET default_collation = 'nocase'":                        {Collates: true},
		"CREATE TEMP TABLE t (i int)":                             {HasObjects: true},
		"CREATE TEMP TABLE t (i int)|DISCARD ALL":                 {HasObjects: true},
		"ATTACH ':memory:' AS ext":                                {HasObjects: true},
		"CREATE TABLE memory.t (i int)":                           {Private: true},
		"USE memory|CREATE TABLE t (i int)":                       {Private: true},
		"USE memory|SET schema 'main'|CREATE TABLE t (i int)":     {Private: true},
		"USE memory; CREATE TABLE t (i int); USE ducklake":        {Private: true},
		"SET search_path = 'memory.main'|CREATE VIEW v AS FROM t": {Private: true},
		"RESET search_path|CREATE TABLE t (i int)":                {Private: true},
		"DETACH ducklake":                                         {Private: true},
		"!SET search_path = a; SELECT x":                          {Private: true},
		"SET search_path = $1":                                    {Private: true},
		"SET search_path = getvariable('p')":                      {Private: true},
		"SET search_path = a; INSERT INTO t VALUES (1)":           {},
		"SET memory_limit = getvariable('m')":                     {},
		strings.Join(many, "|"):                                   {Private: true},
	} {
		got := duckView(t, statements)
		if got.Key, want.Isolated = "", true; got != want {
			t.Errorf("%.80q: got %+v, want %+v", statements, got, want)
		}
	}
}
