package stats

import "time"

const (
	// maxTenants bounds the tenants that have figures and a label of their own.
	maxTenants = 500
	// keepTenantFor is how long a tenant without connections is sure to keep its place in a full table.
	keepTenantFor = time.Hour

	// These bound the text of all tenants' statements to 10 MiB.
	maxTenantStatements = 20
	maxTenantText       = 1 << 10

	// SlowRead is the wait from which a read counts as slow.
	SlowRead = time.Second
)

// A Tenant is a copy of one tenant's totals.
type Tenant struct {
	Name string // as by [TenantName], or [OtherTenants]
	Tally
	Slow uint64 // the reads that took SlowRead or longer
	Open uint64 // its connections
}

// A tenant holds the figures of all logins under one server name.
type tenant struct {
	name       string
	account    Account
	slow       uint64
	statements *statementTable
	scans      scanCosts

	open       uint64
	lastClosed time.Time
}

func newTenant(name string) *tenant {
	return &tenant{name: name, account: newAccount(), statements: newStatementTable(maxTenantStatements, maxTenantText)}
}

func (t *tenant) add(id statementID, r rating, direct Estimate) {
	t.account.add(r)
	t.statements.add(id, r, direct, t.name)
	if r.Took >= SlowRead {
		t.slow++
	}
}

func (t *tenant) totals() Tenant {
	return Tenant{Name: t.name, Tally: t.account.Tally, Slow: t.slow, Open: t.open}
}

// admitTenant returns the tenant that holds the figures for a name, and adds it to the table if it is new.
func (r *Recorder) admitTenant(name string) *tenant {
	if r.tenants[name] == nil && len(r.tenants) >= maxTenants {
		replaced := r.forgetAbsentTenant()
		if !replaced {
			name = OtherTenants
		}
	}
	if r.tenants[name] == nil {
		r.tenants[name] = newTenant(name)
	}
	return r.tenants[name]
}

// forgetAbsentTenant removes the tenant that has been away longest, unless that is less than keepTenantFor.
func (r *Recorder) forgetAbsentTenant() (forgotten bool) {
	var oldest *tenant
	for _, t := range r.tenants {
		if t.open > 0 || t.name == OtherTenants {
			continue
		}
		if oldest == nil || t.lastClosed.Before(oldest.lastClosed) {
			oldest = t
		}
	}
	if oldest == nil || time.Since(oldest.lastClosed) < keepTenantFor {
		return false
	}
	delete(r.tenants, oldest.name)
	r.account.stopAwaiting(oldest.account.Awaiting)
	r.logins.forget(oldest)
	r.costs.forget(oldest)
	return true
}

// tenantTotals returns every tenant's totals, in no order.
func (r *Recorder) tenantTotals() []Tenant {
	r.mu.Lock()
	defer r.mu.Unlock()
	all := make([]Tenant, 0, len(r.tenants))
	for _, t := range r.tenants {
		all = append(all, t.totals())
	}
	return all
}
