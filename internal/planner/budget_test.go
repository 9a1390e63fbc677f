package planner

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"github.com/catproxy/catproxy/internal/reason"
)

// allocatedBy returns the plan of sql, and how many bytes were allocated to make it.
func allocatedBy(sql string) (*Plan, uint64) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	p := Parse(sql)
	runtime.ReadMemStats(&after)
	return p, after.TotalAlloc - before.TotalAlloc
}

const maxAllocated = 100 << 20

func TestStarsThatDoubleAtEachLevelPassThrough(t *testing.T) {
	sql := "with c0 as (select relname, nosuch from pg_class)"
	for i := range 60 {
		sql += fmt.Sprintf(", c%d as (select * from c%d a, c%[2]d b)", i+1, i)
	}
	p, allocated := allocatedBy(sql + " select 1 from c60")
	if p.WhyUncached != reason.TooComplex || p.Reach.ReadOnly || !p.Reach.Scans || allocated > maxAllocated {
		t.Errorf("got %q and %+v for %d bytes", p.WhyUncached, p.Reach, allocated)
	}
}

// layers are ways to build a query on the one that %[1]s names.
var layers = []string{
	"select * from %[1]s a, %[1]s b",
	"select *, *, * from %[1]s",
	"select a.*, b.* from %[1]s a join %[1]s b using (relname) order by relname, relname",
	"select * from (select *, * from %[1]s) s left join pg_namespace n on n.oid = 1",
	"select * from %[1]s union all select * from %[1]s",
	"select distinct *, nosuch, (select * from %[1]s) from %[1]s, lateral (select * from %[1]s) l",
	"select *, (select c.oid from pg_class c, pg_class d where c.oid = d.oid and d.relname in ('a', 'b')) from %[1]s",
	"select * from %[1]s where exists (select * from %[1]s a, %[1]s b, information_schema.columns)",
}

func TestPlanningKeepsToItsBudget(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	outcomes := map[bool]int{}
	for range 60 {
		ctes := []string{"c0 as (select relname from pg_class)"}
		for i := range 1 + random.IntN(45) {
			on := fmt.Sprint("c", max(0, i-random.IntN(2)))
			ctes = append(ctes, fmt.Sprintf("c%d as (%s)", i+1, fmt.Sprintf(layers[random.IntN(len(layers))], on)))
		}
		sql := fmt.Sprintf("with %s select * from c%d", strings.Join(ctes, ", "), len(ctes)-1)
		p, allocated := allocatedBy(sql)
		if allocated > maxAllocated || p.WhyUncached == reason.Unparsed {
			t.Fatalf("got %q for %d bytes: %s", p.WhyUncached, allocated, sql)
		}
		outcomes[p.WhyUncached == reason.TooComplex]++
	}
	if len(outcomes) < 2 {
		t.Errorf("the statements were all on one side of the budget: %v", outcomes)
	}
}
