package loginguard

import "time"

// The upstream takes four failures without a ban, so there are four places. A failure that still counts holds one,
// and so does an attempt under way. An attempt is admitted only while fewer places are taken than its limit.
const (
	// suspectLimit is for a login that has failed lately from the same host, and for
	// a password that has been rejected or has probably expired.
	suspectLimit = 2
	// failedHostLimit is for the other logins of a host that has failed lately.
	failedHostLimit = 3
	// budget is the limit for the other hosts, and for a lasting password that has worked.
	budget = 4
)

// Where the upstream has several tenants, each may take only a share of the places.
const (
	// tenantShare leaves the last place to the other tenants.
	tenantShare = budget - 1
	// tenantHostShare is a tenant's share on one host. It leaves that host's last place to the other tenants.
	tenantHostShare = failedHostLimit - 1
	// expiredShare is the share for a password that has probably expired. It leaves a place to the tenant's new jobs.
	expiredShare = 1
)

// taken counts the places that are taken, as one attempt sees them.
type taken struct {
	all, byHost, byTenant, byTenantOnHost int
	// byOneOtherHost is set if a single host, which is not the attempt's, has taken them all.
	byOneOtherHost bool
}

func (g *Guard) takenFor(c *charge) taken {
	t := taken{all: len(g.charges)}
	byOneHost := true
	for _, other := range g.charges {
		if other.source.host != g.charges[0].source.host {
			byOneHost = false
		}
		sameHost := other.source.host == c.source.host
		sameTenant := other.source.tenant == c.source.tenant
		if sameHost {
			t.byHost++
		}
		if sameTenant {
			t.byTenant++
		}
		if sameHost && sameTenant {
			t.byTenantOnHost++
		}
	}
	t.byOneOtherHost = byOneHost && t.byHost == 0
	return t
}

// hasPlace reports whether an attempt is within its limit and its tenant's share.
func (g *Guard) hasPlace(c *charge, password record, now time.Time) bool {
	t := g.takenFor(c)
	if c.own {
		return t.all < suspectLimit
	}
	if c.isLasting(password) {
		return t.all < budget
	}

	expired := c.service && password.expired(now)
	if g.hasOtherTenants(c) && !t.withinTenantShare(expired) {
		return false
	}
	switch {
	case expired, password.rejections > 0, g.history.failedLately(c.source, now):
		return t.all < suspectLimit
	case g.hostIsToBlame(c, t, now):
		return t.all < failedHostLimit
	default:
		return t.all < budget
	}
}

func (t taken) withinTenantShare(expired bool) bool {
	if expired {
		return t.byTenant < expiredShare
	}
	// One host may have used up the share before any other tenant was known. It must not lock out the other hosts.
	if t.byOneOtherHost {
		return true
	}
	return t.byTenant < tenantShare && t.byTenantOnHost < tenantHostShare
}

// hasOtherTenants reports whether places have to be kept for tenants other than the attempt's. A service login
// under a server name shows that before any of them has come, since only a duckgres with tenants mints such logins.
func (g *Guard) hasOtherTenants(c *charge) bool {
	return c.service && c.namesTenant || g.history.acceptedTenants.hasOtherThan(c.source.tenant)
}

// hostIsToBlame reports whether the recent failures on an attempt's host count against it. Those of a single other
// tenant do not, until the host has used up its places. So a host gains nothing by making up tenants.
func (g *Guard) hostIsToBlame(c *charge, t taken, now time.Time) bool {
	failures, failed := g.history.recentHostFailures(c.source.host, now)
	if !failed {
		return false
	}
	ofOneOtherTenant := !failures.tenants.several && failures.tenants.first != c.source.tenant
	return !ofOneOtherTenant || t.byHost >= failedHostLimit
}
