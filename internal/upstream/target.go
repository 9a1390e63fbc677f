// Package upstream turns the DSN that an operator typed into connections to the server behind catproxy.
//
// Dial returns a connection on which no startup message has been sent, because the login belongs to the client. Login
// and Cancel send what catproxy sends by itself, in ways that cannot get its address banned by duckgres. No error or
// String from this package contains a password.
package upstream

import (
	"errors"
	"net"
	"slices"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgconn"
)

// A Target is one upstream server and the way to reach it. It is safe for concurrent use.
type Target struct {
	options options
	config  atomic.Pointer[pgconn.Config] // replaced whole by Reload, never modified
}

// Parse reads a DSN in any form that [Normalize] accepts, and the certificate files that it names.
// As in libpq, PG* environment variables fill in what the DSN leaves out.
func Parse(dsn string) (*Target, error) {
	opts, err := parseOptions(dsn)
	if err != nil {
		return nil, err
	}
	// Every client's connection presents the client certificate, so only the DSN can ask for one.
	// These empty defaults hide PGSSLCERT, PGSSLKEY and the files in ~/.postgresql.
	noCertificate := options{{"sslcert", ""}, {"sslkey", ""}}
	t := &Target{options: slices.Concat(noCertificate, opts)}
	if err := t.Reload(); err != nil {
		return nil, err
	}
	return t, nil
}

// Reload reads the certificate files again, for connections dialed from now on. On failure nothing changes.
func (t *Target) Reload() error {
	config, err := t.options.config()
	if err != nil {
		return err
	}
	for _, fallback := range config.Fallbacks {
		if fallback.Host != config.Host || fallback.Port != config.Port {
			return errors.New("several hosts could be different lakes, whose answers must not share a cache: " +
				"name one host, or a load balancer in front of servers that share one lake")
		}
	}

	// libpq's sslmode=allow turns to TLS once a plaintext login is refused. A relay cannot replay a login, so it
	// asks for TLS first, which reaches the same servers.
	if config.TLSConfig == nil && len(config.Fallbacks) > 0 {
		config.TLSConfig, config.Fallbacks[0].TLSConfig = config.Fallbacks[0].TLSConfig, nil
	}
	t.config.Store(config)
	return nil
}

// String returns the server's host:port or socket file. It is safe to log.
func (t *Target) String() string {
	config := t.config.Load()
	_, address := pgconn.NetworkAddress(config.Host, config.Port)
	return address
}

// ServerName returns the TLS server name that [Target.Dial] sends if it is given none. That is the DSN's host,
// unless it is an IP address or the link has no TLS.
func (t *Target) ServerName() string {
	link := t.config.Load().TLSConfig
	if link == nil || net.ParseIP(link.ServerName) != nil {
		return ""
	}
	return link.ServerName
}

// Config returns a copy of the whole configuration, credentials included.
func (t *Target) Config() *pgconn.Config {
	return t.config.Load().Copy()
}
