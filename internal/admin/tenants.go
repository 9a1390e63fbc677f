package admin

import (
	"github.com/catproxy/catproxy/internal/outcome"
	"github.com/catproxy/catproxy/internal/stats"
)

const shownTenants = 10

// A tenantRow is one tenant's totals, and the way to the rest of its figures.
type tenantRow struct {
	stats.Tenant
	Link       string
	Meaning    string // of a name that is no server name
	Mismatched uint64
}

var tenantMeanings = map[string]string{
	stats.UnnamedTenant: "clients without a server name",
	stats.OtherTenants:  "tenants that came when the list was full",
}

func newTenantRow(t stats.Tenant, v view) tenantRow {
	return tenantRow{
		Tenant: t, Link: v.tenantLink(t.Name), Meaning: tenantMeanings[t.Name],
		Mismatched: t.Verdicts[outcome.Mismatch],
	}
}

// tenantRows returns the tenants to list, and none for a proxy that has only one. A tenant with a mismatch is always
// among them.
func tenantRows(tenants []stats.Tenant, v view) (rows []tenantRow) {
	if len(tenants) < 2 {
		return nil
	}
	for i, t := range tenants {
		row := newTenantRow(t, v)
		if i < shownTenants || v.AllTenants || row.Mismatched > 0 {
			rows = append(rows, row)
		}
	}
	return rows
}
