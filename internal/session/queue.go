package session

import (
	"github.com/catproxy/catproxy/internal/footprint"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/rewrite"
)

// An origin says who has sent a request and who answers it.
type origin uint8

const (
	// relayed is a request of the client's that the upstream answers.
	relayed origin = iota
	// local is a request of the client's that catproxy answers.
	local
	// onBehalf is a request that catproxy sends to keep the upstream in the state that the client expects.
	// The client gets the reply only if it is an error.
	onBehalf
	// own is a request that belongs to a statement which catproxy runs for itself. The client never gets the reply.
	own
)

// A request is a message that has yet to be answered.
type request struct {
	// kind is the message's type byte.
	kind   byte
	origin origin
	// recorded is set if the replies are to be recorded instead of being passed to the client.
	recorded bool
	// endsCall is set on the last of the messages that make up one of catproxy's own statements.
	endsCall bool
	// overLimit is set on a message that is sent in place of a Parse beyond [Config.MaxStatements].
	// The upstream is sure to refuse it.
	overLimit bool
	// def is the statement or portal that the message defines, describes or runs.
	def definition
	// slot is the name that a Parse, Bind or Close changes, or the portal that an Execute runs. It may be nil.
	slot *slot
	// opens is set on a Describe for which duckgres opens a cursor, provided that the cursor exists and its query runs.
	opens *cursorCommand

	// ddl is set if the request may run a statement that changes the catalog.
	ddl bool
	// announced is set if the catalog has been told that the request may commit DDL.
	announced bool
	// change is the footprint that the catalog was given when the request was announced.
	change *footprint.Change
	// stopwatch is set if the request is a catalog read whose duration is to be reported.
	stopwatch *stopwatch
}

// endsBatch reports whether the reply to the request ends with ReadyForQuery.
func (r *request) endsBatch() bool {
	return r.kind == wire.Sync || r.kind == wire.Query || r.kind == wire.FunctionCall
}

// runs reports whether the request asks the upstream to run something, and not just to prepare or describe it.
func (r *request) runs() bool {
	return r.kind == wire.Execute || r.kind == wire.Query || r.kind == wire.FunctionCall
}

// redefines reports whether the request changes what the name of a statement or portal stands for.
func (r *request) redefines() bool { return r.slot != nil && r.kind != wire.Execute }

// mayRunEarly reports whether the upstream may run a request's statements although it was only asked to parse or
// describe them. duckgres can do that to DDL, and to a text of several statements.
func (m *Machine) mayRunEarly(r *request) bool {
	onlyChecks := r.kind == wire.Parse || r.kind == wire.Describe
	return m.rules.runsTextsWhole && onlyChecks && r.def.effect.Has(rewrite.Several|rewrite.DDL)
}

// mayRun reports whether the upstream may run a request's statements, whether or not it was asked to.
func (m *Machine) mayRun(r *request) bool { return r.runs() || m.mayRunEarly(r) }

// A queue holds the requests that await their replies, oldest first.
// It reuses its storage, so steady traffic allocates nothing.
type queue struct {
	items []request
	// next is the index in items of the oldest request. The items before it have been answered.
	next int

	replied partialReply

	// The counters below sum up the queued requests, so that nobody has to search them for each message.

	bytes           int // the memory of the scripts in Parse and Query requests
	ddls            int // requests that may change the catalog
	transactionEnds int // requests that may end a transaction
	copies          int // requests that may start a COPY
	prepares        int // requests whose SQL makes or drops prepared statements
	defers          int // requests that store a catalog read to run later, as DECLARE does
	stopwatches     int // requests that are being timed
}

// A partialReply sums up the messages that have come so far in reply to the oldest request.
type partialReply struct {
	// steps counts the request's statements that have ended.
	steps int
	// failed is set once an error has come.
	failed bool
	// noticed is set if a notice has come since the latest statement ended.
	noticed bool
	// noticedEarlier is set if a notice came with any of the statements that have ended.
	noticedEarlier bool
}

// keptWhenEmpty is how many requests an empty queue keeps room for. The storage of a longer pipeline is freed.
const keptWhenEmpty = 256

func (q *queue) len() int { return len(q.items) - q.next }

func (q *queue) full() bool { return q.len() >= maxQueued || q.bytes >= maxQueuedBytes }

// all returns the queued requests, oldest first. The slice is valid until the next push or pop.
func (q *queue) all() []request { return q.items[q.next:] }

// head returns the oldest request, or nil if the queue is empty. The pointer is valid until the next push or pop.
func (q *queue) head() *request {
	if q.len() == 0 {
		return nil
	}
	return &q.items[q.next]
}

func (q *queue) push(r *request) {
	outOfRoom := len(q.items) == cap(q.items)
	halfIsAnswered := q.next >= len(q.items)/2
	if outOfRoom && halfIsAnswered {
		q.moveToFront()
	}
	q.items = append(q.items, *r)
	q.count(r, 1)
}

// moveToFront moves the queued requests over the answered ones, which makes room without allocating.
func (q *queue) moveToFront() {
	n := copy(q.items, q.all())
	clear(q.items[n:])
	q.items = q.items[:n]
	q.next = 0
}

func (q *queue) pop() {
	q.count(q.head(), -1)
	q.items[q.next] = request{}
	q.replied = partialReply{}
	q.next++
	if q.len() > 0 {
		return
	}
	q.items = q.items[:0]
	q.next = 0
	if cap(q.items) > keptWhenEmpty {
		q.items = nil
	}
}

// count updates the queue's counters. delta is 1 for a request that joins the queue, and -1 for one that leaves it.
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
	if r.def.effect.Has(mayEndTransaction) {
		q.transactionEnds += delta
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
