package catalog

import (
	"sync"
	"sync/atomic"

	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/sizedlru"
)

const (
	planCacheBytes = 16 << 20
	// planOverhead is what a cached plan costs beyond its own size.
	planOverhead = 256
)

// plans keeps the plans of recent statements, so that each is parsed only once. It is safe for concurrent use.
type plans struct {
	parses atomic.Uint64

	mu sync.Mutex
	// bySQL has functions, so that a statement is parsed outside the lock, and yet only by one connection.
	bySQL *sizedlru.Map[string, func() *planner.Plan]
}

func newPlans() *plans {
	return &plans{bySQL: sizedlru.New[string, func() *planner.Plan](planCacheBytes)}
}

// of returns the plan of a normalized statement.
func (p *plans) of(sql string) *planner.Plan {
	parse, isNew := p.entry(sql)
	plan := parse()
	if isNew {
		// Only now is the plan's size known.
		p.mu.Lock()
		defer p.mu.Unlock()
		p.bySQL.Put(sql, parse, planOverhead+plan.Size())
	}
	return plan
}

// entry returns the function that gives a statement's plan. It adds one if there is none.
func (p *plans) entry(sql string) (parse func() *planner.Plan, isNew bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if parse, found := p.bySQL.Get(sql); found {
		return parse, false
	}
	parse = sync.OnceValue(func() *planner.Plan {
		p.parses.Add(1)
		return planner.Parse(sql)
	})
	p.bySQL.Put(sql, parse, planOverhead+len(sql))
	return parse, true
}
