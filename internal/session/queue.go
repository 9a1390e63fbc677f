package session

import (
	"github.com/catproxy/catproxy/internal/footprint"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/rewrite"
)

// An origin says who sent a request and who answers it.
type origin uint8

const (
	relayed  origin = iota // the client's, answered by the upstream
	local                  // the client's, answered here
	onBehalf               // sent in the client's name, which hears of it only if it fails
	own                    // part of a statement of catproxy's own
)

// A request is a message that has yet to be answered.
type request struct {
	kind   byte
	origin origin
	// recorded is set if the replies are kept, in place of going to the client.
	recorded bool
	// endsCall is set for the last message of a statement of catproxy's own.
	endsCall bool
	// refused is set if the request is sure to fail, and stands for a Parse beyond MaxStatements.
	refused bool
	// def is what the message defines, describes or runs.
	def definition
	// slot is the name that a Parse, Bind or Close changes, or that an Execute runs.
	slot *slot
	// opens is set for a Describe that opens a cursor, if the cursor exists and its query runs.
	opens *cursorCommand

	ddl       bool // it may change the catalog
	announced bool // it may commit a change, and the catalog has been told
	// change is the scope that it was announced with.
	change *footprint.Change
	// stopwatch is set for a catalog read whose replies stream to the client.
	stopwatch *stopwatch
}

// endsBatch reports whether the reply ends in ReadyForQuery.
func (r *request) endsBatch() bool {
	return r.kind == wire.Sync || r.kind == wire.Query || r.kind == wire.FunctionCall
}

func (r *request) runs() bool {
	return r.kind == wire.Execute || r.kind == wire.Query || r.kind == wire.FunctionCall
}

func (r *request) redefines() bool { return r.slot != nil && r.kind != wire.Execute }

// mayRunEarly reports whether duckgres may run statements in order to check or
// describe them.
func (m *Machine) mayRunEarly(r *request) bool {
	return m.rules.runsTextsWhole && (r.kind == wire.Parse || r.kind == wire.Describe) &&
		r.def.effect.Has(rewrite.Several|rewrite.DDL)
}

// A queue holds requests in order. It reuses its storage, so steady traffic
// allocates nothing.
type queue struct {
	items []request
	next  int // index of the oldest

	replied partialReply

	bytes                                   int // of the statements that the requests refer to
	ddls, endings, copies, prepares, defers int // requests with those effects
	stopwatches                             int
}

// A partialReply is what has come so far of the reply to the oldest request.
type partialReply struct {
	steps  int // the statements that have ended
	failed bool
	// noticed is set if a notice has come since the last of them, and anyNoticed if
	// one came with any.
	noticed, anyNoticed bool
}

func (q *queue) len() int { return len(q.items) - q.next }

func (q *queue) full() bool { return q.len() >= maxQueued || q.bytes >= maxQueuedBytes }

// head returns the oldest request, or nil. It is valid until the next push or pop.
func (q *queue) head() *request {
	if q.len() == 0 {
		return nil
	}
	return &q.items[q.next]
}

func (q *queue) push(r *request) {
	if len(q.items) == cap(q.items) && q.next >= len(q.items)/2 {
		n := copy(q.items, q.items[q.next:])
		clear(q.items[n:])
		q.items, q.next = q.items[:n], 0
	}
	q.items = append(q.items, *r)
	q.count(r, 1)
}

// keptWhenEmpty is the most storage that an empty queue holds on to.
const keptWhenEmpty = 256

func (q *queue) pop() {
	q.count(q.head(), -1)
	q.items[q.next] = request{}
	q.replied = partialReply{}
	if q.next++; q.next < len(q.items) {
		return
	}
	if q.items, q.next = q.items[:0], 0; cap(q.items) > keptWhenEmpty {
		q.items = nil
	}
}

func (q *queue) count(r *request, delta int) {
	if r.kind == wire.Parse || r.kind == wire.Query {
		q.bytes += delta * r.def.size()
	}
	if r.ddl {
		q.ddls += delta
	}
	if r.stopwatch != nil {
		q.stopwatches += delta
	}
	if !r.runs() {
		return
	}
	if r.def.effect.Has(mayEnd) {
		q.endings += delta
	}
	if r.def.effect.Has(rewrite.Copies) {
		q.copies += delta
	}
	if r.def.effect.Has(rewrite.Prepares) {
		q.prepares += delta
	}
	if r.def.defers {
		q.defers += delta
	}
}

// skips reports whether a message of the given type is sure to be skipped.
func (m *Machine) skips(kind byte) bool { return m.flow == skipping && !m.rules.endsSkipping(kind) }

// send queues a request and has its message written, unless the upstream would skip it.
func (m *Machine) send(r *request, msg []byte, out *Output) {
	if r.origin == relayed {
		m.takeOwedSnapshot(r.kind, r.def.effect, out)
	}
	if m.enqueue(r) {
		out.Upstream = append(out.Upstream, msg)
	}
}

// enqueue queues a request, and reports false if the upstream would skip it.
func (m *Machine) enqueue(r *request) bool {
	if m.skips(r.kind) {
		if r.slot != nil {
			r.slot.tidy()
		}
		return false
	}
	if m.flow == skipping {
		m.flow = serving
	}

	r.ddl = (r.runs() || m.mayRunEarly(r)) && r.def.effect.Has(m.config.Traits.Changes)
	if r.announced = r.ddl || m.mayCommitChange(r); r.announced {
		r.change = m.scopeOf(r)
		m.config.Catalog.BeginChange(r.change)
	}
	if r.def.effect.Has(rewrite.Begins) && m.queue.len() == 0 && m.transaction.phase == outside {
		m.transaction.before = Moment{m.config.Now(), m.config.Catalog.Changes()}
	}
	m.deferred.expected = m.deferred.expected || r.def.defers && m.config.Traits.Lake
	if r.slot != nil {
		r.slot.pending++
	}
	if r.redefines() {
		r.slot.requested, r.slot.requestedInBatch = r.def, m.batches
		r.slot.redefining++
	}

	switch {
	case r.endsBatch():
		m.batch, m.owesSnapshot = noBatch, m.owesSnapshot && m.transaction.phase == inside
		m.batches++
	case r.origin != local:
		m.batch = upstreamBatch
	case m.batch == noBatch:
		m.batch = localBatch
	}
	if r.origin != local {
		m.unflushed = !r.endsBatch()
		m.keepAlive.sent = true
	}
	m.queue.push(r)
	return true
}

// dequeue takes the oldest request off the queue, whether it ran or not.
func (m *Machine) dequeue() {
	r := m.queue.head()
	if r.redefines() {
		r.slot.redefining--
	}
	if r.slot != nil {
		r.slot.pending--
		r.slot.tidy()
	}
	if r.announced {
		if m.history.changedWorker || r.def.effect.Has(rewrite.Shadows) || r.def.attaches {
			m.config.Catalog.WorkerChanged()
		}
		m.config.Catalog.EndChange(r.change)
	}
	if r.endsCall {
		m.recording.endCall()
	}
	if r.stopwatch != nil || m.queue.stopwatches > 0 && r.runs() {
		m.stopTiming(r)
	}
	if m.queue.pop(); m.queue.len() < m.wakeBelow {
		m.wake()
	}
}
