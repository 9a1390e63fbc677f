package planner

import (
	"cmp"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/catproxy/catproxy/internal/reason"
)

// Culprits name the parts of a text that stand in catproxy's way, in words such as "the column
// reltuples". They hold no literals. Each is empty if there is no such part, or no name for it.
type Culprits struct {
	// WhyUncached is the cause of the plan's, Write that of its not being ReadOnly, and Failure that
	// of its not being Steady. Inexact is a column that the light source may not know.
	Uncached, Write, Failure, Inexact string
}

func (c Culprits) size() int { return len(c.Uncached) + len(c.Write) + len(c.Failure) + len(c.Inexact) }

// blame lays on a part of the statement what has been found since the walk came to it, unless a
// part inside it has taken that.
func (w walker) blame(before findings, part func() string) {
	c := &w.culprits
	if c.Uncached == "" && before.whyUncached != w.whyUncached {
		c.Uncached = part()
	}
	if c.Write == "" && before.mayWrite != w.mayWrite {
		c.Write = part()
	}
	if c.Failure == "" && before.unsteady != w.unsteady {
		c.Failure = part()
	}
}

var spellOperator = strings.NewReplacer("!~~*", "NOT ILIKE", "!~~", "NOT LIKE", "~~*", "ILIKE", "~~", "LIKE").Replace

func nameOfExpr(n *pg.Node) string {
	switch {
	case calledName(n) != "":
		return "the function " + calledName(n)
	case n.GetColumnRef() != nil:
		return "the column " + lastName(n.GetColumnRef().Fields)
	case n.GetTypeCast() != nil:
		return "the cast to " + lastName(n.GetTypeCast().TypeName.Names)
	case n.GetAExpr() != nil:
		return "the operator " + spellOperator(lastName(n.GetAExpr().Name))
	case n.GetSubLink() != nil:
		return "a subquery"
	}
	return ""
}

// culpritsOf completes those that the walk has found. verb is the statement's first word.
func culpritsOf(f *facts, stmt *pg.Node, verb string) Culprits {
	c, query := f.culprits, stmt.GetSelectStmt()
	switch {
	case query == nil:
		c.Uncached = "the " + strings.ToUpper(verb) + " statement"
		c.Write = c.Uncached
	case query.IntoClause != nil:
		c.Uncached, c.Write = "the INTO clause", "the INTO clause"
	case len(query.LockingClause) > 0:
		c.Uncached, c.Write = "the locking clause", "the locking clause"
	}
	var data string
	for _, in := range f.instances {
		view := tableViews[in.name]
		for _, column := range relations[in.relation] {
			if column.kind == kindData {
				data = firstNamed(data, columnIn(f, in, column.name))
			}
		}
		for name := range strings.FieldsSeq(strings.Join([]string{view.text, view.rowCount, view.comment}, " ")) {
			c.Inexact = firstNamed(c.Inexact, columnIn(f, in, name))
		}
		if !in.isUsers() && !isCatalogName(in.schema, in.name) {
			c.Write = cmp.Or(c.Write, "the relation "+in.name)
		}
	}
	if f.whyUncached == reason.DataColumn && !strings.HasSuffix(c.Uncached, "_user_tables") {
		c.Uncached = data
	}
	return c
}

const byStar = "the *, which includes "

// columnIn names a column as the statement reads it, or returns nothing if it does not.
func columnIn(f *facts, in instance, name string) string {
	switch {
	case f.names[name]:
		return "the column " + name
	case in.whole:
		return byStar + name
	}
	return ""
}

// firstNamed prefers a column that the statement names to one that comes with a star.
func firstNamed(a, b string) string {
	if a == "" || strings.HasPrefix(a, byStar) && b != "" && !strings.HasPrefix(b, byStar) {
		return b
	}
	return a
}

// Culprit names the part of the statement that is the cause of a reason, if one part is. p may be nil.
func (p *Plan) Culprit(why reason.Reason) string {
	switch {
	case p == nil || why == "":
		return ""
	case why == p.WhyUncached:
		return p.Culprits.Uncached
	case why == reason.MayWrite && p.Culprits.Write == "" && len(p.Reach.Others) > 0:
		return "the relation " + p.Reach.Others[0]
	case why == reason.MayWrite:
		return p.Culprits.Write
	case why == reason.MayFail:
		return p.Culprits.Failure
	case why == reason.InexactColumn:
		return p.Culprits.Inexact
	}
	return ""
}
