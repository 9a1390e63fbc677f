// Package loginguard keeps one client's wrong password from locking out the rest.
//
// duckgres bans an address at its fifth failed login within five minutes, and a
// successful login clears the count. Behind a proxy all clients have one address.
// A Guard keeps the same count and holds back the attempts that could reach five.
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
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

const (
	window = 5 * time.Minute
	// budget is how many failures the upstream takes without a ban.
	budget = 4
	// sourceBudget is how many of them one source may use, which leaves one for others.
	sourceBudget = 3
	// maxGuesses is how many wrong passwords a source may try in a window before
	// even a right one is refused. Else it could guess without end at no cost.
	maxGuesses = 32
	// retryAfter is when a rejected password may be tried upstream again.
	retryAfter = 10 * time.Second

	maxRemembered = 10000
)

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

// An Attempt is one try at a login.
type Attempt struct {
	Host, Login string // together its source
	Password    []byte
}

type (
	digest [sha256.Size]byte
	source struct{ host, login string }
)

// A charge is an attempt that the upstream counts, or soon may.
type charge struct {
	source source
	failed time.Time // zero while under way
}

// A guess is a password that did not get a source in.
type guess struct {
	password digest
	at       time.Time
	rejected bool // by the upstream
}

// A Guard is safe for concurrent use.
type Guard struct {
	key []byte
	now func() time.Time

	mu      sync.Mutex
	charges []*charge
	changed chan struct{} // closed and replaced when an attempt ends
	good    *simplelru.LRU[digest, struct{}]
	guesses *simplelru.LRU[source, []guess]
}

// New returns a Guard that has seen no attempt.
func New(now func() time.Time) *Guard {
	g := &Guard{key: []byte(rand.Text()), now: now, changed: make(chan struct{})}
	// The only error is for a size below 1.
	g.good, _ = simplelru.NewLRU[digest, struct{}](maxRemembered, nil)
	g.guesses, _ = simplelru.NewLRU[source, []guess](maxRemembered, nil)
	return g
}

// Admit waits until the attempt can safely go upstream. The caller must then
// report the verdict, once.
func (g *Guard) Admit(ctx context.Context, a Attempt) (report func(Verdict), err error) {
	mac := hmac.New(sha256.New, g.key)
	_, _ = fmt.Fprintf(mac, "%q%s", a.Login, a.Password)
	password, from := digest(mac.Sum(nil)), source{a.Host, a.Login}
	for {
		g.mu.Lock()
		admitted, err := g.decide(from, password)
		if admitted {
			report = g.begin(from, password)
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

// decide returns neither true nor an error if the attempt has to wait for others.
func (g *Guard) decide(from source, password digest) (admit bool, err error) {
	now := g.now()
	g.charges = slices.DeleteFunc(g.charges, func(c *charge) bool { return !c.failed.IsZero() && now.Sub(c.failed) > window })
	failed, own := 0, 0
	for _, c := range g.charges {
		if !c.failed.IsZero() {
			failed++
		}
		if c.source == from {
			own++
		}
	}
	underWay := len(g.charges) - failed

	guesses := g.recentGuesses(from)
	i := slices.IndexFunc(guesses, func(old guess) bool { return old.password == password })
	switch {
	case len(guesses) >= maxGuesses:
		return false, ErrThrottled
	case i >= 0 && guesses[i].rejected && (len(g.charges) > 0 || now.Sub(guesses[i].at) < retryAfter):
		return false, ErrRejected
	case g.good.Contains(password):
		// With the budget spent this risks the ban, but nothing else can clear the count.
		return len(g.charges) < budget && own < sourceBudget || underWay == 0, nil
	case len(g.charges) < budget && own < sourceBudget:
		// A pool that starts with a wrong password must not spend three failures on it.
		return own == 0 || underWay == 0, nil
	case underWay > 0:
		return false, nil
	}
	g.remember(from, guess{password: password, at: now})
	return false, ErrThrottled
}

func (g *Guard) begin(from source, password digest) (report func(Verdict)) {
	// Only failures that were over before a success began are sure to be cleared by it.
	earlier := slices.DeleteFunc(slices.Clone(g.charges), func(c *charge) bool { return c.failed.IsZero() })
	own := &charge{source: from}
	g.charges = append(g.charges, own)
	return func(v Verdict) {
		g.mu.Lock()
		defer g.mu.Unlock()
		own.failed = g.now()
		switch v {
		case Accepted:
			g.good.Add(password, struct{}{})
			g.guesses.Add(from, g.guessesWithout(from, password))
			g.charges = slices.DeleteFunc(g.charges, func(c *charge) bool { return c == own || slices.Contains(earlier, c) })
		case Unrelated:
			g.charges = slices.DeleteFunc(g.charges, func(c *charge) bool { return c == own })
		case Rejected:
			g.good.Remove(password)
			g.remember(from, guess{password: password, at: own.failed, rejected: true})
		case Unknown:
		}
		close(g.changed)
		g.changed = make(chan struct{})
	}
}

func (g *Guard) recentGuesses(from source) []guess {
	guesses, _ := g.guesses.Get(from)
	now := g.now()
	return slices.DeleteFunc(slices.Clone(guesses), func(old guess) bool { return now.Sub(old.at) > window })
}

func (g *Guard) guessesWithout(from source, password digest) []guess {
	return slices.DeleteFunc(g.recentGuesses(from), func(old guess) bool { return old.password == password })
}

func (g *Guard) remember(from source, latest guess) {
	g.guesses.Add(from, append(g.guessesWithout(from, latest.password), latest))
}
