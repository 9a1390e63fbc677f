package session

import (
	"strings"
	"testing"

	"github.com/catproxy/catproxy/internal/dialect"
)

func TestRepliesAreMatchedToRequests(t *testing.T) {
	for _, c := range []struct {
		name    string
		traits  *dialect.Traits
		events  string
		awaited string
		flow    flowState
	}{
		{"a whole batch", postgres, ">P, >B, >DP, >E, >S, <1, <2, <T, <D, <C, <Z I", "", serving},
		{"a statement's description is two messages", postgres, ">DS, >S, <t", "DS", serving},
		{"no description", postgres, ">DS, >S, <t, <n", "S", serving},
		{"each way for an Execute to end", postgres, ">P, >B, >E, >E, >E, >S, <1, <2, <s, <I, <C", "S", serving},
		{"a volunteered description ends nothing", duckgres, ">E, <T, <D", "E", serving},
		{"a Query ends only when ready", postgres, ">Q, <T, <C, <I, <E", "Q", serving},
		{"a function call ends only when ready", postgres, ">F, >F, <V, <Z I, <E", "F", serving},
		{"unprompted messages end nothing", postgres, ">P, <N, <A, <S", "P", serving},
		{"an error skips to the Sync", postgres, ">P, >B, >E, >S, >P, <E", "SP", serving},
		{"an error skips what is sent later", postgres, ">P, <E, >B, >E", "", skipping},
		{"a later Sync ends the skipping", postgres, ">P, <E, >B, >S, >B", "SB", serving},
		{"PostgreSQL skips a Query", postgres, ">P, >Q, <E, >Q", "", skipping},
		{"duckgres runs a Query", duckgres, ">P, >B, >Q, >CP, <E", "QC", serving},
		{"an error at Sync skips nothing", postgres, ">S, >P, <E, <Z I", "P", serving},
		{"COPY reads data", postgres, ">E, <G", "E", copying},
		{"a Sync during COPY is dropped", postgres, ">Q COPY t FROM STDIN, <G, >S, >c", "Q", serving},
		{"a name that is not followed may be a COPY", postgres, ">B  s, >E, >S, <2, <G, >S, >c", "E", serving},
		{"an error ends COPY", postgres, ">Q, <G, <E", "Q", serving},
		{"a reply to nothing", postgres, "<N, <E, <Z I", "", serving},
	} {
		t.Run(c.name, func(t *testing.T) {
			d := newDriver(c.traits).play(c.events)
			if d.awaited() != c.awaited || d.flow != c.flow {
				t.Errorf("awaits %q in flow %d", d.awaited(), d.flow)
			}
		})
	}
}

func TestAWaitFlushesWhatTheUpstreamMayHoldBack(t *testing.T) {
	for events, want := range map[string]string{
		">P, >S, >Q @":          "PS",
		">P s @, >B  s, >E":     "PH",
		">P s @, >B  s, >E, >E": "PH",
		`>P "" COPY t FROM STDIN, >B, >E, >S, <1, <2, <G, >S, >c, >S`: "PBEHcH",
	} {
		d := newDriver(postgres).play(events)
		if d.next != Wait || d.up != want {
			t.Errorf("%s: step %d after sending %q, want a wait after %q", events, d.next, d.up, want)
		}
	}
}

func TestStatementNamesAreFollowed(t *testing.T) {
	// The text of a SET is kept, so it shows which of the two statements a name stands for.
	const (
		one = "SET a = 1"
		two = "SET a = 2"
	)
	long := strings.Repeat("n", 63)
	for _, c := range []struct {
		name      string
		traits    *dialect.Traits
		events    string
		statement string
		sql       string
		certain   bool
	}{
		{"never defined", postgres, ">S", "a", "", true},
		{"on its way in this batch", postgres, ">P a " + one, "a", one, true},
		{"on its way in an earlier batch", postgres, ">P a " + one + ", >S", "a", one, false},
		{"confirmed", postgres, ">P a " + one + ", >S, <1", "a", one, true},
		{"redefinition refused", postgres, ">P a " + one + ", >P a " + two + ", <1, <E", "a", one, true},
		{"redefinition skipped", duckgres, ">P a " + one + ", >B, >P a " + two + ", <1, <E", "a", one, true},
		{"closed", postgres, ">P a " + one + ", >CS a, <1, <3", "a", "", true},
		{"Close skipped", postgres, ">P a " + one + ", >B, >CS a, <1, <E", "a", one, true},
		{"DEALLOCATE on its way", postgres, ">P a " + one + ", <1, >Q DEALLOCATE a", "a", one, false},
		{"deallocated", postgres, ">P a " + one + ", <1, >Q DEALLOCATE a, <C, <Z I", "a", "", true},
		{"another deallocated", postgres, ">P a " + one + ", <1, >Q DEALLOCATE b, <C, <Z I", "a", one, true},
		{
			"deallocated before an error", postgres,
			">P a " + one + ", <1, >Q DEALLOCATE a; SELECT x, <C, <E, <Z I", "a", "", true,
		},
		{
			"not deallocated after an error", postgres,
			">P a " + one + ", <1, >Q SELECT x; DEALLOCATE a, <E, <Z I", "a", one, true,
		},
		{"DISCARD ALL", postgres, ">P a " + one + ", <1, >Q DISCARD ALL, <C, <Z I", "a", "", true},
		{"DISCARD ALL refused", postgres, ">P a " + one + ", <1, >Q DISCARD ALL, <E, <Z E", "a", one, true},
		{"duckgres ignores DEALLOCATE", duckgres, ">P a " + one + ", <1, >Q DEALLOCATE ALL, <C, <Z I", "a", one, true},
		{"a Query drops the unnamed one", postgres, `>P "" ` + one + ", <1, >Q SELECT 1, <Z I", "", "", true},
		{
			"a Query leaves the unnamed one on duckgres", duckgres,
			`>P "" ` + one + ", <1, >Q SELECT 1, <Z I", "", one, true,
		},
		{
			"a failed Parse drops the unnamed one", postgres,
			`>P "" ` + one + `, >P "" ` + two + ", <1, <E", "", "", true,
		},
		{"PostgreSQL cuts a long name", postgres, ">P " + long + "x " + one + ", <1", long + "y", one, true},
		{
			"duckgres does not cut a long name", duckgres,
			">P " + long + "x " + one + ", >P " + long + "y " + two + ", <1, <1", long + "x", one, true,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			d := newDriver(c.traits).play(c.events)
			s := d.find(&d.statements, []byte(c.statement))
			text := s.expected().step(0).text
			if text != c.sql || d.certain(s) != c.certain {
				t.Errorf("got %q, certain %t", text, d.certain(s))
			}
			if c.sql == "" && (len(d.statements.named) > 0 || d.keptBytes > 0) {
				t.Errorf("%d names and %d bytes are kept for nothing", len(d.statements.named), d.keptBytes)
			}
		})
	}
}

func TestAParseBeyondTheLimitFailsUnlessItIsToldToPass(t *testing.T) {
	d := newDriver(postgres)
	d.config.MaxStatements = 1
	d.play(">P a, <1, >P b, <E").wantWritten(t, "PD", "1E")

	d = newDriver(postgres)
	d.config.MaxStatements = 1
	d.config.PassOverLimit = true
	d.play(">P a, <1, >P b, <1").wantWritten(t, "PP", "11")
	if len(d.statements.named) != 1 {
		t.Errorf("%d names are followed", len(d.statements.named))
	}
}
