package ducklake

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

const (
	maxConns      = 4
	hangUpTimeout = 100 * time.Millisecond
)

// An Uptime is a period in which a Watcher has met no fault. After one, the
// same address may lead to another database, so its connections end with it.
type Uptime struct {
	// Schema holds DuckLake's tables.
	Schema string
	// First is the newest snapshot at its start.
	First int64

	ctx     context.Context // ends with it
	end     context.CancelFunc
	idle    chan *pgconn.PgConn
	conns   int         // belongs to the caller of Check
	crowded atomic.Bool // a read has had to wait for a connection
}

func newUptime(schema string, first int64) *Uptime {
	u := &Uptime{Schema: schema, First: first, idle: make(chan *pgconn.PgConn, maxConns)}
	u.ctx, u.end = context.WithCancel(context.Background())
	return u
}

// takeDemand reports whether reads have been short of a connection since its last call.
func (u *Uptime) takeDemand() bool { return u.crowded.Swap(false) && u.conns < maxConns }

// add takes over a connection, which closing waits for.
func (u *Uptime) add(conn *pgconn.PgConn, closing *sync.WaitGroup) {
	u.conns++
	u.idle <- conn
	closing.Go(func() {
		<-u.ctx.Done() // which also ends each use, so that every connection comes back
		hangUp(<-u.idle)
	})
}

// use lends a connection to do, with a context that also ends at the timeout and with u.
func (u *Uptime) use(ctx context.Context, timeout time.Duration, do func(context.Context, *pgconn.PgConn) error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	defer context.AfterFunc(u.ctx, cancel)()
	if len(u.idle) == 0 {
		u.crowded.Store(true)
	}
	select {
	case conn := <-u.idle:
		defer func() { u.idle <- conn }()
		return do(ctx, conn)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// hangUp closes a connection without waiting for the server. Left to itself, pgconn
// keeps the socket of an abandoned statement open for up to 15 s.
func hangUp(conn *pgconn.PgConn) {
	ctx, cancel := context.WithTimeout(context.Background(), hangUpTimeout)
	defer cancel()
	_ = conn.Close(ctx)
	_ = conn.Conn().Close()
}
