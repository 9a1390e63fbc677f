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

// maxLogins bounds the logins remembered. The one that connected longest ago is forgotten first: its open
// connections count on, and its next connection starts from zero. Logins never share counters.
const maxLogins = 4096

// A Login holds the figures of one login, over all its connections.
type Login struct {
	recorder *Recorder
	serial   uint64
	account  Account
	scans    runs // of any statement
}

// Login returns the counters of the login with the given opaque id. Call it only once the upstream has accepted the
// login, or failed attempts could push real ones out.
func (r *Recorder) Login(id string) *Login {
	key := sha256.Sum256([]byte(id)) // clients choose the names in an id, and their length
	r.mu.Lock()
	defer r.mu.Unlock()
	login, ok := r.logins.Get(key)
	if !ok {
		r.lastLogin++
		login = &Login{recorder: r, serial: r.lastLogin, account: newAccount()}
		r.logins.Add(key, login)
	}
	return login
}

// Read records one catalog read, for the login, its statement and the whole proxy.
func (l *Login) Read(read Read) {
	if read.Outcome.Forwards() && read.Direct == 0 {
		read.Direct = read.Took
	}
	r, id := l.recorder, identify(read.Statement)
	r.metrics.readDurations[read.Outcome].Observe(seconds(read.Took))

	r.mu.Lock()
	defer r.mu.Unlock()
	direct := l.estimate(&read, id)
	rated := rate(&read, r.Shadow(), direct)
	l.account.add(rated)
	r.account.add(rated)
	r.statements.add(id, rated, direct)
}

// Overhead records time that catproxy's own statements have taken outside any read.
func (l *Login) Overhead(took time.Duration) {
	l.recorder.mu.Lock()
	defer l.recorder.mu.Unlock()
	l.account.Added.add(took)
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
	decimal("net_seconds", saved-float64(a.Added))
	count("sped_up", a.Faster())
	count("slower", a.Slower)
	decimal("sped_up_rate", a.Share(a.Faster()))
	for basis, n := range a.SpedUp {
		count("sped_up_"+Basis(basis).String(), n)
	}
	count("scans_avoided", a.ScansAvoided)
	count("scans_paid", a.ScansPaid)
	for _, verdict := range outcome.Verdicts {
		count("compared_"+verdict.String(), a.Verdicts[verdict])
	}
	byReason("scans_paid_", a.Paid)
	byReason("passed_", a.Passed)
	return rows
}
