package rig

import (
	"slices"
	"testing"

	"github.com/catproxy/catproxy/tests/harness"
)

// NeverStale are flags with which only catproxy's own invalidation can make a client see a change.
var NeverStale = []string{"--max-staleness", "1h", "--max-age", "1h"}

// NewTenant returns the rig of a multi-tenant upstream's first tenant. Its lake is large, and has the scoped
// login's schema. Its proxy has the flags that users get, but for those given.
func NewTenant(t *testing.T, up *harness.Upstream, flags ...string) *Rig {
	t.Helper()
	r := newTenantLake(t, up, SchemaName())
	r.Tap = harness.NewTap(t, up.Endpoint)
	r.Proxy = NewDefaultProxy(t, r.Tap.Endpoint, flags...)
	return r
}

func newTenantLake(t *testing.T, up *harness.Upstream, schema string) *Rig {
	t.Helper()
	Enlarge(t, up)
	r := newLakeWithSchema(t, up, schema)
	r.Outside("CREATE SCHEMA IF NOT EXISTS " + up.Tenancy.ScopedSchema)
	return r
}

// OtherTenant prepares the other tenant's lake like the first one's, with the same name for @, and returns its rig.
// That has the same tap and the same proxy.
func (r *Rig) OtherTenant() *Rig {
	r.T.Helper()
	up := *r.Upstream
	up.ServerName = up.Tenancy.Other
	other := newTenantLake(r.T, &up, r.Schema)
	other.Tap = r.Tap
	other.Proxy = r.Proxy
	return other.Under(up.ServerName)
}

// Under returns a copy of the rig whose clients give the proxy another server name.
func (r *Rig) Under(serverName string) *Rig {
	proxy := *r.Proxy
	proxy.ServerName = serverName
	next := *r
	next.Proxy = &proxy
	return &next
}

// NewServiceLogin mints one for the rig's tenant, and returns it as a login at the proxy.
func (r *Rig) NewServiceLogin() harness.Endpoint {
	r.T.Helper()
	user, password, err := r.Upstream.MintLogin(r.T.Context())
	r.Must(err)
	return r.Proxy.As(user, password)
}

// DialAsService logs in through the proxy with a new service login, and sends nothing more.
func (r *Rig) DialAsService() *harness.Session {
	r.T.Helper()
	return harness.NewSession(r.T, r.NewServiceLogin())
}

// ScopedLogin returns the upstream's scoped login at the proxy.
func (r *Rig) ScopedLogin() harness.Endpoint {
	return r.Proxy.As(r.Upstream.Tenancy.ScopedUser, r.Upstream.Tenancy.ScopedPassword)
}

// DialAsScoped logs in through the proxy with the scoped login, and sends nothing more.
func (r *Rig) DialAsScoped() *harness.Session {
	r.T.Helper()
	return harness.NewSession(r.T, r.ScopedLogin())
}

// Own matches catproxy's own statements.
func Own(s harness.Statement) bool { return s.Purpose != "" }

// CatalogRead matches a client's read of the catalog, and whatever catproxy reads in its place.
func CatalogRead(s harness.Statement) bool {
	if Own(s) {
		return slices.Contains([]string{"probe", "listing", "light", "describe"}, s.Purpose)
	}
	return harness.Containing("information_schema.")(s) || harness.Containing("pg_catalog.")(s)
}

// WantAtMost checks that the tap has seen no more than some number of statements of a kind.
func (r *Rig) WantAtMost(most int, what string, match harness.Matcher) {
	r.T.Helper()
	if r.Tap.Count(match) > most {
		r.WantSent(most, what+", at most", match)
	}
}

// Purposes lists those of catproxy's own statements that the tap has seen, for a test's log.
func (r *Rig) Purposes() (purposes []string) {
	for _, s := range r.Tap.Statements() {
		if Own(s) {
			purposes = append(purposes, s.Purpose)
		}
	}
	return purposes
}
