package harness

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

const (
	fillSchemas = 20
	fillColumns = 22
	fillBatch   = 200 // tables a transaction
)

// FillName returns the schema and name of the ith table that Fill makes.
func FillName(i int) (schema, table string) {
	return fmt.Sprintf("fill_%02d", i%fillSchemas), fmt.Sprintf("table_%05d", i)
}

// Fill makes sure that n empty tables of 22 columns (c0 bigint, c1 text and so
// on) exist, spread over 20 schemas. progress, if not nil, hears how many do.
func Fill(ctx context.Context, e Endpoint, n int, progress func(done int)) error {
	conn, err := e.Connect(ctx)
	if err != nil {
		return err
	}
	types := []string{"bigint", "text", "timestamp", "double precision", "boolean"}
	columns := make([]string, fillColumns)
	for i := range columns {
		columns[i] = fmt.Sprintf("c%d %s", i, types[i%len(types)])
	}
	for done := 0; done < n && err == nil; {
		batch := []string{"BEGIN"}
		for end := min(done+fillBatch, n); done < end; done++ {
			schema, table := FillName(done)
			if done < fillSchemas {
				batch = append(batch, "CREATE SCHEMA IF NOT EXISTS "+schema)
			}
			batch = append(batch, fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s.%s (%s)", schema, table, strings.Join(columns, ", ")))
		}
		if err = conn.PgConn().Exec(ctx, strings.Join(append(batch, "COMMIT"), ";\n")).Close(); err == nil && progress != nil {
			progress(done)
		}
	}
	return errors.Join(err, conn.Close(ctx))
}
