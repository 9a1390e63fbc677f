package admin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/catproxy/catproxy/internal/outcome"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/stats"
)

// foldedLength is the length from which a statement's text starts out folded.
const foldedLength = 300

// An outcomeRow is the reads that were answered in one way.
type outcomeRow struct {
	Name, Meaning string
	Fast          bool
	Count         uint64
	Share         float64
	Mean          stats.Seconds // without the upstream's part in comparisons
}

// outcomeMeanings are in order of speed.
var outcomeMeanings = []struct {
	outcome.Outcome
	meaning string
}{
	{outcome.Hit, "from the cache"},
	{outcome.Listed, "from one read for many tables"},
	{outcome.Probed, "from a probe for the name"},
	{outcome.Light, "upstream, without the scan"},
	{outcome.Miss, "upstream, then stored"},
	{outcome.Passed, "forwarded untouched"},
}

func outcomeRows(t stats.Tally) (rows []outcomeRow) {
	for _, o := range outcomeMeanings {
		if n := t.Outcomes[o.Outcome]; n > 0 {
			mean := (t.Waited[o.Outcome] - t.Comparing[o.Outcome]) / stats.Seconds(n)
			rows = append(rows, outcomeRow{o.String(), o.meaning, !o.Forwards(), n, t.Share(n), mean})
		}
	}
	return rows
}

// A basisRow is the sped-up reads whose direct cost rests on one kind of measurement.
type basisRow struct {
	Meaning string
	Count   uint64
}

var basisMeanings = map[stats.Basis]string{
	stats.Compared:   "The same statement, timed directly",
	stats.Forwarded:  "The fastest recent time that the same statement was forwarded",
	stats.OtherScans: "The fastest recent scan by any statement of the same tenant",
	stats.Unmeasured: "Nothing measured, so they are left out",
}

func basisRows(t stats.Tally) (rows []basisRow) {
	for basis, n := range t.SpedUp {
		if n > 0 {
			rows = append(rows, basisRow{basisMeanings[stats.Basis(basis)], n})
		}
	}
	return rows
}

// A reasonRow is the reads that were not faster for one reason.
type reasonRow struct {
	Name, Meaning, Culprit, Advice string
	stats.Histogram
}

func newReasonRow(name string, reads stats.Histogram) reasonRow {
	row := reasonRow{Name: name, Histogram: reads}
	switch name {
	case stats.Verified:
		row.Meaning, row.Advice = "The upstream was asked as well, for --verify.", "Lower --verify once you have seen enough."
	case stats.NoGain:
		row.Meaning = "catproxy's answer took longer than the direct read."
		row.Advice = "Nothing, if it is a login's first read. If most reads lose, raise --small-lake."
	case outcome.Miss.String():
		row.Meaning = "No answer was cached for these values and this state of the catalog."
		row.Advice = "Nothing, if repeats hit. If they do not, look for frequent DDL, or raise --max-age (on PostgreSQL, --max-staleness)."
	default:
		row.Meaning, row.Advice = reason.Reason(name).Explain(), reason.Reason(name).Advice()
	}
	return row
}

// reasonRows lists the reason that cost most first.
func reasonRows(byReason map[string]stats.Histogram) (rows []reasonRow) {
	for name, reads := range byReason {
		rows = append(rows, newReasonRow(name, reads))
	}
	slices.SortFunc(rows, func(a, b reasonRow) int {
		return cmp.Or(cmp.Compare(b.Sum, a.Sum), cmp.Compare(b.Count, a.Count), strings.Compare(a.Name, b.Name))
	})
	return rows
}

type statementRow struct {
	stats.Statement
	Shadow, Folded bool
	Answers        []outcomeRow
	CauseRows      []reasonRow
	Mismatched     uint64
	DirectBasis    string // empty if the direct cost is unknown
	NamesTenant    bool   // the reads may be several tenants', so the row says whose direct cost it gives
}

func newStatementRow(s stats.Statement, shadow bool) statementRow {
	reads := map[string]stats.Histogram{}
	for name, cause := range s.Causes {
		reads[name] = stats.Histogram{Count: cause.Reads}
	}
	causes := reasonRows(reads)
	for i := range causes {
		causes[i].Culprit = inOrder(s.Causes[causes[i].Name].Culprit)
	}
	s.Text = inOrder(s.Text)
	return statementRow{
		Statement: s, Shadow: shadow, Folded: len(s.Text) > foldedLength,
		Answers: outcomeRows(s.Tally), CauseRows: causes,
		Mismatched: s.Verdicts[outcome.Mismatch], DirectBasis: describeBasis(s.Direct),
	}
}

// inOrder spells out the characters that would make a browser show the rest of a text in another order.
func inOrder(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.Is(unicode.Bidi_Control, r) {
			fmt.Fprintf(&b, "<%U>", r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

func describeBasis(e stats.Estimate) string {
	of := func(statistic, noun string) string {
		if e.Runs == 1 {
			return "from 1 " + noun
		}
		return statistic + " of " + formatAmount(uint64(e.Runs), noun)
	}
	switch e.Basis {
	case stats.Compared:
		return of("mean", "direct read")
	case stats.Forwarded:
		return of("fastest", "run")
	case stats.OtherScans:
		return of("fastest", "other scan")
	default:
		return ""
	}
}
