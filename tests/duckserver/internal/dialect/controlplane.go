package dialect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/catproxy/catproxy/tests/duckserver/internal/sqltext"
)

// Stage is a point at which a control plane can hear of an error from its
// worker. Its value is what then precedes DuckDB's message.
type Stage string

// The stages of a query, and the only one of any other statement.
const (
	AtPrepare Stage = "flight execute: rpc error: code = InvalidArgument desc = failed to prepare query: "
	InResult  Stage = "rpc error: code = Unknown desc = "
	AtUpdate  Stage = "flight execute update: rpc error: code = InvalidArgument desc = failed to execute update: "
)

// Wrap returns one of DuckDB's errors as a control plane reports it. Only an
// update keeps its SQLSTATE.
func (s Stage) Wrap(err error) error {
	if errors.Is(err, context.Canceled) {
		return err
	}
	code := AsError(err).Code
	switch {
	case s == InResult:
		code = "42000"
	case s == AtPrepare && code != "40001":
		code = "XX000"
	}
	return &Error{Code: code, Message: string(s) + err.Error()}
}

// Inline returns steps with args in place of their parameters. A parameter
// without an argument stays.
func Inline(steps []string, args []any) []string {
	if len(args) == 0 {
		return steps
	}
	inlined := make([]string, len(steps))
	for i, step := range steps {
		tokens := sqltext.Scan(step)
		inlined[i] = sqltext.Replace(step, tokens, func(i int) string {
			if tokens[i].Kind != sqltext.Param {
				return ""
			}
			n, err := strconv.Atoi(tokens[i].Text[1:])
			if err != nil || n < 1 || n > len(args) {
				return ""
			}
			return literal(args[n-1])
		})
	}
	return inlined
}

func literal(arg any) string {
	switch arg := arg.(type) {
	case nil:
		return "NULL"
	case string:
		return sqltext.QuoteString(arg)
	case []byte:
		return fmt.Sprintf(`'\x%x'::BLOB`, arg)
	case time.Time:
		return sqltext.QuoteString(arg.UTC().Format("2006-01-02 15:04:05.999999"))
	}
	return fmt.Sprint(arg)
}

// IsPlainRead reports whether sql may run on an exploratory worker: it is
// PostgreSQL's syntax, and only queries that write nothing, SHOW, or EXPLAIN of those.
func IsPlainRead(sql string) bool {
	for _, statement := range sqltext.Split(sql) {
		t, _ := parse(statement)
		if t == nil {
			return false
		}
		root := cmp.Or(t.root().GetExplainStmt().GetQuery(), t.root())
		reads := root.GetSelectStmt() != nil || root.GetVariableShowStmt() != nil
		walk(root, func(m any) {
			switch m.(type) {
			case *pg.IntoClause, *pg.InsertStmt, *pg.UpdateStmt, *pg.DeleteStmt, *pg.MergeStmt:
				reads = false
			}
		})
		if !reads {
			return false
		}
	}
	return true
}
