package cache

import (
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgproto3/v2"

	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

func timedScan(s harness.Statement) bool { return s.Purpose == string(runner.ForTiming) }

// newTimingRig has the flags that users get, on a lake that is large until its scan has been timed.
func newTimingRig(t *testing.T, flags ...string) *rig.Rig {
	up := harness.NewDuck(t)
	rig.Enlarge(t, up)
	r := rig.NewLake(t, up)
	r.Tap = harness.NewTap(t, up.Endpoint)
	r.Proxy = harness.NewProxy(t, r.Tap.Endpoint, flags...)
	return r
}

// leaveForTiming has a client avoid two scans and leave. It returns once the timing's first scan is being held up.
func leaveForTiming(r *rig.Rig) *harness.Hold {
	s := r.Connect()
	r.WantExists(s, "orders", true)
	r.WantExists(s, "absent", false)
	hold := r.Tap.HoldStatement(timedScan)
	r.Must(s.Send(&pgproto3.Terminate{}))
	r.Await(hold)
	if _, err := s.Receive(); err == nil {
		r.T.Error("the client has got a message after its Terminate")
	}
	return hold
}

func TestAScanIsTimedOnceItsClientHasLeftAndEarlierReadsThenCount(t *testing.T) {
	rig.Parallel(t)
	r := newTimingRig(t)
	hold := leaveForTiming(r)
	r.WantMetric("catproxy_reads_awaiting_timing", 2)
	if page := rig.Page(t, r.Proxy, "/"); !strings.Contains(page, "not known yet") || strings.Contains(page, "time lost") {
		t.Errorf("before the timing, the page says %s", page)
	}

	// The timing outlasts catproxy's patience with any other statement whose client has gone.
	impatient := r.Connect()
	abandoned := r.Tap.HoldStatement(harness.Containing("abandoned"))
	r.Must(impatient.Send(&pgproto3.Query{String: "select 'abandoned'"}))
	r.Await(abandoned)
	r.Must(impatient.Close())
	r.AwaitConnections(1)
	abandoned.Cut()

	hold.Release()
	r.AwaitConnections(0)
	r.WantMetric("catproxy_reads_awaiting_timing", 0)
	s := r.Connect()
	if got := showStats(s); got["net_seconds"] == "NaN" || got["sped_up"] != got["sped_up_timed_scan"] {
		t.Errorf("after the timing, the figures are %v", got)
	}

	r.Tap.Reset()
	r.WantExists(s, "another", false)
	r.Must(s.Close())
	r.AwaitConnections(0)
	r.WantSent(0, "further timings", timedScan)
}

func TestAHandOverDoesNotWaitForATiming(t *testing.T) {
	rig.Parallel(t)
	r := newTimingRig(t, "--reuse-port", "--shutdown-timeout", "1h")
	defer leaveForTiming(r).Cut()
	r.Must(r.Proxy.Signal(syscall.SIGTERM))
	r.WantLog(`"msg":"stopped"`)
}

func TestATransactionThatItsClientHasLeftIsNeitherTimedNorCommitted(t *testing.T) {
	rig.Parallel(t)
	r := newTimingRig(t)
	s := r.Connect()
	r.WantExists(s, "orders", true)
	r.Run(s, "begin", "create table @.abandoned (i int)")
	r.Must(s.Close())
	r.AwaitConnections(0)
	r.WantSent(0, "timings", timedScan)
	r.WantExists(r.DialDirect(t), "abandoned", false)
}

func TestATimingStartsNoWorker(t *testing.T) {
	rig.Parallel(t)
	up := harness.NewTiered(t)
	r := rig.NewLake(t, up)
	r.Tap = harness.NewTap(t, up.Endpoint)
	for _, c := range []struct {
		name    string
		sql     string
		isTimed bool
	}{
		{name: "a setting", sql: "SET application_name = 'pool'"},
		{name: "a pool's ping", sql: ";"},
		{name: "a list of tables", sql: "SELECT count(*) FROM pg_class", isTimed: true},
		{name: "a write", sql: "INSERT INTO @.orders VALUES (1, 'a')", isTimed: true},
	} {
		r.Proxy = harness.NewProxy(t, r.Tap.Endpoint, "--small-lake", "0")
		// This client makes a timing due, and stays.
		r.WantExists(r.Connect(), "orders", true)

		work := func(s *harness.Session) { r.Run(s, c.sql) }
		want := tiersOf(r, up.Endpoint, work)
		r.Tap.Reset()
		got := harness.Tiers(t, up, func() {
			s := r.Dial(t)
			work(s)
			r.Must(s.Terminate())
			r.AwaitConnections(1)
		})
		if isTimed := r.Tap.Count(timedScan) > 0; got != want || isTimed != c.isTimed {
			t.Errorf("after %s: workers %q, timed %v; want %q, %v", c.name, got, isTimed, want, c.isTimed)
		}
	}
}
