package planner

import (
	"cmp"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/catproxy/catproxy/internal/reason"
)

// Culprits name the parts of a text that keep catproxy from making it faster, in words for an operator, such as
// "the column reltuples". They hold no constants from the text. Each is empty if there is no such part, or if
// that part has no name.
type Culprits struct {
	// Uncached is the part that has given the plan its WhyUncached.
	Uncached string
	// Write is the part because of which the text is not ReadOnly.
	Write string
	// Failure is the part because of which the text is not Steady.
	Failure string
	// Inexact is a column that the text reads, and that a faster list of tables may not be able to fill.
	Inexact string
}

func (c Culprits) size() int { return len(c.Uncached) + len(c.Write) + len(c.Failure) + len(c.Inexact) }

// Culprit names the part of the statement that has caused a reason. It is empty if no single part has, or if the
// plan is nil.
func (p *Plan) Culprit(why reason.Reason) string {
	switch {
	case p == nil || why == "":
		return ""
	case why == p.WhyUncached:
		return p.Culprits.Uncached
	case why == reason.MayWrite && p.Culprits.Write == "" && len(p.Reach.UserRelations) > 0:
		// The text itself only reads, so the caller must have doubted a user's relation, which may be a view.
		return "the relation " + p.Reach.UserRelations[0]
	case why == reason.MayWrite:
		return p.Culprits.Write
	case why == reason.MayFail:
		return p.Culprits.Failure
	case why == reason.InexactColumn:
		return p.Culprits.Inexact
	}
	return ""
}

// noteCulprit is called when an expression or a relation has been visited, with the findings from before that.
// If a finding has changed meanwhile, that part becomes its culprit, under the name that describe gives. The first
// culprit is kept, so in lower(now()) it is now().
func (v visitor) noteCulprit(before findings, describe func() string) {
	c := &v.culprits
	if c.Uncached == "" && v.whyUncached != before.whyUncached {
		c.Uncached = describe()
	}
	if c.Write == "" && v.mayWrite != before.mayWrite {
		c.Write = describe()
	}
	if c.Failure == "" && v.unsteady != before.unsteady {
		c.Failure = describe()
	}
}

// operatorKeywords turns the parser's names for LIKE and its variants back into what a client writes.
var operatorKeywords = strings.NewReplacer("!~~*", "NOT ILIKE", "!~~", "NOT LIKE", "~~*", "ILIKE", "~~", "LIKE")

// describeExpr returns words for an expression, such as "the function now". It is empty if there are none.
func describeExpr(n *pg.Node) string {
	switch {
	case calledName(n) != "":
		return "the function " + calledName(n)
	case n.GetColumnRef() != nil:
		return "the column " + lastName(n.GetColumnRef().Fields)
	case n.GetTypeCast() != nil:
		return "the cast to " + castType(n)
	case n.GetAExpr() != nil:
		return "the operator " + operatorKeywords.Replace(lastName(n.GetAExpr().Name))
	case n.GetSubLink() != nil:
		return "a subquery"
	}
	return ""
}

// culpritsOf returns the culprits that the visit has found, completed by those that need the whole statement.
// query is nil if the statement is not a SELECT, and verb is its first word.
func culpritsOf(f *facts, query *pg.SelectStmt, verb string) Culprits {
	c := f.culprits
	write := describeWrite(query, verb)
	if write != "" {
		c.Uncached = write
		c.Write = write
	}

	var dataColumn string
	for _, o := range f.occurrences {
		for _, column := range cacheableRelations[o.relation] {
			if column.kind == kindData {
				dataColumn = clearerColumn(dataColumn, describeColumn(f, o, column.name))
			}
		}
		view := tableViews[o.name]
		for _, name := range slices.Concat(view.details, view.rowCount, view.comment) {
			c.Inexact = clearerColumn(c.Inexact, describeColumn(f, o, name))
		}
		if !o.belongsToUser() && !isCatalogName(o.schema, o.name) {
			c.Write = cmp.Or(c.Write, "the relation "+o.name)
		}
	}

	// The visit notices a column such as reltuples where its value is used, so it has named an operator or
	// a call. The column tells an operator more. A view of statistics has been named rightly already.
	if f.whyUncached == reason.DataColumn && !isStatisticsView(c.Uncached) {
		c.Uncached = dataColumn
	}
	return c
}

// describeWrite returns words for what makes a whole statement more than a read. It is empty for a plain SELECT.
func describeWrite(query *pg.SelectStmt, verb string) string {
	switch {
	case query == nil:
		return "the " + strings.ToUpper(verb) + " statement"
	case query.IntoClause != nil:
		return "the INTO clause"
	case len(query.LockingClause) > 0:
		return "the locking clause"
	}
	return ""
}

// viaStar begins the words for a column that a statement reads only through a star.
const viaStar = "the *, which includes "

// describeColumn returns words for a column of an occurrence. It is empty if the statement does not read the column.
func describeColumn(f *facts, o occurrence, name string) string {
	switch {
	case f.columnNames[name]:
		return "the column " + name
	case o.readsAll:
		return viaStar + name
	}
	return ""
}

// clearerColumn chooses between the words for two columns, either of which may be empty. It prefers a column
// that the statement names to one that comes with a star, and otherwise the earlier one.
func clearerColumn(earlier, later string) string {
	laterIsNamed := later != "" && !strings.HasPrefix(later, viaStar)
	if earlier == "" || (strings.HasPrefix(earlier, viaStar) && laterIsNamed) {
		return later
	}
	return earlier
}
