package ducklake

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/catproxy/catproxy/internal/loginguard"
	"github.com/catproxy/catproxy/internal/upstream"
)

const (
	// loginTimeout is longer than the 10 seconds that duckgres's metadata endpoint may take to judge a password. A
	// login that is given up before the verdict has to be counted as failed.
	loginTimeout = 15 * time.Second
	// longestPause limits the pause between failed logins, which otherwise doubles each time.
	longestPause = 30 * time.Second
	// rejectedPause is the pause after a rejected password. It is long enough for duckgres to forget that failure, so
	// that the Watcher alone never gets the address banned.
	rejectedPause = loginguard.Window + time.Minute
)

// A loginState remembers a Watcher's last failed login, so that the next one waits.
type loginState struct {
	// err is the error of the last login. It is nil if that has succeeded.
	err error
	// pause is how long the Watcher has decided to wait after that error.
	pause time.Duration
	// notBefore is the time at which the pause ends.
	notBefore time.Time
}

// connect opens a connection, and adds it to u, the present period without a fault. If u is nil, it begins such a
// period. During the pause after a failed login it does not try, and returns that login's error again.
func (w *Watcher) connect(ctx context.Context, u *Uptime) error {
	if time.Now().Before(w.logins.notBefore) {
		return w.logins.err
	}
	conn, lake, err := w.logIn(ctx)
	if err != nil {
		if ctx.Err() == nil {
			w.backOff(err)
		}
		return err
	}
	w.logins = loginState{}

	if u != nil {
		u.add(conn, &w.closing)
		return nil
	}
	u = newUptime(lake.schema, lake.newest.ID)
	u.add(conn, &w.closing)
	w.uptime.Store(u)
	w.log.Info("metadata database is up", "schema", lake.schema, "snapshot", lake.newest.ID)
	return nil
}

// logIn opens a connection, and checks that its database can be watched.
func (w *Watcher) logIn(ctx context.Context) (*pgconn.PgConn, watchedLake, error) {
	ctx, cancel := context.WithTimeout(ctx, loginTimeout)
	defer cancel()
	conn, err := upstream.Login(ctx, w.config.Load(), w.guard)
	if err != nil {
		return nil, watchedLake{}, err
	}
	lake, err := inspect(ctx, conn, w.schema)
	if err != nil {
		hangUp(conn)
		return nil, watchedLake{}, err
	}
	return conn, lake, nil
}

// backOff puts off the next login after one has failed with err. It logs every rejected password, and any other fault
// only if it differs from the one before.
func (w *Watcher) backOff(err error) {
	pause := min(max(2*w.logins.pause, checkInterval), longestPause)
	isRepeat := w.logins.err != nil && kindOfFault(w.logins.err) == kindOfFault(err)
	switch {
	case isRejectedPassword(err):
		pause = rejectedPause
		w.log.Warn("metadata database has rejected the password of --catalog-dsn; the next try waits, "+
			"since duckgres bans an address for failed logins", "wait", pause.String(), "error", err)
	case isRepeat:
		// The log already has this fault.
	case w.Uptime() == nil:
		w.logDown(err)
	default:
		w.log.Warn("metadata database takes no further connection", "error", err)
	}
	w.logins = loginState{err: err, pause: pause, notBefore: time.Now().Add(pause)}
}

// isRejectedPassword reports whether a login has failed in a way that duckgres counts towards a ban.
func isRejectedPassword(err error) bool {
	fromServer, ok := errors.AsType[*pgconn.PgError](err)
	return ok && loginguard.Refusal(fromServer.Code) == loginguard.Rejected
}

// kindOfFault returns a text that is equal for two errors that are the same fault to an operator. All network errors
// count as one, since their texts change with each try.
func kindOfFault(err error) string {
	if _, isNetwork := errors.AsType[net.Error](err); isNetwork {
		return "network"
	}
	return err.Error()
}
