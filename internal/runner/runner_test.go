package runner

import (
	"errors"
	"io"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/wire"
)

func serverError(code, message string) error { return wire.ParseError(wire.Error(code, message)) }

var (
	outage   = serverError("42000", "rpc error: code = Unknown desc = IO Error: Unable to connect to Postgres")
	canceled = serverError("57014", "canceling statement due to user request")
	timedOut = serverError("57014", "canceling statement due to statement timeout")
	denied   = serverError("42501", "permission denied")
	busy     = serverError("XX000", "session already has an active operation")
	aborted  = serverError("25P02", "TransactionContext Error: Current transaction is aborted (please ROLLBACK)")
	nested   = serverError("25000", "TransactionContext Error: cannot start a transaction within a transaction")
	noneOpen = serverError("25000", "TransactionContext Error: cannot rollback - no transaction is active")
)

// A link has, for the first word of a statement, the errors of its next runs.
type link struct {
	failures map[string][]error
	canceled bool
	sent     []string
	paused   time.Duration
}

func (l *link) Run(purpose Purpose, _ int, calls ...wire.Call) []wire.Reply {
	replies := slices.Repeat([]wire.Reply{{Err: wire.ErrSkipped}}, len(calls))
	for i, call := range calls {
		word := strings.Fields(strings.TrimPrefix(call.SQL, purpose.Comment()))[0]
		l.sent = append(l.sent, word)
		replies[i] = wire.Reply{Result: &wire.Result{}}
		next := l.failures[word]
		if len(next) > 0 {
			replies[i] = wire.Reply{Err: next[0]}
			l.failures[word] = next[1:]
			break
		}
	}
	return replies
}

func (l *link) Deliver()                                 {}
func (l *link) Wait(<-chan struct{}, time.Duration) bool { return true }
func (l *link) Pause(d time.Duration)                    { l.paused += d }
func (l *link) Canceled() bool                           { return l.canceled }

var outside, inside = Turn{Duckgres: true}, Turn{Transaction: 1, Duckgres: true}

func start(turn Turn, failures map[string][]error) (*Runner, *link) {
	l := &link{failures: failures}
	r := New(l, slog.New(slog.DiscardHandler), time.Now)
	r.Start(turn)
	return r, l
}

func run(r *Runner, sql string) error { return r.Run(ForProbe, 0, wire.Call{SQL: sql}).Err }

func TestWhichErrorsTheClientHearsOf(t *testing.T) {
	for _, c := range []struct {
		err   error
		turn  Turn
		hears bool
	}{
		{outage, outside, false},
		{timedOut, outside, false},
		{wire.ErrTooLarge, inside, false},
		{denied, inside, false},
		{outage, inside, true},
		{timedOut, inside, true},
		{canceled, outside, true},
		{io.EOF, outside, true},
		{denied, Turn{Transaction: 1}, true}, // On PostgreSQL it has aborted the transaction.
	} {
		r, _ := start(c.turn, map[string][]error{"first": {c.err}})
		err := run(r, "first")
		if !errors.Is(err, c.err) || r.Stopped() != c.hears || errors.Is(r.Failure(), c.err) != c.hears {
			t.Errorf("%v in %+v: the caller got %v, and the client %v", c.err, c.turn, err, r.Failure())
		}
		if err := run(r, "second"); errors.Is(err, ErrNotRun) != c.hears {
			t.Errorf("%v in %+v: the next statement gave %v", c.err, c.turn, err)
		}
		r.Start(c.turn)
		if run(r, "third") != nil {
			t.Errorf("%v in %+v: it outlasted its turn", c.err, c.turn)
		}
	}
}

func TestATurnHaltsWhereTheClientsOwnStatementHasToSpeak(t *testing.T) {
	r, _ := start(inside, map[string][]error{"first": {aborted}})
	if run(r, "first") == nil || r.Stopped() || r.Halted() != reason.FailedTransaction || run(r, "second") == nil {
		t.Errorf("in an aborted transaction: halted for %q, with the failure %v", r.Halted(), r.Failure())
	}
	r, l := start(Turn{Transaction: 1, Watching: true}, nil)
	l.canceled = true
	if run(r, "first") == nil || r.Stopped() || r.Halted() != reason.ShadowTransaction || r.Wait(nil, 0) {
		t.Errorf("in shadow mode: halted for %q, after %q", r.Halted(), l.sent)
	}
}

