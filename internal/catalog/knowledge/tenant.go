package knowledge

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/footprint"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/snapshotcache"
)

// A TenantName is what the upstream chooses a lake by: the TLS server name, and behind a pooler the database.
type TenantName struct{ Server, Database string }

// A tenant is what the logins of one TenantName share. Nothing that it holds reaches another tenant.
//
// Two names can lead to one lake: duckgres has aliases, and without its Kubernetes backend it ignores the
// server name. So a tenant hears of every other's DDL, until logins of both have proved that their lakes differ.
type tenant struct {
	name TenantName
	// id differs from that of any earlier tenant of the same name.
	id    uint64
	cache *snapshotcache.Tenant
	// pending has the changes that are under way, or have just ended.
	pending footprint.Pending
	// inWorkers counts the events after which every worker has to be checked again.
	inWorkers atomic.Uint64
	timing    guarded[timingState]

	// The registry's mutex guards the rest.

	// lakes are those that its logins have proved to see, the latest first. It has several only after
	// its lake has been moved or restored.
	lakes []*lake
	// provedAt is when a login has last proved that.
	provedAt    time.Time
	connections int
	// lastLeft is when one of those connections has last ended.
	lastLeft time.Time
}

// maxLakes bounds the lakes that are remembered for one tenant.
const maxLakes = 4

func (t *tenant) beginChange(change *footprint.Change) {
	t.pending.Begin(change)
	t.cache.BeginChange()
}

func (t *tenant) endChange(change *footprint.Change) {
	t.pending.End(change)
	t.cache.EndChange()
}

func (t *tenant) changes() session.Changes {
	return session.Changes{Ended: t.pending.Ended(), InWorkers: t.inWorkers.Load()}
}

// mayShareLake reports whether DDL of one tenant may change the other's catalog. The caller holds the registry's mutex.
func (t *tenant) mayShareLake(other *tenant) bool {
	if len(t.lakes) == 0 || len(other.lakes) == 0 {
		return true
	}
	for _, own := range t.lakes {
		hasSameOrigin := func(l *lake) bool { return l.identity.Origin == own.identity.Origin }
		if slices.ContainsFunc(other.lakes, hasSameOrigin) {
			return true
		}
	}
	return false
}

// latestLake returns the lake that a login of the connection's tenant has last proved to see, or nil.
func (c *Conn) latestLake() *lake {
	c.registry.mu.Lock()
	defer c.registry.mu.Unlock()
	if len(c.tenant.lakes) == 0 {
		return nil
	}
	return c.tenant.lakes[0]
}

// lakeWith returns the tenant's lake with some identity, or else a new one that the tenant does not have yet.
func (c *Conn) lakeWith(identity ducklake.Identity) *lake {
	c.registry.mu.Lock()
	defer c.registry.mu.Unlock()
	i := c.tenant.indexOf(identity)
	if i >= 0 {
		return c.tenant.lakes[i]
	}
	return c.registry.newLake(c.tenant, identity)
}

// indexOf returns that of the lake with some identity, or -1. The caller holds the registry's mutex.
func (t *tenant) indexOf(identity ducklake.Identity) int {
	return slices.IndexFunc(t.lakes, func(l *lake) bool { return l.identity == identity })
}

// noteProof records that the connection has proved to see its lake, and makes that the tenant's latest.
func (c *Conn) noteProof() {
	if !c.lake.identity.IsKnown() {
		return
	}
	c.registry.mu.Lock()
	defer c.registry.mu.Unlock()
	t := c.tenant
	i := t.indexOf(c.lake.identity)
	if i >= 0 {
		// If two first logins were checked at the same time, both take the lake of the one that ended first.
		c.lake = t.lakes[i]
		t.lakes = slices.Delete(t.lakes, i, i+1)
	}
	t.lakes = slices.Insert(t.lakes, 0, c.lake)
	t.lakes = t.lakes[:min(len(t.lakes), maxLakes)]
	t.provedAt = c.now()
}

// OtherTenantsWantProof reports whether a check of this login could spare other tenants its DDL. That is so
// if there are others, and no login of this tenant has lately proved which lake it sees.
func (c *Conn) OtherTenantsWantProof() bool {
	if !c.CheckIsDue() {
		return false
	}
	c.registry.mu.Lock()
	defer c.registry.mu.Unlock()
	isProved := len(c.tenant.lakes) > 0 && c.now().Sub(c.tenant.provedAt) < c.lastingAge()
	hasOtherServerName := func(t *tenant) bool { return t.name.Server != c.tenant.name.Server && len(t.lakes) > 0 }
	return !isProved && slices.ContainsFunc(c.registry.tenants, hasOtherServerName)
}
