package relay_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

// longRead returns a catalog statement of about 60 KB that differs for each i.
func longRead(i int) string {
	return fmt.Sprintf("SELECT count(*) FROM pg_namespace WHERE nspname <> '%d%s'", i, strings.Repeat("x", 60_000))
}

func TestStatementsBeyondAConnectionsMemoryPassThrough(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewPostgres(t))
	const statements = 50
	var batch messages
	for i := range statements {
		batch = append(batch, parse(fmt.Sprint("s", i), longRead(i)))
	}
	batch = append(batch, syncMessage)
	for i := range statements {
		batch = join(batch, bind("", fmt.Sprint("s", i)), execute("", 0), syncMessage)
	}
	wantSame(t, r.Dial(t).Do(batch...), r.Direct.Do(batch...))
	if n := r.Metric(`catproxy_passed_total{reason="connection_memory"}`); n == 0 || n == statements {
		t.Errorf("%v of %d statements passed through", n, statements)
	}
}

func TestAFloodBehindASlowStatementIsHeldBackAndThenAnswered(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewPostgres(t))
	const syncs, mostQueued = 10_000, 4096
	hold := r.Tap.HoldReply(harness.Containing("slow"))
	s := r.Dial(t)
	r.Must(s.Send(join(query("SELECT 'slow'"), slices.Repeat(messages{syncMessage}, syncs))...))
	r.Await(hold)
	r.Eventually("the queue is full", func() bool { return r.Tap.Traffic().Sent['S'] >= mostQueued-1 })
	if sent := r.Tap.Traffic().Sent['S']; sent > mostQueued {
		t.Errorf("%d Syncs await a reply", sent)
	}
	hold.Release()
	r.Must(receive(t, s, 1+syncs, 'Z').Err())
}
