package duckserver

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"net"
	"regexp"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
)

// The codes that stand in place of a protocol version.
const (
	cancelRequestCode = 80877102
	sslRequestCode    = 80877103
	gssRequestCode    = 80877104
)

var parameters = []pgproto3.ParameterStatus{
	{Name: "server_version", Value: "15.0 (Duckgres)"}, // how catproxy knows the dialect
	{Name: "server_encoding", Value: "UTF8"},
	{Name: "client_encoding", Value: "UTF8"},
	{Name: "DateStyle", Value: "ISO, MDY"},
	{Name: "TimeZone", Value: "UTC"},
	{Name: "integer_datetimes", Value: "on"},
	{Name: "standard_conforming_strings", Value: "on"},
}

// searchPathOption finds the one startup option that a control plane applies.
var searchPathOption = regexp.MustCompile(`(?:^|\s)(?:-c\s*|--)search_path=(\S+)`)

// cancelKey is a process id followed by a secret.
type cancelKey [8]byte

// serve takes a connection from its first byte to its last.
func (s *Server) serve(ctx context.Context, conn net.Conn) error {
	address, _, _ := net.SplitHostPort(conn.RemoteAddr().String())
	if s.logins.banned(address, time.Now()) {
		return errors.New("address is banned") // The client is told nothing.
	}
	var secured *tls.Conn
	for {
		packet, err := readPacket(conn, maxStartupBytes)
		switch {
		case err != nil:
			return err
		case len(packet) < 4:
			return errors.New("startup packet is too short")
		}
		switch code := binary.BigEndian.Uint32(packet); {
		case code == cancelRequestCode && secured != nil && s.config.ControlPlane:
			// Inside TLS a control plane takes any packet for a startup message.
			return s.admit(ctx, newWire(conn), Login{Address: address}, "")
		case code == cancelRequestCode:
			s.cancel(packet[4:])
			return nil
		case code == gssRequestCode:
			_, err = conn.Write([]byte{'N'})
		case code == sslRequestCode && secured == nil:
			_, err = conn.Write([]byte{'S'})
			secured = tls.Server(conn, s.tls)
			conn = secured
		case secured == nil:
			return newWire(conn).fatal("28000", "SSL/TLS connection required: use sslmode=require")
		default:
			login, options := parseStartup(packet[4:])
			login.Address, login.ServerName = address, secured.ConnectionState().ServerName
			return s.admit(ctx, newWire(conn), login, options)
		}
		if err != nil {
			return err
		}
	}
}

// parseStartup reads a startup message's parameters. Like the protocol version,
// all but three of them are accepted and ignored.
func parseStartup(body []byte) (login Login, options string) {
	for fields := strings.Split(string(body), "\x00"); len(fields) >= 2; fields = fields[2:] {
		switch fields[0] {
		case "user":
			login.User = fields[1]
		case "database":
			login.Database = fields[1]
		case "options":
			options = fields[1]
		}
	}
	return login, options
}

func (s *Server) cancel(key []byte) {
	if len(key) != len(cancelKey{}) {
		return
	}
	if found, ok := s.sessions.Load(cancelKey(key)); ok {
		found.(*session).cancel()
	}
}

// admit checks the password and runs the session.
func (s *Server) admit(ctx context.Context, w *wire, login Login, options string) error {
	if login.User == "" {
		return s.refuse(w, login, "no user specified")
	}
	w.send(&pgproto3.AuthenticationCleartextPassword{})
	w.flush()
	reply, err := w.read()
	if err != nil {
		return err // Hanging up at the prompt, as psql does, is not a failed login.
	}
	if reply.kind != 'p' {
		return s.refuse(w, login, "expected password message")
	}
	user, known := (*s.users.Load())[login.User]
	login.OK = known && string(bytes.TrimRight(reply.body, "\x00")) == user.Password
	s.logins.record(login, time.Now())
	if !login.OK {
		return w.fatal("28P01", "password authentication failed")
	}

	sess := newSession(s, w, s.lakeOf(login.ServerName), user)
	sess.userName = login.User
	if path := searchPathOption.FindStringSubmatch(options); path != nil && s.config.ControlPlane && len(user.Schemas) == 0 {
		sess.searchPath = path[1]
	}
	if !s.config.LazyWorkers {
		if err := sess.acquireWorker(ctx, false); err != nil {
			return w.fatal("XX000", err.Error())
		}
	}
	var key cancelKey
	_, _ = rand.Read(key[:]) // documented never to fail
	key[0] = 0               // Process ids are positive.
	s.sessions.Store(key, sess)
	defer s.sessions.Delete(key)

	w.send(&pgproto3.AuthenticationOk{})
	for _, p := range parameters {
		w.send(&p)
	}
	w.send(&pgproto3.BackendKeyData{ProcessID: binary.BigEndian.Uint32(key[:]), SecretKey: key[4:]})
	return sess.run(ctx)
}

// refuse ends a login that brought no password. A control plane counts it as failed.
func (s *Server) refuse(w *wire, login Login, message string) error {
	if s.config.ControlPlane {
		s.logins.record(login, time.Now())
	}
	return w.fatal("28000", message)
}
