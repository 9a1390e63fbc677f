package proxy

import (
	"bytes"
	"context"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/catproxy/catproxy/internal/catalog"
	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/internal/wire"
)

// A minedConn panics, on whichever goroutine uses it, when certain bytes pass
// while it is armed.
type minedConn struct {
	net.Conn
	armed   *atomic.Bool
	trigger []byte
}

func (c minedConn) pass(data []byte) {
	if bytes.Contains(data, c.trigger) && c.armed.Swap(false) {
		panic("mine")
	}
}

func (c minedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.pass(p[:n])
	return n, err
}

func (c minedConn) Write(p []byte) (int, error) {
	c.pass(p)
	return c.Conn.Write(p)
}

// settingsLink is a PostgreSQL that reports its settings.
type settingsLink struct{ runner.Link }

func (settingsLink) Deliver()       {}
func (settingsLink) Canceled() bool { return false }
func (settingsLink) Run(runner.Purpose, int, ...wire.Call) []wire.Reply {
	row := &pgproto3.DataRow{Values: bytes.Fields([]byte("f pg_catalog serializable public"))}
	return []wire.Reply{{Result: &wire.Result{Rows: wire.Encode(row)}}}
}

// changeUnderWay reports whether a read would find no generation to be cached under.
func changeUnderWay(s *Server) bool {
	c := s.catalog.NewConn(catalog.Identity{}, dialect.Postgres, settingsLink{}, s.config.Log)
	return c.Decide(session.Question{Plan: planner.Parse("SELECT 1 FROM pg_tables")}).RecordLimit == 0
}

func TestPanicEndsOnlyItsConnection(t *testing.T) {
	for name, trigger := range map[string][]byte{
		"reading the startup packet": []byte("someone"),
		"ending the login":           wire.Ready(wire.Idle),
		"reading a request":          []byte("DROP"),
		"writing a reply":            wire.Encode(&pgproto3.EmptyQueryResponse{}),
	} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			armed := new(atomic.Bool)
			mine := func(socket net.Conn) net.Conn { return minedConn{socket, armed, trigger} }
			server, addr := serve(t, testConfig(mockUpstream(t, nil)), mine)
			bystander, err := connect(t, addr, "disable")
			must(t, err)

			armed.Store(true)
			victim, err := connect(t, addr, "disable")
			if err == nil {
				err = victim.Exec(ctx, "DROP TABLE t").Close()
			}
			if err == nil { // the reply was whole, and the error follows it
				err = victim.WaitForNotification(ctx)
			}
			if sqlState(err) != "XX000" {
				t.Errorf("got %v", err)
			}

			must(t, bystander.Exec(ctx, "").Close())
			server.Shutdown(ctx)
			if ctx.Err() != nil {
				t.Error("a connection did not end by itself")
			}
			n := server.stats.Snapshot().Panics
			if n != 1 {
				t.Errorf("%d panics were counted", n)
			}
			if changeUnderWay(server) {
				t.Error("a change outlives its connection")
			}
		})
	}
}
