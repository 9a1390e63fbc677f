package cache

import (
	"testing"

	"github.com/catproxy/catproxy/tests/duckserver"
	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

const (
	canceled = "57014"
	outage   = "IO Error: Unable to connect to Postgres"
)

func TestFaultInAnOwnStatementOutsideATransactionOnlySlowsTheRead(t *testing.T) {
	rig.Parallel(t)
	lake := rig.NewLake(t, harness.NewTestServer(t, duckserver.Config{}))
	for probe, statements := range map[string][]string{
		"lookup": {"ducklake_snapshot WHERE", "ducklake_table WHERE"},
		"limit0": {"ducklake_snapshot WHERE", `SELECT 1 FROM "ducklake"`, "information_schema.views", "information_schema.columns"},
	} {
		r := lake.WithProxy(t, "--probe", probe, "--max-staleness", "0")
		s := r.Connect()
		for _, statement := range statements {
			for _, message := range []string{
				outage,
				`Binder Error: Catalog "ducklake" does not exist!`,
				"Catalog Error: Table with name ducklake_snapshot does not exist!",
				"Catalog Error: Table with name orders_2 does not exist!",
				`Invalid Input Error: Secret with name "orders" does not exist`,
			} {
				r.Flush()
				stop := r.Upstream.Server.Fail(statement, message)
				r.WantExists(s, "orders", true)
				if stop() == 0 {
					t.Errorf("--probe %s ran no statement with %s", probe, statement)
				}
				r.WantExists(s, "orders", true)
			}
		}
	}
}

func TestFaultInAnOwnStatementInsideATransactionReachesTheClient(t *testing.T) {
	rig.Parallel(t)
	r := rig.NewLake(t, harness.NewTestServer(t, duckserver.Config{})).WithProxy(t, "--max-staleness", "0")
	s := r.Connect()
	for _, statement := range []string{"ducklake_current_snapshot", "ducklake_snapshot WHERE", "ducklake_table WHERE"} {
		for _, w := range []way{simple, extended} {
			for _, begin := range []string{"BEGIN", "START TRANSACTION"} {
				r.Flush()
				r.Run(s, begin, "INSERT INTO @.orders VALUES (1, 'lost')")
				stop := r.Upstream.Server.Fail(statement, outage)
				replies := s.Do(w.messages(rig.ExistsSQL, []string{r.Schema, "orders"})...)
				if stop(); replies.Types() != "EZ" || replies.Code() != "XX000" {
					t.Errorf("%s, %s, %s failed; the client got:\n%s", begin, w.name, statement, replies)
				}
				r.Run(s, "ROLLBACK")
				r.WantExists(s, "orders", true)
			}
		}
	}
	if got := r.Direct.Value(r.Expand("SELECT count(*) FROM @.orders")); got != "0" {
		t.Errorf("%s rows were kept", got)
	}
}

func TestCancelDuringAnOwnStatementInsideATransactionReachesTheClient(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewDuck(t), "--max-staleness", "0")
	s := r.Connect()
	for _, own := range []harness.Matcher{rig.PinRead, rig.GenerationRead} {
		r.Flush()
		r.Run(s, "BEGIN")
		hold := r.Tap.HoldReply(own)
		finish := r.Start(s, rig.ExistsSQL, "@", "orders")
		r.Await(hold)
		r.Must(s.Cancel(t.Context()))
		hold.Release()
		if replies := finish(); replies.Code() != canceled || replies.Status() != 'E' {
			t.Errorf("the client got:\n%s", replies)
		}
		r.Run(s, "ROLLBACK")
		r.WantExists(s, "orders", true)
	}
}

func TestCancelEndsAWaitForAnotherConnectionsRead(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewPostgres(t))
	leader, waiter := r.Connect(), r.Connect()
	hold := r.Tap.HoldReply(rig.ColumnRead)
	finishLeader := r.Start(leader, rig.ColumnsSQL, "@", "orders")
	r.Await(hold)

	r.Run(waiter, "BEGIN", "INSERT INTO @.orders VALUES (1, 'lost')")
	settings := r.Tap.HoldReply(harness.Containing("current_schemas"))
	finish := r.Start(waiter, rig.ColumnsSQL, "@", "orders")
	r.Await(settings) // the read has begun, so the cancel is meant for it
	settings.Release()
	r.Must(waiter.Cancel(t.Context()))
	if replies := finish(); replies.Code() != canceled || replies.Status() != 'E' {
		t.Errorf("the waiter got:\n%s", replies)
	}
	if tags := waiter.Run("COMMIT").Tags(); tags[0] != "ROLLBACK" {
		t.Errorf("COMMIT after the cancel gave %q", tags)
	}
	hold.Release()
	r.Must(finishLeader().Err())
}
