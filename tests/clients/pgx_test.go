//go:build clients

package clients

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/catproxy/catproxy/tests/harness"
)

func TestPgx(t *testing.T) {
	for _, mode := range []string{"cache_statement", "cache_describe", "describe_exec", "exec", "simple_protocol"} {
		t.Run(mode, func(t *testing.T) {
			eachUpstream(t, func(t *testing.T, u *harness.Upstream) {
				output, counted := compare(t, u, func(t testing.TB, on target) string { return runPgx(t, on, mode) })
				requireStory(t, output)
				// Three stages repeat two reads, alone and then in a batch. In the simple
				// protocol a batch is one message, which passes through.
				hits := 12
				if mode == "simple_protocol" {
					hits = 6
				}
				requireHits(t, counted, hits)
			})
		})
	}
}

var pgxReads = []string{
	"SELECT EXISTS (SELECT 1 FROM information_schema.tables WHERE table_schema = $1 AND table_name = $2) AS found",
	`SELECT table_name, column_name, ordinal_position, data_type FROM information_schema.columns
	 WHERE table_schema = $1 AND table_name = $2 ORDER BY ordinal_position`,
}

// A pgxJob is a service on pgx. Any error ends the test.
type pgxJob struct {
	t      testing.TB
	ctx    context.Context
	conn   *pgx.Conn
	schema string
	out    strings.Builder
}

func runPgx(t testing.TB, on target, mode string) string {
	ctx, cancel := context.WithTimeout(t.Context(), on.limit)
	defer cancel()
	j := &pgxJob{t: t, ctx: ctx, schema: on.schema}
	var err error
	j.conn, err = pgx.Connect(ctx, on.DSN()+"&default_query_exec_mode="+mode)
	j.check(err)
	defer func() { j.check(j.conn.Close(ctx)) }()

	table := on.schema + ".orders"
	j.exec("CREATE SCHEMA " + on.schema)
	j.exec("CREATE TABLE " + table + " (id integer NOT NULL, customer text, total numeric(10, 2))")
	j.inspect("created")
	j.load(table)
	j.exec("ALTER TABLE " + table + " ADD COLUMN discount integer")
	j.inspect("altered")
	j.exec("DROP TABLE " + table)
	j.inspect("dropped")
	j.exec("DROP SCHEMA " + on.schema)
	return j.out.String()
}

func (j *pgxJob) load(table string) {
	fmt.Fprintln(&j.out, "== loaded")
	j.exec("BEGIN")
	for _, order := range [][]any{{"1", "Ada", "10.50"}, {"2", `Zoë, "Z"`, "20.25"}, {"3", nil, "30.00"}} {
		j.exec("INSERT INTO "+table+" VALUES ($1, $2, $3)", order...)
	}
	j.exec("COMMIT")
	j.print(j.conn.Query(j.ctx, "SELECT id, customer FROM "+table+" ORDER BY id"))
	j.print(j.conn.Query(j.ctx, "SELECT 'sum ' || sum(total) AS sum FROM "+table))
}

func (j *pgxJob) inspect(stage string) {
	fmt.Fprintln(&j.out, "==", stage)
	var batch pgx.Batch
	for _, sql := range pgxReads {
		j.print(j.conn.Query(j.ctx, sql, j.schema, "orders"))
		j.print(j.conn.Query(j.ctx, sql, j.schema, "orders"))
		batch.Queue(sql, j.schema, "orders")
		batch.Queue(sql, j.schema, "orders")
	}
	results := j.conn.SendBatch(j.ctx, &batch)
	for range batch.Len() {
		j.print(results.Query())
	}
	j.check(results.Close())
}

func (j *pgxJob) exec(sql string, args ...any) {
	j.t.Helper()
	tag, err := j.conn.Exec(j.ctx, sql, args...)
	j.check(err)
	fmt.Fprintln(&j.out, tag)
}

func (j *pgxJob) print(rows pgx.Rows, err error) {
	j.t.Helper()
	j.check(err)
	for _, field := range rows.FieldDescriptions() {
		fmt.Fprintln(&j.out, "field", field.DataTypeOID, field.Format)
	}
	values, err := pgx.CollectRows(rows, pgx.RowToMap)
	j.check(err)
	fmt.Fprintln(&j.out, rows.CommandTag(), values)
}

func (j *pgxJob) check(err error) {
	j.t.Helper()
	if err != nil {
		j.t.Fatalf("%v, after:\n%s", err, &j.out)
	}
}
