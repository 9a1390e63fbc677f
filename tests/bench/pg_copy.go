package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/catproxy/catproxy/tests/harness"
)

const (
	copyRowBytes = 250
	megabyte     = 1_000_000
)

type copier func(context.Context, *pgconn.PgConn) (pgconn.CommandTag, error)

func copyInAndOut(ctx context.Context, r *rig) (err error) {
	routes, err := r.relays(ctx)
	if err != nil {
		return err
	}
	database, size := routes[0], r.size(50, 5)
	if err := database.Exec(ctx, "CREATE UNLOGGED TABLE copied (line text)"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, database.Exec(ctx, "DROP TABLE copied")) }()

	block := strings.Repeat(strings.Repeat("x", copyRowBytes-1)+"\n", megabyte/copyRowBytes)
	in := func(ctx context.Context, conn *pgconn.PgConn) (pgconn.CommandTag, error) {
		blocks := make([]io.Reader, size)
		for i := range blocks {
			blocks[i] = strings.NewReader(block)
		}
		// FREEZE spares the first COPY out the cost of setting hint bits.
		return conn.CopyFrom(ctx, io.MultiReader(blocks...), "TRUNCATE copied; COPY copied FROM STDIN (FREEZE)")
	}
	out := func(ctx context.Context, conn *pgconn.PgConn) (pgconn.CommandTag, error) {
		return conn.CopyTo(ctx, io.Discard, "COPY copied TO STDOUT")
	}
	empty := func(ctx context.Context) error { return database.Exec(ctx, "TRUNCATE copied") }

	compare := func(direction string, run func(harness.Endpoint) runner) error {
		return r.compare(ctx, &comparison{
			title:      fmt.Sprintf("COPY %s, %s MB", direction, count(size)),
			method:     fmt.Sprintf("Rows of %d bytes and an unlogged table.", copyRowBytes),
			unit:       megabytes,
			contenders: overEach(routes, run),
			targets:    []target{atLeast(1, catproxy, pgBouncer)},
			turns:      r.size(3, 1),
		})
	}
	if err := compare("in", func(e harness.Endpoint) runner { return copyRate(e, size, in).after(empty) }); err != nil {
		return err
	}
	return compare("out", func(e harness.Endpoint) runner { return copyRate(e, size, out) })
}

// copyRate measures a COPY of size megabytes.
func copyRate(e harness.Endpoint, size int, transfer copier) runner {
	return func(ctx context.Context) (sample, error) {
		conn, err := e.Connect(ctx)
		if err != nil {
			return sample{}, err
		}
		began := time.Now()
		tag, err := transfer(ctx, conn.PgConn())
		s := sample{value: float64(size) / time.Since(began).Seconds()}
		if want := int64(size) * megabyte / copyRowBytes; err == nil && tag.RowsAffected() != want {
			err = fmt.Errorf("copied %d rows of %d", tag.RowsAffected(), want)
		}
		return s, errors.Join(err, conn.Close(ctx))
	}
}
