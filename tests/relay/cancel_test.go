package relay_test

import (
	"testing"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

// cancelRunning cancels until s gets its reply: a request that comes before the
// statement has started does nothing.
func cancelRunning(t *testing.T, s *harness.Session) harness.Replies {
	t.Helper()
	reply := receiveLater(s)
	for {
		rig.Must(t, s.Cancel(t.Context()))
		select {
		case replies := <-reply:
			return replies
		default:
		}
	}
}

// receiveLater reads up to the next ReadyForQuery, or as far as it can.
func receiveLater(s *harness.Session) <-chan harness.Replies {
	reply := make(chan harness.Replies, 1)
	go func() {
		replies, _ := s.ReceiveUntil(1, 'Z')
		reply <- replies
	}()
	return reply
}

func TestCancelStopsOnlyTheRunningStatement(t *testing.T) {
	rig.Parallel(t)
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		for _, insideTLS := range []bool{false, true} {
			e := r.Proxy.Endpoint
			e.TLS = insideTLS
			s := harness.NewSession(t, e)
			rig.Must(t, s.Send(query(endless(r))))
			if replies := cancelRunning(t, s); replies.Code() == "XX000" && r.Upstream.IsDuck() {
				wantError(t, replies.Err(), "XX000", "INTERRUPT") // duckgres's words if the statement had only just begun
			} else {
				wantError(t, replies.Err(), "57014")
			}
			r.Eventually("the worker has stopped too, which a control plane does not wait for", func() bool {
				err := s.Try("SELECT 1").Err()
				if err != nil {
					wantError(t, err, "XX000", "already has an active operation")
				}
				return err == nil
			})
			wantRows(t, s.Run(existsSQL(r.Schema, "orders")), 1)

			rig.Must(t, s.Cancel(t.Context())) // too late for anything
			wantRows(t, s.Run(existsSQL(r.Schema, "orders")), 1)
			wantRows(t, s.Run(columnsSQL(r.Schema, "orders")), 2)
		}
	})
}

func TestCancelDuringAStatementOfCatproxysOwn(t *testing.T) {
	rig.Parallel(t)
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		for _, inTransaction := range []bool{false, true} {
			s, status := r.Dial(t), byte('I')
			s.Run(r.Expand("CREATE TABLE IF NOT EXISTS @.orders (id bigint)")) // so that the next read has something to ask
			if inTransaction {
				s.Run("BEGIN")
				status = 'E'
			}
			hold := r.Tap.HoldReply(harness.Containing(""))
			rig.Must(t, s.Send(harness.Extended(existsSQL(r.Schema, "orders"))...))
			rig.Await(t, hold)
			rig.Must(t, s.Cancel(t.Context()))
			hold.Release()

			replies := receive(t, s, 1, 'Z')
			if wantError(t, replies.Err(), "57014"); replies.Status() != status {
				t.Errorf("got status %c, want %c", replies.Status(), status)
			}
			if inTransaction {
				s.Run("ROLLBACK")
			}
			wantRows(t, s.Run(columnsSQL(r.Schema, "orders")), 2)
		}
	})
}

// After a Parse that got no ParseComplete, PostgreSQL has no unnamed statement.
func TestCanceledReadDoesNotReviveTheStatementBeforeIt(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewPostgres(t))
	s := r.Dial(t)
	s.Do(harness.Extended(r.Expand("INSERT INTO @.orders VALUES (1)"))...)
	hold := r.Tap.HoldReply(harness.Containing("current_schemas"))
	rig.Must(t, s.Send(harness.Extended(existsSQL(r.Schema, "orders"))...))
	rig.Await(t, hold)
	rig.Must(t, s.Cancel(t.Context()))
	hold.Release()
	wantTypes(t, receive(t, s, 1, 'Z'), "EZ")
	wantError(t, s.Do(bind("", ""), execute("", 0), syncMessage).Err(), "26000")
}

// startSharedMiss has a leader's read held upstream, and sends the same on a second connection.
func startSharedMiss(t *testing.T, r *rig.Rig, sql string) (leader, waiter *harness.Session, hold *harness.Hold) {
	t.Helper()
	leader, waiter = r.Dial(t), r.Dial(t)
	leader.Run(existsSQL(r.Schema, "warm"))
	waiter.Run(existsSQL(r.Schema, "warm"))
	hold = r.Tap.HoldReply(harness.Containing(sql))
	rig.Must(t, leader.Send(query(sql)))
	rig.Await(t, hold)
	// The proxy delivers the first reply as it begins the second read.
	rig.Must(t, waiter.Send(query(existsSQL(r.Schema, "warm")), query(sql)))
	receive(t, waiter, 1, 'Z')
	return leader, waiter, hold
}

func TestCancelWhileWaitingForAnotherConnectionsRead(t *testing.T) {
	rig.Parallel(t)
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		leader, waiter, hold := startSharedMiss(t, r, columnsSQL(r.Schema, "orders"))
		reply := receiveLater(waiter)
		canceled := make(chan error, 1)
		go func() { canceled <- waiter.Cancel(t.Context()) }()
		wantError(t, (<-reply).Err(), "57014")
		// A client that has its error sends the next statement, which a cancel still on its way would kill.
		if r.Tap.Traffic().Cancels != 1 {
			t.Error("the client was told before the upstream had the cancel request")
		}
		rig.Must(t, <-canceled)
		hold.Release()
		wantRows(t, receive(t, leader, 1, 'Z'), 2)
		wantRows(t, waiter.Run(columnsSQL(r.Schema, "orders")), 2)
	})
}
