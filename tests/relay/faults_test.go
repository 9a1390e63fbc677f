package relay_test

import (
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"
	"testing"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

func TestUpstreamKilledAndRestarted(t *testing.T) {
	rig.Parallel(t)
	u := harness.NewPostgresServer(t, harness.PostgresOptions{})
	schema, proxy := rig.NewLake(t, u).Schema, rig.NewProxy(t, u.Endpoint)
	idle, busy, terminated := harness.NewSession(t, proxy.Endpoint), harness.NewSession(t, proxy.Endpoint), harness.NewSession(t, proxy.Endpoint)
	wantRows(t, idle.Run(existsSQL(schema, "orders")), 1)

	// The upstream's own last error is the only one.
	idle.Run("SELECT pg_terminate_backend($1)", terminated.Value("SELECT pg_backend_pid()"))
	last := untilClosed(t, terminated.Client)
	wantTypes(t, last, "E")
	wantError(t, last.Err(), "57P01", "administrator")

	rig.Must(t, busy.Send(query("SELECT 1"), query("SELECT pg_sleep(3600)"), query(existsSQL(schema, "orders"))))
	receive(t, busy, 1, 'Z')
	rig.Must(t, u.Postgres.Kill())
	for _, s := range []*harness.Session{idle, busy} {
		if replies := untilClosed(t, s.Client); replies.Err() == nil || len(replies.Rows()) > 0 {
			t.Errorf("got:\n%s", replies)
		}
	}
	_, err := proxy.Dial(t.Context())
	wantError(t, err, "08001", u.Addr)

	rig.Must(t, u.Postgres.Restart(t.Context()))
	wantRows(t, harness.NewSession(t, proxy.Endpoint).Run(existsSQL(schema, "orders")), 1)
}

// eachStepOfARead calls test for a cold read that is held at its first upstream
// statement, then for another at its second, and so on until one has no more.
func eachStepOfARead(t *testing.T, r *rig.Rig, test func(s *harness.Session, hold *harness.Hold)) {
	t.Helper()
	bystander := r.Dial(t)
	for step := 1; ; step++ {
		s, table, seen := r.Dial(t), fmt.Sprint("step", step), 0
		s.Run(r.Expand("CREATE TABLE @." + table + " (i integer)"))
		hold := r.Tap.HoldReply(func(harness.Statement) bool { seen++; return seen == step })
		rig.Must(t, s.Send(harness.Extended(existsSQL(r.Schema, table))...))
		select {
		case <-hold.Reached():
		case replies := <-receiveLater(s):
			if wantRows(t, replies, 1); step < 3 {
				t.Errorf("a cold read took only %d statements", step-1)
			}
			return
		}
		test(s, hold)
		wantRows(t, bystander.Run(existsSQL(r.Schema, table)), 1)
		r.AwaitConnections(1)
	}
}

func TestClientGoneAtEachStepOfARead(t *testing.T) {
	rig.Parallel(t)
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		eachStepOfARead(t, r, func(s *harness.Session, hold *harness.Hold) {
			rig.Must(t, s.Close())
			hold.Release()
		})
	})
}

func TestUpstreamGoneAtEachStepOfARead(t *testing.T) {
	rig.Parallel(t)
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		eachStepOfARead(t, r, func(_ *harness.Session, hold *harness.Hold) { hold.Cut() })
	})
}

func TestReadCutShortByAFatalErrorIsNotKept(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewPostgres(t))
	s := r.Dial(t)
	pid := s.Value("SELECT pg_backend_pid()")
	hold := r.Tap.HoldStatement(harness.Containing("information_schema.tables"))
	rig.Must(t, s.Send(join(unsynced("SELECT 1"), unsynced(existsSQL(r.Schema, "orders")), syncMessage)...))
	rig.Await(t, hold)
	r.DialDirect(t).Run("SELECT pg_terminate_backend($1)", pid)
	last, err := s.ReceiveUntil(1, 'E')
	rig.Must(t, err)
	wantError(t, last.Err(), "57P01")
	hold.Release()
	r.AwaitConnections(0)
	wantRows(t, r.Dial(t).Run(existsSQL(r.Schema, "orders")), 1)
}

