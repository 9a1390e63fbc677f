package planner

import (
	"cmp"
	"iter"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/catproxy/catproxy/internal/reason"
)

// facts are what the visit of the parse tree has found in one statement.
type facts struct {
	findings
	// culprits names the first expression or relation that has made the statement uncached, unsteady or
	// a possible write.
	culprits Culprits

	// queries has every SELECT. Each comes before its subqueries.
	queries []*pg.SelectStmt
	// aggregated has the queries that call an aggregate or a window function.
	aggregated map[*pg.SelectStmt]bool
	// scalars are the subqueries that are used as a single value, and so fail if they have several rows.
	scalars []scalarQuery

	// occurrences has the relations in all FROM clauses. Other facts refer to them by their index here.
	occurrences []occurrence
	// conditions has the terms of all WHERE and ON clauses.
	conditions []condition

	// expressions has every expression. Each is directly followed by those inside it.
	expressions []*pg.Node
	// spans says which part of the list of expressions holds an expression and those inside it.
	spans map[*pg.Node]span

	// columns says, for each column reference that was resolved to a relation, which column it means.
	columns map[*pg.ColumnRef]columnOf
	// columnNames has every name that the statement may use for a column, whether it was resolved or not.
	columnNames map[string]bool

	// lookups are the casts and calls for which the server may read the list of tables.
	lookups []lookup
	// searchedNames has the expressions that name an object for the server to find, such as the 'orders' in
	// to_regclass('orders').
	searchedNames []*pg.Node
	// candidates are the constants and parameters that may say which table the statement is about.
	candidates []keyCandidate

	// assumed is what has to be true for the statement to be steady.
	assumed assumptions
}

// findings are the facts that are true of the whole statement as soon as they are true of any part of it.
// The visit sets them, and never clears one.
type findings struct {
	// whyUncached is the first reason that was found not to cache the statement.
	whyUncached reason.Reason
	// unsupported is set by syntax that the visit has no case for.
	unsupported bool
	// unresolved is set by a relation or a column that is not on the allow-list, and by anything but a read.
	unresolved bool
	// mayWrite is set by anything that is not known to be free of side effects.
	mayWrite bool

	// showsUser is set by CURRENT_USER and its kin.
	showsUser bool
	// usesOIDs is set if the value of an OID matters. Testing two OID columns for equality does not count.
	usesOIDs bool
	// findsObjects is set if the server has to find an object by its name or OID, as in obj_description(oid).
	findsObjects bool
	// findsAnyObject is set if the server may have to find an object that the statement does not name.
	// The answer can then depend on any table.
	findsAnyObject bool

	// canFail is set if some row or parameter may make the statement fail.
	canFail bool
	// failsOnRows is set if the contents of some row may make the statement fail.
	failsOnRows bool
	// unsteady is set if the server's query plan may decide whether the statement fails.
	unsteady bool
	// converts is set if the statement converts a value to another type than text, by a cast or implicitly.
	converts bool

	// withQueryHidesCatalog is set if a WITH query has a name like a catalog relation's, such as pg_class.
	withQueryHidesCatalog bool
	// namesColumnAfterRead is set if a select list has an item without an alias that reads a relation, as in
	// "SELECT to_regclass('a')". DuckDB names such a column after its SQL, so rewriting it changes the name.
	namesColumnAfterRead bool
	// differsAsSubquery is set if the statement's columns may get other names or types in a subquery.
	differsAsSubquery bool
}

// assumptions are the conditions on which a statement is steady. The planner cannot check them, since it
// knows neither the arguments nor the catalog. They are passed on in the plan's [Reach].
type assumptions struct {
	// numberParams are the parameters that have to be integers.
	numberParams []int
	// regexpParams are the parameters that have to be valid regular expressions.
	regexpParams []int
	// uniqueNames are the names that no two relations may share.
	uniqueNames []string
	// uniqueParams are the parameters that have to hold a name which no two relations share.
	uniqueParams []int
}

// noteUncached records a reason not to cache the statement. Only the first reason is reported.
func (f *findings) noteUncached(why reason.Reason) {
	if f.whyUncached == "" {
		f.whyUncached = why
	}
	if why == reason.Unsupported {
		f.unsupported = true
	}
	if why == reason.NotCatalog || why == reason.UnknownColumn {
		f.unresolved = true
	}
}

// lostTrack reports whether the visit may have missed what some name in the statement refers to.
func (f *findings) lostTrack() bool { return f.unsupported || f.unresolved }

// An occurrence is one appearance in a FROM clause of a relation, or of a function such as duckdb_tables().
type occurrence struct {
	// schema and name are as the statement has them, but in lower case. The schema may be empty.
	schema, name string
	// alias is the name by which the query refers to the relation. Without an AS, that is its own name.
	alias    string
	hasAlias bool
	// relation is the name under which relations.txt lists it, or empty if it is not listed.
	relation string

	// node is the relation's name in the tree. It is nil for a function.
	node *pg.RangeVar
	// query is the SELECT in whose FROM clause the relation stands.
	query *pg.SelectStmt
	// location is the offset of the name in the text.
	location int32

	// untranslated is set if duckgres may leave the name to DuckDB, and not put its own view there.
	untranslated bool
	// inOverlookedClause is set if the name stands where duckgres does not look for names, as in ORDER BY.
	inOverlookedClause bool

	// reads has the names of the columns that the statement reads.
	reads []string
	// readsAll is set if the statement may read any of the columns without naming it, as a star does.
	readsAll bool
}

