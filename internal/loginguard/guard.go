// Package loginguard keeps one client's wrong password from locking out the rest.
//
// duckgres bans an address at its fifth failed login within five minutes, and a
// successful login clears the count. Behind a proxy all clients have one address.
// A Guard keeps the same count and admits no attempt that could be the fifth
// failure. The likelier an attempt is to fail, the sooner it is held back, which
// keeps the last places for the logins that will clear the count.
//
// Failures are charged to their tenant first, because jobs of many tenants share a host. One tenant's failures
// leave a place to the other tenants on every host, and one host's failures leave a place to the other hosts.
//
// A host or login counts as failed until it succeeds, or for an hour. A password whose verdict never
// comes counts as a failure, and a refusal other than 28P01 does not. The guard applies to every
// cleartext password until that server name and database have reported PostgreSQL's version. It always
// applies to the database metadata, where duckgres reports that version and shares the count.
//
// It never lets anybody in: only the upstream does. To recognize a password that
// it has seen before, it keeps a digest under a key that lives and dies with the
// process.
package loginguard

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
)

// Window is how long the upstream counts a failure.
const Window = 5 * time.Minute

// The reasons for holding back an attempt.
var (
	ErrRejected  = errors.New("the upstream has rejected this password")
	ErrThrottled = errors.New("too many failed logins")
)

// A Verdict is what the upstream made of an attempt.
type Verdict uint8

// The verdicts.
const (
	Unknown Verdict = iota // it never said, so it may have counted a failure
	Accepted
	Rejected
	Unrelated // it refused for a reason other than the password
)

// Refusal returns the verdict that an error with this SQLSTATE gives. duckgres also
// counts a startup packet without a user and a reply that is not a password, both
// 28000, but catproxy sends it neither.
func Refusal(sqlState string) Verdict {
	if sqlState == "28P01" {
		return Rejected
	}
	return Unrelated
}

// An Attempt is one try at a login.
type Attempt struct {
	// Host is the client's.
	Host                   string
	Tenant, Database, User string
	Password               []byte
	// Own marks a login of catproxy's own. It leaves most of the budget to clients,
	// and its success clears nothing, since it may have gone to another server.
	Own bool
}

// A charge is an attempt that the upstream counts, or soon may.
type charge struct {
	source       source
	password     digest
	service, own bool
	namesTenant  bool
	failed       time.Time // zero while under way
}

// isLasting reports whether the attempt's password has worked, and is not of a kind that expires.
func (c *charge) isLasting(password record) bool { return password.worked() && !c.service }

func (c *charge) underWay() bool { return c.failed.IsZero() }

// A Guard is safe for concurrent use.
type Guard struct {
	key []byte
	now func() time.Time

	mu      sync.Mutex
	charges []*charge
	changed chan struct{} // closed and replaced when an attempt ends
	history history
}

// New returns a Guard that has seen no attempt.
func New(now func() time.Time) *Guard {
	return &Guard{key: []byte(rand.Text()), now: now, changed: make(chan struct{}), history: newHistory()}
}

// Admit waits until the attempt can safely go upstream. The caller must then
// report the verdict, once.
func (g *Guard) Admit(ctx context.Context, a Attempt) (report func(Verdict), err error) {
	c := &charge{
		source: source{
			host:   a.Host,
			tenant: sha256.Sum256([]byte(a.Tenant)),
			login:  g.digest(a, nil),
		},
		password:    g.digest(a, a.Password),
		service:     strings.HasPrefix(a.User, servicePrefix),
		own:         a.Own,
		namesTenant: a.Tenant != "",
	}
	for {
		g.mu.Lock()
		admitted, err := g.decide(c)
		if admitted {
			report = g.begin(c)
		}
		changed := g.changed
		g.mu.Unlock()
		if admitted || err != nil {
			return report, err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// digest stands for a's login together with a password.
func (g *Guard) digest(a Attempt, password []byte) digest {
	mac := hmac.New(sha256.New, g.key)
	_, _ = fmt.Fprintf(mac, "%q%q%q%s", a.Tenant, a.Database, a.User, password)
	return digest(mac.Sum(nil))
}

// decide returns neither true nor an error if the attempt has to wait for others.
func (g *Guard) decide(c *charge) (admit bool, err error) {
	now := g.now()
	g.charges = slices.DeleteFunc(g.charges, func(old *charge) bool {
		return !old.underWay() && now.Sub(old.failed) > Window
	})
	password := g.history.password(c.password)
	switch {
	case g.history.guessing(c.source, now):
		return false, ErrThrottled
	case password.justRejected(now, len(g.charges) > 0):
		return false, ErrRejected
	}

	hasPlace := g.hasPlace(c, password, now)
	busy := slices.ContainsFunc(g.charges, (*charge).underWay)
	switch {
	case !busy && !hasPlace:
		g.history.guessed(c.source, c.password, now)
		return false, ErrThrottled
	case !busy:
		return true, nil
	case !c.isLasting(password) && slices.ContainsFunc(g.charges, c.awaits):
		return false, nil
	}
	// The last place is given only once all other verdicts are in, so that neither a
	// burst from one host nor a crash of the upstream can spend the whole budget.
	return hasPlace && len(g.charges) < budget-1, nil
}

// awaits reports whether the verdict on other will tell how c is likely to fare.
// Waiting for it keeps a pool with a wrong password to one failure.
func (c *charge) awaits(other *charge) bool {
	return other.underWay() && (other.source == c.source || other.password == c.password)
}

func (g *Guard) begin(c *charge) (report func(Verdict)) {
	// Only failures that were over before a success began are sure to be cleared by it.
	var cleared []*charge
	if !c.own {
		cleared = slices.DeleteFunc(slices.Clone(g.charges), (*charge).underWay)
	}
	g.charges = append(g.charges, c)
	return func(v Verdict) {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.end(c, v, cleared)
		close(g.changed)
		g.changed = make(chan struct{})
	}
}

func (g *Guard) end(c *charge, v Verdict, cleared []*charge) {
	now := g.now()
	switch v {
	case Accepted:
		g.charges = slices.DeleteFunc(g.charges, func(old *charge) bool {
			return old == c || slices.Contains(cleared, old)
		})
		g.history.accepted(c.source, c.password, now)
		if !c.own {
			g.history.acceptedTenants.add(c.source.tenant)
		}
		hostStillCharged := slices.ContainsFunc(g.charges, func(old *charge) bool {
			return !old.underWay() && old.source.host == c.source.host
		})
		if !hostStillCharged {
			g.history.forgive(c.source)
		}
	case Unrelated:
		g.charges = slices.DeleteFunc(g.charges, func(old *charge) bool { return old == c })
	case Rejected:
		c.failed = now
		g.history.rejected(c.source, c.password, now)
	case Unknown:
		c.failed = now
		if !g.history.password(c.password).worked() { // else the upstream is the likelier culprit
			g.history.failed(c.source, now)
		}
	}
}
