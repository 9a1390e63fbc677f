package proxy

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/catproxy/catproxy/internal/catalog"
	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/loginguard"
	"github.com/catproxy/catproxy/internal/wire"
)

// errTold ends a login that the upstream has refused. The upstream's own error has been queued for the client.
var errTold = errors.New("the upstream refused the login")

// A login is the exchange from the startup packet to the first ReadyForQuery.
type login struct {
	*conn
	id     catalog.Identity
	traits *dialect.Traits
	report func(loginguard.Verdict) // set while the login guard awaits the verdict on a password
	// notDuckgres is set once the upstream's server_version has ruled duckgres out.
	notDuckgres bool
}

// login connects to the upstream, has it authenticate the client, and sets c.relay.
func (c *conn) login(ctx context.Context, startup wire.Startup) error {
	params := startup.Parameters()
	if err := checkStartup(startup.Payload(), params["user"]); err != nil {
		return err
	}
	l := login{conn: c, id: identify(c.serverName, params), traits: dialect.Postgres}
	c.log = c.log.With("user", l.id.User, "database", l.id.Database)
	c.fromClient = wire.NewReader(clientSource{c})
	if err := l.attend(ctx, c.dial); err != nil {
		return err
	}
	defer l.verdict(loginguard.Unknown)

	c.toUpstream.Write(startup)
	status, err := l.exchange(ctx)
	if err != nil {
		return err
	}
	_ = c.socket.SetDeadline(time.Time{})
	_ = c.upstream.SetDeadline(time.Time{})

	service := c.server.catalog
	switch {
	case c.server.config.Mode == ModeOff:
		c.relay = &plainRelay{conn: c}
	case replicates(params["replication"]):
		c.relay = &plainRelay{conn: c, announceChange: service.NoteChange}
	default:
		c.relay = newSessionRelay(c, l.id, l.traits, status)
	}
	c.tell(wire.Ready(status))
	return nil
}

func identify(tenant string, params map[string]string) catalog.Identity {
	id := catalog.Identity{Tenant: tenant, User: params["user"], Database: params["database"]}
	if id.Database == "" {
		id.Database = id.User
	}
	for _, name := range slices.Sorted(maps.Keys(params)) {
		// Connections share answers only if their other parameters are equal. The application's name is left out,
		// since no answer depends on it.
		if name != "user" && name != "database" && name != "application_name" {
			id.Options += name + "\x00" + params[name] + "\x00"
		}
	}
	return id
}

func replicates(value string) bool {
	return !slices.Contains([]string{"", "0", "f", "false", "n", "no", "off"}, strings.ToLower(value))
}

func (c *conn) dial(ctx context.Context) error {
	upstream, err := c.server.upstream.Dial(ctx, c.serverName)
	if err != nil {
		return refuse("upstream_unreachable", "08001", "%v", err)
	}
	c.closeWithConn(upstream)
	deadline, _ := ctx.Deadline()
	_ = upstream.SetDeadline(deadline)
	c.upstream = upstream
	c.fromUpstream = wire.NewReader(upstream)
	c.toUpstream = wire.NewWriter(upstream)

	weakensLink := isTLS(upstream) && !c.encrypted()
	if weakensLink && !c.server.config.AllowPlaintext && !sameHost(c.socket.RemoteAddr(), c.socket.LocalAddr()) {
		return refuse("plaintext", "28000", "the upstream link is encrypted, so clients on other hosts must be too: "+
			"connect with sslmode=require, or start catproxy with --allow-plaintext")
	}
	return nil
}

func sameHost(remote, local net.Addr) bool {
	from, ok := remote.(*net.TCPAddr)
	to, _ := local.(*net.TCPAddr)
	return !ok || from.IP.IsLoopback() || to != nil && from.IP.Equal(to.IP)
}

// exchange relays the login, and returns the status of its ReadyForQuery, which
// it does not pass on.
func (l *login) exchange(ctx context.Context) (status byte, err error) {
	for {
		msg, err := l.fromServer(ctx)
		if err != nil {
			return 0, err
		}
		body := wire.Body(msg)
		switch msg[0] {
		case wire.Authentication:
			if err := l.authenticate(ctx, msg); err != nil {
				return 0, err
			}
			continue
		case wire.ParameterStatus:
			name, rest := wire.CString(body)
			if string(name) == "server_version" {
				l.traits = dialect.Detect(string(rest))
				l.notDuckgres = l.server.postgres.learn(l.id, string(rest))
			}
		case wire.BackendKeyData:
			l.server.register(l.conn, string(body), l.notDuckgres)
		case wire.ReadyForQuery:
			return wire.Status(msg), nil
		}
		l.tell(msg)
	}
}

