package stats

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/catproxy/catproxy/internal/outcome"
)

const sec = time.Second

func forwarded(statement, why string, took time.Duration) Read {
	return Read{Outcome: outcome.Passed, Statement: statement, WhyUncached: why, Scans: true, Took: took}
}

func compared(statement string, direct time.Duration) Read {
	return Read{
		Outcome:   outcome.Hit,
		Statement: statement,
		Scans:     true,
		Took:      sec + direct,
		Direct:    direct,
		Verdict:   outcome.Agree,
	}
}

// countBy returns the reads that were not slower, by some basis. Those that await a timing have none yet.
func countBy(s *Snapshot, basis Basis) uint64 {
	if basis == Unmeasured {
		return s.Untimed()
	}
	return s.SpedUp[basis]
}

func TestSavingsRestOnlyOnWhatWasMeasured(t *testing.T) {
	thrice := func(read Read) []Read { return slices.Repeat([]Read{read}, minScans) }
	for _, tc := range []struct {
		name         string
		before       []Read
		basis        Basis
		saved, added Seconds // by a probe of "a" that takes 1 s
	}{
		{name: "nothing", basis: Unmeasured},
		{
			name:   "a probe is no direct cost",
			before: thrice(Read{Outcome: outcome.Probed, Statement: "a", Scans: true, Took: 9 * sec}),
			basis:  Unmeasured,
		},
		{
			name:   "nor is the light source",
			before: thrice(Read{Outcome: outcome.Light, Statement: "a", Scans: true, Took: 9 * sec}),
			basis:  Unmeasured,
		},
		{name: "nor an error", before: thrice(forwarded("a", "not_a_result", 9*sec)), basis: Unmeasured},
		{
			name:   "nor a comparison that was canceled",
			before: []Read{{Outcome: outcome.Hit, Statement: "a", Took: 9 * sec, Direct: 8 * sec}},
			basis:  Unmeasured,
		},
		{
			name:   "nor a second attempt",
			before: []Read{{Outcome: outcome.Miss, Statement: "a", WhyScanned: "light_failed", Took: 9 * sec}},
			basis:  Unmeasured,
		},
		{
			name:   "a miss, without catproxy's part",
			before: []Read{{Outcome: outcome.Miss, Statement: "a", Took: 9 * sec, Direct: 4 * sec}},
			basis:  Forwarded,
			saved:  3,
		},
		{
			name:   "the fastest run",
			before: []Read{forwarded("a", "bypassed", 3*sec), forwarded("a", "bypassed", 9*sec)},
			basis:  Forwarded,
			saved:  2,
		},
		{
			name: "of the latest",
			before: append([]Read{forwarded("a", "bypassed", sec)},
				slices.Repeat([]Read{forwarded("a", "bypassed", 9*sec)}, keptRuns)...),
			basis: Forwarded, saved: 8,
		},
		{
			name:   "a direct read that is faster",
			before: []Read{forwarded("a", "bypassed", sec/4)},
			basis:  Forwarded,
			added:  0.75,
		},
		{
			name:   "the mean of comparisons comes first",
			before: []Read{compared("a", 2*sec), compared("a", 10*sec), forwarded("a", "bypassed", 3*sec)},
			basis:  Compared, saved: 5,
		},
		{name: "too few other scans", before: thrice(forwarded("b", "private_oids", 9*sec))[1:], basis: Unmeasured},
		{
			name:   "other scans",
			before: append(thrice(forwarded("b", "private_oids", 9*sec)), compared("c", 7*sec)),
			basis:  OtherScans,
			saved:  6,
		},
		{
			name:   "scans that may have slept",
			before: thrice(forwarded("b", "volatile_function", 9*sec)),
			basis:  Unmeasured,
		},
		{
			name:   "statements that do not scan",
			before: thrice(Read{Outcome: outcome.Miss, Statement: "b", Took: 9 * sec}),
			basis:  Unmeasured,
		},
		{
			name:   "statements without a text",
			before: thrice(forwarded("", "connection_memory", 9*sec)),
			basis:  Unmeasured,
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			r := New("on", nil)
			for _, read := range tc.before {
				r.Login(etl).Read(read)
			}
			was := r.Snapshot()
			r.Login(etl).Read(Read{Outcome: outcome.Probed, Statement: "a", Scans: true, Took: sec})
			now := r.Snapshot()
			spedUp := countBy(now, tc.basis) - countBy(was, tc.basis)
			slower := now.Slower - was.Slower
			countsAreRight := spedUp+slower == 1 && (slower == 1) == (tc.added > 0)
			timesAreRight := now.Saved-was.Saved == tc.saved && now.Added-was.Added == tc.added
			if !countsAreRight || !timesAreRight {
				t.Errorf("from %+v\nto   %+v", was.Tally, now.Tally)
			}
		})
	}
}

