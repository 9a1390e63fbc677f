package rewrite

import "github.com/catproxy/catproxy/internal/planner"

// A Refusal says why a statement is not a catalog read. Its values are those of the reasons in
// catproxy's metrics, such as "not_catalog".
type Refusal string

// A Source is a catalog relation that makes duckgres fetch the statistics of every table,
// although the names in the lake are enough to build it.
type Source string

// The sources.
const (
	Tables      = Source(planner.Tables)
	PGTables    = Source(planner.PGTables)
	PGClass     = Source(planner.PGClass)
	PGNamespace = Source(planner.PGNamespace)
)

// A Plan is what is known of one statement. It is safe for concurrent use.
type Plan struct {
	// SQL is the text given to Parse.
	SQL string
	// Label is SQL without its constants, fit for a log or a page.
	Label string
	// Refusal is empty if the statement reads nothing but the catalog.
	Refusal Refusal

	plan planner.Plan
}

// Parse returns the plan for one statement. The text must have been through [Normalize].
func Parse(sql string) *Plan {
	p := planner.Parse(sql)
	return &Plan{SQL: p.SQL, Label: p.Label, Refusal: Refusal(p.WhyUncached), plan: *p}
}

// Substitute returns the statement with each Source replaced by the query that standIn gives for
// it. If that could change its rows, the statement is returned as it is.
func (p *Plan) Substitute(standIn func(Source) string) string {
	return p.plan.Substitute(func(source planner.Source) string { return standIn(Source(source)) })
}

// Listing turns a statement that asks about one table by name into one that asks the same about every table.
// The listing's rows end in one column for each name that the statement compares. If the statement counts rows or
// asks whether there are any, they have no other columns. The listing's parameter i+1 is the statement's
// parameter params[i].
func (p *Plan) Listing() (sql string, params []int, err error) { return p.plan.Listing() }
