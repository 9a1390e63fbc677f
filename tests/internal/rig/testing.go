package rig

import (
	"flag"
	"maps"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/catproxy/catproxy/tests/harness"
)

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Must is [Must] for the rig's test.
func (r *Rig) Must(err error) {
	r.T.Helper()
	Must(r.T, err)
}

// TurnEnv names the environment variable that overrides [Turn].
const TurnEnv = "CATPROXY_TEST_TURN"

// Turn returns a number that grows by one with each commit, so that the tests which take a sample
// come to every case in time. Outside a git checkout it is 0.
var Turn = sync.OnceValue(func() int {
	text := os.Getenv(TurnEnv)
	if text == "" {
		commits, _ := exec.Command("git", "rev-list", "--count", "HEAD").Output()
		text = strings.TrimSpace(string(commits))
	}
	turn, _ := strconv.Atoi(text)
	return max(turn, 0)
})

// InSample reports whether the ith case is to run. All are, or with -short one in every n. Which those are
// depends on turn, on the commit, and on the mode of the duck upstream, so that the runs in both modes cover more.
func InSample(i, n, turn int) bool {
	turn += Turn()
	if os.Getenv(harness.ModeEnv) != "" {
		turn++
	}
	return !testing.Short() || (i+turn)%n == 0
}

// Sample returns the items that [InSample] chooses.
func Sample[T any](items []T, n, turn int) []T {
	var sample []T
	for i, item := range items {
		if InSample(i, n, turn) {
			sample = append(sample, item)
		}
	}
	return sample
}

// Eventually waits for a condition that nothing signals.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	poll, deadline := time.NewTicker(5*time.Millisecond), time.After(harness.Timeout)
	defer poll.Stop()
	for !holds() {
		select {
		case <-poll.C:
		case <-deadline:
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Eventually is [Eventually] for the rig's test.
func (r *Rig) Eventually(what string, holds func() bool) {
	r.T.Helper()
	Eventually(r.T, what, holds)
}

// WantWithin checks a promise that something holds from a moment on. It polls
// until holds reports true, and fails only if a call that began at that moment
// or later reports false. So a slow machine cannot make it fail.
func (r *Rig) WantWithin(bound time.Duration, since time.Time, what string, holds func() bool) {
	r.T.Helper()
	r.Eventually(what, func() bool {
		r.T.Helper()
		waited := time.Since(since)
		held := holds()
		if !held && waited >= bound {
			r.T.Fatalf("%s within %s, but not for a read that began after %s", what, bound, waited)
		}
		return held
	})
}

// WantLog waits until the proxy has logged text.
func (r *Rig) WantLog(text string) {
	r.T.Helper()
	_, err := r.Proxy.WaitForLog(r.T.Context(), text)
	r.Must(err)
}

// RapidDefaults gives rapid a fixed seed, no failure files and the given flags,
// named without "rapid.", until the test ends. The command line wins over them.
// Flags are global, so only one parallel test of a package may call it.
func RapidDefaults(t testing.TB, flags map[string]string) {
	t.Helper()
	defaults := map[string]string{"seed": "1", "nofailfile": "true"}
	maps.Copy(defaults, flags)
	given := map[string]bool{}
	flag.Visit(func(f *flag.Flag) { given[f.Name] = true })
	for name, value := range defaults {
		f := flag.Lookup("rapid." + name)
		if f == nil {
			t.Fatalf("rapid has no flag %q", name)
		} else if !given[f.Name] {
			Must(t, f.Value.Set(value))
			t.Cleanup(func() { Must(t, f.Value.Set(f.DefValue)) })
		}
	}
}