// fromServer returns the upstream's next message, unless that is an error, which
// goes to the client.
func (l *login) fromServer(ctx context.Context) ([]byte, error) {
	if err := l.awaitUpstream(ctx); err != nil {
		return nil, err
	}
	msg, err := l.fromUpstream.Next()
	if err != nil || msg[0] != wire.ErrorResponse {
		return msg, err
	}
	refused := wire.ParseError(msg)
	l.verdict(loginguard.Refusal(refused.Code))
	l.tell(msg)
	return nil, fmt.Errorf("%w with SQLSTATE %s", errTold, refused.Code)
}

// ask sends the client a request for credentials, and returns its answer.
func (l *login) ask(request []byte) ([]byte, error) {
	l.tell(request)
	if err := l.flush(); err != nil {
		return nil, err
	}
	answer, err := l.fromClient.Next()
	if err == nil && answer[0] != wire.Password {
		err = refuse("bad_startup", "08P01", "expected a password, got a message of type %q", answer[0])
	}
	return answer, err
}

// authenticate handles one Authentication message.
func (l *login) authenticate(ctx context.Context, request []byte) error {
	if len(wire.Body(request)) < 4 {
		return refuse("upstream_unreachable", "08P01", "the upstream sent a malformed authentication request")
	}
	method := binary.BigEndian.Uint32(wire.Body(request))
	switch method {
	case pgproto3.AuthTypeOk:
		l.verdict(loginguard.Accepted)
		fallthrough
	case pgproto3.AuthTypeSASLFinal:
		l.tell(request)
		return nil
	case pgproto3.AuthTypeSASL:
		return l.sasl(ctx, request)
	case pgproto3.AuthTypeCleartextPassword, pgproto3.AuthTypeMD5Password, pgproto3.AuthTypeSASLContinue:
	default:
		return refuse("unsupported_login", "0A000", "the upstream asks for GSSAPI or SSPI, which cannot pass a proxy: "+
			"give this user a password method in pg_hba.conf")
	}

	answer, err := l.ask(request)
	if err == nil && method == pgproto3.AuthTypeCleartextPassword {
		answer = slices.Clone(answer) // Reads from the client reuse the buffer while the guard decides.
		err = l.consultGuard(ctx, wire.Body(answer))
	}
	if err == nil {
		l.toUpstream.Write(answer)
	}
	return err
}

// failLogin tells the client, the log and the metrics why there is no connection.
func (c *conn) failLogin(ctx context.Context, err error) {
	refused, ok := errors.AsType[*refusal](err)
	deadline, _ := ctx.Deadline()
	timedOut := !time.Now().Before(deadline)
	if timedOut && (!ok || refused.reason == "upstream_unreachable") {
		timeout := c.server.config.LoginTimeout
		refused = refuse("login_timeout", "57014", "login took longer than %v (--login-timeout)", timeout)
	} else if !ok && c.draining.Load() {
		refused = errShutdown
	}
	switch {
	case refused != nil:
		c.server.stats.Refused(refused.reason)
		c.log.Warn("client refused", "reason", refused.reason, "error", refused.message)
		c.fatal(refused.code, refused.Error())
	case errors.Is(err, errTold):
		c.log.Info("login failed", "error", err)
		_ = c.flushClient()
	default:
		c.log.Debug("client left during login", "error", err)
	}
}

// checkStartup refuses a startup packet in which duckgres would find no user, since duckgres counts that as a
// failed login. It also refuses a malformed packet, in which catproxy might find a user where duckgres does not.
func checkStartup(payload []byte, user string) error {
	if user == "" {
		return refuse("bad_startup", "28000", "the startup packet names no user")
	}
	for rest := payload; !bytes.Equal(rest, []byte{0}); {
		fields := bytes.SplitN(rest, []byte{0}, 3)
		if len(fields) < 3 || len(fields[0]) == 0 {
			return refuse("bad_startup", "08P01", "the startup packet is malformed: "+
				"each name and each value must end in a zero byte, and the packet in one more")
		}
		rest = fields[2]
	}
	return nil
}
