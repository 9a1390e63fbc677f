package lake

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"

	"github.com/duckdb/duckdb-go/v2"
)

// conn is a DuckDB connection. It bypasses database/sql, which would allow
// only one open result at a time.
type conn struct{ *duckdb.Conn }

func connect(ctx context.Context, connector *duckdb.Connector) (conn, error) {
	c, err := connector.Connect(ctx)
	if err != nil {
		return conn{}, fmt.Errorf("connect to DuckDB: %w", err)
	}
	return conn{c.(*duckdb.Conn)}, nil
}

func (c conn) exec(ctx context.Context, sql string) error {
	_, err := c.ExecContext(ctx, sql, nil)
	return err
}

// interruptOnly hides a context's error. When the driver sees one, it may walk
// away from a statement that DuckDB's threads have begun, and the connection's
// next statement then waits for those. Without one it always interrupts them.
type interruptOnly struct{ context.Context }

func (interruptOnly) Err() error { return nil }

// run executes one statement, keeping its rows if they are wanted.
func (c conn) run(ctx context.Context, sql string, args []any, wantRows bool) (*Result, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	ctx = interruptOnly{ctx}
	named := make([]driver.NamedValue, len(args))
	for i, arg := range args {
		named[i] = driver.NamedValue{Ordinal: i + 1, Value: arg}
	}
	if !wantRows {
		outcome, err := c.ExecContext(ctx, sql, named)
		if err != nil {
			return nil, err
		}
		n, err := outcome.RowsAffected()
		return &Result{Changed: n}, err
	}
	rows, err := c.QueryContext(ctx, sql, named)
	if err != nil {
		return nil, err
	}
	r := &Result{rows: rows}
	types := rows.(driver.RowsColumnTypeDatabaseTypeName)
	for i, name := range rows.Columns() {
		r.Columns = append(r.Columns, Column{Name: name, Type: types.ColumnTypeDatabaseTypeName(i)})
	}
	return r, nil
}

// each calls visit for every row of a query.
func (c conn) each(ctx context.Context, sql string, visit func(row []driver.Value)) error {
	r, err := c.run(ctx, sql, nil, true)
	if err != nil {
		return err
	}
	defer r.Close()
	for {
		row, err := r.Next()
		if row == nil {
			return err
		}
		visit(row)
	}
}

// Column is a result column with DuckDB's name for its type.
type Column struct {
	Name, Type string
	AsText     bool // The client is to get it as a VARCHAR.
}

// Result is the complete outcome of a statement. It stays readable while
// others run, and must be closed.
type Result struct {
	Columns []Column
	Changed int64 // rows written, if no rows were asked for

	rows  driver.Rows
	ahead [][]driver.Value // read from rows already
	err   error            // follows the last row
}

// Fail drops the remaining rows, so that Next returns err.
func (r *Result) Fail(err error) {
	r.Close()
	r.ahead, r.err = nil, err
}

// Next returns the next row, or nil after the last.
func (r *Result) Next() ([]driver.Value, error) {
	if !r.Exceeds(0) {
		return nil, r.err
	}
	row := r.ahead[0]
	r.ahead = r.ahead[1:]
	return row, nil
}

// Exceeds reports whether more than n rows remain.
func (r *Result) Exceeds(n int) bool {
	for r.rows != nil && len(r.ahead) <= n {
		row := make([]driver.Value, len(r.Columns))
		switch err := r.rows.Next(row); {
		case err == nil:
			r.ahead = append(r.ahead, row)
		case errors.Is(err, io.EOF):
			r.Close()
		default:
			r.Close()
			r.err = err
		}
	}
	return len(r.ahead) > n
}

// Close frees the rows. It accepts a nil Result and may be called again.
func (r *Result) Close() {
	if r != nil && r.rows != nil {
		_ = r.rows.Close() // only frees memory
		r.rows = nil
	}
}
