package duckserver_test

import (
	"testing"

	"github.com/jackc/pgproto3/v2"

	"github.com/catproxy/catproxy/tests/duckserver"
	"github.com/catproxy/catproxy/tests/harness"
)

const (
	none     = duckserver.NoWorker
	small    = duckserver.Small
	standard = duckserver.Standard
	moved    = duckserver.SmallThenStandard
)

// This test also runs on a real duckgres that shows its tiers, which keeps the test server true to it.
func TestWhichStatementsMoveASession(t *testing.T) {
	u := harness.NewTiered(t)
	query := func(sql string) []harness.Message { return []harness.Message{harness.Query(sql)} }
	parse := func(sql string) []harness.Message {
		return []harness.Message{&pgproto3.Parse{Query: sql}, &pgproto3.Sync{}}
	}
	describe := func(sql string) []harness.Message {
		return []harness.Message{&pgproto3.Parse{Query: sql}, &pgproto3.Describe{ObjectType: 'S'}, &pgproto3.Sync{}}
	}
	for name, c := range map[string]struct {
		messages          []harness.Message
		first, afterARead duckserver.Tiers
	}{
		"a read that fails":              {query("select * from absent"), small, small},
		"SHOW":                           {query("show server_version"), small, small},
		"an ignored SET":                 {query("set application_name = 'x'"), none, small},
		"another SET":                    {query("set search_path = main"), standard, moved},
		"a no-op":                        {query("comment on table absent is 'x'"), none, small},
		"DECLARE":                        {query("declare c cursor for select 1"), standard, moved},
		"FETCH":                          {query("fetch 1 from absent"), none, small},
		"a batch":                        {query("select 1; begin"), moved, moved},
		"DuckDB's syntax":                {query("from (values (1))"), standard, moved},
		"that syntax inside query()":     {query("select * from query('from (values (1))')"), small, small},
		"a syntax error":                 {query("selec 1"), standard, moved},
		"a syntax error in catalog text": {query("selec 1 from pg_class"), standard, small},
		"Parse of DuckDB's syntax":       {parse("from (values (1))"), none, small},
		"the same in catalog text":       {parse("from pg_type limit 1"), standard, small},
		"Describe of DuckDB's syntax":    {describe("from (values (1))"), standard, moved},
		"Describe of BEGIN":              {describe("begin"), none, small},
	} {
		tiersAfter := func(before ...harness.Message) duckserver.Tiers {
			return harness.Tiers(t, u, func() {
				s := harness.NewSession(t, u.Endpoint)
				s.Do(append(before, c.messages...)...)
				must(t, s.Terminate())
			})
		}
		expect(t, name, tiersAfter(), c.first)
		expect(t, name+" after a read", tiersAfter(harness.Query("select 1")), c.afterARead)
	}
}

func TestAMoveIsRecordedAndChangesOIDs(t *testing.T) {
	for _, lazy := range []bool{false, true} {
		l := newControlPlane(t, duckserver.Config{LazyWorkers: lazy})
		l.session("create table orders (i int)")
		s := l.session()
		before := s.Value(ordersOID)
		expect(t, "OID before the move", s.Value(ordersOID), before)
		s.Run("BEGIN")
		s.Run("ROLLBACK")
		expect(t, "OID is the same after the move", s.Value(ordersOID) == before, false)
		expect(t, "placement", l.Server.Placements()[1], duckserver.Placement{Tiers: moved, MovedBy: "BEGIN"})
	}
}

func TestAMoveBeyondTheQuotaEndsTheSession(t *testing.T) {
	users := map[string]duckserver.User{"thrifty": {Password: "secret", SmallQuota: true}}
	l := newControlPlane(t, duckserver.Config{Users: users})
	s := harness.NewSession(t, l.As("thrifty", "secret"))
	s.Run("select 1")
	replies, err := s.Query("BEGIN")
	expect(t, "replies", replies.Types(), "E")
	expect(t, "SQLSTATE", replies.Code(), "53400")
	expect(t, "the connection has ended", err != nil, true)
}

func TestADeniedStatementTakesNoWorker(t *testing.T) {
	users := map[string]duckserver.User{"scoped": {Password: "secret", Schemas: []string{"mine"}}}
	l := newControlPlane(t, duckserver.Config{Users: users})
	s := harness.NewSession(t, l.As("scoped", "secret"))
	expect(t, "SQLSTATE", s.Try("from (values (1))").Code(), "42501")
	expect(t, "placement", l.Server.Placements()[0], duckserver.Placement{Tiers: none})
}
