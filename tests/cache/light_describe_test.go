package cache

import (
	"testing"

	"github.com/jackc/pgproto3/v2"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

// duckgres describes a statement that has a LIMIT, or a union of three, by running it.
func TestDescribeNeedsNoScan(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewDuck(t))
	s := r.Connect()
	describe := way{"described", func(sql string, _ []string) []harness.Message {
		return []harness.Message{&pgproto3.Parse{Query: sql}, &pgproto3.Describe{ObjectType: 'S'}, &pgproto3.Sync{}}
	}}
	for _, opening := range []string{"SELECT 1", "BEGIN", "CREATE TABLE @.t (i int)"} {
		r.Flush()
		r.Run(s, opening)
		for _, sql := range []string{
			"select oid, relname from pg_class limit 5", "select relname, random() from pg_class limit 5",
			"select relname, random() from pg_class union select 'a', 0 union select 'b', 1",
		} {
			got := watchScan(r, s, describe, sql)
			if wantAsBypassed(r, sql, got.replies, watchScan(r, s, describe, bypass+sql).replies); got.scanned {
				t.Errorf("describing %s after %s scanned", sql, opening)
			}
		}
	}
}
