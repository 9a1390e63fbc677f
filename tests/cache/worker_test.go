package cache

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/catproxy/catproxy/tests/duckserver"
	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

// newControlPlane returns the real duckgres if that runs in control-plane mode, and else
// a test server in that manner.
func newControlPlane(t *testing.T) *harness.Upstream {
	if os.Getenv(harness.DuckgresEnv) != "" {
		if up := harness.NewDuck(t); up.ControlPlane {
			return up
		}
	}
	return harness.NewControlPlane(t, duckserver.Config{})
}

// wantTrue checks a read, cold and warm, against what the same connection is told
// without catproxy's help, since no other is sure to be on its worker.
func wantTrue(r *rig.Rig, s *harness.Session, sql string, params ...string) harness.Replies {
	r.T.Helper()
	want := r.Try(s, sql+" /* catproxy:bypass */", params...)
	for range 2 {
		r.Equal(fmt.Sprintf("%s %q", sql, params), r.Try(s, sql, params...), want)
	}
	return want
}

// wantTrueOf checks each kind of read that can show a table of the memory catalog, and
// reports whether the connection sees it.
func wantTrueOf(r *rig.Rig, s *harness.Session, table string) bool {
	r.T.Helper()
	wantTrue(r, s, rig.ColumnsSQL, "public", table)
	wantTrue(r, s, "select table_name, table_type from information_schema.tables where table_name like $1", table+"%")
	wantTrue(r, s, "select 1 from pg_tables where schemaname = $1 and tablename = $2", "public", table)
	return len(wantTrue(r, s, rig.ExistsSQL, "public", table).Rows()) > 0
}

func TestATableLeftOnAWorkerShowsThereAndNowhereElse(t *testing.T) {
	rig.Parallel(t)
	lake := rig.NewLake(t, newControlPlane(t))
	for _, probe := range []string{"lookup", "limit0"} {
		r, table := lake.WithProxy(t, "--probe", probe), "left_"+probe+"_@"
		elsewhere := r.Connect()
		earlier := r.DialDirect(t)
		r.Run(earlier, "CREATE TABLE memory."+table+" (i int)")
		r.Must(earlier.Close())

		var heir *harness.Session
		r.Eventually("a session inherits the worker", func() bool {
			heir = r.Connect()
			return wantTrueOf(r, heir, table)
		})
		wantTrueOf(r, elsewhere, table)
		r.Run(heir, "BEGIN")
		wantTrueOf(r, heir, table)
		r.Run(heir, "COMMIT", "DROP TABLE memory."+table)
		wantTrueOf(r, elsewhere, table)
	}
}

func TestSessionsThatShareAWorkerSeeEachOthersMemoryTables(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewControlPlane(t, duckserver.Config{Workers: 2}))
	sessions := connectMany(r, 5)
	writer, readers := sessions[0], sessions[1:]
	for _, step := range [][]string{{"SELECT 1"}, {"CREATE TABLE memory.t (i int)"}, {"BEGIN", "DROP TABLE memory.t", "COMMIT"}} {
		r.Run(writer, step...)
		seen := 0
		for _, s := range readers {
			if wantTrueOf(r, s, "t") {
				seen++
			}
		}
		if created := step[0][0] == 'C'; created != (seen > 0) || seen == len(readers) {
			t.Errorf("after %q, %d of %d sessions see the table", step, seen, len(readers))
		}
	}
}

func TestDDLThatReachesALeftoverByItsBareNameIsSeenAtOnce(t *testing.T) {
	rig.Parallel(t)
	if up := harness.NewDuck(t); up.Kind != harness.Duckgres || !up.ControlPlane {
		t.Skip("only a real control plane finds a table of the memory catalog by its bare name")
	}
	r := rig.New(t, harness.NewDuck(t))
	earlier := r.DialDirect(t)
	r.Run(earlier, "CREATE TABLE memory.bare_@ (i int)")
	r.Must(earlier.Close())
	var heir *harness.Session
	r.Eventually("a session inherits the worker", func() bool {
		heir = r.Connect()
		return wantTrueOf(r, heir, "bare_@")
	})
	for _, ddl := range []string{"ALTER TABLE bare_@ ADD COLUMN j int", "DROP TABLE bare_@"} {
		r.Run(heir, ddl)
		wantTrueOf(r, heir, "bare_@")
	}
}

func TestAWorkerThatChangesBehindTheProxyDoesNotTaintTheCache(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewControlPlane(t, duckserver.Config{Workers: 2}))
	elsewhere, beside := r.Connect(), r.Connect() // the second shares the direct connection's worker
	r.Outside("CREATE TABLE memory.t (i int)")
	if got := rig.FirstColumn(r.Try(beside, rig.ColumnsSQL, "public", "t")); got != "i" {
		t.Fatalf("the session is on another worker: it sees %q", got)
	}
	if wantTrueOf(r, elsewhere, "t") {
		t.Error("the other session is on the same worker")
	}
}

