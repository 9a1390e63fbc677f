package proxy

import (
	"context"
	"errors"
	"net"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/catproxy/catproxy/internal/catalog"
	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/loginguard"
)

const (
	// metadataDatabase is the database that duckgres's metadata endpoint serves. The endpoint reports PostgreSQL's
	// version, but it treats failed logins and cancel requests as duckgres does.
	metadataDatabase = "metadata"

	maxKnownDatabases = 1024
)

// postgresDatabases holds the databases that are known not to be served by duckgres.
// One address may lead to both kinds, so what one login shows says nothing of other
// tenants and databases. It is safe for concurrent use.
type postgresDatabases struct {
	known *lru.Cache[database, struct{}]
}

type database struct{ tenant, name string }

func newPostgresDatabases() postgresDatabases {
	known, _ := lru.New[database, struct{}](maxKnownDatabases) // the only error is for a size below 1
	return postgresDatabases{known}
}

// learn takes note of the server_version that a login has reported, and reports
// whether that rules duckgres out.
func (p postgresDatabases) learn(id catalog.Identity, serverVersion string) bool {
	key := database{id.Tenant, id.Database}
	if dialect.Detect(serverVersion).Lake || id.Database == metadataDatabase {
		p.known.Remove(key)
		return false
	}
	p.known.Add(key, struct{}{})
	return true
}

func (p postgresDatabases) has(id catalog.Identity) bool {
	return p.known.Contains(database{id.Tenant, id.Database})
}

// consultGuard returns nil once a cleartext password may go upstream.
func (l *login) consultGuard(ctx context.Context, password []byte) error {
	if l.server.postgres.has(l.id) {
		return nil
	}
	host, _, _ := net.SplitHostPort(l.socket.RemoteAddr().String())
	attempt := loginguard.Attempt{
		Host:     host,
		Tenant:   l.id.Tenant,
		Database: l.id.Database,
		User:     l.id.User,
		Password: password,
	}
	err := l.attend(ctx, func(ctx context.Context) (err error) {
		l.report, err = l.server.guard.Admit(ctx, attempt)
		return err
	})
	if err != nil {
		l.verdict(loginguard.Unrelated) // The guard may have admitted the password, but it will not be sent.
	}
	switch {
	case errors.Is(err, loginguard.ErrRejected):
		return refuse("failed_logins", "28P01", "password authentication failed for user %q", l.id.User)
	case errors.Is(err, loginguard.ErrThrottled):
		return refuse("failed_logins", "28P01", "too many failed logins; this one is held back so that the upstream "+
			"does not ban every client of the proxy: check the password, and try again within five minutes")
	}
	return err
}

func (l *login) verdict(v loginguard.Verdict) {
	if l.report != nil {
		l.report(v)
		l.report = nil
	}
}
