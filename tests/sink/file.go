package sink

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"
)

// FileRows is how many rows WriteFile writes.
const FileRows = 1000

// WriteFile has the upstream write a Parquet file on its own machine, with the
// columns id, name and created, and a text column for each of extra. The path
// must end in .parquet.
func WriteFile(ctx context.Context, conn *pgconn.PgConn, path string, extra ...string) error {
	columns := "i AS id, 'event ' || i AS name, timestamp '2025-01-01' AS created"
	for _, name := range extra {
		columns += ", 'value ' || i AS " + quoteName(name)
	}
	_, err := Query(ctx, conn, fmt.Sprintf("COPY (SELECT %s FROM generate_series(1, %d) AS g(i)) TO %s",
		columns, FileRows, quoteText(path)))
	return err
}
