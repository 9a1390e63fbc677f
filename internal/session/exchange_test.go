package session

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/wire"
)

func TestWhatEachSideIsSentAroundACatalogRead(t *testing.T) {
	const read = `>P "" @, >B, >DP, >E`
	for _, c := range []struct {
		name   string
		traits *dialect.Traits
		events string
		up     string // the types of the messages that the upstream gets
		down   string // the types of the messages that the client gets
	}{
		{"a Query served", postgres, ">Q @, serve", "", "TDDDCZ"},
		{"a Query forwarded", postgres, ">Q @, forward, <T, <C, <Z I", "Q", "TCZ"},
		{"a Query failed", postgres, ">Q @, fail", "", "EZ"},
		{"a batch served", postgres, read + ", serve, >H, >S", "", "12TDDDCZ"},
		{"a batch forwarded", postgres, read + ", forward, >S", "PBDES", ""},
		{"a batch failed", postgres, read + ", fail, >P, >B, >E, >S", "", "EZ"},
		{"a Flush ends the wait for the rest", postgres, `>P "" @, >B, >H`, "PBH", ""},
		{"another statement ends the wait for the rest", postgres, `>P "" @, >P "" SELECT 1`, "PP", ""},
		{
			"the Sync of a batch that is open upstream goes there", postgres,
			">P s @, <1, >B  s, >E, serve, >S", "PS", "12DDDC",
		},
		{"duckgres volunteers a description", duckgres, `>P "" @, >B, >E, serve`, "", "12TDDDC"},
		{
			"duckgres volunteers no description after a Describe", duckgres,
			">P s @, <1, >DS s, serve, >B  s, >E, serve", "P", "1tT2DDDC",
		},
		{
			"no second description after a Describe that duckgres has missed", duckgres,
			">P s @, <1, >DS s, serve, >B  s, >E, forward, <2, <T, <C", "PBE", "1tT2C",
		},

		{"a row limit", postgres, `>P "" @, >B, >E  2, serve, >E  1, >E, >E`, "", "12DDsDsCC"},
		{
			"a finished portal runs again on duckgres", duckgres,
			read + ", serve, >E, <3, <1, <2, <3, <T, <C", "CPBCE", "12TDDDCC",
		},
		{"a named portal on duckgres", duckgres, `>P "" @, >B p, >DP p, >E p 2, serve, >S, >E p, >S`, "", "12TDDsZDCZ"},
		{
			"two named portals on duckgres", duckgres,
			`>P "" @, >B p, >E p 1, serve, >B q, >E q 2, serve, >E p, >E q`, "", "12TDs2TDDsDDCDC",
		},
		{"a named portal on PostgreSQL, where FETCH can reach it", postgres, `>P "" @, >B p, >E p`, "PBE", ""},
		{
			"PostgreSQL's portal ends with its batch", postgres,
			`>P "" @, >B, >E  1, serve, >S, >E, <3, <E`, "CE", "12DsZE",
		},
		{
			"duckgres's suspended portal ends with a transaction", duckgres,
			`>Q BEGIN, <C, <Z T, >P "" @, >B p, >E p 1, serve, >S, >Q COMMIT, <C, <Z I, >E p, <3, <E`,
			"QQCE", "CZ12TDsZCZE",
		},
		{
			"the upstream's suspended portal is closed first", duckgres,
			`>P "" SELECT 1, >B p, >E p 1, <1, <2, <s, >P "" @, >B p, >E p`, "PBECH", "12s",
		},

		{
			"the upstream catches up with the unnamed statement", postgres,
			read + ", serve, >S, >DS, <1, <t, <T", "PD", "12TDDDCZtT",
		},
		{
			"the upstream catches up with the loss of the unnamed statement", postgres,
			`>P "" SELECT 1, >S, <1, <Z I, >Q @, serve, >B, <3, <E`, "PSCB", "1ZTDDDCZE",
		},
		{
			"no catching up with a statement that the client replaces", postgres,
			read + `, serve, >S, >P "" SELECT 1, >B, >DP, >E`, "PBDE", "12TDDDCZ",
		},

		{
			"PostgreSQL takes the snapshot of a served read", postgres,
			">Q BEGIN, <C, <Z T, >Q @, serve, >Q SELECT 1", "QCPCSQ", "CZTDDDCZ",
		},
		{
			"PostgreSQL takes that snapshot in a batch too", postgres,
			read + `, serve, >P "" SELECT 1`, "CPCP", "12TDDDC",
		},
		{
			"no snapshot is taken just before the transaction ends", postgres,
			">Q BEGIN, <C, <Z T, >Q @, serve, >Q COMMIT", "QQ", "CZTDDDCZ",
		},

		{
			"the client gets no reply to catproxy's own statement", duckgres,
			">Q @, own, <3, <1, <2, <T, <A, <D, <C, <3, <3, <Z I, serve", "CPBECCS", "ATDDDCZ",
		},
		{
			"an error cannot leave catproxy's own statement behind on PostgreSQL", postgres,
			">Q @, own, <3, <E, <Z I, <3, <Z I", "CPBECSCS", "",
		},
		{
			"catproxy's own statement does not end PostgreSQL's batch", postgres,
			">P s @, <1, >B  s, >E, own", "PCPBECC", "1",
		},
		{
			"an own statement that fails in PostgreSQL's batch skips the client's messages", postgres,
			">P s @, <1, >B  s, >E, own, <3, <E, fail, >P, >S", "PCPBECCS", "1E",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			newDriver(c.traits).play(c.events).wantWritten(t, c.up, c.down)
		})
	}
}