func TestASessionThatMovesToAnotherWorkerSeesThatOne(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewControlPlane(t, duckserver.Config{LazyWorkers: true, Workers: 1}), "--light-source=false")
	r.Outside("CREATE TABLE memory.t (i int)") // on the standard worker
	s := r.Dial(t)
	before := wantTrueOf(r, s, "t")
	if r.Run(s, "INSERT INTO @.orders VALUES (1, 'a')"); before || !wantTrueOf(r, s, "t") {
		t.Error("the session has not moved")
	}
}

func TestALoginStartsNoWorkerAndWaitsForNoStatement(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewControlPlane(t, duckserver.Config{LazyWorkers: true}))
	acquired := r.Upstream.Server.WorkersAcquired()
	s := r.Dial(t)
	s.Run(statsSQL)
	if sent, now := r.Tap.Traffic().Sent, r.Upstream.Server.WorkersAcquired(); sent['P']+sent['Q'] > 0 || now != acquired {
		t.Errorf("%d workers were acquired, and the upstream got %v", now-acquired, sent)
	}
	s.Run("SELECT 1")
	r.WantSent(1, "statements", rig.Anything)
}

func TestAClientThatReadsOnlyInTransactionsIsProbed(t *testing.T) {
	rig.Parallel(t)
	lake := rig.NewLake(t, harness.NewDuck(t))
	for _, begin := range [][]harness.Message{{harness.Query("BEGIN")}, harness.Extended("START TRANSACTION")} {
		r := lake.WithProxy(t)
		s := r.Dial(t)
		r.Equal("the first statement", s.Do(begin...), r.DialDirect(t).Do(begin...))
		r.WantExists(s, "orders", true)
		r.WantSent(0, "scans", rig.Scan)
		r.Run(s, "ROLLBACK")
	}
}

func TestAFailedAbilityCheckIsMadeUpForOnTheSameConnection(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewControlPlane(t, duckserver.Config{}))
	s := r.Dial(t)
	stop := r.Upstream.Server.FailMidResult("ducklake_snapshot", outage)
	if r.Run(s, "BEGIN", "COMMIT"); stop() == 0 {
		t.Fatal("no check failed")
	}
	r.Eventually("a transaction's read is probed", func() bool {
		r.Run(s, "BEGIN")
		r.WantExists(s, "orders", true)
		r.Run(s, "COMMIT")
		return r.Metric(`catproxy_reads_total{outcome="probed"}`) > 0
	})
}

func TestATransactionThatIsOnlyServedIsNotRolledBackAsIdle(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewControlPlane(t, duckserver.Config{}))
	s := r.Connect()
	r.Run(s, "BEGIN", "INSERT INTO @.orders VALUES (1, 'kept')")
	r.WantExists(s, "orders", true)
	idleSince := time.Now()
	r.Tap.Reset()
	r.Eventually("the worker hears of the transaction", func() bool {
		r.WantExists(s, "orders", true)
		return r.Tap.Count(rig.Anything) > 0
	})
	if n := r.Upstream.Server.ReapTransactions(idleSince); n > 0 {
		t.Errorf("%d transactions were rolled back", n)
	}
	if r.Run(s, "COMMIT"); r.Direct.Value(r.Expand("SELECT count(*) FROM @.orders")) != "1" {
		t.Error("the row is lost")
	}
}

func TestAColumnNamedAfterItsParametersIsNamedAsDirectly(t *testing.T) {
	rig.Parallel(t)
	lake := rig.NewLake(t, newControlPlane(t))
	for _, verify := range []string{"0", "1"} {
		r := lake.WithProxy(t, "--verify", verify)
		s := r.Connect()
		for _, sql := range []string{
			"select exists (select 1" + fromTables + ")",
			"select exists (select 1 from pg_tables where schemaname = '@' and tablename = $2 and $1 <> 'x')",
			"select $2, lower($1), table_name = $2" + fromTables,
		} {
			for i, table := range []string{"orders", "it's", "", "表", `a\b`, `\`, harness.Null, "catproxy:parameter0", "catproxy:key0"} {
				for _, w := range rig.Sample([]way{extended, undescribed, inBinary, inTransaction(extended)}, 4, i) {
					messages := w.messages(r.Expand(sql), []string{r.Schema, table})
					r.Equal(fmt.Sprintf("%s %q (%s)", sql, table, w.name), s.Do(messages...), r.Direct.Do(messages...))
				}
			}
		}
		if r.WantMetric(`catproxy_comparisons_total{mode="verify",verdict="mismatch"}`, 0); verify == "0" {
			r.WantSent(0, "scans for a plain name", func(s harness.Statement) bool {
				return rig.Scan(s) && s.Params[1] == "orders" && harness.Containing("select exists")(s)
			})
		}
	}
}
