package loginguard

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// A world is a Guard in front of a model of duckgres. An attempt is admitted, judged
// and reported in three steps, between which anything else can happen.
type world struct {
	t     *rapid.T
	dice  *rand.Rand // rapid's own draws favor small values, and seldom make long runs of failures
	guard *Guard
	now   time.Time

	failures []time.Time
	secrets  map[string]secret // by user
	issued   []Attempt         // every password that has ever been right
	flights  []*flight
}

type secret struct {
	password string
	expires  time.Time
}

type flight struct {
	attempt Attempt
	report  func(Verdict)
	verdict Verdict // Unknown until it is judged
}

func checkWorlds(t *testing.T, step func(*world)) {
	seed := flag.Lookup("rapid.seed")
	if seed.Value.String() == "0" {
		_ = seed.Value.Set("1")
	}
	rapid.Check(t, func(t *rapid.T) {
		w := &world{t: t, now: time.Unix(1000, 0), secrets: map[string]secret{}}
		w.dice = rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		w.guard = New(func() time.Time { return w.now })
		busyness := pick(w, 10, 30, 60)
		for range 1000 {
			n := w.dice.IntN(100)
			switch {
			case n < busyness:
				step(w)
			case n < 98:
				w.advance()
			default:
				w.now = w.now.Add(pick(w, retryAfter, time.Minute, Window, serviceLifetime, failureMemory))
			}
		}
	})
}

func pick[T any](w *world, choices ...T) T { return choices[w.dice.IntN(len(choices))] }

// issue gives a user a new password, in place of any earlier one.
func (w *world) issue(user string, lifetime time.Duration) Attempt {
	s := secret{fmt.Sprint("secret", len(w.issued)), w.now.Add(lifetime)}
	a := Attempt{User: user, Password: []byte(s.password)}
	w.secrets[user] = s
	w.issued = append(w.issued, a)
	return a
}

func (w *world) mint() Attempt {
	return w.issue(fmt.Sprint(servicePrefix, len(w.issued)), pick(w, time.Minute, serviceLifetime, time.Hour))
}

func (w *world) wrong() Attempt {
	return Attempt{
		User:     pick(w, "a", "b", fmt.Sprint(servicePrefix, w.dice.Int()), fmt.Sprint(w.dice.Int())),
		Password: []byte(pick(w, "1", "2", "3")),
	}
}

// anyTenant returns no name, a common one or a new one. The model accepts them all, as a duckgres without tenants does.
func (w *world) anyTenant() string { return pick(w, "", "a", "a", "b", fmt.Sprint(w.dice.Int())) }

func in(tenant string, a Attempt) Attempt {
	a.Tenant = tenant
	return a
}

// wantAdmitted lets the attempts under way end until this one is admitted.
func (w *world) wantAdmitted(host string, a Attempt) {
	err := w.try(host, a)
	for errors.Is(err, context.Canceled) && len(w.flights) > 0 {
		w.advance()
		err = w.try(host, a)
	}
	if err != nil {
		w.t.Fatalf("a fresh login of tenant %q from host %s: %v", a.Tenant, host, err)
	}
}

// try returns context.Canceled if the attempt would have to wait.
func (w *world) try(host string, a Attempt) error {
	impatient, cancel := context.WithCancel(context.Background())
	cancel()
	a.Host = host
	report, err := w.guard.Admit(impatient, a)
	if err == nil {
		w.flights = append(w.flights, &flight{attempt: a, report: report})
	}
	return err
}

// advance takes one of the attempts under way a step further.
func (w *world) advance() {
	if len(w.flights) == 0 {
		return
	}
	f := pick(w, w.flights...)
	if f.verdict == Unknown {
		f.verdict = w.judge(f.attempt)
		return
	}
	w.flights = slices.DeleteFunc(w.flights, func(other *flight) bool { return other == f })
	if f.attempt.Host == flakyHost && pick(w, true, false) {
		f.verdict = Unknown
	}
	f.report(f.verdict)
}

// flakyHost loses half of its verdicts.
const flakyHost = "flaky"

func (w *world) judge(a Attempt) Verdict {
	s := w.secrets[a.User]
	if s.password == string(a.Password) && w.now.Before(s.expires) {
		if !a.Own || pick(w, true, false) { // else it has gone to another server
			w.failures = nil
		}
		return Accepted
	}
	isOld := func(at time.Time) bool { return w.now.Sub(at) >= 5*time.Minute }
	w.failures = slices.DeleteFunc(append(w.failures, w.now), isOld)
	if len(w.failures) >= 5 {
		w.t.Fatal("banned")
	}
	return Rejected
}

const forEver = 1000 * time.Hour

func TestUpstreamNeverReachesItsBan(t *testing.T) {
	checkWorlds(t, func(w *world) {
		a := w.wrong()
		kind := pick(w, "wrong", "wrong", "earlier", "earlier", "earlier", "service", "changed", "revoked")
		switch {
		case kind == "service":
			a = w.mint()
		case kind == "changed":
			a = w.issue(pick(w, "a", "b", "c"), forEver)
		case kind == "revoked":
			clear(w.secrets)
		case kind == "earlier" && len(w.issued) > 0:
			a = pick(w, w.issued...)
		}
		host := pick(w, "h1", "h2", "h3", "h4", "h5", "h6", flakyHost, "")
		a.Own = host == ""
		a.Tenant = w.anyTenant()
		_ = w.try(host, a)
	})
}

func TestOneHostLocksNoOtherOut(t *testing.T) {
	for name, tenant := range map[string]func(*world) string{
		"without tenants":      func(*world) string { return "" },
		"with made-up tenants": (*world).anyTenant,
	} {
		t.Run(name, func(t *testing.T) {
			checkWorlds(t, func(w *world) {
				kind := w.dice.IntN(20)
				switch {
				case kind < 12:
					for range pick(w, 1, 1, 8) {
						_ = w.try("bad", in(tenant(w), w.wrong()))
					}
				case kind < 16 && len(w.issued) > 0:
					_ = w.try("bad", in(tenant(w), pick(w, w.issued...))) // it may have expired
				case kind < 18:
					_ = w.try("bad", in(tenant(w), w.mint()))
				default:
					fresh := w.issue(fmt.Sprint(pick(w, servicePrefix, "user"), len(w.issued)), forEver)
					w.wantAdmitted("good", in(tenant(w), fresh))
				}
			})
		})
	}
}

func TestOneTenantsServiceLoginsLockNoOtherTenantOut(t *testing.T) {
	checkWorlds(t, func(w *world) {
		host := pick(w, "h1", "h1", "h1", "h2", "h3", "h4", "h5")
		kind := w.dice.IntN(20)
		switch {
		case kind < 10:
			for range pick(w, 1, 1, 8) {
				_ = w.try(host, in("bad", w.issue(fmt.Sprint(servicePrefix, len(w.issued)), 0)))
			}
		case kind < 16 && len(w.issued) > 0:
			_ = w.try(host, in("bad", pick(w, w.issued...))) // it may have expired
		case kind < 18:
			_ = w.try(host, in("bad", w.mint()))
		default:
			fresh := w.issue(fmt.Sprint(servicePrefix, len(w.issued)), forEver)
			w.wantAdmitted(host, in(pick(w, "good", fmt.Sprint(w.dice.Int())), fresh))
		}
	})
}
