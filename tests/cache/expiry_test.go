package cache

import (
	"testing"

	"github.com/catproxy/catproxy/tests/duckserver"
	"github.com/catproxy/catproxy/tests/harness"
)

func TestChangeMadeElsewhereShowsAlthoughTheEntryIsPolled(t *testing.T) {
	parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := newRig(t, up, "--max-staleness", "300ms")
		s := r.connect()
		r.wantExists(s, "t", false)
		r.outside("CREATE TABLE @.t (i int)")
		r.eventually("the table shows", func() bool { return len(r.try(s, existsSQL, "@", "t").Rows()) == 1 })
	})
}

func TestPolledEntryExpiresAtMaxAge(t *testing.T) {
	parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := newRig(t, up, "--max-age", "300ms")
		s := r.connect()
		r.eventually("the columns are read again", func() bool {
			r.wantColumns(s, "orders", "id note")
			return r.tap.Count(columnRead) > 1
		})
	})
}

func TestWithoutStalenessAWarmReadSendsOnlyTheGenerationCheck(t *testing.T) {
	parallel(t)
	r := newRig(t, harness.NewDuck(t), "--max-staleness", "0")
	s := r.connect()
	r.wantColumns(s, "orders", "id note")
	r.tap.Reset()
	for range 5 {
		r.wantColumns(s, "orders", "id note")
	}
	r.wantSent(5, "generation reads", generationRead)
	r.wantSent(5, "statements", anything)
}

func TestRestoreDiscardsAnswersUnderTheSameVersion(t *testing.T) {
	parallel(t)
	r := newRig(t, harness.NewTestServer(t, duckserver.Config{}), "--max-staleness", "0")
	s := r.connect()
	seen := r.up.Server.Snapshot()
	r.wantExists(s, "t", false)
	r.wantColumns(s, "t", "")
	r.outside("CREATE TABLE @.t (i int)")
	r.must(r.up.Server.Restore(t.Context(), seen))
	r.wantExists(s, "t", true)
	r.wantColumns(s, "t", "i")
}

func TestExpiryOfTheLastSnapshotSeenDiscardsAnswersOnce(t *testing.T) {
	parallel(t)
	r := newRig(t, harness.NewTestServer(t, duckserver.Config{}), "--max-staleness", "0")
	s := r.connect()
	r.wantColumns(s, "orders", "id note")
	r.outside("INSERT INTO @.orders VALUES (1, 'a')")
	r.must(r.up.Server.ExpireSnapshots(t.Context(), r.up.Server.Snapshot().ID))
	for range 3 {
		r.wantColumns(s, "orders", "id note")
		r.wantExists(s, "orders", true)
	}
	r.wantSent(2, "column reads", columnRead)
	r.wantSent(0, "scans", scan)
}

func TestTransactionOnAnExpiredSnapshotKeepsItsTables(t *testing.T) {
	parallel(t)
	r := newRig(t, harness.NewTestServer(t, duckserver.Config{}))
	s, direct := r.connect(), harness.NewSession(t, r.up.Endpoint)
	r.run(s, "BEGIN", "SELECT * FROM @.orders")
	r.run(direct, "BEGIN", "SELECT * FROM @.orders")
	r.outside("DROP TABLE @.orders")
	r.must(r.up.Server.ExpireSnapshots(t.Context(), r.up.Server.Snapshot().ID))
	r.sameAs(direct, s, existsSQL, "@", "orders")
	r.wantExists(s, "orders", true)
}

func TestReplicasFollowEachOtherWithNothingBetweenThem(t *testing.T) {
	parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		lake := newLake(t, up)
		for _, staleness := range []string{"0", "200ms"} {
			var replicas []*harness.Session
			for range 3 {
				replicas = append(replicas, lake.withProxy(t, "--max-staleness", staleness).connect())
			}
			for _, writer := range replicas {
				for _, step := range [][2]string{{"CREATE TABLE @.t (i int)", "i"}, {"DROP TABLE @.t", ""}} {
					lake.run(writer, step[0])
					lake.wantColumns(writer, "t", step[1])
					for _, s := range replicas {
						if staleness != "0" {
							lake.eventually("a replica follows", func() bool { return firstColumn(lake.try(s, columnsSQL, "@", "t")) == step[1] })
						}
						lake.wantColumns(s, "t", step[1])
					}
				}
			}
		}
	})
}
