//go:build clients

package clients

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/catproxy/catproxy/tests/harness"
)

// catalogText tells a catalog statement by its text alone, so that the same
// statements count on both paths, whatever catproxy makes of them.
var catalogText = regexp.MustCompile(
	`(?i)\binformation_schema\b|\b(from|join)[\s(]+"?pg_|\b(to_)?regclass\b|\bduckdb_\w+\(|^\s*show\s+(all\s+)?tables`)

// A timing is what a tool waited for in one run.
type timing struct {
	catalog []harness.Wait // the waits that had a catalog statement, slowest first
	all     time.Duration  // every wait, logins included
}

func newTiming(waits []harness.Wait) timing {
	var t timing
	for _, wait := range waits {
		t.all += wait.Took
		if slices.ContainsFunc(wait.SQL, catalogText.MatchString) {
			t.catalog = append(t.catalog, wait)
		}
	}
	slices.SortFunc(t.catalog, func(a, b harness.Wait) int { return cmp.Compare(b.Took, a.Took) })
	return t
}

func (t timing) catalogTime() (sum time.Duration) {
	for _, wait := range t.catalog {
		sum += wait.Took
	}
	return sum
}

var blockComment = regexp.MustCompile(`(?s)/\*.*?\*/`)

// String sums a timing up, and shows its slowest catalog statements.
func (t timing) String() string {
	text := fmt.Sprintf("%s for %d catalog reads, %s in all", seconds(t.catalogTime()), len(t.catalog), seconds(t.all))
	for _, wait := range t.catalog[:min(3, len(t.catalog))] {
		sql := blockComment.ReplaceAllString(strings.Join(wait.SQL, "; "), "")
		text += fmt.Sprintf("\n  %9s  %.200s", seconds(wait.Took), strings.Join(strings.Fields(sql), " "))
	}
	return text
}

func seconds(d time.Duration) string { return fmt.Sprintf("%.2f s", d.Seconds()) }

// A result is a workload's three runs.
type result struct {
	workload
	direct, cold, warm timing
}

// ratio returns how many times longer the catalog took directly than in another run.
func (r result) ratio(other timing) float64 {
	return r.direct.catalogTime().Seconds() / other.catalogTime().Seconds()
}

func (r result) missed() bool { return r.ratio(r.cold) < r.goal }

// report returns a Markdown table, and a verdict on each goal. The last column
// would show a cost that catproxy only moved, as to a login or a BEGIN.
func report(results []result) string {
	var table, verdicts strings.Builder
	table.WriteString("| Tool | Catalog reads | Direct | Cold | Warm | Direct ÷ cold | Direct ÷ warm | All waits: direct, cold |\n")
	table.WriteString("|---|---|---|---|---|---|---|---|\n")
	for _, r := range results {
		fmt.Fprintf(&table, "| %s | %d | %s | %s | %s | %.1f | %.1f | %s, %s |\n", r.title, len(r.direct.catalog),
			seconds(r.direct.catalogTime()), seconds(r.cold.catalogTime()), seconds(r.warm.catalogTime()),
			r.ratio(r.cold), r.ratio(r.warm), seconds(r.direct.all), seconds(r.cold.all))
		if r.goal > 0 {
			verdict := "met"
			if r.missed() {
				verdict = "MISSED"
			}
			fmt.Fprintf(&verdicts, "\n%s: the goal of at most 1/%.0f of direct when cold is %s.", r.title, r.goal, verdict)
		}
	}
	return table.String() + verdicts.String()
}

func TestOnlyCatalogStatementsCountAsCatalogTime(t *testing.T) {
	for sql, want := range map[string]bool{
		"select 1 from INFORMATION_SCHEMA.tables":          true,
		`SELECT * FROM "information_schema"."columns"`:     true,
		"SELECT n.nspname FROM pg_catalog.pg_namespace n":  true,
		"select 1 from (pg_class c join pg_index on true)": true,
		"select to_regclass('a.b')":                        true,
		"show all tables":                                  true,
		"select pg_catalog.version()":                      false,
		"insert into jpg_files select * from uploads":      false,
		"BEGIN": false,
	} {
		got := newTiming([]harness.Wait{{Took: time.Minute}, {SQL: []string{"BEGIN", sql}, Took: time.Second}})
		if counted := got.catalogTime() == time.Second; counted != want || got.all != time.Minute+time.Second {
			t.Errorf("%s: got %s, want counted: %t", sql, got, want)
		}
	}
}

func TestReportJudgesTheColdRun(t *testing.T) {
	took := func(d time.Duration) timing {
		return newTiming([]harness.Wait{{SQL: []string{"SHOW TABLES"}, Took: d}})
	}
	for direct, want := range map[time.Duration][]string{
		20 * time.Second: {"| tool | 1 | 20.00 s | 1.00 s | 0.10 s | 20.0 | 200.0 | 20.00 s, 1.00 s |", "is met."},
		19 * time.Second: {"| 19.0 | 190.0 |", "is MISSED."},
	} {
		got := report([]result{{workload{title: "tool", goal: 20}, took(direct), took(time.Second), took(time.Second / 10)}})
		for _, text := range want {
			if !strings.Contains(got, text) {
				t.Errorf("no %q in:\n%s", text, got)
			}
		}
	}
}