func TestScansStandOnlyForAStatementThatScans(t *testing.T) {
	r := New("on", nil)
	for range minScans {
		r.Login(etl).Read(forwarded("b", "private_oids", sec))
	}
	r.Login(etl).Read(Read{Outcome: outcome.Listed, Statement: "columns"})
	stranger := r.Login(Client{ServerName: "other.test", Login: "etl"})
	stranger.Read(Read{Outcome: outcome.Listed, Statement: "b", Scans: true})
	s := r.Snapshot()
	if s.Untimed() != 2 || s.SavedIsKnown() {
		t.Errorf("got %+v", s.Tally)
	}
}

func TestADirectCostOutlastsItsStatementsRow(t *testing.T) {
	r := New("on", nil)
	login := r.Login(etl)
	login.Read(forwarded("a", "bypassed", sec))
	for i := range 2 * maxStatements {
		login.Read(forwarded(strconv.Itoa(i), "bypassed", time.Minute))
	}
	login.Read(Read{Outcome: outcome.Hit, Statement: "a"})
	if r.Snapshot().Saved != 1 {
		t.Errorf("saved %v", r.Snapshot().Saved)
	}
}

func TestShadowModePromisesWhatTheModeOnThenShows(t *testing.T) {
	shadow, on := New("shadow", nil), New("on", nil)
	for _, r := range []*Recorder{shadow, on} {
		r.Login(etl).Read(Read{Outcome: outcome.Miss, Statement: "a", Scans: true, Took: 10 * sec, Direct: 9 * sec})
	}
	for range 5 {
		shadow.Login(etl).Read(compared("a", 9*sec))
		on.Login(etl).Read(Read{Outcome: outcome.Hit, Statement: "a", Scans: true, Took: sec})
	}
	for _, r := range []*Recorder{shadow, on} {
		s := r.Snapshot()
		sample := r.History()[0]
		timesAreRight := s.Saved == 40 && s.Added == 1 && sample.Waited == 15
		countsAreRight := s.Faster() == 5 && s.ScansAvoided == 5 && s.ScansPaid == 1
		if !timesAreRight || !countsAreRight || s.Statements[0].Tally != s.Tally {
			t.Errorf("mode %s: %+v, %+v", r.mode, s, sample)
		}
	}
	rows := shadow.Login(etl).Rows()
	for _, want := range [][2]string{
		{"read_seconds", "60.000"},
		{"saved_seconds", "0.000"},
		{"shadow_saved_seconds", "40.000"},
		{"compared_agree", "5"},
	} {
		if !slices.Contains(rows, want) {
			t.Errorf("no %v in %v", want, rows)
		}
	}
}

func TestShadowModeDoesNotCreditAWriterWithWhatItsCommitWouldFetch(t *testing.T) {
	for _, c := range []struct {
		name   string
		kind   outcome.ScanKind
		tables int
		reruns int
		want   Seconds
	}{
		{"a writer, and one query for all tables", outcome.WritersScan, 10_000, 0, 1},
		{"the same, with a read that is run four times", outcome.WritersScan, 10_000, 3, 1.6},
		{"a writer, and one query for each table", outcome.WritersScan, 1_000, 0, 2},
		{"a writer, and tables that were not counted", outcome.WritersScan, 0, 0, 2},
		{"a reader", outcome.ColdScan, 10_000, 0, 2},
	} {
		r := New("shadow", nil)
		read := compared("a", 2*sec)
		read.Took = read.Direct
		read.Circumstances = outcome.Circumstances{ScanKind: c.kind, Tables: c.tables, Reruns: c.reruns}
		r.Login(etl).Read(read)
		if got := r.Snapshot().Net(); got != c.want {
			t.Errorf("%s: would have saved %v s, want %v s", c.name, got, c.want)
		}
	}
}
