package relay_test

import (
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"
	"testing"

	"github.com/catproxy/catproxy/tests/harness"
)

func TestUpstreamKilledAndRestarted(t *testing.T) {
	u := harness.NewPostgresServer(t, harness.PostgresOptions{})
	schema, proxy := newOrders(t, u), newProxy(t, u.Endpoint)
	idle, busy, terminated := harness.NewSession(t, proxy.Endpoint), harness.NewSession(t, proxy.Endpoint), harness.NewSession(t, proxy.Endpoint)
	wantRows(t, idle.Run(existsSQL(schema, "orders")), 1)

	// The upstream's own last error is the only one.
	idle.Run("SELECT pg_terminate_backend($1)", terminated.Value("SELECT pg_backend_pid()"))
	last := untilClosed(t, terminated.Client)
	wantTypes(t, last, "E")
	wantError(t, last.Err(), "57P01", "administrator")

	must(t, busy.Send(query("SELECT 1"), query("SELECT pg_sleep(3600)"), query(existsSQL(schema, "orders"))))
	receive(t, busy, 1, 'Z')
	must(t, u.Postgres.Kill())
	for _, s := range []*harness.Session{idle, busy} {
		if replies := untilClosed(t, s.Client); replies.Err() == nil || len(replies.Rows()) > 0 {
			t.Errorf("got:\n%s", replies)
		}
	}
	_, err := proxy.Dial(t.Context())
	wantError(t, err, "08001", u.Addr)

	must(t, u.Postgres.Restart(t.Context()))
	wantRows(t, harness.NewSession(t, proxy.Endpoint).Run(existsSQL(schema, "orders")), 1)
}

// eachStepOfARead calls test for a cold read that is held at its first upstream
// statement, then for another at its second, and so on until one has no more.
func (r *rig) eachStepOfARead(t *testing.T, test func(s *harness.Session, hold *harness.Hold)) {
	t.Helper()
	bystander := r.connect(t)
	for step := 1; ; step++ {
		s, table, seen := r.connect(t), fmt.Sprint("step", step), 0
		s.Run(r.sql("CREATE TABLE @." + table + " (i integer)"))
		hold := r.tap.HoldReply(func(harness.Statement) bool { seen++; return seen == step })
		must(t, s.Send(harness.Extended(r.exists(table))...))
		select {
		case <-hold.Reached():
		case replies := <-receiveLater(s):
			if wantRows(t, replies, 1); step < 3 {
				t.Errorf("a cold read took only %d statements", step-1)
			}
			return
		}
		test(s, hold)
		wantRows(t, bystander.Run(r.exists(table)), 1)
		awaitConnections(t, r.proxy, 1)
	}
}

func TestClientGoneAtEachStepOfARead(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.eachStepOfARead(t, func(s *harness.Session, hold *harness.Hold) {
			must(t, s.Close())
			hold.Release()
		})
	})
}

func TestUpstreamGoneAtEachStepOfARead(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.eachStepOfARead(t, func(_ *harness.Session, hold *harness.Hold) { hold.Cut() })
	})
}

func TestReadCutShortByAFatalErrorIsNotKept(t *testing.T) {
	r := newRig(t, harness.NewPostgres(t))
	s := r.connect(t)
	pid := s.Value("SELECT pg_backend_pid()")
	hold := r.tap.HoldStatement(harness.Containing("information_schema.tables"))
	must(t, s.Send(join(unsynced("SELECT 1"), unsynced(r.exists("orders")), syncMessage)...))
	reach(t, hold)
	r.direct(t).Run("SELECT pg_terminate_backend($1)", pid)
	last, err := s.ReceiveUntil(1, 'E')
	must(t, err)
	wantError(t, last.Err(), "57P01")
	hold.Release()
	awaitConnections(t, r.proxy, 0)
	wantRows(t, r.connect(t).Run(r.exists("orders")), 1)
}

