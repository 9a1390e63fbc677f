package loginguard

import (
	"fmt"
	"testing"
	"time"
)

// at chooses the tenant and the host of the next attempts.
func (u *upstream) at(tenant, host string) *upstream {
	u.tenant, u.host = tenant, host
	return u
}

func TestExpiredServiceLoginsLeaveAPlaceToAnotherTenantOnEveryHost(t *testing.T) {
	for name, c := range map[string]struct {
		hosts    []string // of the expired logins, in turn
		failures int
	}{
		"one host":    {[]string{"h1"}, 2},
		"two hosts":   {[]string{"h1", "h1", "h2"}, 3},
		"three hosts": {[]string{"h1", "h2", "h3"}, 3},
		"many hosts":  {[]string{"h1", "h2", "h3", "h4", "h5"}, 3},
	} {
		t.Run(name, func(t *testing.T) {
			for _, host := range c.hosts {
				u := newUpstream()
				for i := range 10 {
					_ = u.at("a", c.hosts[i%len(c.hosts)]).login(fmt.Sprint("svc_", i), "expired")
				}
				if u.attempts != c.failures {
					t.Errorf("%d attempts reached the upstream, want %d", u.attempts, c.failures)
				}
				u.at("a", host).want(t, "svc_new", "right", ErrThrottled)
				u.at("b", host).want(t, "svc_new", "right", nil)
				u.at("a", host).want(t, "svc_new", "right", nil)
			}
		})
	}
}

func TestPasswordsThatAreKnownToBeOldLeaveAPlaceToTheirOwnTenant(t *testing.T) {
	u := newUpstream().at("a", "h")
	for i := range 3 {
		u.want(t, fmt.Sprint("svc_", i), "right", nil)
	}
	u.now = u.now.Add(serviceLifetime)
	u.changed = true
	u.want(t, "svc_0", "right", errWrong)
	u.want(t, "svc_1", "right", ErrThrottled)
	u.want(t, "svc_2", "right", ErrThrottled)
	u.changed = false
	u.want(t, "svc_new", "right", nil)
}

func TestOrdinaryLoginsHaveAShareOnlyOnceAnotherTenantHasLoggedIn(t *testing.T) {
	for name, c := range map[string]struct {
		earlier  Attempt
		verdict  Verdict
		failures int
	}{
		"the same tenant":             {Attempt{Tenant: "a"}, Accepted, 3},
		"another tenant":              {Attempt{Tenant: "b"}, Accepted, 2},
		"a name that is no tenant":    {Attempt{Tenant: "b"}, Unrelated, 3},
		"catproxy's own, to any host": {Attempt{Tenant: "b", Own: true}, Accepted, 3},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUpstream().at("a", "h")
			report, err := u.guard.Admit(t.Context(), c.earlier)
			if err != nil {
				t.Fatal(err)
			}
			report(c.verdict)
			for i := range 10 {
				_ = u.login(fmt.Sprint("user", i), "wrong")
			}
			if u.attempts != c.failures {
				t.Errorf("%d attempts reached the upstream, want %d", u.attempts, c.failures)
			}
		})
	}
}

func TestALastingPasswordGetsInWhenItsTenantHasSpentItsShare(t *testing.T) {
	u := newUpstream()
	u.at("b", "h").want(t, "sink", "right", nil)
	u.at("a", "h").want(t, "sink", "right", nil)
	u.fail(t, tenantShare)
	u.want(t, "new", "right", ErrThrottled)
	u.want(t, "sink", "right", nil)
}

func TestHostsThatKeepMakingUpTenantsNeverGetTheLastPlaceAgain(t *testing.T) {
	u := newUpstream()
	for round := range 5 {
		u.attempts = 0
		for i := range 20 {
			_ = u.at(fmt.Sprint("made-up", round, i), fmt.Sprint("bad", i%2)).login("svc_1", "wrong")
		}
		if round > 0 && u.attempts != failedHostLimit {
			t.Errorf("round %d: %d attempts reached the upstream", round, u.attempts)
		}
		u.now = u.now.Add(Window + time.Second)
	}
}

func TestMemoryIsBoundedWhateverClientsMakeUp(t *testing.T) {
	u := newUpstream()
	for i := range maxRemembered + 100 {
		name := fmt.Sprint(i)
		u.at(name, name).want(t, name, "wrong", errWrong)
		u.at(name, "good").want(t, name, "right", nil)
	}
	h := u.guard.history
	for name, size := range map[string]int{
		"passwords": h.passwords.Len(), "failures": h.failures.Len(),
		"guesses": h.guesses.Len(), "hosts": h.hosts.Len(),
	} {
		if size != maxRemembered {
			t.Errorf("%d %s, want %d", size, name, maxRemembered)
		}
	}
}
