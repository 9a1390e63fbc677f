package admin

import (
	"testing"
	"time"

	"github.com/catproxy/catproxy/internal/outcome"
	"github.com/catproxy/catproxy/internal/stats"
)

func TestAdviceFitsTheStatement(t *testing.T) {
	slowerWithoutScan := stats.Read{
		Outcome: outcome.Hit, Statement: "SELECT nspname FROM pg_namespace",
		Took: 3 * time.Second, Direct: time.Second, Verdict: outcome.Agree,
	}
	slowerThanScan := slowerWithoutScan
	slowerThanScan.Statement = "SELECT relname FROM pg_class"
	slowerThanScan.Scans = true

	for _, tc := range []struct {
		name        string
		read        stats.Read
		want, never []string
	}{
		{
			name: "slower than the scan",
			read: slowerThanScan,
			want: []string{"no_gain", "Raise --small-lake"},
		},
		{
			name:  "slower than a read that does not scan",
			read:  slowerWithoutScan,
			want:  []string{"no_gain", "--max-staleness"},
			never: []string{"--small-lake"},
		},
		{
			name: "a relation that is never cached, read by itself",
			read: stats.Read{
				Outcome: outcome.Passed, Statement: "SELECT name FROM pg_cursors",
				WhyUncached: "not_catalog", Culprit: "the relation pg_cursors",
			},
			want:  []string{"the relation pg_cursors. What you can do: Nothing.", "leave it as it is"},
			never: []string{"without that"},
		},
		{
			name:  "bypassed in order to time it",
			read:  stats.Read{Outcome: outcome.Passed, Statement: existsSQL, WhyUncached: "bypassed"},
			want:  []string{"What you can do: Nothing. The comment is there to time the read"},
			never: []string{"Remove", "For the author"},
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			recorder := stats.New("shadow", withCache)
			recorder.Login(etl).Read(tc.read)
			wantText(t, pageText(options(recorder), "/"), tc.want, tc.never)
		})
	}
}
