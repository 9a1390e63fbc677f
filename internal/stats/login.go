package stats

import (
	"crypto/sha256"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/catproxy/catproxy/internal/outcome"
)

// maxLogins bounds the logins remembered. When the table is full, the tenant with the most logins forgets the one
// that connected longest ago. That login's open connections keep their counters, and its next connection starts
// from zero. Logins never share counters.
const maxLogins = 4096

// A Client says whose connection is counted.
type Client struct {
	// ServerName is the TLS server name that the upstream got, if any. It names the tenant.
	ServerName string
	// Catalog tells a tenant's catalogs apart, if it has several. They share no direct costs.
	Catalog string
	// Login is equal for the connections of one login, and appears in no output.
	Login string
}

// A Login holds the figures of one login, over all its connections.
type Login struct {
	recorder *Recorder
	tenant   *tenant
	account  Account
	catalog  catalogID
	scans    *scanCosts
}

// Login counts a new connection, until [Login.Close], and returns the counters of its login. Call it only once the
// upstream has accepted the login, or made-up names could push real ones out and take their labels.
func (r *Recorder) Login(client Client) *Login {
	name := TenantName(client.ServerName)
	catalog := identifyCatalog(name, client.Catalog)
	key := sha256.Sum256([]byte(name + "\x00" + client.Login)) // Clients choose the names, which can be long.

	r.mu.Lock()
	defer r.mu.Unlock()
	t := r.admitTenant(name)
	t.open++
	login := r.logins.get(t, key)
	if login != nil {
		return login
	}
	login = &Login{recorder: r, tenant: t, account: newAccount(), catalog: catalog, scans: &t.scans}
	if t.name == OtherTenants {
		login.scans = new(scanCosts) // One tenant's scans say nothing of another's.
	}
	r.logins.add(t, key, login)
	return login
}

// Close records the end of one of the login's connections.
func (l *Login) Close() {
	l.recorder.mu.Lock()
	defer l.recorder.mu.Unlock()
	l.tenant.open--
	l.tenant.lastClosed = time.Now()
}

// Read records one catalog read, for the login, its tenant, its statement and the whole proxy.
func (l *Login) Read(read Read) {
	if read.Outcome.Forwards() && read.Direct == 0 {
		read.Direct = read.Took
	}
	r := l.recorder
	id := identify(read.Statement)
	r.metrics.readDurations[read.Outcome].Observe(seconds(read.Took))

	r.mu.Lock()
	defer r.mu.Unlock()
	known := l.learn(&read, id)
	direct := l.estimate(&read, known)
	rated := rate(&read, r.Shadow(), direct)
	l.account.add(rated)
	l.tenant.add(id, rated, direct)
	r.account.add(rated)
	r.statements.add(id, rated, direct, l.tenant.name)
	if rated.awaitsTiming() {
		l.scans.await(l, id, rated, workOf(&read, known))
	}
}

// Overhead records time that a client has waited for catproxy's own statements outside any read.
func (l *Login) Overhead(took time.Duration) {
	l.recorder.mu.Lock()
	defer l.recorder.mu.Unlock()
	l.account.Added.add(took)
	l.tenant.account.Added.add(took)
	l.recorder.account.Added.add(took)
}

// Rows returns the login's figures as names and values. It leaves out the cache's size, the generation and all else
// that would tell one login what the others do. A number that is not known is NaN.
func (l *Login) Rows() (rows [][2]string) {
	count := func(name string, n uint64) { rows = append(rows, [2]string{name, strconv.FormatUint(n, 10)}) }
	decimal := func(name string, f float64) { rows = append(rows, [2]string{name, strconv.FormatFloat(f, 'f', 3, 64)}) }
	byReason := func(prefix string, reads map[string]Histogram) {
		for _, reason := range slices.Sorted(maps.Keys(reads)) {
			count(prefix+reason, reads[reason].Count)
		}
	}
	a := l.recorder.read(&l.account)
	saved := float64(a.Saved)
	if !a.SavedIsKnown() {
		saved = math.NaN()
	}
	net := float64(a.Net())
	if !a.NetIsKnown() {
		net = math.NaN()
	}

	count("reads", a.Reads())
	for _, o := range outcome.All {
		count("reads_"+o.String(), a.Outcomes[o])
	}
	decimal("hit_rate", a.Share(a.Outcomes[outcome.Hit]+a.Outcomes[outcome.Listed]))
	decimal("read_seconds", float64(a.Took()))
	if l.recorder.Shadow() {
		decimal("saved_seconds", 0)
		decimal("shadow_saved_seconds", saved)
	} else {
		decimal("saved_seconds", saved)
	}
	decimal("added_seconds", float64(a.Added))
	decimal("net_seconds", net)
	count("sped_up", a.Faster())
	count("slower", a.Slower)
	decimal("sped_up_rate", a.Share(a.Faster()))
	for basis, n := range a.SpedUp {
		count("sped_up_"+Basis(basis).String(), n)
	}
	count("awaiting_timing", a.Awaiting)
	count("scans_avoided", a.ScansAvoided)
	count("scans_paid", a.ScansPaid)
	for _, verdict := range outcome.Verdicts {
		count("compared_"+verdict.String(), a.Verdicts[verdict])
	}
	byReason("scans_paid_", a.Paid)
	byReason("passed_", a.Passed)
	return rows
}
