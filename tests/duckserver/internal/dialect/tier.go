package dialect

import (
	"cmp"
	"slices"

	lru "github.com/hashicorp/golang-lru/v2"
	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/catproxy/catproxy/tests/duckserver/internal/sqltext"
)

// plainReads spares the parser most of its work, since all tests send the same statements of catproxy's.
var plainReads, _ = lru.New[string, bool](4096) // Only a size below 1 is an error.

// IsPlainRead reports whether sql may run on a small worker: it is PostgreSQL's
// syntax, and only queries that write nothing, SHOW, or EXPLAIN of those.
func IsPlainRead(sql string) bool {
	plain, known := plainReads.Get(sql)
	if !known {
		plain = !slices.ContainsFunc(sqltext.Split(sql), needsStandardWorker)
		plainReads.Add(sql, plain)
	}
	return plain
}

func needsStandardWorker(statement string) bool {
	t, accepted := parse(statement)
	if !accepted {
		return true
	}
	if t == nil { // A statement that is too long to parse is judged by its verb.
		return !sqltext.Scan(statement).Main().At(0).Is("SELECT", "VALUES")
	}
	root := cmp.Or(t.root().GetExplainStmt().GetQuery(), t.root())
	reads := root.GetSelectStmt() != nil || root.GetVariableShowStmt() != nil
	walk(root, func(m any) {
		switch m.(type) {
		case *pg.IntoClause, *pg.InsertStmt, *pg.UpdateStmt, *pg.DeleteStmt, *pg.MergeStmt:
			reads = false
		}
	})
	return !reads
}
