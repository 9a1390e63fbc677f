package relay_test

import (
	"syscall"
	"testing"

	"github.com/catproxy/catproxy/tests/harness"
)

func wantCleanExit(t *testing.T, p *harness.Proxy) {
	t.Helper()
	if status, err := p.Wait(); status != 0 || err != nil {
		t.Errorf("catproxy ended with status %d, %v", status, err)
	}
}

func TestSIGTERMLetsOpenTransactionsFinish(t *testing.T) {
	for _, mode := range []string{"on", "off"} {
		t.Run(mode, func(t *testing.T) {
			eachRig(t, func(t *testing.T, r *rig) {
				insert := r.sql("INSERT INTO @.orders (id) VALUES (1)")
				idle, inTransaction, running, midBatch := r.connect(t), r.connect(t), r.connect(t), r.connect(t)
				idle.Run(r.exists("orders"))
				if !r.upstream.IsDuck() { // a Sync that gets no reply
					must(t, idle.Send(harness.Extended(r.sql("COPY @.orders FROM STDIN"))...))
					receive(t, idle, 1, 'G')
					idle.Do(copyDone, syncMessage)
				}
				inTransaction.Run("BEGIN")
				inTransaction.Run(insert)
				must(t, midBatch.Send(join(unsynced(insert), flush)...))
				receive(t, midBatch, 1, 'C')
				hold := r.tap.HoldReply(harness.Containing(insert))
				must(t, running.Send(query(insert)))
				reach(t, hold)

				must(t, r.proxy.Signal(syscall.SIGTERM))
				wantError(t, untilClosed(t, idle.Client).Err(), "57P01", "shutting down")
				if _, err := r.proxy.Dial(t.Context()); err == nil {
					t.Error("a new client was accepted")
				}

				hold.Release()
				wantTypes(t, untilClosed(t, running.Client), "CZE")
				must(t, midBatch.Send(syncMessage))
				wantTypes(t, untilClosed(t, midBatch.Client), "ZE")
				wantRows(t, inTransaction.Run(r.exists("orders")), 1)
				inTransaction.Run(insert)
				inTransaction.Run("COMMIT")
				wantCleanExit(t, r.proxy)
				wantRows(t, r.direct(t).Run(r.sql("SELECT * FROM @.orders")), 4)
			}, "--mode", mode, "--shutdown-timeout", "1h")
		})
	}
}

func TestSIGTERMEndsWhatOutlastsTheDeadline(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		inTransaction, probing := r.connect(t), r.connect(t)
		inTransaction.Run("BEGIN")
		inTransaction.Run(r.sql("INSERT INTO @.orders (id) VALUES (1)"))
		probing.Run("SELECT 1")
		hold := r.tap.HoldReply(harness.Containing(""))
		must(t, probing.Send(query(r.exists("orders"))))
		reach(t, hold)
		dial(t, r.proxy.Addr) // and one that never logs in

		must(t, r.proxy.Signal(syscall.SIGTERM))
		wantError(t, untilClosed(t, inTransaction.Client).Err(), "57P01")
		wantError(t, untilClosed(t, probing.Client).Err(), "57P01")
		wantCleanExit(t, r.proxy)
		wantRows(t, r.direct(t).Run(r.sql("SELECT * FROM @.orders")), 0)
	}, "--shutdown-timeout", "100ms")
}