func TestWaiterOutlivesTheLeaderOfASharedMiss(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		leader, waiter, hold := r.startSharedMiss(t, r.columns("orders"))
		hold.Cut()
		wantError(t, untilClosed(t, leader.Client).Err(), "08006", "lost the connection to the upstream")
		wantRows(t, receive(t, waiter, 1, 'Z'), 2)
	})
}

func TestClientGoneInMidStatement(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		insert, err := harness.Encode(query(r.sql("INSERT INTO @.orders (id) VALUES (1) -- " + strings.Repeat("x", 200000))))
		must(t, err)
		for _, length := range []int{3, 1000, len(insert) - 1} {
			s := r.connect(t)
			must(t, s.SendBytes(insert[:length]))
			must(t, s.Close())
		}
		s := r.connect(t)
		s.Run("BEGIN")
		s.Run(r.sql("INSERT INTO @.orders (id) VALUES (2)"))
		must(t, s.Close())

		s = r.connect(t)
		must(t, s.Send(query(r.sql("COPY @.orders FROM STDIN"))))
		receive(t, s, 1, 'G')
		must(t, s.Send(copyData("3\tnever ended\n")))
		must(t, s.Close())

		awaitConnections(t, r.proxy, 0)
		wantRows(t, r.connect(t).Run(r.sql("SELECT * FROM @.orders")), 0)
	})
}

// A vanished upstream never answers, and never closes.
func TestClientGoneWhileTheUpstreamIsSilent(t *testing.T) {
	r := newRig(t, harness.NewPostgres(t))
	for _, batch := range []messages{
		join(query("SELECT 1")),
		join(query(r.exists("orders"))),
		join(query("SELECT 1"), query(r.exists("orders"))),
	} {
		s, hold := r.connect(t), r.tap.HoldReply(harness.Containing(""))
		must(t, s.Send(batch...))
		reach(t, hold)
		must(t, s.Close())
	}
	awaitConnections(t, r.proxy, 0)
}

func TestHalfClosedClientGetsItsReplies(t *testing.T) {
	u := harness.NewPostgres(t)
	schema := newOrders(t, u)
	socket := dial(t, newProxy(t, u.Endpoint).Addr).(*net.TCPConn)
	firstByte(t, socket, startupMessage(u.Endpoint), query("INSERT INTO "+schema+".orders VALUES (1)"),
		query(columnsSQL(schema, "orders")), query("SELECT 'the last'"))
	must(t, socket.CloseWrite())
	replies, err := io.ReadAll(socket)
	must(t, err)
	for _, want := range []string{"INSERT 0 1", "bigint", "the last"} {
		if !strings.Contains(string(replies), want) {
			t.Errorf("%q is missing from %q", want, replies)
		}
	}
}

func TestMetadataDatabaseDown(t *testing.T) {
	u := harness.NewDuckWithCatalog(t)
	dsn, err := url.Parse(u.CatalogDSN)
	must(t, err)
	metadata := harness.NewTap(t, harness.Endpoint{Addr: dsn.Host})
	dsn.Host, dsn.RawQuery = metadata.Addr, "sslmode=disable"
	r := newRig(t, u, "--catalog-dsn", dsn.String(), "--max-staleness", "0")
	s, outside := r.connect(t), r.direct(t)
	seesNewTable := func(table string) {
		t.Helper()
		wantRows(t, s.Run(r.exists(table)), 0)
		outside.Run(r.sql("CREATE TABLE @." + table + " (i integer)"))
		wantRows(t, s.Run(r.exists(table)), 1)
	}
	up := func() bool { return metric(t, r.proxy, "catproxy_catalog_up") == 1 }

	eventually(t, "the metadata database is up", up)
	seesNewTable("before")
	metadata.Refuse(true)
	metadata.CutAll()
	seesNewTable("during")
	eventually(t, "the metadata database is down", func() bool { return !up() })
	metadata.Refuse(false)
	eventually(t, "the metadata database is back", up)
	seesNewTable("after")
}
