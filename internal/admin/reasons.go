package admin

import (
	"cmp"
	"slices"
	"strings"

	"github.com/catproxy/catproxy/internal/outcome"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/stats"
)

// A reasonRow is the reads that were not faster for one reason.
type reasonRow struct {
	stats.Histogram
	Name, Meaning string
	// Culprit and Advice are given only for the reads of one statement.
	Culprit string
	Advice  reason.Advice
}

// reasonRows returns a row for each reason. The one that has cost most is first.
func reasonRows(byReason map[string]stats.Histogram) (rows []reasonRow) {
	for name, reads := range byReason {
		rows = append(rows, reasonRow{Histogram: reads, Name: name, Meaning: meaningOf(name)})
	}
	slices.SortFunc(rows, costliestFirst)
	return rows
}

// causeRows returns a row for each reason that a statement's reads have had. The most frequent is first.
func causeRows(s *stats.Statement) (rows []reasonRow) {
	for name, cause := range s.Causes {
		rows = append(rows, reasonRow{
			Histogram: stats.Histogram{Count: cause.Reads},
			Name:      name,
			Meaning:   meaningOf(name),
			Culprit:   inOrder(cause.Culprit),
			Advice:    adviceOn(name, s),
		})
	}
	slices.SortFunc(rows, costliestFirst)
	return rows
}

func costliestFirst(a, b reasonRow) int {
	return cmp.Or(cmp.Compare(b.Sum, a.Sum), cmp.Compare(b.Count, a.Count), strings.Compare(a.Name, b.Name))
}

// meaningOf explains a [reason.Reason], or one of the causes that package stats adds to those.
func meaningOf(name string) string {
	switch name {
	case stats.Verified:
		return "--verify chose this read for a comparison, so the client waited for the upstream's answer too."
	case stats.NoGain:
		return "catproxy's answer took longer than a direct read does."
	case stats.CatalogReload:
		return "Most of the wait was for DuckLake to load its catalog, as it does after any DDL, or for duckgres to " +
			"start a worker. A direct read waits for that too, so it counts as neither a gain nor a loss."
	case outcome.Miss.String():
		return "The cache had no answer to this read, so the upstream answered it."
	}
	return reason.Reason(name).Explain()
}

// The advice on the causes that are no [reason.Reason]. None of them calls for a change to the SQL.
const (
	verifiedAdvice = "Lower --verify once you have seen enough comparisons."

	missAdvice = "Nothing. Every read misses the first time, and again after DDL on its tables. Only if the same " +
		"read keeps missing, raise --cache-size or --max-age, or on PostgreSQL --max-staleness."

	reloadAdvice = "Nothing in catproxy. Less frequent DDL means fewer loads."

	occasionalLossAdvice = "Nothing, if only a few reads lose: a login's first read pays for catproxy's checks, and " +
		"so does the first read after DDL."

	quickScanAdvice = "If this client mostly loses while others gain, connect it directly. If all clients mostly " +
		"lose, the scan is quick on this lake. Raise --small-lake above its number of tables."

	quickReadAdvice = "If most reads lose, this statement is quicker than catproxy's check for DDL. A higher " +
		"--max-staleness makes that check rarer outside transactions, but DDL from elsewhere then shows later."
)

// adviceOn says what can be done about those reads of a statement that have had some cause.
func adviceOn(name string, s *stats.Statement) reason.Advice {
	switch name {
	case stats.Verified:
		return reason.Advice{Operator: verifiedAdvice}
	case stats.NoGain:
		return reason.Advice{Operator: occasionalLossAdvice + " " + adviceOnSteadyLoss(s)}
	case stats.CatalogReload:
		return reason.Advice{Operator: reloadAdvice}
	case outcome.Miss.String():
		return reason.Advice{Operator: missAdvice}
	}
	return reason.Reason(name).Advice()
}

// adviceOnSteadyLoss names the setting that can help a statement which is mostly slower through catproxy.
// --small-lake decides only whether a scan is avoided, so it does nothing for a statement that has none.
func adviceOnSteadyLoss(s *stats.Statement) string {
	if s.ScansAvoided > 0 {
		return quickScanAdvice
	}
	return quickReadAdvice
}
