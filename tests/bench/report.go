package bench

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"unicode/utf8"
)

// A Report holds the results of a Run.
type Report struct {
	facts       [][]string // name and value
	notes       []string
	comparisons []*comparison
}

func (r *Report) fact(name, value string) { r.facts = append(r.facts, []string{name, value}) }

func (r *Report) note(text string) { r.notes = append(r.notes, text) }

func (r *Report) doubts() (err error) {
	for _, c := range r.comparisons {
		for _, who := range c.contenders {
			if who.doubt != "" {
				err = errors.Join(err, fmt.Errorf("%s: %s: %s", c.title, who.name, who.doubt))
			}
		}
	}
	return err
}

// Markdown returns the report, padded so that it also reads well in a terminal.
func (r *Report) Markdown() string {
	blocks := []string{
		"## Setup", table([]string{"Item", "Value"}, r.facts),
		"## Figures",
		"Median is that of the rounds, and spread is their range as a share of it. p50 and p99 are over all " +
			"single operations, where there were enough. Ratio is to the first row.",
	}
	var targets [][]string
	for _, c := range r.comparisons {
		blocks = append(blocks, c.markdown()...)
		title := c.title
		for _, t := range c.targets {
			v := c.judge(t)
			targets = append(targets, []string{title, t.describe(c.unit), v.measured, v.outcome})
			title = ""
		}
	}
	blocks = append(blocks, "## Targets", table([]string{"Workload", "Target", "Measured:", "Result"}, targets))
	return strings.Join(append(blocks, r.notes...), "\n\n") + "\n"
}

func (c *comparison) markdown() []string {
	blocks := []string{"### " + c.title}
	if c.method != "" {
		blocks = append(blocks, c.method)
	}
	var (
		rows   [][]string
		doubts []string
	)
	for _, who := range c.contenders {
		value := median(who.rounds)
		rows = append(rows, []string{
			who.name, c.unit.format(value), percent(spread(who.rounds)),
			millis.format(median(who.latencies)), millis.format(percentile(who.latencies, 99)),
			number(value / median(c.contenders[0].rounds)), count(len(who.rounds)),
		})
		if who.doubt != "" {
			doubts = append(doubts, fmt.Sprintf("**Unverified:** %s: %s.", who.name, who.doubt))
		}
	}
	blocks = append(blocks, table([]string{"Contender", "Median:", "Spread:", "p50:", "p99:", "Ratio:", "Rounds:"}, rows))
	return append(blocks, doubts...)
}

func percent(share float64) string {
	if math.IsNaN(share) {
		return ""
	}
	return fmt.Sprintf("%.0f%%", 100*share)
}

// table aligns a column to the right if its heading ends in a colon.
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
