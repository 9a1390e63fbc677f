// Package planner works out what one statement reads of the catalog, and how else it could be asked.
// It does no I/O, and it is the only importer of pg_query_go.
//
// One walk over PostgreSQL's parse tree (walk*.go) resolves the names and yields facts (facts.go).
// Pure functions then decide from those:
//
//	sources.go   whether a probe can stand in for the relations
//	question.go  whether it asks about one table, and the listing that asks about all
//	template.go  which of its values name a table, and the batch that varies them (batch.go)
//	exact.go     the allow-list of what a batch answers exactly
//	order.go     what decides the order of its rows
//	subject.go   which tables its answer depends on
//	reach.go     what it needs of DuckDB's list of tables
//	outline.go   where another list can be put into its text
//	unparsed.go  the same for DuckDB's own syntax, by its words alone
//	several.go   whether a text's statements can be sent one by one
//	onerow.go    whether its scalar subqueries can fail
//
// Invariants:
//
//   - The walk is an allow-list. A node that it has no case for is a refusal, but is still looked into.
//   - A fact is never taken back, and a [Plan] is never changed.
//   - In doubt a plan promises less: it may refuse a statement that it could have accepted.
//   - Work and memory are bounded for any text (budget.go, and screen in plan.go).
package planner
