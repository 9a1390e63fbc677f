package admin

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/catproxy/catproxy/internal/stats"
)

func TestPageWarnsOfAHungUpstreamWithoutWaitingForIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var hung atomic.Bool
		var checks atomic.Int32
		o := options(stats.New("on", nil))
		o.Reach = NewReach(func(ctx context.Context) error {
			checks.Add(1)
			if hung.Load() {
				<-ctx.Done()
			}
			return context.Cause(ctx)
		})
		for i, step := range []struct {
			after  time.Duration
			hung   bool
			want   string
			waits  time.Duration
			checks int32
		}{
			{0, false, ":5432 reachable", 0, 1},
			{time.Second, true, ":5432 reachable", 0, 1},
			{pageMaxAge, true, "has not answered a check that began 1 s ago", patience, 2},
			{3 * time.Second, true, "has not answered a check that began 4 s ago", 0, 2},
			{2 * time.Second, true, "is unreachable , as first seen 1 s ago: no answer within 5s", 0, 2},
			{time.Minute, false, ":5432 reachable", 0, 3},
		} {
			time.Sleep(step.after)
			hung.Store(step.hung)
			began := time.Now()
			text := pageText(o, "/")
			if !strings.Contains(text, step.want) || time.Since(began) != step.waits || checks.Load() != step.checks {
				t.Errorf("step %d: after %s and %d checks, the page says %s", i, time.Since(began), checks.Load(), text)
			}
		}
	})
}

func TestScrapesCheckTheUpstreamOnlyIfNothingElseHas(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reach := NewReach(func(context.Context) error { return errors.New("refused") })
		o := options(stats.New("on", func() stats.Gauges { return stats.Gauges{Upstream: reach.Latest().State} }))
		o.Reach = reach
		time.Sleep(time.Hour)
		reach.Note(nil)
		for _, want := range []string{"catproxy_upstream_up 1", "catproxy_upstream_up 0"} {
			if !strings.Contains(pageText(o, "/metrics"), want) {
				t.Errorf("no %s", want)
			}
			time.Sleep(scrapeMaxAge)
		}
	})
}

func TestACallerThatGivesUpDoesNotMarkTheUpstreamDown(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	reach := NewReach(context.Cause)
	if reach.Check(ctx) == nil || reach.Latest().State != "" {
		t.Errorf("got %+v", reach.Latest())
	}
}
