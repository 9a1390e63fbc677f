package harness_test

import (
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgproto3/v2"

	"github.com/catproxy/catproxy/tests/harness"
)

func TestStopwatchTimesEachWaitAndNotThePauses(t *testing.T) {
	harness.EachUpstream(t, func(t *testing.T, u *harness.Upstream) {
		tap := harness.NewTap(t, u.Endpoint)
		watch, err := harness.StartStopwatch(t.Context(), tap.Endpoint)
		must(t, err)
		defer func() { must(t, watch.Close()) }()

		s := harness.NewSession(t, watch.Endpoint)
		s.Do(&pgproto3.Parse{Name: "kept", Query: "select 1"}, &pgproto3.Sync{})
		s.Do(&pgproto3.Bind{PreparedStatement: "kept"}, &pgproto3.Execute{},
			&pgproto3.Parse{Query: "select 2"}, &pgproto3.Bind{}, &pgproto3.Execute{}, &pgproto3.Sync{})
		s.Try("select * from absent where a = $1", "1")

		// The last wait contains the hold, and lies within the client's own.
		hold := tap.HoldReply(harness.Containing("select 3"))
		sent := time.Now()
		must(t, s.Send(harness.Query("select 3")))
		_, err = hold.Wait(t.Context())
		must(t, err)
		reached := time.Now()
		harness.NewSession(t, u.Endpoint).Run("select 4")
		held := time.Since(reached)
		hold.Release()
		_, err = s.ReceiveUntil(1, 'Z')
		must(t, err)
		waited := time.Since(sent)

		waits := watch.Waits()
		want := [][]string{nil, {"select 1"}, {"select 1", "select 2"}, {"select * from absent where a = $1"}, {"select 3"}}
		if !slices.EqualFunc(waits, want, func(w harness.Wait, sql []string) bool { return slices.Equal(w.SQL, sql) }) {
			t.Fatalf("got the waits %v, want %q", waits, want)
		}
		if took := waits[len(waits)-1].Took; took < held || took > waited {
			t.Errorf("the held statement took %v, want from %v to %v", took, held, waited)
		}
	})
}
