package loginguard

import (
	"crypto/sha256"
	"maps"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

const (
	// duckgres mints logins with this prefix for jobs. Their passwords last for
	// serviceLifetime unless the job has asked for 1 to 60 minutes, and a refresh gives
	// the same user a new password.
	servicePrefix   = "svc_"
	serviceLifetime = 15 * time.Minute

	// failureMemory is how long a failure is held against its host and login. It is far
	// longer than Window, or clients that retry for ever would take each place as it frees.
	failureMemory = time.Hour
	// retryAfter is when a password that has been rejected once may go upstream again.
	retryAfter = 10 * time.Second
	// maxGuesses is how many passwords a source may try in a Window before even a right
	// one is refused. Else it could guess without end at no cost while it is held back.
	maxGuesses = 32

	maxRemembered = 10000
)

type digest [sha256.Size]byte

// A source is one login on one client host.
type source struct {
	host          string
	tenant, login digest
}

// A tenantSet tells one tenant from several. It has a fixed size, however many names clients make up.
type tenantSet struct {
	first   digest // zero while the set is empty
	several bool
}

func (s *tenantSet) add(tenant digest) {
	if s.hasOtherThan(tenant) {
		s.several = true
	} else {
		s.first = tenant
	}
}

func (s *tenantSet) hasOtherThan(tenant digest) bool {
	return s.several || s.first != digest{} && s.first != tenant
}

// hostFailures are the failures on one host since it was last forgiven.
type hostFailures struct {
	latest  time.Time
	tenants tenantSet
}

// A record is how one login's password has fared, from any host.
type record struct {
	firstAccepted time.Time // zero unless it has worked since its last rejection
	lastRejected  time.Time
	rejections    int // since it last worked
}

func (r record) worked() bool { return !r.firstAccepted.IsZero() }

// expired reports whether a service password has outlived the usual lifetime.
func (r record) expired(now time.Time) bool {
	return r.worked() && now.Sub(r.firstAccepted) >= serviceLifetime
}

// justRejected reports whether the last rejection still answers for the upstream. A
// password may have come a moment before it was set, so it gets one early retry, at a
// time when the budget is untouched.
func (r record) justRejected(now time.Time, budgetTouched bool) bool {
	since := now.Sub(r.lastRejected)
	return r.rejections > 0 && since <= Window && (r.rejections > 1 || budgetTouched || since < retryAfter)
}

// history is the bounded memory from which a Guard judges an attempt's chances. What
// it forgets can make a login wait, but cannot lead to a ban.
type history struct {
	passwords *simplelru.LRU[digest, record]
	failures  *simplelru.LRU[source, time.Time]            // the latest
	guesses   *simplelru.LRU[source, map[digest]time.Time] // passwords that did not get it in
	hosts     *simplelru.LRU[string, hostFailures]

	acceptedTenants tenantSet // of the clients that the upstream has let in
}

func newHistory() history {
	var h history
	// The only error is for a size below 1.
	h.passwords, _ = simplelru.NewLRU[digest, record](maxRemembered, nil)
	h.failures, _ = simplelru.NewLRU[source, time.Time](maxRemembered, nil)
	h.guesses, _ = simplelru.NewLRU[source, map[digest]time.Time](maxRemembered, nil)
	h.hosts, _ = simplelru.NewLRU[string, hostFailures](maxRemembered, nil)
	return h
}

func (h *history) password(password digest) record {
	r, _ := h.passwords.Get(password)
	return r
}

func (h *history) accepted(from source, password digest, now time.Time) {
	if !h.password(password).worked() {
		h.passwords.Add(password, record{firstAccepted: now})
	}
	delete(h.recentGuesses(from, now), password)
}

func (h *history) rejected(from source, password digest, now time.Time) {
	h.passwords.Add(password, record{lastRejected: now, rejections: h.password(password).rejections + 1})
	h.failed(from, now)
	h.guessed(from, password, now)
}

func (h *history) failed(from source, now time.Time) {
	h.failures.Add(from, now)
	onHost, _ := h.recentHostFailures(from.host, now)
	onHost.latest = now
	onHost.tenants.add(from.tenant)
	h.hosts.Add(from.host, onHost)
}

func (h *history) forgive(from source) {
	h.failures.Remove(from)
	h.hosts.Remove(from.host)
}

func (h *history) failedLately(from source, now time.Time) bool {
	at, ok := h.failures.Get(from)
	return ok && now.Sub(at) <= failureMemory
}

func (h *history) recentHostFailures(host string, now time.Time) (failures hostFailures, failed bool) {
	failures, failed = h.hosts.Get(host)
	if !failed || now.Sub(failures.latest) > failureMemory {
		return hostFailures{}, false
	}
	return failures, true
}

func (h *history) guessed(from source, password digest, now time.Time) {
	guesses := h.recentGuesses(from, now)
	if guesses == nil {
		guesses = map[digest]time.Time{}
		h.guesses.Add(from, guesses)
	}
	guesses[password] = now
}

func (h *history) guessing(from source, now time.Time) bool {
	return len(h.recentGuesses(from, now)) >= maxGuesses
}

func (h *history) recentGuesses(from source, now time.Time) map[digest]time.Time {
	guesses, _ := h.guesses.Get(from)
	maps.DeleteFunc(guesses, func(_ digest, at time.Time) bool { return now.Sub(at) > Window })
	return guesses
}