func TestACancelInATransactionFailsItUpstreamToo(t *testing.T) {
	for turn, want := range map[Turn]string{outside: "", inside: "SELECT"} {
		r, l := start(turn, nil)
		l.canceled = true
		if run(r, "first") == nil || wire.SQLState(r.Failure()) != "57014" || strings.Join(l.sent, " ") != want {
			t.Errorf("in %+v it sent %q", turn, l.sent)
		}
	}
}

func TestWhatIsOpenedIsClosedAgain(t *testing.T) {
	type failures = map[string][]error
	for _, c := range []struct {
		turn     Turn
		failures failures
		sent     string
		hears    error
	}{
		{outside, nil, "BEGIN CREATE read ROLLBACK", nil},
		{outside, failures{"BEGIN": {outage}}, "BEGIN ROLLBACK", nil},
		{outside, failures{"BEGIN": {outage}, "ROLLBACK": {noneOpen}}, "BEGIN ROLLBACK BEGIN ROLLBACK", nil},
		{outside, failures{"BEGIN": {denied}}, "BEGIN", nil},
		// A ROLLBACK would end the client's transaction in silence.
		{outside, failures{"BEGIN": {nested}}, "BEGIN", nested},
		{outside, failures{"CREATE": {outage}}, "BEGIN CREATE ROLLBACK", nil},
		{
			outside, failures{"read": {canceled}, "ROLLBACK": {busy, busy}},
			"BEGIN CREATE read ROLLBACK ROLLBACK ROLLBACK", canceled,
		},
		{outside, failures{"ROLLBACK": {outage, noneOpen}}, "BEGIN CREATE read ROLLBACK ROLLBACK BEGIN ROLLBACK", nil},
		{outside, failures{"ROLLBACK": {io.EOF}}, "BEGIN CREATE read ROLLBACK", io.EOF},
		{inside, nil, "CREATE read DROP", nil},
		{inside, failures{"CREATE": {outage}}, "CREATE DROP", outage},
		{inside, failures{"CREATE": {aborted}}, "CREATE", nil},
		{inside, failures{"read": {outage}, "DROP": {aborted}}, "CREATE read DROP", outage},
		{inside, failures{"read": {canceled}, "DROP": {busy, busy}}, "CREATE read DROP DROP DROP", canceled},
		{inside, failures{"DROP": {outage, outage, aborted}}, "CREATE read DROP DROP SELECT DROP", outage},
	} {
		r, l := start(c.turn, c.failures)
		read := func() { r.With(ForLight, "CREATE", "DROP", func() { _ = run(r, "read") }) }
		if c.turn == inside {
			read()
		} else {
			r.InOwnTransaction(ForLight, read)
		}
		sent := strings.Join(l.sent, " ")
		if sent != c.sent || !errors.Is(r.Failure(), c.hears) || r.InTransaction() != (c.turn == inside) {
			t.Errorf("it sent %s, want %s; the client got %v, want %v", sent, c.sent, r.Failure(), c.hears)
		}
	}
}

func TestAConnectionThatCannotBePutBackEndsWithTheCause(t *testing.T) {
	r, l := start(outside, map[string][]error{"ROLLBACK": slices.Repeat([]error{outage}, 100)})
	r.InOwnTransaction(ForLight, func() {})
	err := r.Failure()
	if !errors.Is(err, ErrStuck) || !strings.Contains(err.Error(), "Unable to connect") || l.paused < 30*time.Second {
		t.Errorf("got %v after %v", err, l.paused)
	}
}

func TestWhatIsLeftBehindIsInATransaction(t *testing.T) {
	for want, c := range map[string]struct {
		turn     Turn
		failures map[string][]error
	}{
		"BEGIN CREATE":          {outside, nil},
		"ROLLBACK BEGIN CREATE": {inside, nil},
		"BEGIN":                 {outside, map[string][]error{"BEGIN": {outage}}},
	} {
		r, l := start(c.turn, c.failures)
		r.LeaveWith("CREATE")
		if strings.Join(l.sent, " ") != want {
			t.Errorf("it sent %q, want %s", l.sent, want)
		}
	}
}
