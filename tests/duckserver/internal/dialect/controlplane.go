package dialect

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/catproxy/catproxy/tests/duckserver/internal/sqltext"
)

// Stage is a point at which a control plane can hear of an error from its worker.
type Stage struct {
	call    string // the control plane's name for its request
	wrapper string // precedes DuckDB's message
}

// The stages of a query, and the only one of any other statement and of COPY FROM.
var (
	AtPrepare = Stage{"flight execute", "flight execute: rpc error: code = InvalidArgument desc = failed to prepare query: "}
	InResult  = Stage{"flight doget", "rpc error: code = Unknown desc = "}
	AtUpdate  = Stage{"flight execute update", "flight execute update: rpc error: code = InvalidArgument desc = failed to execute update: "}
	AtCopy    = Stage{"flight doput recv", "flight doput recv: rpc error: code = InvalidArgument desc = failed to execute update: "}
)

// Wrap returns one of DuckDB's errors as a control plane reports it. Only an
// update keeps its SQLSTATE.
func (s Stage) Wrap(err error) error {
	if errors.Is(err, context.Canceled) {
		return Errorf("57014", "%s: rpc error: code = Canceled desc = context canceled", s.call)
	}
	code := AsError(err).Code
	switch {
	case s == InResult:
		code = "42000"
	case s == AtPrepare && code != "40001":
		code = "XX000"
	}
	return &Error{Code: code, Message: s.wrapper + err.Error()}
}

// Busy returns the error of a worker that has not finished the session's last statement.
func (s Stage) Busy() error {
	return Errorf("XX000", "%s: rpc error: code = FailedPrecondition desc = session already has an active operation", s.call)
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
