package bench

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/catproxy/catproxy/tests/testdata"
)

// An attempt is one statement on one connection, after an INSERT.
type attempt struct {
	conn  *pgconn.PgConn
	shape testdata.Shape
	// afterOwnDDL puts it in a transaction that has created a table.
	afterOwnDDL bool
	// verify sends it again with catproxy:bypass, in the same transaction if there is one.
	verify bool
}

// An outcome is what came of an attempt.
type outcome struct {
	answer
	took    float64 // in milliseconds
	scanned bool
	differs bool // from the answer with catproxy:bypass
}

// An answer is a result or an error, in a form that can be compared.
type answer struct {
	columns  []pgconn.FieldDescription
	rows     []string // sorted
	tag      string
	sqlState string
}

func (a answer) equal(b answer) bool {
	return slices.Equal(a.columns, b.columns) && slices.Equal(a.rows, b.rows) && a.tag == b.tag && a.sqlState == b.sqlState
}

// try times the statement together with its BEGIN, if it has one, since catproxy
// may do part of its work there.
func (s *shapeRun) try(ctx context.Context, a attempt) (o outcome, err error) {
	ctx, cancel := context.WithTimeout(ctx, runTimeout)
	defer cancel()
	if err := errors.Join(s.lake.keepAlive(ctx), s.lake.insert(ctx)); err != nil {
		return o, err
	}
	inTransaction := a.shape.InTx || a.afterOwnDDL
	o.scanned, err = s.scans.during(ctx, func() (err error) {
		began := time.Now()
		if inTransaction {
			if err := execute(ctx, a.conn, "BEGIN"); err != nil {
				return err
			}
		}
		if a.afterOwnDDL {
			paused := time.Now()
			if err := execute(ctx, a.conn, "CREATE TABLE app.uncommitted (n bigint)"); err != nil {
				return err
			}
			began = began.Add(time.Since(paused))
		}
		results, err := send(ctx, a.conn, a.shape.SQL, a.shape.Params)
		o.took = milliseconds(time.Since(began))
		o.answer, err = answerOf(results, err)
		return err
	})
	// After an error, a transaction may give the second try another one.
	if err == nil && a.verify && (o.sqlState == "" || !inTransaction) {
		var want answer
		want, err = answerOf(send(ctx, a.conn, "/* catproxy:bypass */ "+a.shape.SQL, a.shape.Params))
		o.differs = !o.equal(want)
	}
	if inTransaction {
		err = errors.Join(err, execute(ctx, a.conn, "ROLLBACK"))
	}
	if err != nil {
		return o, fmt.Errorf("%s: %w", a.shape.ID, err)
	}
	return o, nil
}

// send uses the simple protocol for a statement without parameters.
func send(ctx context.Context, conn *pgconn.PgConn, sql string, params []string) ([]*pgconn.Result, error) {
	if len(params) == 0 {
		return conn.Exec(ctx, sql).ReadAll()
	}
	values := make([][]byte, len(params))
	for i, param := range params {
		values[i] = []byte(param)
	}
	result := conn.ExecParams(ctx, sql, values, nil, nil, nil).Read()
	return []*pgconn.Result{result}, result.Err
}

// answerOf takes an error from the upstream as an answer like any other.
func answerOf(results []*pgconn.Result, err error) (a answer, _ error) {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return answer{sqlState: e.Code}, nil
	}
	for _, result := range results {
		a.columns, a.tag = append(a.columns, result.FieldDescriptions...), result.CommandTag.String()
		for _, row := range result.Rows {
			var text []byte
			for _, value := range row {
				text = fmt.Appendf(text, "%t%q", value == nil, value)
			}
			a.rows = append(a.rows, string(text))
		}
	}
	slices.Sort(a.rows)
	return a, err
}
