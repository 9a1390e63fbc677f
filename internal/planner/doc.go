// Package planner works out what one statement reads of the catalog, whether its answer may be cached, and
// how the same answer could be had more cheaply. It does no I/O, and it is the only package of the product
// that uses PostgreSQL's parser (pg_query_go).
//
// # From a text to a plan
//
// [Parse] (parse.go) takes three steps, and returns a [Plan] (plan.go).
//
//  1. It checks that the text is safe to parse (budget.go), and parses it. A message of several statements
//     (several.go), SHOW and DESCRIBE (utility.go) and DuckDB's own syntax (unparsed.go) branch off here.
//  2. It visits the parse tree once (visit*.go). That resolves the names and collects facts (facts.go).
//     What may be cached is listed in relations.txt and functions.go.
//  3. It decides the rest from those facts.
//
// Each of these files makes one of the decisions:
//
//	reach.go      what the statement needs of duckdb_tables(), DuckDB's slow list of tables
//	outline.go    where in its text a faster list can be put
//	sources.go    whether subqueries that know only the lake's names can replace its relations
//	subject.go    which tables its answer depends on
//	onerow.go     whether a scalar subquery can fail for having several rows
//	order.go      which columns its rows are sorted by
//	listable.go   whether one listing can answer it for every table (listing.go writes that listing)
//	batchable.go  whether one batch can answer it for many tables (batch.go writes that batch)
//	culprits.go   which part of it to name to an operator
//
// To cache one more relation, follow the steps at the top of relations.txt.
//
// # Words
//
//   - duckgres "translates" a statement before DuckDB runs it. Above all, it replaces names such as pg_class
//     by views of its own. It overlooks some clauses, where a name stays "untranslated" and means DuckDB's view.
//   - An "occurrence" is one appearance of a relation in a FROM clause. A self-join has two.
//   - A "lookup" is an expression for which the server searches the list of tables, such as 'orders'::regclass.
//   - A "key" is a constant or parameter that says which table a statement is about.
//   - A statement is "steady" if the server's choice of a query plan cannot decide whether it fails.
//
// # Invariants
//
//   - The visit is an allow-list. An expression or FROM item for which it has no case makes the statement
//     uncached. The visit still looks inside it, so that no relation or call is missed.
//   - No function of this package changes a Plan once Parse has returned it. [Plan.Listing] and [Plan.Batch]
//     parse the text again, and change only that new tree.
//   - In doubt a plan promises less. It may call a statement uncached that could have been cached.
//   - No text reaches the parser without passing the bounds in budget.go, and Parse's work has a bound too.
package planner