func TestAPortalThatTheUpstreamHasBoundCanStillBeServed(t *testing.T) {
	d := newDriver(duckgres).play(">P s @, >B p s, >S, <1, <2, <Z I, >E p 2, serve, >E p, >S")
	d.wantWritten(t, "PBS", "12ZTDDsDCZ")
}

func TestAQuestionWaitsForEarlierReplies(t *testing.T) {
	d := newDriver(duckgres).play(">Q BEGIN, >Q @")
	if d.next != Wait || len(d.Progress()) > 0 {
		t.Fatalf("got step %d", d.next)
	}
	d.play("<C, <Z T")
	if len(d.Progress()) == 0 {
		t.Fatal("nobody is woken")
	}
	q := d.play(">Q @").Question()
	if d.next != Ask || q.Transaction != Open || !q.Simple {
		t.Errorf("got step %d and %+v", d.next, q)
	}
}

func TestTheCatalogMayPrepareOnlyBeforeATransactionBegins(t *testing.T) {
	for events, want := range map[string]Next{
		">Q BEGIN":                       Ask,
		">Q start transaction; select 1": Ask,
		`>P "" BEGIN, >B, <1, <2, >E`:    Ask,
		">Q SELECT 1":                    Done,
		`>P "" BEGIN`:                    Done,
		">Q SELECT 1, >Q BEGIN":          Wait,
	} {
		d := newDriver(duckgres)
		d.catalog.wantsPreparation = true
		d.play(events)
		wrongTopic := want == Ask && d.Question().Topic != Preparation
		if d.next != want || wrongTopic {
			t.Errorf("%s: got step %d, want %d", events, d.next, want)
		}
	}

	// If the catalog has nothing to prepare, a BEGIN does not wait for earlier replies.
	newDriver(duckgres).play(">Q SELECT 1, >Q BEGIN").wantWritten(t, "QQ", "")
}

func TestATextThatIsFailedHereHasNotRun(t *testing.T) {
	d := newDriver(duckgres)
	d.catalog.wantsPreparation = true
	s := d.play(">Q BEGIN; SET a = 1, fail").status()
	if !d.Idle() || s != (Status{TransactionNumber: s.TransactionNumber}) {
		t.Errorf("got %+v", s)
	}
}

func TestRecordedRepliesReachTheClientWhateverTheirSize(t *testing.T) {
	d := newDriver(postgres).play(">Q @, record, <T, <D small, <C, <Z I")
	reply, replies := d.Recorded()
	if reply.Err != nil || reply.Result.Count != 1 || typesOf(replies) != "TDCZ" || d.down != "" {
		t.Errorf("got %q and error %v, with %q passed on", typesOf(replies), reply.Err, d.down)
	}

	d.play(">Q @, record, <T, <D small, <D a row that is beyond the limit, <D small")
	_, overflowed := d.Settled(new(Output))
	if !overflowed {
		t.Error("the overflow is not reported before the last reply")
	}
	reply, replies = d.play("<C, <Z I").Recorded()
	if !errors.Is(reply.Err, wire.ErrTooLarge) || replies != nil || d.down != "TDDDCZ" {
		t.Errorf("got error %v, with %q passed on", reply.Err, d.down)
	}
}

func TestReadsThatAreNotAskedAboutAreReported(t *testing.T) {
	d := newDriver(postgres)
	d.play(">Q SELECT 1 FROM pg_tables")
	d.play(">P s @, >B  s, >H, >E, >S")
	d.play(">Q SELECT 1; SELECT 2 FROM pg_type")
	for _, replies := range []string{"<C, <Z I", "<1, <2, <C, <Z I", "<C, <C, <Z I"} {
		d.now = d.now.Add(time.Second)
		d.play(replies)
	}
	var got []string
	for _, p := range d.passed {
		got = append(got, fmt.Sprint(p.Reason, " ", p.Took))
	}
	// Each read takes one second, because the time that it has waited behind the others is not counted.
	want := []string{"bypassed 1s", "message_order 1s", "bypassed 1s"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAConnectionThatIsOnlyServedStaysAliveUpstream(t *testing.T) {
	d := newDriver(duckgres).play(">Q @, serve")
	d.now = d.now.Add(keepAliveAfter + 1)
	d.play(">Q @, serve, <Z I, >Q @, serve").wantWritten(t, "S", "TDDDCZTDDDCZTDDDCZ")
}
