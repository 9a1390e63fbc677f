package proxy

import (
	"sync"

	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/rewrite"
	"github.com/catproxy/catproxy/snapshotcache"
)

// A request is a message that the upstream has yet to answer.
type request struct {
	kind byte
	// def is what the message defines, describes or runs.
	def definition
	// defines is the table in which a Parse, Bind or Close changes name. name is
	// the caller's buffer, valid until push has returned.
	defines *table
	name    []byte

	own       bool       // catproxy sent it for itself
	hidden    bool       // only an error goes to the client
	recording *recording // takes the replies in the client's place
	refusal   []byte     // replaces the error that the message is sure to get

	slot      *slot
	ddl       bool // it may change the catalog
	changing  bool // it may commit a change, and the cache has been told
	failed    bool
	noticed   bool
	completed bool // one of its statements has run to its end
}

// endsBatch reports whether the reply ends in ReadyForQuery.
func (r *request) endsBatch() bool {
	return r.kind == wire.Sync || r.kind == wire.Query || r.kind == wire.FunctionCall
}

func (r *request) runs() bool {
	return r.kind == wire.Execute || r.kind == wire.Query || r.kind == wire.FunctionCall
}

// A pipeline is the queue of expected replies, and the state that they leave. It
// is all that a session's two goroutines share, and it does no I/O.
type pipeline struct {
	traits *dialect.Traits
	cache  *snapshotcache.Cache
	// progress gets a token when a request ends while the request goroutine waits.
	progress chan struct{}

	mu      sync.Mutex
	queue   queue
	waiting bool
	// While the queue is empty, the request goroutine may use the fields below
	// without the mutex.
	state               dialect.Session
	statements, portals *table
	status              byte   // of the last ReadyForQuery
	batch               uint64 // counts the client's batches
	skipping            bool   // after an error, until the client's next Sync
	copying             bool   // the upstream is reading COPY data
	suspended           bool   // duckgres may have a portal that has not run to its end

	ddls, copies, prepares int  // requests in the queue with those effects
	uncommitted            bool // possible DDL has been sent, and its transaction has not ended

	transactions uint64 // moves with all transaction control
	portalsEnded uint64 // moves when the upstream drops open portals
}

func newPipeline(traits *dialect.Traits, state dialect.Session, cache *snapshotcache.Cache, status byte) *pipeline {
	return &pipeline{
		traits: traits, state: state, cache: cache, status: status,
		statements: newTable(), portals: newTable(), progress: make(chan struct{}, 1),
	}
}

// maxPortals bounds the named portals that are followed. PostgreSQL drops them
// at the end of a transaction without a message for each.
const maxPortals = 1024

// push queues a request, and reports false if the upstream would skip it.
func (p *pipeline) push(r *request) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.skipping && !p.endsSkip(r.kind) {
		return false
	}
	p.skipping = false

	effect := r.def.effect
	r.ddl = (r.runs() || p.mayRunEarly(r)) && effect.Has(p.traits.Changes)
	p.uncommitted = p.uncommitted || r.ddl
	r.changing = p.uncommitted && (r.runs() || p.mayRunEarly(r) || r.kind == wire.Sync && p.traits.AtomicBatches)
	if r.changing {
		p.cache.BeginChange()
	}
	p.count(r, 1)

	if r.defines != nil {
		if r.defines == p.portals && len(p.portals.named) >= maxPortals {
			p.portals.forgetNamed()
		}
		r.slot, r.name = r.defines.findOrAdd(r.name), nil
		r.slot.sent, r.slot.batch = r.def, p.batch
		r.slot.pending++
	}
	if r.endsBatch() {
		p.batch++
	}
	p.queue.push(r)
	return true
}

func (p *pipeline) endsSkip(kind byte) bool {
	return kind == wire.Sync || kind == wire.Query && !p.traits.AtomicBatches
}

// mayRunEarly reports whether duckgres may run statements in order to check or
// describe them.
func (p *pipeline) mayRunEarly(r *request) bool {
	return p.traits.DescribeRuns && (r.kind == wire.Parse || r.kind == wire.Describe) &&
		r.def.effect.Has(rewrite.Several|rewrite.DDL)
}

func (p *pipeline) count(r *request, delta int) {
	if r.ddl {
		p.ddls += delta
	}
	if r.runs() && r.def.effect.Has(rewrite.Copies) {
		p.copies += delta
	}
	if r.runs() && r.def.effect.Has(rewrite.Prepares) {
		p.prepares += delta
	}
}

// lookup returns what a name will stand for when the upstream reaches the next
// request. sure is false if that depends on replies that have not come.
func (p *pipeline) lookup(t *table, name []byte) (def definition, sure bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch s := t.find(name); {
	case s == nil:
		return undefined, true
	case s.pending == 0:
		return s.held, p.prepares == 0
	default:
		// Within one batch, a failure of the definition skips its use as well.
		return s.sent, p.prepares == 0 && s.batch == p.batch
	}
}

// hasRoomFor reports whether a statement of that name is within the limit.
func (p *pipeline) hasRoomFor(name []byte, limit int) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.statements.named) >= limit {
		p.statements.forgetDisowned()
	}
	return len(p.statements.named) < limit || p.statements.find(name) != nil
}

// skips reports whether a message of the given type is sure to be skipped.
func (p *pipeline) skips(kind byte) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.skipping && !p.endsSkip(kind)
}

// check evaluates ready. If the caller has to wait, progress will get a token.
func (p *pipeline) check(ready func(*pipeline) bool) (done, copying bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	done = ready(p)
	p.waiting = !done && !p.copying
	return done, p.copying
}

// endCopy notes that the client has ended its COPY data.
func (p *pipeline) endCopy() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.copying = false
}

func (p *pipeline) idle() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.queue.len() == 0 && p.state.Transaction() == dialect.None
}

// abandon ends the changes whose replies will never be read.
func (p *pipeline) abandon() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.queue.len() > 0 {
		p.drop()
	}
}
