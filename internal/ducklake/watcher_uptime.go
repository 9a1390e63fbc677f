package ducklake

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

const (
	// maxConns is the most connections that one uptime opens to the metadata database.
	maxConns = 4
	// hangUpTimeout limits how long saying goodbye to the database may hold up the closing of a connection.
	hangUpTimeout = 100 * time.Millisecond
)

// An Uptime is a period in which a [Watcher] has met no fault, together with the connections of that period. After a
// fault, the same address may lead to another database. So the connections end with the Uptime, and so must any proof
// that the database belongs to the upstream's lake.
type Uptime struct {
	// Schema is the schema that holds DuckLake's tables.
	Schema string
	// First is the ID of the snapshot that was the newest when the uptime began.
	First int64

	// ctx is canceled when the uptime ends.
	ctx context.Context
	// end ends the uptime, which interrupts its reads and closes its connections.
	end context.CancelFunc
	// idle has the connections that are not in use. It has room for all of them, so returning one never blocks.
	idle chan *pgconn.PgConn
	// conns counts the connections. It needs no lock, since only [Watcher.Check] uses it.
	conns int
	// crowded is set if a read has found no idle connection since [Watcher.Check] last looked.
	crowded atomic.Bool
}

func newUptime(schema string, first int64) *Uptime {
	ctx, end := context.WithCancel(context.Background())
	return &Uptime{
		Schema: schema,
		First:  first,
		ctx:    ctx,
		end:    end,
		idle:   make(chan *pgconn.PgConn, maxConns),
	}
}

// add makes a connection available to reads. It also starts a goroutine, counted in closing, that closes one connection
// when the uptime ends.
func (u *Uptime) add(conn *pgconn.PgConn, closing *sync.WaitGroup) {
	u.conns++
	u.idle <- conn
	closing.Go(func() {
		<-u.ctx.Done()
		// The end of the uptime also interrupts every read, so each connection soon comes back to idle.
		hangUp(<-u.idle)
	})
}

// A connUser runs statements on a connection that it has been lent, and stops when its context ends.
type connUser func(context.Context, *pgconn.PgConn) error

// use waits for an idle connection and lends it to do. The wait and do together are cut short by the timeout, by
// the end of ctx, and by the end of the uptime.
func (u *Uptime) use(ctx context.Context, timeout time.Duration, do connUser) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	stopWatchingUptime := context.AfterFunc(u.ctx, cancel)
	defer stopWatchingUptime()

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

// hangUp closes a connection without waiting for the server's answer. It closes the socket itself, because pgconn keeps
// that open for up to 15 seconds after an abandoned statement.
func hangUp(conn *pgconn.PgConn) {
	ctx, cancel := context.WithTimeout(context.Background(), hangUpTimeout)
	defer cancel()
	_ = conn.Close(ctx)
	_ = conn.Conn().Close()
}
