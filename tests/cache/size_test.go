package cache

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgproto3/v2"

	"github.com/catproxy/catproxy/tests/harness"
)

func TestAnswerTooLargeToCacheStreamsUnchanged(t *testing.T) {
	parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := newRig(t, up, "--cache-size", "1MiB")
		r.createTables(walkTables)
		s := r.connect()
		r.compare(s, comparison{want: passed, sql: "select table_name, column_name, '" + strings.Repeat("x", 40<<10) +
			"' as padding from information_schema.columns where table_schema = '@' order by 1, 2"}, simple, extended, inTransaction(inBinary))
		r.wantMetric(`passed_total{reason="too_large"}`, 6)
	})
}

func TestDistinctKeysStayWithinTheCacheSize(t *testing.T) {
	parallel(t)
	r := newRig(t, harness.NewPostgres(t), "--cache-size", "1MiB")
	s := r.connect()
	const keys = 600
	for i := range keys {
		s.Run("select count(*) from pg_namespace where nspname::text = $1", fmt.Sprint(i, strings.Repeat("x", 4<<10)))
	}
	r.wantMetric(`reads_total{outcome="miss"}`, keys)
	if size := r.metric("cache_bytes"); size < 1<<19 || size > 1<<20 {
		t.Errorf("the cache holds %v bytes, want nearly 1 MiB", size)
	}
}

func TestCacheSizeZeroStoresNothing(t *testing.T) {
	parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := newRig(t, up, "--cache-size", "0")
		r.compare(r.connect(), comparison{sql: columnsSQL, params: []string{"@", "orders"}, want: passed}, everyWay...)
		r.wantMetric("cache_entries", 0)
	})
}

func TestPartOfASuspendedPortalIsNotCachedAsTheWhole(t *testing.T) {
	parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := newRig(t, up)
		s := r.connect()
		sql := columnsSQL + " order by 1"
		inParts := []harness.Message{
			&pgproto3.Parse{Query: sql}, &pgproto3.Bind{Parameters: harness.Values(r.schema, "orders")},
			&pgproto3.Describe{ObjectType: 'P'}, &pgproto3.Execute{MaxRows: 1}, &pgproto3.Execute{}, &pgproto3.Sync{},
		}
		for range 2 {
			r.equal(sql, s.Do(inParts...), r.direct.Do(inParts...))
			r.same(s, sql, "@", "orders")
		}
	})
}
