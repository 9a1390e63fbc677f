package bench

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// A Report holds the results of a Run.
type Report struct {
	facts   [][]string // name and value
	notes   []string
	results []*result
}

func (r *Report) fact(name, value string) { r.facts = append(r.facts, []string{name, value}) }

func (r *Report) note(text string) { r.notes = append(r.notes, text) }

func (r *Report) doubts() (err error) {
	for _, res := range r.results {
		for _, f := range res.Figures {
			if f.Doubt != "" {
				err = errors.Join(err, fmt.Errorf("%s: %s: %s", res.name(), f.Name, f.Doubt))
			}
		}
	}
	return err
}

// Markdown returns the report. It ends in one table of all targets.
func (r *Report) Markdown() string {
	blocks := slices.Concat([]string{"## Setup", table([]string{"Item", "Value"}, r.facts)}, r.notes, []string{
		"## Figures",
		"In brackets is a 95% confidence interval, or the range of a few slow runs. p50 and p99 are over all " +
			"single operations, where there were enough. Ratio is to the first row, turn by turn.",
	})
	for _, res := range r.results {
		blocks = append(blocks, res.markdown()...)
	}
	return strings.Join(append(blocks, "## Targets", r.table()), "\n\n") + "\n"
}

func (res *result) name() string { return res.Title + ", on " + res.On }

func (res *result) markdown() []string {
	blocks := []string{"### " + res.name()}
	if res.Method != "" {
		blocks = append(blocks, res.Method)
	}
	var (
		rows   [][]string
		doubts []string
	)
	for _, f := range res.Figures {
		rows = append(rows, []string{
			f.Name, f.Estimate.describe(res.Unit.format), millis.format(f.P50), millis.format(f.P99), f.Ratio.describe(number), count(f.Turns),
		})
		if f.Doubt != "" {
			doubts = append(doubts, fmt.Sprintf("**Unverified:** %s: %s.", f.Name, f.Doubt))
		}
	}
	blocks = append(blocks, table([]string{"Contender", "Figure:", "p50:", "p99:", "Ratio:", "Turns:"}, rows))
	return slices.Concat(blocks, res.Notes, doubts)
}

// table returns a row for each target, the lake's first, with duckgres's two modes
// side by side.
func (r *Report) table() string {
	type key struct{ work, target string }
	var (
		onLake, others []key
		cells          = map[key]*[2]string{}
	)
	for _, res := range r.results {
		work, column, keys := res.Title, 0, &onLake
		switch res.On {
		case standalone:
		case controlPlane:
			column = 1
		default:
			work, keys = res.name(), &others
		}
		for _, f := range res.Findings {
			k := key{work, f.Target}
			if cells[k] == nil {
				cells[k], *keys = new([2]string), append(*keys, k)
			}
			cells[k][column] = f.String()
		}
	}
	lines, previous := []string{"| Work | Target | Result | With a control plane |", "|---|---|---|---|"}, ""
	for _, k := range slices.Concat(onLake, others) {
		work := k.work
		if work == previous {
			work = ""
		}
		lines, previous = append(lines, fmt.Sprintf("| %s | %s | %s | %s |", work, k.target, cells[k][0], cells[k][1])), k.work
	}
	return strings.Join(lines, "\n")
}

// table is padded to read well in a terminal. It aligns a column to the right if its heading ends in a colon.
func table(headings []string, rows [][]string) string {
	lines := make([]string, 2+len(rows))
	for i, heading := range headings {
		heading, right := strings.CutSuffix(heading, ":")
		width := max(len(heading), 3)
		for _, row := range rows {
			width = max(width, utf8.RuneCountInString(row[i]))
		}
		format, rule := "| %-*s ", strings.Repeat("-", width)
		if right {
			format, rule = "| %*s ", rule[1:]+":"
		}
		lines[0] += fmt.Sprintf(format, width, heading)
		lines[1] += fmt.Sprintf(format, width, rule)
		for j, row := range rows {
			lines[2+j] += fmt.Sprintf(format, width, row[i])
		}
	}
	return strings.Join(lines, "|\n") + "|"
}