func TestWaiterOutlivesTheLeaderOfASharedMiss(t *testing.T) {
	rig.Parallel(t)
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		leader, waiter, hold := startSharedMiss(t, r, columnsSQL(r.Schema, "orders"))
		hold.Cut()
		wantError(t, untilClosed(t, leader.Client).Err(), "08006", "lost the connection to the upstream")
		wantRows(t, receive(t, waiter, 1, 'Z'), 2)
	})
}

func TestClientGoneInMidStatement(t *testing.T) {
	rig.Parallel(t)
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		insert, err := harness.Encode(query(r.Expand("INSERT INTO @.orders (id) VALUES (1) -- " + strings.Repeat("x", 200000))))
		rig.Must(t, err)
		for _, length := range []int{3, 1000, len(insert) - 1} {
			s := r.Dial(t)
			rig.Must(t, s.SendBytes(insert[:length]))
			rig.Must(t, s.Close())
		}
		s := r.Dial(t)
		s.Run("BEGIN")
		s.Run(r.Expand("INSERT INTO @.orders (id) VALUES (2)"))
		rig.Must(t, s.Close())

		s = r.Dial(t)
		rig.Must(t, s.Send(query(r.Expand("COPY @.orders FROM STDIN"))))
		receive(t, s, 1, 'G')
		rig.Must(t, s.Send(copyData("3\tnever ended\n")))
		rig.Must(t, s.Close())

		r.AwaitConnections(0)
		wantRows(t, r.Dial(t).Run(r.Expand("SELECT * FROM @.orders")), 0)
	})
}

// A vanished upstream never answers, and never closes.
func TestClientGoneWhileTheUpstreamIsSilent(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewPostgres(t))
	for _, batch := range []messages{
		join(query("SELECT 1")),
		join(query(existsSQL(r.Schema, "orders"))),
		join(query("SELECT 1"), query(existsSQL(r.Schema, "orders"))),
	} {
		s, hold := r.Dial(t), r.Tap.HoldReply(harness.Containing(""))
		rig.Must(t, s.Send(batch...))
		rig.Await(t, hold)
		rig.Must(t, s.Close())
	}
	r.AwaitConnections(0)
}

func TestHalfClosedClientGetsItsReplies(t *testing.T) {
	rig.Parallel(t)
	u := harness.NewPostgres(t)
	schema := rig.NewLake(t, u).Schema
	socket := dial(t, rig.NewProxy(t, u.Endpoint).Addr).(*net.TCPConn)
	firstByte(t, socket, startupMessage(u.Endpoint), query("INSERT INTO "+schema+".orders VALUES (1)"),
		query(columnsSQL(schema, "orders")), query("SELECT 'the last'"))
	rig.Must(t, socket.CloseWrite())
	replies, err := io.ReadAll(socket)
	rig.Must(t, err)
	for _, want := range []string{"INSERT 0 1", "bigint", "the last"} {
		if !strings.Contains(string(replies), want) {
			t.Errorf("%q is missing from %q", want, replies)
		}
	}
}

func TestMetadataDatabaseDown(t *testing.T) {
	rig.Parallel(t)
	u := harness.NewDuckWithCatalog(t)
	dsn, err := url.Parse(u.CatalogDSN)
	rig.Must(t, err)
	metadata := harness.NewTap(t, harness.Endpoint{Addr: dsn.Host})
	dsn.Host, dsn.RawQuery = metadata.Addr, "sslmode=disable"
	r := rig.New(t, u, "--catalog-dsn", dsn.String(), "--max-staleness", "0")
	s, outside := r.Dial(t), r.DialDirect(t)
	seesNewTable := func(table string) {
		t.Helper()
		wantRows(t, s.Run(existsSQL(r.Schema, table)), 0)
		outside.Run(r.Expand("CREATE TABLE @." + table + " (i integer)"))
		wantRows(t, s.Run(existsSQL(r.Schema, table)), 1)
	}
	up := func() bool { return r.Metric("catproxy_catalog_up") == 1 }

	rig.Eventually(t, "the metadata database is up", up)
	seesNewTable("before")
	metadata.Refuse(true)
	metadata.CutAll()
	seesNewTable("during")
	rig.Eventually(t, "the metadata database is down", func() bool { return !up() })
	metadata.Refuse(false)
	rig.Eventually(t, "the metadata database is back", up)
	seesNewTable("after")
}
