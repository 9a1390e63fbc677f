package proxy

import (
	"cmp"

	"github.com/catproxy/catproxy/internal/catalog"
	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/stats"
)

// upstreamServerName returns the TLS server name by which the upstream picks the connection's tenant. It is the
// name that the client sent, if that is passed on, and otherwise the host in the upstream's DSN.
func (c *conn) upstreamServerName() string {
	return cmp.Or(c.serverName, c.server.upstream.ServerName())
}

// nameTenantInLog adds the tenant to all that is logged about the connection from now on.
func (c *conn) nameTenantInLog() {
	c.log = c.log.With("tenant", stats.TenantName(c.upstreamServerName()))
}

// loginFigures returns the counters of a login that the upstream has accepted. The caller must close them.
func (c *conn) loginFigures(id catalog.Identity, traits *dialect.Traits) *stats.Login {
	client := stats.Client{ServerName: c.upstreamServerName(), Login: id.Login()}
	// On duckgres every name of a database leads to the tenant's one lake. On PostgreSQL each has its own catalog.
	if !traits.Lake {
		client.Catalog = id.Database
	}
	return c.server.stats.Login(client)
}
