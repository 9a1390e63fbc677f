package planner

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
)

func TestSizeIsNoLessThanWhatAPlanKeepsAlive(t *testing.T) {
	liveHeap := func() int {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return int(m.HeapAlloc)
	}
	const fromTables = " from pg_tables where tablename = 'a'"
	for name, rest := range map[string]string{
		"a short one":    fromTables,
		"a long key":     fromTables + " and schemaname = '" + strings.Repeat("x", 40_000) + "'",
		"many keys":      fromTables + strings.Repeat(" and tablename='b'", 150),
		"many relations": " from pg_tables" + strings.Repeat(",pg_class", 500),
	} {
		plans := make([]*Plan, 40)
		claimed := 0
		Parse("select 1" + rest) // The first call sets the parser up, which must not be counted.
		before := liveHeap()
		for i := range plans {
			plans[i] = Parse(fmt.Sprint("select ", i, rest))
			claimed += plans[i].Size()
		}
		grown := liveHeap() - before
		if grown > claimed || plans[0].WhyUncached != "" {
			t.Errorf("%s: %d bytes are kept alive and %d claimed; WhyUncached is %q",
				name, grown, claimed, plans[0].WhyUncached)
		}
	}
}
