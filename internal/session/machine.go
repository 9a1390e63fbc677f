package session

import (
	"sync"
	"time"

	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/footprint"
	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/rewrite"
)

// A Catalog is what a Machine needs of the side that answers catalog reads. Its
// methods are called under the Machine's mutex, so they may compute but must not wait for I/O.
type Catalog interface {
	// PlanOf returns the plan of SQL that mentions the catalog, why its answer is never
	// kept if it is not, and whether the catalog wants a say in it.
	PlanOf(sql []byte, effect rewrite.Effect) (plan *planner.Plan, refusal reason.Reason, asks bool)
	// WantsPreparation reports whether the catalog has statements to run before
	// the client's next transaction begins.
	WantsPreparation() bool
	// WantsParts reports whether a Query whose plan is Separable is to be taken apart.
	WantsParts() bool
	// BeginChange announces a request that may commit a catalog change of that scope.
	BeginChange(*footprint.Change)
	// EndChange announces its end.
	EndChange(*footprint.Change)
	// WorkerChanged announces that the connection may have changed something outside
	// the lake that other sessions of its DuckDB instance see.
	WorkerChanged()
	// Changes returns how many changes all connections have announced.
	Changes() Changes
}

// Changes count the calls of [Catalog.EndChange] and of [Catalog.WorkerChanged].
type Changes struct{ Ended, InWorkers uint64 }

// A Moment is a time, and the changes that had been announced by then.
type Moment struct {
	Time time.Time
	Changes
}

// Config describes a connection that has just logged in.
type Config struct {
	Traits *dialect.Traits
	// Status is that of the login's ReadyForQuery.
	Status byte
	// Options are the startup parameters, in any form.
	Options string
	Catalog Catalog
	// Passed is called, like a method of Catalog, at the last reply to a statement that mentions the
	// catalog and has raised no Question.
	Passed func(Passed)
	// StatsQuery returns SQL for the upstream to hold in place of SHOW catproxy.stats.
	StatsQuery func() string
	// MaxStatements bounds the named prepared statements. A Parse beyond it fails.
	MaxStatements int
	// NeverRefuse lets such a Parse pass instead, without following its name.
	NeverRefuse bool
	Now         func() time.Time
}

// batchState says who has seen the messages since the client's last Sync.
type batchState uint8

const (
	noBatch       batchState = iota
	localBatch               // the upstream has nothing of it to finish, so its Sync can be answered here
	upstreamBatch            // the upstream awaits its Sync
)

// flowState says what the upstream does with the next message.
type flowState uint8

const (
	serving  flowState = iota
	skipping           // it ignores messages, after an error and until a Sync
	copying            // it reads COPY data
)

// A Machine follows one connection. One goroutine may give it the client's
// messages while another gives it the upstream's.
type Machine struct {
	config   Config
	rules    *rules
	progress chan struct{}

	mu sync.Mutex

	batch   batchState
	batches uint64 // how many have ended
	// owesSnapshot is set once a read has been answered here in a transaction on PostgreSQL.
	owesSnapshot bool
	flow         flowState
	queue        queue
	// wakeBelow is the queue length below which progress gets a token; 0 if nobody waits.
	wakeBelow int
	// unflushed is set while the upstream may be holding replies back.
	unflushed bool

	statements, portals names
	keptBytes           int

	transaction transaction
	history     history
	cursors     cursors
	deferred    deferredReads
	// parts is set while a Query is being taken apart.
	parts *parts

	scanner   Scanner
	repeated  repeatedRead
	exchange  exchange
	recording recording
	keepAlive keepAlive
	// lastRan is when a statement last ended while one was being timed.
	lastRan time.Time
}

// New returns the Machine of a connection that has sent no statement yet.
func New(config Config) *Machine {
	m := &Machine{config: config, rules: rulesOf(config.Traits), progress: make(chan struct{}, 1)}
	m.statements.unnamed.current, m.portals.unnamed.current = undefined, undefined
	m.history.settings.inMemory = startsInMemory.MatchString(config.Options)
	m.keepAlive.lastSent = config.Now()
	m.ready(config.Status)
	return m
}

// An Output is what a Machine asks its caller to do, in order. The messages are
// valid until the next call that takes an Output.
type Output struct {
	Upstream, Client [][]byte
}

// Reset empties o for reuse.
func (o *Output) Reset() {
	clear(o.Upstream)
	clear(o.Client)
	o.Upstream, o.Client = o.Upstream[:0], o.Client[:0]
}

// Progress returns the channel that gets a token when a call that has asked for a
// wait is worth repeating.
func (m *Machine) Progress() <-chan struct{} { return m.progress }

// Settled reports whether every reply has come. If not, the caller writes out,
// waits for Progress and asks again. It also stops waiting, with overflowed set,
// when forwarded replies turn out too large to record.
func (m *Machine) Settled(out *Output) (settled, overflowed bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.recording.spilling {
		m.recording.spilling = false
		return false, true
	}
	return !m.waitBelow(1, out), false
}

// waitBelow reports whether the caller has to wait for the queue to get shorter
// than n, and if so arranges to be woken.
func (m *Machine) waitBelow(n int, out *Output) bool {
	if m.queue.len() < n {
		return false
	}
	m.wakeBelow = n
	if m.unflushed { // the replies may be held until a Sync that only the client may send
		m.unflushed = false
		out.Upstream = append(out.Upstream, flushMessage)
	}
	return true
}

// waitForAll is waitBelow for an empty queue. During COPY the replies cannot come
// before the client has sent more, so there is no wait and the queue is not empty.
func (m *Machine) waitForAll(out *Output) bool { return m.flow != copying && m.waitBelow(1, out) }

// quiet reports whether the upstream has answered everything and would act on the
// next message.
func (m *Machine) quiet() bool { return m.queue.len() == 0 && m.flow == serving }

func (m *Machine) wake() {
	if m.wakeBelow == 0 {
		return
	}
	m.wakeBelow = 0
	select {
	case m.progress <- struct{}{}:
	default:
	}
}

// Idle reports whether the connection can end without the client losing anything.
func (m *Machine) Idle() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.batch == noBatch && m.queue.len() == 0 && m.exchange.empty() && m.parts == nil && m.transactionState() == NoTransaction
}

// AtRest returns the Status if the upstream has answered all that the client has sent. Then
// [Machine.Run] may be called without a Question.
func (m *Machine) AtRest() (Status, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.status(), m.batch == noBatch && m.quiet() && m.exchange.empty()
}

// Close ends the changes whose replies will never be read.
func (m *Machine) Close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for m.queue.len() > 0 {
		m.dequeue()
	}
}