func (o occurrence) isFunction() bool { return o.node == nil }

// isDuckDBOnly reports whether PostgreSQL would not find the relation. It has none of DuckDB's functions,
// and it does not fold a quoted name such as "PG_TABLES" to lower case.
func (o occurrence) isDuckDBOnly() bool {
	return o.isFunction() || o.node.Schemaname != o.schema || o.node.Relname != o.name
}

// belongsToUser reports whether the relation can only be a user's table or view, in the lake or elsewhere
// in the search path.
func (o occurrence) belongsToUser() bool {
	if o.isFunction() || o.node.Catalogname != "" {
		return false
	}
	return !isCatalogName(o.schema, o.name) && !isCatalogName("", o.name)
}

// A columnOf is a column of one occurrence of a relation.
type columnOf struct {
	// occurrence is an index into the facts' occurrences.
	occurrence int
	name       string
}

// A span is a part of a list. It begins at the index first, and stops before the index end.
type span struct{ first, end int }

func (s span) has(i int) bool { return s.first <= i && i < s.end }

// A condition is one of the terms that AND joins in a WHERE or ON clause.
type condition struct {
	node *pg.Node
	// query is the SELECT that has the clause.
	query *pg.SelectStmt
	// discards has the occurrences whose rows the condition can discard. For the ON clause of a LEFT JOIN,
	// those are only the ones on the right.
	discards span
	// inWhere is set for a term of WHERE, and not for one of ON.
	inWhere bool
}

// A scalarQuery is a subquery that is used as a single value.
type scalarQuery struct {
	node *pg.Node
	at   site
}

// A lookup is an expression for which the server may search the list of tables: a cast to regclass, or
// a call such as to_regclass('orders').
type lookup struct {
	node *pg.Node
	// untranslated is set if the expression stands in a clause that duckgres overlooks.
	untranslated bool
}

// inside returns an expression, followed by all the expressions inside it.
func (f *facts) inside(n *pg.Node) []*pg.Node {
	s := f.spans[n]
	return f.expressions[s.first:s.end]
}

// ownExpressions returns an expression and those inside it, but leaves out what is inside its subqueries.
func (f *facts) ownExpressions(expression *pg.Node) []*pg.Node {
	var own []*pg.Node
	whole := f.spans[expression]
	for i := whole.first; i < whole.end; {
		n := f.expressions[i]
		own = append(own, n)
		if n.GetSubLink() != nil {
			i = f.spans[n].end
		} else {
			i++
		}
	}
	return own
}

// selectedExpressions returns the expressions in a query's select list, without what is inside subqueries.
func (f *facts) selectedExpressions(query *pg.SelectStmt) []*pg.Node {
	var own []*pg.Node
	for _, target := range query.TargetList {
		own = append(own, f.ownExpressions(target.GetResTarget().Val)...)
	}
	return own
}

// params returns every reference to a parameter. A parameter that is used twice has two references.
func (f *facts) params() iter.Seq[*pg.ParamRef] {
	return func(yield func(*pg.ParamRef) bool) {
		for _, n := range f.expressions {
			param := n.GetParamRef()
			if param == nil {
				continue
			}
			if !yield(param) {
				return
			}
		}
	}
}

// highestParam returns the highest number of a parameter in the statement, or 0 if it has none.
func (f *facts) highestParam() int {
	highest := 0
	for param := range f.params() {
		highest = max(highest, int(param.Number))
	}
	return highest
}

// relationOf returns the name in relations.txt of the relation that has a column.
func (f *facts) relationOf(c columnOf) string { return f.occurrences[c.occurrence].relation }

// readsCatalog reports whether the statement has a relation, or a call such as to_regclass('orders').
// "SELECT 1" has neither, and is not worth caching.
func (f *facts) readsCatalog() bool {
	findsOID := func(n *pg.Node) bool { return cacheableFunctions[calledName(n)].result == kindOID }
	return len(f.occurrences) > 0 || slices.ContainsFunc(f.expressions, findsOID)
}

// readsUntranslated reports whether duckgres may leave the name of some relation to DuckDB.
func (f *facts) readsUntranslated() bool {
	return slices.ContainsFunc(f.occurrences, func(o occurrence) bool { return o.untranslated })
}

// choosesColumnsByPattern reports whether the statement calls DuckDB's COLUMNS(), which can pick any column.
func (f *facts) choosesColumnsByPattern() bool {
	return slices.ContainsFunc(f.expressions, func(n *pg.Node) bool { return calledName(n) == "columns" })
}

// namesAny reports whether the statement may name one of the given columns.
func (f *facts) namesAny(columns []string) bool {
	return slices.ContainsFunc(columns, func(name string) bool { return f.columnNames[name] })
}

// sortedSet returns the values in order and without duplicates.
func sortedSet[T cmp.Ordered](values []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(values)))
}
