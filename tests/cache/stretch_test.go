package cache

import (
	"testing"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

func TestTransactionRepeatsAPrivateReadUpstreamOnlyAfterAnotherStatement(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewDuck(t))
	for _, opening := range [][]string{
		{"BEGIN", "CREATE TEMP TABLE staged (i int)"},
		{"CREATE TEMP TABLE staged (i int)", "BEGIN"},
		{"BEGIN", "CREATE OR REPLACE TABLE @.orders (id int, note text)"},
	} {
		s, other := r.Connect(), r.Connect()
		r.Run(s, opening...)
		wantColumns := func(want string) {
			t.Helper()
			// A pause of five seconds between two reads would cost one more statement, so many are sent.
			const reads = 10
			r.Tap.Reset()
			for range reads {
				r.WantColumns(s, "orders", want)
			}
			if sent := r.Tap.Count(rig.ColumnRead); sent == 0 || sent > reads/2 {
				t.Errorf("after %q: %d of %d equal reads went upstream, want the first", opening, sent, reads)
			}
			r.WantColumns(other, "orders", "id note")
		}
		wantColumns("id note")
		r.Run(s, "ALTER TABLE @.orders ADD COLUMN added int")
		wantColumns("added id note")
		r.Run(s, "ROLLBACK", "BEGIN", "CREATE OR REPLACE TEMP TABLE staged (i int)")
		wantColumns("id note")
		r.Run(s, "ROLLBACK")
	}
}

func TestTransactionsInTheSameStateKeepTheirOwnAnswers(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewDuck(t))
	const sql = "select c.oid, c.relname" + ownClasses + " where n.nspname = $1"
	sessions := map[string]*harness.Session{"first": r.Connect(), "second": r.Connect()}
	for table, s := range sessions {
		r.Run(s, "BEGIN", "CREATE TABLE @."+table+" (i int)")
		r.Try(s, sql, "@")
	}
	hits := rig.Hits(t, r.Proxy)
	for _, s := range sessions {
		wantLight(r, s, sql, "@")
		r.Run(s, "ROLLBACK")
	}
	if up := r.Upstream; up.Server != nil && rig.Hits(t, r.Proxy) == hits {
		t.Error("no repeated read was a hit")
	}
}

func TestNextTransactionDoesNotGetTheLastOnesPrivateAnswer(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewDuck(t))
	s := r.Connect()
	r.Run(s, "CREATE TEMP TABLE staged (i int)", "BEGIN")
	r.WantColumns(s, "orders", "id note")
	r.Outside("ALTER TABLE @.orders ADD COLUMN added int")
	r.WantColumns(s, "orders", "id note")
	r.Run(s, "COMMIT")
	r.WantColumns(s, "orders", "added id note")
	r.Run(s, "BEGIN")
	r.WantColumns(s, "orders", "added id note")
	r.Run(s, "COMMIT")
}
