package admin

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/catproxy/catproxy/internal/outcome"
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
	// Mean leaves out the upstream's part in comparisons, and the waits for a load of the catalog.
	Mean stats.Seconds
}

// outcomeMeanings says where the answer of each outcome comes from. The fastest is first.
var outcomeMeanings = []struct {
	outcome outcome.Outcome
	meaning string
}{
	{outcome: outcome.Hit, meaning: "from the cache"},
	{outcome: outcome.Listed, meaning: "from one read for many tables"},
	{outcome: outcome.Probed, meaning: "from a lookup of table names, without the scan"},
	{outcome: outcome.Light, meaning: "from the upstream, without the scan"},
	{outcome: outcome.Miss, meaning: "from the upstream, and then cached"},
	{outcome: outcome.Passed, meaning: "from the upstream, and not cached"},
}

func outcomeRows(t stats.Tally) (rows []outcomeRow) {
	for _, o := range outcomeMeanings {
		count := t.Outcomes[o.outcome]
		if count == 0 {
			continue
		}
		waited := t.Waited[o.outcome] - t.Comparing[o.outcome] - t.Reloading[o.outcome]
		rows = append(rows, outcomeRow{
			Name:    o.outcome.String(),
			Meaning: o.meaning,
			Fast:    !o.outcome.Forwards(),
			Count:   count,
			Share:   t.Share(count),
			Mean:    waited / stats.Seconds(count),
		})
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
	stats.TimedScan:  "A scan that catproxy has timed on the same lake",
	stats.Forwarded:  "The fastest recent time that the same statement was forwarded",
	stats.OtherScans: "The fastest recent scan by any statement of the same tenant",
	stats.Unmeasured: "Nothing measured, so they are left out",
}

func basisRows(t stats.Tally) (rows []basisRow) {
	for basis, n := range t.SpedUp {
		if n > 0 {
			rows = append(rows, basisRow{Meaning: basisMeanings[stats.Basis(basis)], Count: n})
		}
	}
	if t.Awaiting > 0 {
		rows = append(rows, basisRow{Meaning: "Nothing yet: they count once a scan has been timed", Count: t.Awaiting})
	}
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
	s.Text = inOrder(s.Text)
	return statementRow{
		Statement:   s,
		Shadow:      shadow,
		Folded:      len(s.Text) > foldedLength,
		Answers:     outcomeRows(s.Tally),
		CauseRows:   causeRows(&s),
		Mismatched:  s.Verdicts[outcome.Mismatch],
		DirectBasis: describeBasis(s.Direct),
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
	case stats.TimedScan:
		return "by the timed scan"
	case stats.Forwarded:
		return of("fastest", "run")
	case stats.OtherScans:
		return of("fastest", "other scan")
	default:
		return ""
	}
}
