package relay_test

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

// For a long run with new scripts: go test -run RandomScripts -rapid.checks 5000 -rapid.seed 0
func TestRandomScriptsGetTheRepliesOfADirectConnection(t *testing.T) {
	rig.Parallel(t)
	rig.RapidDefaults(t, map[string]string{"checks": "50"})

	harness.EachUpstream(t, func(t *testing.T, u *harness.Upstream) {
		schema := rig.NewLake(t, u).Schema
		proxy := rig.NewProxy(t, u.Endpoint)
		// Through the proxy, so that it also hears of what the direct connection did.
		janitor := harness.NewSession(t, proxy.Endpoint)
		// A login to duckgres costs many scripts, so connections are kept until one fails.
		sessions := map[harness.Endpoint]*harness.Session{}

		// outcome returns the replies to a script, and then what it has stored.
		outcome := func(rt *rapid.T, e harness.Endpoint, s script) harness.Replies {
			if sessions[e] == nil {
				sessions[e] = harness.NewSession(t, e)
			}
			replies, err := s.play(sessions[e].Client, u.IsDuck())
			if err != nil {
				rt.Fatalf("%s: %v, after:\n%s", e.Addr, err, replies)
			}
			var after []string
			if strings.Contains(s.String(), "INSERT") {
				after = append(after, "DELETE FROM "+schema+".orders") // its tag has the count
			}
			if strings.Contains(s.String(), "CREATE") {
				after = append(after, "DROP TABLE IF EXISTS "+schema+".extra")
			}
			for _, sql := range after {
				stored, err := janitor.Query(sql)
				if err != nil || stored.Err() != nil {
					rt.Fatal(err, stored)
				}
				replies = append(replies, stored...)
			}
			return replies
		}

		rapid.Check(t, func(rt *rapid.T) {
			s := scripts(schema, u.IsDuck()).Draw(rt, "script")
			passed := false
			defer func() {
				if !passed {
					for _, session := range sessions {
						_ = session.Close()
					}
					clear(sessions)
				}
			}()
			want := outcome(rt, u.Endpoint, s)
			for _, cache := range []string{"cold", "warm"} {
				if got := outcome(rt, proxy.Endpoint, s); !slices.EqualFunc(got, want, sameReply) {
					same := 0
					for same < min(len(got), len(want)) && sameReply(got[same], want[same]) {
						same++
					}
					rt.Fatalf("%s cache, after:\n%s\nthrough catproxy:\n%s\ndirectly:\n%s", cache, want[:same], got[same:], want[same:])
				}
			}
			passed = true
		})

		outcomes := []string{"hit", "miss"}
		if u.IsDuck() {
			outcomes = append(outcomes, "probed")
		}
		for _, outcome := range outcomes {
			n := rig.Scrape(t, proxy).Value(t, `catproxy_reads_total{outcome="`+outcome+`"}`)
			if t.Logf("%s: %v reads", outcome, n); n == 0 {
				t.Errorf("no read had the outcome %q", outcome)
			}
		}
	})
}
