package planner

import (
	"cmp"
	"iter"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/catproxy/catproxy/internal/reason"
)

// facts are what the walk has found in one statement.
type facts struct {
	findings
	culprits Culprits
	// instances has the relations that it reads, and conditions the terms that discard their rows.
	instances  []instance
	conditions []condition
	// nodes has its expressions, each before those inside it. spans says where those of a node lie.
	nodes []*pg.Node
	spans map[*pg.Node]span
	// columns has the references that were resolved to an instance. names has all that any
	// reference may call a column, resolved or not.
	columns map[*pg.ColumnRef]columnOf
	names   map[string]bool
	// queries has every SELECT, each before those inside it.
	queries []*pg.SelectStmt
	// aggregated has the queries with an aggregate or a window function.
	aggregated map[*pg.SelectStmt]bool
	// scalars are the subqueries that fail if they have several rows.
	scalars []scalarQuery
	// lookedUp has the expressions that name a relation for the server to find.
	lookedUp []*pg.Node
	// lookups are the casts and calls that may read the list of tables.
	lookups []lookup
	// variables are the values that may say which table it is about.
	variables []variable
	// These three are as in a [Reach].
	numbers, regexps, regclasses []int
	unique                       []string
}

// findings are the facts that hold of the whole statement once they hold of any part.
type findings struct {
	// refusal is the first one.
	whyUncached reason.Reason
	// unsupported is set by syntax that the walk has no case for, and unresolved by a relation
	// or column that it does not know.
	unsupported, unresolved bool
	// mayWrite is set by anything that is not known to leave nothing behind.
	mayWrite bool

	// usesOIDs is set if the value of an OID matters, and not only what it equals.
	usesOIDs bool
	// findsObjects is set if the server has to find some object by its name or OID, and
	// findsAnything if that may be one which the statement does not name.
	findsObjects, findsAnything bool

	// fallible is set if some row or parameter may make it fail, and unsteady if that may depend
	// on the server's plan. converts is set if it is a conversion that may fail.
	fallible, unsteady, converts bool
	// failsOnRows is set if it is some row that may.
	failsOnRows bool
	// namesWithQueryLikeCatalog is set if a WITH query may take the place of a catalog relation.
	namesWithQueryLikeCatalog bool
	// namesColumnAfterRead is set if a subquery has a column without an alias that reads a relation.
	// DuckDB names such a column after its SQL.
	namesColumnAfterRead bool
	// unusualOutput is set if its description cannot be learnt through a subquery.
	unusualOutput bool
}

func (f *findings) refuse(why reason.Reason) {
	f.whyUncached = cmp.Or(f.whyUncached, why)
	f.unsupported = f.unsupported || why == reason.Unsupported
	f.unresolved = f.unresolved || why == reason.NotCatalog || why == reason.UnknownColumn
}

// An instance is one mention of a relation, or of one of DuckDB's listing functions, in a FROM clause.
type instance struct {
	// schema, name and alias are as the statement has them, in lower case.
	schema, name, alias string
	// relation is its name in the allow-list, or empty if it is not there.
	relation string
	// node is nil for a function.
	node *pg.RangeVar
	stmt *pg.SelectStmt
	// location is the offset of its name in the text.
	location int32
	hasAlias bool
	// unmapped is set if duckgres may leave the name to DuckDB, and not put its own view there.
	// inOverlookedClause is set if that is because of where the name stands.
	unmapped, inOverlookedClause bool
	// reads has the columns that the statement reads. whole is set if it may read any of them
	// without naming it.
	reads []string
	whole bool
}

// A columnOf is a column of the instance with that index.
type columnOf struct {
	instance int
	name     string
}

// A span is the part of a list from first to before end.
type span struct{ first, end int }

func (s span) has(i int) bool { return s.first <= i && i < s.end }

// A condition is one of the terms that AND joins in a WHERE or ON clause.
type condition struct {
	node *pg.Node
	stmt *pg.SelectStmt
	// discards has the instances whose rows it can discard.
	discards span
	inWhere  bool
}

type scalarQuery struct {
	node *pg.Node
	at   site
}

// inside returns an expression, and all that are inside it.
func (f *facts) inside(n *pg.Node) []*pg.Node { return f.nodes[f.spans[n].first:f.spans[n].end] }

// params returns the references to parameters.
func (f *facts) params() iter.Seq[*pg.ParamRef] {
	return func(yield func(*pg.ParamRef) bool) {
		for _, n := range f.nodes {
			if param := n.GetParamRef(); param != nil && !yield(param) {
				return
			}
		}
	}
}

// readsUnmapped reports whether any instance is.
func (f *facts) readsUnmapped() bool {
	return slices.ContainsFunc(f.instances, func(in instance) bool { return in.unmapped })
}

func sortedSet[T cmp.Ordered](all []T) []T { return slices.Compact(slices.Sorted(slices.Values(all))) }
