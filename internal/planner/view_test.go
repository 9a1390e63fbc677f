package planner

import "testing"

func TestReadsFiles(t *testing.T) {
	for _, c := range []struct {
		query string
		want  bool
	}{
		{
			`SELECT * FROM t AS a , {DUCKLAKE_CATALOG}.main.t AS b ` +
				`INNER JOIN (SELECT 1) AS c ON (f(a.i, 'x.csv')) , "range"(3)`,
			false,
		},
		{`SELECT a, odd(b), 'x' FROM app.t WHERE (a IS DISTINCT FROM 'x') ORDER BY a, g(b)`, false},
		{`SELECT a FROM "__ducklake_metadata_ducklake".querylog.query_log_entries`, false},
		{`WITH w AS (SELECT 1, f(2)) SELECT * FROM (w JOIN (VALUES (1, 'a'), (2, 'b')) AS v ON true)`, false},
		{`SELECT * FROM read_csv('/data/a.csv')`, true},
		{`SELECT * FROM "/data/a.csv"`, true},
		{`SELECT * FROM 's3://bucket/a'`, true},
		{`FROM a.parquet`, true},
		{`SELECT * FROM t JOIN u ON t.i = u.i , LATERAL mine(t.i)`, true},
		{`SELECT (SELECT max(i) FROM (glob('*') CROSS JOIN t)) FROM t`, true},
		{`SELECT * FROM ext.zz.e2`, true},
		{`SELECT newest_id() FROM t`, true},
	} {
		got := ReadsFiles(c.query, []string{"newest_id"})
		if got != c.want {
			t.Errorf("%s: got %t", c.query, got)
		}
	}
}
