package cache

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgproto3/v2"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

func TestAnswerTooLargeToCacheStreamsUnchanged(t *testing.T) {
	rig.Parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := rig.New(t, up, "--cache-size", "1MiB")
		r.CreateTables(walkTables)
		s := r.Connect()
		compare(r, s, comparison{want: passed, sql: "select table_name, column_name, '" + strings.Repeat("x", 40<<10) +
			"' as padding from information_schema.columns where table_schema = '@' order by 1, 2"}, simple, extended, inTransaction(inBinary))
		r.WantMetric(`catproxy_passed_total{reason="too_large"}`, 6)
	})
}

func TestDistinctKeysStayWithinTheCacheSize(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewPostgres(t), "--cache-size", "1MiB")
	s := r.Connect()
	const keys = 600
	for i := range keys {
		s.Run("select count(*) from pg_namespace where nspname::text = $1", fmt.Sprint(i, strings.Repeat("x", 4<<10)))
	}
	r.WantMetric(`catproxy_reads_total{outcome="miss"}`, keys)
	if size := r.Metric("catproxy_cache_bytes"); size < 1<<19 || size > 1<<20 {
		t.Errorf("the cache holds %v bytes, want nearly 1 MiB", size)
	}
}

func TestCacheSizeZeroStoresNothing(t *testing.T) {
	rig.Parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := rig.New(t, up, "--cache-size", "0")
		compare(r, r.Connect(), comparison{sql: rig.ColumnsSQL, params: []string{"@", "orders"}, want: passed}, everyWay...)
		r.WantMetric("catproxy_cache_entries", 0)
	})
}

func TestPartOfASuspendedPortalIsNotCachedAsTheWhole(t *testing.T) {
	rig.Parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := rig.New(t, up)
		s := r.Connect()
		sql := rig.ColumnsSQL + " order by 1"
		inParts := []harness.Message{
			&pgproto3.Parse{Query: sql}, &pgproto3.Bind{Parameters: harness.Values(r.Schema, "orders")},
			&pgproto3.Describe{ObjectType: 'P'}, &pgproto3.Execute{MaxRows: 1}, &pgproto3.Execute{}, &pgproto3.Sync{},
		}
		for range 2 {
			r.Equal(sql, s.Do(inParts...), r.Direct.Do(inParts...))
			r.Same(s, sql, "@", "orders")
		}
	})
}
