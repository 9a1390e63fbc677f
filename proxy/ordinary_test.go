package proxy

import (
	"bytes"
	"errors"
	"io"
	"log/slog"
	"net"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/catproxy/catproxy/internal/catalog"
	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/internal/wire"
)

// A memorySocket gives what a test has put in it, and then io.EOF.
type memorySocket struct {
	net.Conn
	in     bytes.Reader
	out    bytes.Buffer
	writes int
}

func (s *memorySocket) Read(p []byte) (int, error)  { return s.in.Read(p) }
func (s *memorySocket) Write(p []byte) (int, error) { s.writes++; return s.out.Write(p) }
func (s *memorySocket) RemoteAddr() net.Addr        { return &net.TCPAddr{} }

// A refusingLink is that of a duckgres without a lake.
type refusingLink struct{ runner.Link }

func (refusingLink) Run(purpose runner.Purpose, _ int, _ ...wire.Call) []wire.Reply {
	if purpose == runner.ForMove {
		return []wire.Reply{{Result: &wire.Result{}}}
	}
	return []wire.Reply{{Err: &wire.ServerError{Code: "42883"}}}
}
func (refusingLink) Deliver()       {}
func (refusingLink) Canceled() bool { return false }

// A lockstep runs a session's two loops in turn, on the test's goroutine.
type lockstep struct {
	*conn
	clientSide, upstreamSide memorySocket
}

func newLockstep(t *testing.T, traits *dialect.Traits) *lockstep {
	l := &lockstep{}
	server, err := NewServer(testConfig("localhost"))
	must(t, err)
	// Another connection has checked the login, so that a first BEGIN does not wait for that.
	first := server.catalog.NewConn(catalog.Identity{}, traits, refusingLink{}, slog.New(slog.DiscardHandler))
	first.Decide(session.Question{Topic: session.Preparation})
	l.conn = newConn(server, &l.clientSide)
	t.Cleanup(l.abort)
	l.fromClient = wire.NewReader(clientSource{l.conn})
	l.fromUpstream = wire.NewReader(&l.upstreamSide)
	l.toUpstream = wire.NewWriter(&l.upstreamSide)
	l.relay = newSessionRelay(l.conn, catalog.Identity{}, traits, wire.Idle)
	return l
}

// exchange checks that each burst passes unchanged, and in one write.
func (l *lockstep) exchange(t *testing.T, requests, replies []byte) {
	pass := func(from, to *memorySocket, burst []byte, loop func() error) {
		from.in.Reset(burst)
		to.out.Reset()
		to.writes = 0
		if err := loop(); !errors.Is(err, io.EOF) || !bytes.Equal(to.out.Bytes(), burst) || to.writes != 1 {
			t.Fatalf("%q left as %q in %d writes: %v", burst, to.out.Bytes(), to.writes, err)
		}
	}
	pass(&l.clientSide, &l.upstreamSide, requests, l.relayRequests)
	pass(&l.upstreamSide, &l.clientSide, replies, l.relayReplies)
}

// fewestAllocations returns those of the run that made the fewest. Under the race
// detector a sync.Pool drops a quarter of its items at random, so some runs allocate a
// buffer. An allocation of catproxy's own would be in every run.
func fewestAllocations(run func()) float64 {
	fewest := testing.AllocsPerRun(1, run)
	for range 100 {
		fewest = min(fewest, testing.AllocsPerRun(1, run))
	}
	return fewest
}

func TestOrdinaryStatementsAreNeitherParsedNorAllocatedFor(t *testing.T) {
	const sql = "SELECT id, lower(note) FROM app.orders WHERE id = $1 -- not pg_tables"
	var (
		syncMessage = wire.Encode(&pgproto3.Sync{})
		ready       = wire.Ready(wire.Idle)
		complete    = &pgproto3.CommandComplete{CommandTag: []byte("SELECT 2")}
		result      = wire.Encode(&pgproto3.RowDescription{}, &pgproto3.DataRow{}, &pgproto3.DataRow{}, complete)
		parsed      = wire.Encode(&pgproto3.ParseComplete{})
		ran         = slices.Concat(wire.Encode(&pgproto3.BindComplete{}), result)
	)
	run := func(statement string) []byte {
		return wire.Encode(&pgproto3.Bind{PreparedStatement: statement, Parameters: [][]byte{[]byte("1")}},
			&pgproto3.Describe{ObjectType: wire.Portal}, &pgproto3.Execute{})
	}
	for name, c := range map[string]struct{ requests, replies []byte }{
		"simple": {wire.Encode(&pgproto3.Query{String: sql}), slices.Concat(result, ready)},
		"extended": {
			slices.Concat(wire.Encode(&pgproto3.Parse{Query: sql}), run(""), syncMessage),
			slices.Concat(parsed, ran, ready),
		},
		"prepared": {slices.Concat(run("s"), syncMessage), slices.Concat(ran, ready)},
		"pipelined": {
			slices.Concat(bytes.Repeat(run("s"), 40), syncMessage),
			slices.Concat(bytes.Repeat(ran, 40), ready),
		},
		"transaction": {
			wire.Encode(
				&pgproto3.Query{String: "BEGIN"},
				&pgproto3.Query{String: "INSERT INTO t VALUES (1)"},
				&pgproto3.Query{String: "COMMIT"},
			),
			slices.Concat(wire.Ready(wire.InTransaction), wire.Ready(wire.InTransaction), ready),
		},
	} {
		for _, traits := range []*dialect.Traits{dialect.Postgres, dialect.Duckgres} {
			t.Run(name+"/"+traits.Name, func(t *testing.T) {
				l := newLockstep(t, traits)
				prepare := wire.Encode(&pgproto3.Parse{Name: "s", Query: sql}, &pgproto3.Sync{})
				l.exchange(t, prepare, slices.Concat(parsed, ready))
				n := fewestAllocations(func() { l.exchange(t, c.requests, c.replies) })
				if n > 0 {
					t.Errorf("%v allocations an exchange", n)
				}
				parses := l.server.stats.Snapshot().Parses
				if parses > 0 {
					t.Errorf("%d statements were parsed", parses)
				}
				if !l.relay.idle() {
					t.Error("replies are still awaited")
				}
			})
		}
	}
}
