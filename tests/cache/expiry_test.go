package cache

import (
	"testing"
	"time"

	"github.com/catproxy/catproxy/tests/duckserver"
	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

// bound is the limit that the tests give to --max-staleness or --max-age.
const bound = 300 * time.Millisecond

func TestChangeMadeElsewhereShowsAlthoughTheEntryIsPolled(t *testing.T) {
	rig.Parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := rig.New(t, up, "--max-staleness", bound.String())
		s := r.Connect()
		r.WantExists(s, "t", false)
		r.Outside("CREATE TABLE @.t (i int)")
		r.WantWithin(bound, time.Now(), "the table shows", func() bool { return len(r.Try(s, rig.ExistsSQL, "@", "t").Rows()) == 1 })
	})
}

func TestPolledEntryExpiresAtMaxAge(t *testing.T) {
	rig.Parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := rig.New(t, up, "--max-age", bound.String())
		s := r.Connect()
		r.WantColumns(s, "orders", "id note")
		sent := r.Tap.Count(rig.ColumnRead)
		r.WantWithin(bound, time.Now(), "the columns are read again", func() bool {
			r.WantColumns(s, "orders", "id note")
			return r.Tap.Count(rig.ColumnRead) > sent
		})
	})
}

func TestWithoutStalenessAWarmReadSendsOnlyTheGenerationCheck(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewDuck(t), "--max-staleness", "0")
	s := r.Connect()
	r.WantColumns(s, "orders", "id note")
	r.Tap.Reset()
	for range 5 {
		r.WantColumns(s, "orders", "id note")
	}
	r.WantSent(5, "generation reads", rig.GenerationRead)
	r.WantSent(5, "statements", rig.Anything)
}

func TestRestoreDiscardsAnswersUnderTheSameVersion(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewTestServer(t, duckserver.Config{}), "--max-staleness", "0")
	s := r.Connect()
	seen := r.Upstream.Server.Snapshot()
	r.WantExists(s, "t", false)
	r.WantColumns(s, "t", "")
	r.Outside("CREATE TABLE @.t (i int)")
	r.Must(r.Upstream.Server.Restore(t.Context(), seen))
	r.WantExists(s, "t", true)
	r.WantColumns(s, "t", "i")
}

func TestExpiryOfTheLastSnapshotSeenDiscardsAnswersOnce(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewTestServer(t, duckserver.Config{}), "--max-staleness", "0")
	s := r.Connect()
	r.WantColumns(s, "orders", "id note")
	r.Outside("INSERT INTO @.orders VALUES (1, 'a')")
	r.Must(r.Upstream.Server.ExpireSnapshots(t.Context(), r.Upstream.Server.Snapshot().ID))
	for range 3 {
		r.WantColumns(s, "orders", "id note")
		r.WantExists(s, "orders", true)
	}
	r.WantSent(2, "column reads", rig.ColumnRead)
	r.WantSent(0, "scans", rig.Scan)
}

func TestTransactionOnAnExpiredSnapshotKeepsItsTables(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewTestServer(t, duckserver.Config{}))
	s, direct := r.Connect(), harness.NewSession(t, r.Upstream.Endpoint)
	r.Run(s, "BEGIN", "SELECT * FROM @.orders")
	r.Run(direct, "BEGIN", "SELECT * FROM @.orders")
	r.Outside("DROP TABLE @.orders")
	r.Must(r.Upstream.Server.ExpireSnapshots(t.Context(), r.Upstream.Server.Snapshot().ID))
	r.SameAs(direct, s, rig.ExistsSQL, "@", "orders")
	r.WantExists(s, "orders", true)
}

func TestReplicasFollowEachOtherWithNothingBetweenThem(t *testing.T) {
	rig.Parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		lake := rig.NewLake(t, up)
		for _, staleness := range []time.Duration{0, 200 * time.Millisecond} {
			var replicas []*harness.Session
			for range 3 {
				replicas = append(replicas, lake.WithProxy(t, "--max-staleness", staleness.String()).Connect())
			}
			for _, writer := range replicas {
				for _, step := range [][2]string{{"CREATE TABLE @.t (i int)", "i"}, {"DROP TABLE @.t", ""}} {
					lake.Run(writer, step[0])
					committed := time.Now()
					lake.WantColumns(writer, "t", step[1])
					for _, s := range replicas {
						lake.WantWithin(staleness, committed, "a replica follows", func() bool {
							return rig.FirstColumn(lake.Try(s, rig.ColumnsSQL, "@", "t")) == step[1]
						})
						lake.WantColumns(s, "t", step[1])
					}
				}
			}
		}
	})
}

func TestATableThatIsReplacedAndWhoseSnapshotsExpireIsNeverAbsent(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewDuck(t))
	r.CreateTables(4)
	for _, earlier := range [][]string{{"t0"}, {"t1", "t2", "t3"}} { // after which it is probed, and listed
		r.Outside("CREATE OR REPLACE TABLE @.daily AS SELECT 1 AS a")
		r.Flush()
		s := r.Connect()
		for _, table := range earlier {
			r.WantExists(s, table, true)
		}
		r.Outside("CREATE OR REPLACE TABLE @.daily AS SELECT 2 AS a", "CALL ducklake_expire_snapshots('ducklake', older_than => now())")
		r.WantExists(s, "daily", true)
		r.WantExists(s, "daily", true)
		r.WantSent(0, "scans", rig.Scan)
	}
}
