package session

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/wire"
)

func liveHeap() int {
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int(m.HeapAlloc)
}

// Each case floods a connection with one kind of message. If nothing stopped the flood, it would keep at least five
// times as much memory alive as the test allows.
func TestNoFloodPinsMoreThanAFewMiB(t *testing.T) {
	const bound = 4 << 20
	text := func(i int) string { return fmt.Sprint("-- ", i, strings.Repeat("x", 60_000)) }
	for name, flood := range map[string]struct {
		count int
		send  func(d *driver, i int)
	}{
		"catalog statements": {400, func(d *driver, i int) {
			d.play(fmt.Sprint(">P s", i, " @ ", text(i), ", <1"))
		}},
		"settings": {400, func(d *driver, i int) {
			d.play(fmt.Sprint(">P s", i, " SET a = 1 ", text(i), ", <1"))
		}},
		"long names": {400, func(d *driver, i int) {
			d.request(&pgproto3.Parse{Name: text(i)})
			d.play("<1")
		}},
		"portals of closed statements": {400, func(d *driver, i int) {
			d.play(fmt.Sprint(">P s @ ", text(i), ", >B p", i, " s, >H, >CS s, <1, <2, <3"))
		}},
		"local portals": {400, func(d *driver, i int) {
			d.play(fmt.Sprint(`>P "" @ `, text(i), ", >B p", i, ", >E p", i, " 1"))
			result := &wire.Result{Rows: serverMessage('D', ""), Count: 1, Description: make([]byte, 0, 60_000)}
			served := false
			if d.next == Ask {
				served = d.Serve(result, new(Output))
			}
			if !served {
				d.play("forward, <1, <2, <C")
			}
		}},
		"unanswered Syncs":    {200_000, func(d *driver, _ int) { d.request(&pgproto3.Sync{}) }},
		"unanswered settings": {400, func(d *driver, i int) { d.play(">Q SET a = 1 " + text(i)) }},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDriver(duckgres)
			before := liveHeap()
			for i := range flood.count {
				flood.send(d, i)
				if strings.Contains(d.down, "E") {
					t.Fatal("the client got an error")
				}
				d.forgetWritten()
				d.passed = nil
			}
			grown := liveHeap() - before
			if grown > bound {
				t.Errorf("%d bytes are kept alive", grown)
			}
			runtime.KeepAlive(d)
		})
	}
}

func TestAStatementBeyondTheBoundPassesThroughUntilThereIsRoom(t *testing.T) {
	d := newDriver(postgres)
	long := " @ -- " + strings.Repeat("x", 60_000)
	for i := range 40 {
		d.play(fmt.Sprint(">P s", i, long, ", <1"))
	}
	d.play(">B  s39, >E, <2, <C")
	if len(d.passed) != 1 || d.passed[0].Reason != reason.ConnectionMemory {
		t.Errorf("the last statement: %v", d.passed)
	}
	d.play(">CS s0, >CS s1, <3, <3, >P again" + long + ", <1, >B  again, >E")
	if d.next != Ask {
		t.Error("closing statements has made no room")
	}
}

func TestAFullQueueHoldsTheClientBackUntilItHasDrained(t *testing.T) {
	d := newDriver(postgres)
	for range maxQueued + 1 {
		d.play(">P")
	}
	if d.next != Wait || !strings.HasSuffix(d.up, "PH") {
		t.Fatalf("got step %d", d.next)
	}
	for len(d.Progress()) == 0 {
		d.play("<1")
	}
	d.play(">P")
	if d.next != Done || d.queue.len() > maxQueued/2+1 {
		t.Errorf("got step %d with %d requests queued", d.next, d.queue.len())
	}
}

func TestUpstreamPortalsAreForgottenButLocalOnesAreNot(t *testing.T) {
	d := newDriver(duckgres).play(`>P "" @, >B kept, >E kept 1, serve, >P s SELECT 1, <1`)
	for i := range 3 * maxPortals {
		d.play(fmt.Sprint(">B p", i, " s, <2"))
	}
	d.forgetWritten()
	d.play(">E kept").wantWritten(t, "", "DDC")
	if len(d.portals.named) > maxPortals {
		t.Errorf("%d portals are followed", len(d.portals.named))
	}
}

func TestOrdinaryStatementsAllocateNothing(t *testing.T) {
	const sql = "SELECT id, lower(note) FROM app.orders WHERE id = $1 -- not pg_tables"
	result := wire.Encode(
		&pgproto3.RowDescription{},
		&pgproto3.DataRow{},
		&pgproto3.CommandComplete{CommandTag: []byte("SELECT 1")},
	)
	requests := wire.Encode(
		&pgproto3.Query{String: "BEGIN"},
		&pgproto3.Query{String: sql + "\n; SELECT 2"},
		&pgproto3.Parse{Query: sql},
		&pgproto3.Bind{},
		&pgproto3.Describe{ObjectType: wire.Portal},
		&pgproto3.Execute{},
		&pgproto3.Sync{},
		&pgproto3.Query{String: "COMMIT"},
	)
	open := wire.Ready(wire.InTransaction)
	replies := [][]byte{open, result, result, open, parseComplete, bindComplete, result, open, wire.Ready(wire.Idle)}
	for _, d := range []*driver{newDriver(postgres), newDriver(duckgres)} {
		var out Output
		allocations := testing.AllocsPerRun(100, func() {
			for msg := range wire.Messages(requests) {
				d.Request(msg, len(msg), &out)
				out.Reset()
			}
			for _, chunk := range replies {
				for msg := range wire.Messages(chunk) {
					d.Reply(msg)
				}
			}
		})
		if allocations > 0 || !d.Idle() {
			t.Errorf("%s: %v allocations, idle %t", d.config.Traits.Name, allocations, d.Idle())
		}
	}
}
