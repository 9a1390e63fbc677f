// Package gate lets one connection of a lake at a time ask for its second connection to the
// metadata database.
//
// A connection that has pinned the lake holds one such connection, and a read of the metadata
// tables takes another. If all holders of a pool's connections wait for a second one, none gets it.
// So only the connection in the gate waits for the pool. The others wait for the gate, and give up
// when it stops moving. They then finish without the metadata tables, which frees the pool.
//
// Invariants:
//
//   - Connections enter in the order in which they have come.
//   - However long the queue is, nobody gives up while it moves.
//   - A lake takes memory only while a connection is in its gate.
package gate

import (
	"slices"
	"sync"
	"time"
)

// longestStay is how long a connection can keep a gate shut. By default PgBouncer fails a statement
// that has waited as long, so a connection that stays longer is held up by something else.
const longestStay = 2 * time.Minute

// Gates has a gate for each lake. It is safe for concurrent use.
type Gates struct {
	now func() time.Time

	mu sync.Mutex
	// queues has the visits to each lake's gate. The first of them is in the gate.
	queues map[string][]*visit
}

// A visit is one connection's place in a queue.
type visit struct {
	// admitted is closed when the connection enters the gate, and entered is the time of that.
	admitted chan struct{}
	entered  time.Time
}

// New returns Gates that are all open.
func New(now func() time.Time) *Gates {
	return &Gates{now: now, queues: map[string][]*visit{}}
}

// A Wait waits for done. It reports whether that came before the timeout, and before any cancel.
type Wait func(done <-chan struct{}, timeout time.Duration) bool

// Enter waits for the caller's turn in a lake's gate. It gives up once any one connection has been
// in the gate for as long as patience. If it reports true, the caller has to call leave.
func (g *Gates) Enter(lake string, patience time.Duration, wait Wait) (leave func(), ok bool) {
	own := g.join(lake)
	leave = func() { g.remove(lake, own) }
	var waitedFor *visit
	for {
		inside, stayed := g.inside(lake)
		if inside == own {
			return leave, true
		}
		if inside == waitedFor || stayed >= patience {
			leave()
			return nil, false
		}
		wait(own.admitted, patience-stayed)
		waitedFor = inside
	}
}

// Busy reports whether a connection is in a lake's gate.
func (g *Gates) Busy(lake string) bool {
	inside, _ := g.inside(lake)
	return inside != nil
}

// inside returns the visit that is in a lake's gate, if any, and how long it has been there.
func (g *Gates) inside(lake string) (*visit, time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	queue := g.queues[lake]
	if len(queue) == 0 {
		return nil, 0
	}
	return queue[0], g.now().Sub(queue[0].entered)
}

// join adds a visit to the end of a lake's queue.
func (g *Gates) join(lake string) *visit {
	inside, stayed := g.inside(lake)
	if stayed >= longestStay {
		g.remove(lake, inside)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	v := &visit{admitted: make(chan struct{})}
	g.queues[lake] = append(g.queues[lake], v)
	if len(g.queues[lake]) == 1 {
		g.admit(v)
	}
	return v
}

// remove takes a visit out of a lake's queue, if it is still there.
func (g *Gates) remove(lake string, v *visit) {
	g.mu.Lock()
	defer g.mu.Unlock()
	place := slices.Index(g.queues[lake], v)
	if place < 0 {
		return
	}
	queue := slices.Delete(g.queues[lake], place, place+1)
	if len(queue) == 0 {
		delete(g.queues, lake)
		return
	}
	g.queues[lake] = queue
	if place == 0 {
		g.admit(queue[0])
	}
}

// admit lets a visit into the gate. The caller holds g.mu.
func (g *Gates) admit(v *visit) {
	v.entered = g.now()
	close(v.admitted)
}
