package duckserver

import (
	"slices"
	"sync"
	"time"
)

const (
	failureWindow = 5 * time.Minute
	banLength     = 15 * time.Minute
)

// Login is one attempt to log in that the server has counted. A cancel request
// that a control plane took for one has only an Address.
type Login struct {
	User       string
	Database   string
	ServerName string // the TLS server name (SNI)
	Address    string // the client's, without the port
	OK         bool
}

// Logins returns, in order, every login attempt that got as far as a password,
// and whatever else a control plane counts as a failed one.
func (s *Server) Logins() []Login {
	s.logins.mu.Lock()
	defer s.logins.mu.Unlock()
	return slices.Clone(s.logins.all)
}

// LiftBans forgets all failed logins.
func (s *Server) LiftBans() {
	s.logins.mu.Lock()
	defer s.logins.mu.Unlock()
	s.logins.addresses = nil
}

// loginBook records logins and bans addresses.
type loginBook struct {
	limit int

	mu        sync.Mutex
	all       []Login
	addresses map[string]addressRecord
}

type addressRecord struct {
	failures    []time.Time
	bannedUntil time.Time
}

func (b *loginBook) banned(address string, now time.Time) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return now.Before(b.addresses[address].bannedUntil)
}

func (b *loginBook) record(login Login, now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.all = append(b.all, login)
	if login.OK || b.limit < 0 {
		delete(b.addresses, login.Address)
		return
	}
	r := b.addresses[login.Address]
	r.failures = slices.DeleteFunc(append(r.failures, now), func(t time.Time) bool { return now.Sub(t) > failureWindow })
	if len(r.failures) >= b.limit {
		r.bannedUntil = now.Add(banLength)
	}
	if b.addresses == nil {
		b.addresses = map[string]addressRecord{}
	}
	b.addresses[login.Address] = r
}
