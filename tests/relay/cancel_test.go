package relay_test

import (
	"testing"

	"github.com/catproxy/catproxy/tests/harness"
)

// cancelRunning cancels until s gets its reply: a request that comes before the
// statement has started does nothing.
func cancelRunning(t *testing.T, s *harness.Session) harness.Replies {
	t.Helper()
	reply := receiveLater(s)
	for {
		must(t, s.Cancel(t.Context()))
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
	eachRig(t, func(t *testing.T, r *rig) {
		for _, insideTLS := range []bool{false, true} {
			e := r.proxy.Endpoint
			e.TLS = insideTLS
			s := harness.NewSession(t, e)
			must(t, s.Send(query(r.endless())))
			if replies := cancelRunning(t, s); replies.Code() == "XX000" && r.upstream.IsDuck() {
				wantError(t, replies.Err(), "XX000", "INTERRUPT") // duckgres's words if the statement had only just begun
			} else {
				wantError(t, replies.Err(), "57014")
			}
			wantRows(t, s.Run(r.exists("orders")), 1)

			must(t, s.Cancel(t.Context())) // too late for anything
			wantRows(t, s.Run(r.exists("orders")), 1)
			wantRows(t, s.Run(r.columns("orders")), 2)
		}
	})
}

func TestCancelDuringAStatementOfCatproxysOwn(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		for _, inTransaction := range []bool{false, true} {
			s, status := r.connect(t), byte('I')
			s.Run(r.sql("CREATE TABLE IF NOT EXISTS @.orders (id bigint)")) // so that the next read has something to ask
			if inTransaction {
				s.Run("BEGIN")
				status = 'E'
			}
			hold := r.tap.HoldReply(harness.Containing(""))
			must(t, s.Send(harness.Extended(r.exists("orders"))...))
			reach(t, hold)
			must(t, s.Cancel(t.Context()))
			hold.Release()

			replies := receive(t, s, 1, 'Z')
			if wantError(t, replies.Err(), "57014"); replies.Status() != status {
				t.Errorf("got status %c, want %c", replies.Status(), status)
			}
			if inTransaction {
				s.Run("ROLLBACK")
			}
			wantRows(t, s.Run(r.columns("orders")), 2)
		}
	})
}

// After a Parse that got no ParseComplete, PostgreSQL has no unnamed statement.
func TestCanceledReadDoesNotReviveTheStatementBeforeIt(t *testing.T) {
	r := newRig(t, harness.NewPostgres(t))
	s := r.connect(t)
	s.Do(harness.Extended(r.sql("INSERT INTO @.orders VALUES (1)"))...)
	hold := r.tap.HoldReply(harness.Containing("current_schemas"))
	must(t, s.Send(harness.Extended(r.exists("orders"))...))
	reach(t, hold)
	must(t, s.Cancel(t.Context()))
	hold.Release()
	wantTypes(t, receive(t, s, 1, 'Z'), "EZ")
	wantError(t, s.Do(bind("", ""), execute("", 0), syncMessage).Err(), "26000")
}

// startSharedMiss has a leader's read held upstream, and sends the same on a second connection.
func (r *rig) startSharedMiss(t *testing.T, sql string) (leader, waiter *harness.Session, hold *harness.Hold) {
	t.Helper()
	leader, waiter = r.connect(t), r.connect(t)
	leader.Run(r.exists("warm"))
	waiter.Run(r.exists("warm"))
	hold = r.tap.HoldReply(harness.Containing(sql))
	must(t, leader.Send(query(sql)))
	reach(t, hold)
	// The proxy delivers the first reply as it begins the second read.
	must(t, waiter.Send(query(r.exists("warm")), query(sql)))
	receive(t, waiter, 1, 'Z')
	return leader, waiter, hold
}

func TestCancelWhileWaitingForAnotherConnectionsRead(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		leader, waiter, hold := r.startSharedMiss(t, r.columns("orders"))
		reply := receiveLater(waiter)
		canceled := make(chan error, 1)
		go func() { canceled <- waiter.Cancel(t.Context()) }()
		wantError(t, (<-reply).Err(), "57014")
		// A client that has its error sends the next statement, which a cancel still on its way would kill.
		if r.tap.Traffic().Cancels != 1 {
			t.Error("the client was told before the upstream had the cancel request")
		}
		must(t, <-canceled)
		hold.Release()
		wantRows(t, receive(t, leader, 1, 'Z'), 2)
		wantRows(t, waiter.Run(r.columns("orders")), 2)
	})
}
