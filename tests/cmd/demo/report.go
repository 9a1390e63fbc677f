package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/sink"
)

const (
	introduction = `
For each batch the sink asks whether its table exists, reads the table's columns
and loads a Parquet file. Only the port differs between the two runs.
`
	caveat = `
The stored rows are identical.

The test server is a stand-in for duckgres, without DuckLake's statistics and
their cost. So the counts carry over to a real lake, and the times do not: at
3,173 tables, after any INSERT, a real information_schema.tables scan fetches
every table's statistics and can take over 10 seconds. docs/performance.md has the
figures from real duckgres.`
)

// counts sorts the statements that reached the server.
type counts struct{ tables, columns, others, own int }

// count takes a statement for catproxy's own if the sink, running directly, sent
// none like it.
func count(statements []harness.Statement, sinks map[string]bool) (c counts) {
	for _, s := range statements {
		switch {
		case s.SQL == sink.ExistsSQL:
			c.tables++
		case s.SQL == sink.ColumnsSQL:
			c.columns++
		case sinks[strings.ReplaceAll(s.SQL, `"proxied"`, `"direct"`)]:
			c.others++
		default:
			c.own++
		}
	}
	return c
}

func (o outcome) medianTime() string {
	median := slices.Sorted(slices.Values(o.times))[len(o.times)/2]
	return fmt.Sprintf("%.0f ms", median.Seconds()*1000)
}

func report(direct, proxied outcome) error {
	sinks := map[string]bool{}
	for _, s := range direct.statements {
		sinks[s.SQL] = true
	}
	d, p := count(direct.statements, sinks), count(proxied.statements, sinks)
	row := func(label string, direct, proxied any) { fmt.Printf("  %-50s %8v %10v\n", label, direct, proxied) }

	fmt.Print(introduction, "\n")
	row(fmt.Sprintf("What the server ran for %d batches", batches), "direct", "catproxy")
	row("  information_schema.tables scans (the slow one)", d.tables, p.tables)
	row("  information_schema.columns reads", d.columns, p.columns)
	row("  the sink's other statements", d.others, p.others)
	row("  catproxy's own small lookups", d.own, p.own)
	row("Time for a batch (median)", direct.medianTime(), proxied.medianTime())
	row("Rows in the table", len(direct.rows), len(proxied.rows))
	if !slices.EqualFunc(direct.rows, proxied.rows, slices.Equal) {
		return errors.New("the stored rows differ, which is a bug: please report it")
	}
	fmt.Println(caveat)
	return nil
}
