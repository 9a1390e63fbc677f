package harness_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgproto3/v2"

	"github.com/catproxy/catproxy/tests/duckserver"
	"github.com/catproxy/catproxy/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestPostgresWithTLSAndPasswordsSurvivesRestart(t *testing.T) {
	for _, auth := range []string{"scram-sha-256", "md5"} {
		u := harness.NewPostgresServer(t, harness.PostgresOptions{TLS: true, Auth: auth, Settings: map[string]string{"wal_level": "logical"}})
		must(t, u.Exec(t.Context(), "create table kept as select current_setting('wal_level') as level"))
		expect(t, "wrong password refused", u.As("postgres", "wrong").Exec(t.Context()) != nil, true)
		must(t, u.Postgres.Kill())
		expect(t, "killed server refuses", u.Exec(t.Context()) != nil, true)
		must(t, u.Postgres.Restart(t.Context()))
		var level string
		must(t, harness.NewConn(t, u.Endpoint).QueryRow(t.Context(), "select level from kept").Scan(&level))
		expect(t, "wal_level", level, "logical")
	}
}

func TestTapRecordsAndChangesNothing(t *testing.T) {
	harness.EachUpstream(t, func(t *testing.T, u *harness.Upstream) {
		tap := harness.NewTap(t, u.Endpoint)
		messages := []harness.Message{
			harness.Query("select 1"),
			&pgproto3.Parse{Name: "s", Query: "select $1::text, $2::text"},
			&pgproto3.Describe{ObjectType: 'S', Name: "s"},
			&pgproto3.Bind{DestinationPortal: "p", PreparedStatement: "s", Parameters: harness.Values("a", harness.Null)},
			&pgproto3.Execute{Portal: "p"},
			&pgproto3.Sync{},
		}
		direct := harness.NewSession(t, u.Endpoint).Do(messages...)
		tapped, err := harness.NewSession(t, tap.Endpoint).ExchangeSplit([]int{30, 1, 3, 3, 9999}, messages...)
		must(t, err)
		if !tapped.Equal(direct) {
			t.Errorf("through the tap:\n%v\ndirect:\n%v", tapped, direct)
		}
		traffic := tap.Traffic()
		expect(t, "statements", fmt.Sprint(traffic.Statements), "[{1 select 1  [] false  false} {1 select $1::text, $2::text  [a <NULL>] true  false}]")
		expect(t, "counts", [3]int{len(traffic.Described), traffic.Sent['B'], traffic.Received['D']}, [3]int{1, 1, 2})
		expect(t, "matches", tap.Count(harness.Containing("SELECT", "$2")), 1)
	})
}

func TestTapHoldsAndCuts(t *testing.T) {
	harness.EachUpstream(t, func(t *testing.T, u *harness.Upstream) {
		table := harness.NewSchema(t, u) + ".t"
		direct := harness.NewSession(t, u.Endpoint)
		direct.Run("create table " + table + " (i int)")
		stored := func() string { return direct.Value("select count(*) from " + table) }
		tap := harness.NewTap(t, u.Endpoint)
		s := harness.NewSession(t, tap.Endpoint)

		before, after := tap.HoldStatement(harness.Containing("(1)")), tap.HoldReply(harness.Containing("(2)"))
		must(t, s.Send(slices.Concat(harness.Extended("select * from no_such_table"),
			harness.Extended("insert into "+table+" values (1)"), []harness.Message{harness.Query("insert into " + table + " values (2)")})...))
		_, err := before.Wait(t.Context())
		must(t, err)
		expect(t, "rows while the statement is held", stored(), "0")
		before.Release()

		_, err = after.Wait(t.Context())
		must(t, err)
		expect(t, "rows while the reply is held", stored(), "2")
		replies, err := s.ReceiveUntil(2, 'Z')
		must(t, err)
		expect(t, "tags before the held reply", fmt.Sprint(replies.Tags()), "[INSERT 0 1]")
		after.Cut()
		if r, err := s.Receive(); err == nil {
			t.Errorf("got %v after the cut", r)
		}
	})
}

func TestTapPassesCancel(t *testing.T) {
	u := harness.NewPostgres(t)
	tap := harness.NewTap(t, u.Endpoint)
	s := harness.NewSession(t, tap.Endpoint)
	harness.NewSession(t, u.Endpoint).Run("select pg_advisory_lock(1)")
	must(t, s.Send(harness.Query("do $$ begin raise notice 'running'; perform pg_advisory_lock(1); end $$")))
	_, err := s.ReceiveUntil(1, 'N')
	must(t, errors.Join(err, s.Cancel(t.Context())))
	replies, err := s.ReceiveUntil(1, 'Z')
	must(t, err)
	expect(t, "SQLSTATE", replies.Code(), "57014")
	expect(t, "cancels", tap.Traffic().Cancels, 1)
}

func TestTapPassesServerName(t *testing.T) {
	u := harness.NewTestServer(t, duckserver.Config{})
	e := harness.NewTap(t, u.Endpoint).Endpoint
	e.ServerName = "tenant.test"
	harness.NewConn(t, e)
	expect(t, "server name", u.Server.Logins()[0].ServerName, e.ServerName)
}

func TestRepliesSortAndPrint(t *testing.T) {
	s := harness.NewSession(t, harness.NewPostgres(t).Endpoint)
	expect(t, "replies", s.Run("values ('b'), ('a')").Sorted().String(), strings.Join([]string{
		`RowDescription "column1":25(-1,-1,0,0,0)`, `DataRow "a"`, `DataRow "b"`, "CommandComplete SELECT 2", "ReadyForQuery I",
	}, "\n"))
}

func TestFillIsRepeatable(t *testing.T) {
	u := harness.NewTestServer(t, duckserver.Config{})
	var reports []int
	must(t, harness.Fill(t.Context(), u.Endpoint, 30, nil))
	must(t, harness.Fill(t.Context(), u.Endpoint, 210, func(done int) { reports = append(reports, done) }))
	expect(t, "progress", fmt.Sprint(reports), "[200 210]")
	expect(t, "columns", harness.NewSession(t, u.Endpoint).Value(
		"select count(*) from information_schema.columns where table_schema like 'fill%'"), fmt.Sprint(210*22))
}

func TestModeSetsTheMannerOfTestServers(t *testing.T) {
	for mode, want := range map[string]string{"": "42703", "standalone": "42703", "control-plane": "XX000"} {
		t.Setenv(harness.ModeEnv, mode)
		u := harness.NewTestServer(t, duckserver.Config{})
		expect(t, "control plane", u.ControlPlane, mode == "control-plane")
		expect(t, "SQLSTATE", harness.NewSession(t, u.Endpoint).Try("select absent").Code(), want)
	}
	t.Setenv(harness.ModeEnv, "cluster")
	if _, err := harness.StartDuck(t.Context()); err == nil || !strings.Contains(err.Error(), harness.ModeEnv) {
		t.Errorf("got %v, want an error that names the variable", err)
	}
}
