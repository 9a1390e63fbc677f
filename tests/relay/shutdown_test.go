package relay_test

import (
	"syscall"
	"testing"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

func wantCleanExit(t *testing.T, p *harness.Proxy) {
	t.Helper()
	if status, err := p.Wait(); status != 0 || err != nil {
		t.Errorf("catproxy ended with status %d, %v", status, err)
	}
}

func TestSIGTERMLetsOpenTransactionsFinish(t *testing.T) {
	rig.Parallel(t)
	for _, mode := range []string{"on", "off"} {
		t.Run(mode, func(t *testing.T) {
			rig.Each(t, func(t *testing.T, r *rig.Rig) {
				insert := r.Expand("INSERT INTO @.orders (id) VALUES (1)")
				idle, inTransaction, running, midBatch := r.Dial(t), r.Dial(t), r.Dial(t), r.Dial(t)
				idle.Run(existsSQL(r.Schema, "orders"))
				if !r.Upstream.IsDuck() { // a Sync that gets no reply
					rig.Must(t, idle.Send(harness.Extended(r.Expand("COPY @.orders FROM STDIN"))...))
					receive(t, idle, 1, 'G')
					idle.Do(copyDone, syncMessage)
				}
				inTransaction.Run("BEGIN")
				inTransaction.Run(insert)
				rig.Must(t, midBatch.Send(join(unsynced(insert), flush)...))
				receive(t, midBatch, 1, 'C')
				hold := r.Tap.HoldReply(harness.Containing(insert))
				rig.Must(t, running.Send(query(insert)))
				rig.Await(t, hold)

				rig.Must(t, r.Proxy.Signal(syscall.SIGTERM))
				wantError(t, untilClosed(t, idle.Client).Err(), "57P01", "shutting down")
				if _, err := r.Proxy.Dial(t.Context()); err == nil {
					t.Error("a new client was accepted")
				}

				hold.Release()
				wantTypes(t, untilClosed(t, running.Client), "CZE")
				rig.Must(t, midBatch.Send(syncMessage))
				wantTypes(t, untilClosed(t, midBatch.Client), "ZE")
				wantRows(t, inTransaction.Run(existsSQL(r.Schema, "orders")), 1)
				inTransaction.Run(insert)
				inTransaction.Run("COMMIT")
				wantCleanExit(t, r.Proxy)
				wantRows(t, r.DialDirect(t).Run(r.Expand("SELECT * FROM @.orders")), 4)
			}, "--mode", mode, "--shutdown-timeout", "1h")
		})
	}
}

func TestSIGTERMEndsWhatOutlastsTheDeadline(t *testing.T) {
	rig.Parallel(t)
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		inTransaction, probing := r.Dial(t), r.Dial(t)
		inTransaction.Run("BEGIN")
		inTransaction.Run(r.Expand("INSERT INTO @.orders (id) VALUES (1)"))
		probing.Run("SELECT 1")
		hold := r.Tap.HoldReply(harness.Containing(""))
		rig.Must(t, probing.Send(query(existsSQL(r.Schema, "orders"))))
		rig.Await(t, hold)
		dial(t, r.Proxy.Addr) // and one that never logs in

		rig.Must(t, r.Proxy.Signal(syscall.SIGTERM))
		wantError(t, untilClosed(t, inTransaction.Client).Err(), "57P01")
		wantError(t, untilClosed(t, probing.Client).Err(), "57P01")
		wantCleanExit(t, r.Proxy)
		wantRows(t, r.DialDirect(t).Run(r.Expand("SELECT * FROM @.orders")), 0)
	}, "--shutdown-timeout", "100ms")
}
