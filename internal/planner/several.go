package planner

import (
	"cmp"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/sqltext"
)

// sessionVerbs begin the statements about settings, transactions and cursors. duckgres treats those alike whether
// they come alone or among other statements.
var sessionVerbs = wordSet(`set reset show begin start commit rollback declare fetch move close deallocate`)

// planSeveral returns the plan of a text that has several statements. Such a text is never cached as a whole,
// but its plan says whether it can be taken apart.
func planSeveral(budget *budget, sql string, words sqltext.Words) *Plan {
	p := &Plan{
		WhyUncached: reason.NotCatalog,
		Culprits:    Culprits{Uncached: "the other statements in its message"},
		Reach:       Reach{ReadOnly: true, Steady: true},
	}
	statements := words.Statements()
	var parts []*Plan
	for _, statement := range statements {
		text := statement.Text(sql)
		part, _ := planOne(budget, text, sqltext.Split(text))
		part.SQL = text
		parts = append(parts, part)

		budget.spend(p.Reach.nameCount() + p.Reach.paramCount()) // followedBy copies all those lists.
		p.Reach = p.Reach.followedBy(part.Reach)
		p.Culprits.Write = cmp.Or(p.Culprits.Write, part.Culprits.Write)
		p.Culprits.Failure = cmp.Or(p.Culprits.Failure, part.Culprits.Failure)
		p.Culprits.Inexact = cmp.Or(p.Culprits.Inexact, part.Culprits.Inexact)
	}

	if !p.Reach.Scans || isIntercepted(words) {
		return p
	}
	if p.Reach.ReadOnly && !p.Reach.Moves {
		p.Parts = parts
	}
	p.Separable = isSeparable(sql, statements, parts)
	return p
}

// isIntercepted reports whether a text names a relation for which duckgres answers by itself. It does that even
// if the name is in only one of the text's statements, so taking the text apart would change the answer.
func isIntercepted(words sqltext.Words) bool {
	return slices.ContainsFunc(words, func(w sqltext.Word) bool {
		return w.Name == "pg_stat_activity" || w.Name == "pg_cursors"
	})
}

// isSeparable reports whether a text mixes reads with statements such as SET or BEGIN, and duckgres would do the
// same if each came by itself. parts has the plan of each statement.
func isSeparable(sql string, statements []sqltext.Words, parts []*Plan) bool {
	hasSessionVerb := false
	for i, part := range parts {
		verb := statements[i][0]
		if verb.Kind == sqltext.Bare && sessionVerbs[verb.Name] {
			hasSessionVerb = true
			continue
		}
		if !part.Reach.ReadOnly || verb.Is("copy") {
			return false
		}
		// Among other statements, duckgres can hide the error of a read and go on with the next statement.
		isLast := i == len(parts)-1
		if part.FailsOnRows && !isLast {
			return false
		}
	}
	if !hasSessionVerb {
		return false
	}
	// duckgres does not split a text that PostgreSQL's parser rejects. It gives the whole of it to DuckDB.
	_, err := pg.Parse(sql)
	return err == nil
}
