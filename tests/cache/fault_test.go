package cache

import (
	"errors"
	"fmt"
	"strings"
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

// An ending is what a client was told of a transaction, and what became of its writes.
type ending struct {
	read     harness.Replies
	insert   harness.Replies // a write after the read
	commit   harness.Replies
	keptRows string
}

// commitAfterRead commits a transaction that writes before and after an existence
// check. During the check, the statements that contain failing suffer an outage.
func commitAfterRead(r *rig.Rig, s *harness.Session, begin string, w way, failing string) (e ending) {
	r.T.Helper()
	r.Outside("DELETE FROM @.orders")
	r.Flush()
	r.Run(s, begin, "INSERT INTO @.orders VALUES (1, 'before')")
	stop := r.Upstream.Server.Fail(failing, outage)
	e.read = s.Do(w.messages(rig.ExistsSQL, []string{r.Schema, "orders"})...)
	stop()
	e.insert = r.Try(s, "INSERT INTO @.orders VALUES (2, 'after')")
	e.commit = s.Try("COMMIT")
	e.keptRows = rig.FirstColumn(r.Try(r.Direct, "SELECT id FROM @.orders"))
	if errors.Join(e.read.Err(), e.insert.Err(), e.commit.Err()) == nil && e.keptRows != "1 2" {
		r.T.Errorf("%s, %s, %s failed: the client was told only of success, but the rows are %q", begin, w.name, failing, e.keptRows)
	}
	return e
}

func TestFaultInAnOwnStatementInsideATransactionReachesTheClient(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewTestServer(t, duckserver.Config{}), "--max-staleness", "0")
	s, direct := r.Connect(), r.DialDirect(t)
	for _, w := range []way{simple, extended} {
		for _, begin := range []string{"BEGIN", "START TRANSACTION"} {
			r.Must(commitAfterRead(r, s, begin, w, "no statement").read.Err())
			want := commitAfterRead(r, direct, begin, w, "information_schema.tables")
			for _, statement := range []string{"ducklake_current_snapshot", "idle_in_transaction", "ghosts", "information_schema.tables"} {
				round := fmt.Sprintf("%s, %s, %s failed", begin, w.name, statement)
				got := commitAfterRead(r, s, begin, w, statement)
				if !strings.HasSuffix(got.read.Types(), "EZ") || len(got.read.Rows()) > 0 || got.read.Code() != "XX000" || got.read.Status() != want.read.Status() {
					t.Errorf("%s; the client got:\n%s\ndirectly:\n%s", round, got.read, want.read)
				}
				r.Equal(round+": the next INSERT", got.insert, want.insert)
				r.Equal(round+": COMMIT", got.commit, want.commit)
				if got.keptRows != want.keptRows {
					t.Errorf("%s: the rows are %q, and %q on a direct connection", round, got.keptRows, want.keptRows)
				}
				r.WantExists(s, "orders", true)
			}
		}
	}
}

func TestCancelDuringAnOwnStatementInsideATransactionReachesTheClient(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewDuck(t), "--max-staleness", "0")
	s := r.Connect()
	for _, own := range []harness.Matcher{rig.PinRead, harness.Containing("ghosts"), rig.LookupProbe} {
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
