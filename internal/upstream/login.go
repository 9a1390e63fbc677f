package upstream

import (
	"bytes"
	"context"
	"errors"
	"io"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/catproxy/catproxy/internal/loginguard"
	"github.com/catproxy/catproxy/internal/wire"
)

// ErrNoPassword ends a login before an empty password is sent, which duckgres would count as a failure.
var ErrNoPassword = errors.New("the server asks for a password, and none is given")

// Login logs in with the DSN's own credentials, for a process that has no clients. A non-empty serverName is sent as
// in [Target.Dial]. Only TLS can carry it, so the login then never falls back to plaintext.
func (t *Target) Login(ctx context.Context, serverName string) (*pgconn.PgConn, error) {
	config := t.Config()
	if serverName != "" {
		if config.TLSConfig == nil {
			return nil, errors.New("a server name needs TLS: use a host and port with sslmode=require")
		}
		config.TLSConfig = withServerName(config.TLSConfig, serverName)
		config.Fallbacks = nil
	}
	return Login(ctx, config, loginguard.New(time.Now))
}

// Login is pgconn.ConnectConfig for a server that may be duckgres. It sends no empty password, and no cleartext one
// that guard has not admitted. The connection's cancel requests, which pgconn sends by itself when a context ends,
// travel as those of [Target.Cancel] do.
func Login(ctx context.Context, config *pgconn.Config, guard *loginguard.Guard) (*pgconn.PgConn, error) {
	ctx, abandon := context.WithCancelCause(ctx)
	defer abandon(nil)
	l := &ownLogin{ctx: ctx, abandon: abandon, config: config, guard: guard}
	defer l.verdict(loginguard.Unknown)
	conn, err := pgconn.ConnectConfig(ctx, l.hookedConfig())
	if l.heldBack != nil {
		return nil, l.heldBack
	}
	if err != nil {
		return nil, err
	}
	return withoutHooks(ctx, conn, config)
}

// An ownLogin follows pgconn through a login, in which it may try several addresses, with TLS and without.
type ownLogin struct {
	ctx     context.Context
	abandon context.CancelCauseFunc
	config  *pgconn.Config
	guard   *loginguard.Guard

	report   func(loginguard.Verdict) // set while the guard awaits the verdict on a password
	heldBack error                    // why the password was not sent
}

func (l *ownLogin) hookedConfig() *pgconn.Config {
	hooked := l.config.Copy()
	hooked.BuildFrontend = func(r io.Reader, w io.Writer) *pgproto3.Frontend {
		l.verdict(loginguard.Unknown) // The previous address may have ended without a verdict.
		return l.config.BuildFrontend(r, passwordGate{l, w})
	}
	hooked.OnPgError = func(conn *pgconn.PgConn, refusal *pgconn.PgError) bool {
		l.verdict(loginguard.Refusal(refusal.Code))
		return l.config.OnPgError == nil || l.config.OnPgError(conn, refusal)
	}
	hooked.ValidateConnect = func(ctx context.Context, conn *pgconn.PgConn) error {
		l.verdict(loginguard.Accepted)
		if l.config.ValidateConnect == nil {
			return nil
		}
		return l.config.ValidateConnect(ctx, conn)
	}
	return hooked
}

func (l *ownLogin) verdict(v loginguard.Verdict) {
	if l.report != nil {
		l.report(v)
		l.report = nil
	}
}

// admit returns nil once msg may be sent.
func (l *ownLogin) admit(msg []byte) (err error) {
	c := l.config
	switch {
	case len(msg) == 0 || msg[0] != wire.Password:
	case c.Password == "":
		err = ErrNoPassword
	case bytes.Equal(msg, wire.Encode(&pgproto3.PasswordMessage{Password: c.Password})):
		// Only a cleartext password needs the guard, since duckgres knows no other method.
		l.report, err = l.guard.Admit(l.ctx, loginguard.Attempt{
			Tenant: c.Host, Database: c.Database, User: c.User, Password: []byte(c.Password), Own: true,
		})
	}
	return err
}

// A passwordGate stands between pgconn, which writes each message of a login in one call, and its socket.
type passwordGate struct {
	login  *ownLogin
	socket io.Writer
}

func (g passwordGate) Write(msg []byte) (int, error) {
	if err := g.login.admit(msg); err != nil {
		g.login.heldBack = err
		g.login.abandon(err) // Otherwise pgconn would go on to its next address.
		return 0, err
	}
	return g.socket.Write(msg)
}

// withoutHooks rebuilds a connection with its own configuration, and with cancel requests that go before TLS.
func withoutHooks(ctx context.Context, conn *pgconn.PgConn, config *pgconn.Config) (*pgconn.PgConn, error) {
	var parts *pgconn.HijackedConn
	err := conn.SyncConn(ctx)
	if err == nil {
		parts, err = conn.Hijack()
	}
	if err != nil {
		_ = conn.Close(ctx)
		return nil, err
	}
	parts.Config = config
	if !directTLS(config) {
		parts.TLSConfig = nil // From here on pgconn uses it only for cancel requests.
	}
	return pgconn.Construct(parts)
}
