package planner

import (
	"cmp"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/sqltext"
)

// sessionVerbs begin the statements that duckgres treats alike by themselves and among others.
var sessionVerbs = wordSet(`set reset show begin start commit rollback declare fetch move close deallocate`)

// planSeveral returns the plan of a text that has several statements.
func planSeveral(budget *budget, sql string, words sqltext.Words) *Plan {
	all := words.Statements()
	p := &Plan{WhyUncached: reason.NotCatalog, Reach: Reach{ReadOnly: true, Steady: true}, Culprits: Culprits{Uncached: "the other statements in its message"}}
	var parts []*Plan
	separable, hasSession := true, false
	for i, words := range all {
		text := words.Text(sql)
		one, _ := planOne(budget, text, sqltext.Split(text))
		one.SQL = text
		parts = append(parts, one)
		budget.spend(len(p.Reach.Hideable) + len(p.Reach.Calls) + len(p.Reach.Others) + len(p.Reach.Unique) + p.Reach.paramCount())
		p.Reach = p.Reach.and(one.Reach)
		c, its := &p.Culprits, one.Culprits
		c.Write, c.Failure, c.Inexact = cmp.Or(c.Write, its.Write), cmp.Or(c.Failure, its.Failure), cmp.Or(c.Inexact, its.Inexact)
		// Among others, duckgres can hide the error of a read and go on with the next statement.
		isSession := words[0].Kind == sqltext.Bare && sessionVerbs[words[0].Name]
		isRead := one.Reach.ReadOnly && (!one.FailsOnRows || i == len(all)-1)
		separable, hasSession = separable && (isSession || isRead) && !words[0].Is("copy"), hasSession || isSession
	}
	// duckgres answers for these by itself, also if they are only a part of a text.
	isIntercepted := slices.ContainsFunc(words, func(w sqltext.Word) bool {
		return w.Name == "pg_stat_activity" || w.Name == "pg_cursors"
	})
	if isIntercepted {
		return p
	}
	if p.Reach.Scans && p.Reach.ReadOnly && !p.Reach.Moves {
		p.Parts = parts
	}
	if separable && hasSession && p.Reach.Scans {
		_, err := pg.Parse(sql) // If it cannot, duckgres gives the whole text to DuckDB.
		p.Separable = err == nil
	}
	return p
}
