package cache

import (
	"testing"

	"github.com/catproxy/catproxy/tests/duckserver"
	"github.com/catproxy/catproxy/tests/harness"
)

const (
	canceled = "57014"
	outage   = "IO Error: Unable to connect to Postgres"
)

func TestFaultInAnOwnStatementOutsideATransactionOnlySlowsTheRead(t *testing.T) {
	parallel(t)
	lake := newLake(t, harness.NewTestServer(t, duckserver.Config{}))
	for probe, statements := range map[string][]string{
		"lookup": {"ducklake_snapshot WHERE", "ducklake_table WHERE"},
		"limit0": {"ducklake_snapshot WHERE", `SELECT 1 FROM "ducklake"`, "information_schema.views", "information_schema.columns"},
	} {
		r := lake.withProxy(t, "--probe", probe, "--max-staleness", "0")
		s := r.connect()
		for _, statement := range statements {
			for _, message := range []string{
				outage,
				`Binder Error: Catalog "ducklake" does not exist!`,
				"Catalog Error: Table with name ducklake_snapshot does not exist!",
				"Catalog Error: Table with name orders_2 does not exist!",
				`Invalid Input Error: Secret with name "orders" does not exist`,
			} {
				r.flush()
				stop := r.up.Server.Fail(statement, message)
				r.wantExists(s, "orders", true)
				if stop() == 0 {
					t.Errorf("--probe %s ran no statement with %s", probe, statement)
				}
				r.wantExists(s, "orders", true)
			}
		}
	}
}

func TestFaultInAnOwnStatementInsideATransactionReachesTheClient(t *testing.T) {
	parallel(t)
	r := newLake(t, harness.NewTestServer(t, duckserver.Config{})).withProxy(t, "--max-staleness", "0")
	s := r.connect()
	for _, statement := range []string{"ducklake_current_snapshot", "ducklake_snapshot WHERE", "ducklake_table WHERE"} {
		for _, w := range []way{simple, extended} {
			for _, begin := range []string{"BEGIN", "START TRANSACTION"} {
				r.flush()
				r.run(s, begin, "INSERT INTO @.orders VALUES (1, 'lost')")
				stop := r.up.Server.Fail(statement, outage)
				replies := s.Do(w.messages(existsSQL, []string{r.schema, "orders"})...)
				if stop(); replies.Types() != "EZ" || replies.Code() != "XX000" {
					t.Errorf("%s, %s, %s failed; the client got:\n%s", begin, w.name, statement, replies)
				}
				r.run(s, "ROLLBACK")
				r.wantExists(s, "orders", true)
			}
		}
	}
	if got := r.direct.Value(r.expand("SELECT count(*) FROM @.orders")); got != "0" {
		t.Errorf("%s rows were kept", got)
	}
}

func TestCancelDuringAnOwnStatementInsideATransactionReachesTheClient(t *testing.T) {
	parallel(t)
	r := newRig(t, harness.NewDuck(t), "--max-staleness", "0")
	s := r.connect()
	for _, own := range []harness.Matcher{pinRead, generationRead} {
		r.flush()
		r.run(s, "BEGIN")
		hold := r.tap.HoldReply(own)
		finish := r.start(s, existsSQL, "@", "orders")
		r.await(hold)
		r.must(s.Cancel(t.Context()))
		hold.Release()
		if replies := finish(); replies.Code() != canceled || replies.Status() != 'E' {
			t.Errorf("the client got:\n%s", replies)
		}
		r.run(s, "ROLLBACK")
		r.wantExists(s, "orders", true)
	}
}

func TestCancelEndsAWaitForAnotherConnectionsRead(t *testing.T) {
	parallel(t)
	r := newRig(t, harness.NewPostgres(t))
	leader, waiter := r.connect(), r.connect()
	hold := r.tap.HoldReply(columnRead)
	finishLeader := r.start(leader, columnsSQL, "@", "orders")
	r.await(hold)

	r.run(waiter, "BEGIN", "INSERT INTO @.orders VALUES (1, 'lost')")
	settings := r.tap.HoldReply(harness.Containing("current_schemas"))
	finish := r.start(waiter, columnsSQL, "@", "orders")
	r.await(settings) // the read has begun, so the cancel is meant for it
	settings.Release()
	r.must(waiter.Cancel(t.Context()))
	if replies := finish(); replies.Code() != canceled || replies.Status() != 'E' {
		t.Errorf("the waiter got:\n%s", replies)
	}
	if tags := waiter.Run("COMMIT").Tags(); tags[0] != "ROLLBACK" {
		t.Errorf("COMMIT after the cancel gave %q", tags)
	}
	hold.Release()
	r.must(finishLeader().Err())
}
