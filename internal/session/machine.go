package session

import (
	"sync"
	"time"
)

// A Machine follows one connection. One goroutine may give it the client's messages while another gives it the
// upstream's.
type Machine struct {
	config Config
	rules  *rules
	// progress wakes a caller who is waiting for replies. It holds at most one token.
	progress chan struct{}

	// mu guards all the fields below.
	mu sync.Mutex

	// queue has the requests that await their replies.
	queue queue
	flow  flowState
	batch batchState
	// batchNumber counts the batches that have been sent to their end. Requests of one batch see the same number.
	batchNumber uint64
	// wakeBelow is set while the caller waits for replies: it is woken once the queue is shorter than this.
	// It is 0 if nobody waits.
	wakeBelow int
	// unflushed is set while the upstream may be holding replies back until it gets a Flush or a Sync.
	unflushed bool
	// owesSnapshot is set if a read has been answered locally in a transaction on PostgreSQL, which has therefore
	// not taken the snapshot that the read would have made it take.
	owesSnapshot bool

	// statements say what the name of each prepared statement stands for.
	statements names
	// portals say what the name of each portal stands for.
	portals names
	// keptBytes is the memory that the names of statements and portals keep alive.
	keptBytes int

	transaction transaction
	history     history
	cursors     cursors
	deferred    deferredReads
	// parts is nil unless a Query is being run one statement at a time.
	parts *parts

	scanner   Scanner
	repeated  repeatedRead
	exchange  exchange
	recording recording
	keepAlive keepAlive
	// lastRan is when the latest statement ended. To spare the clock, it is updated only while a read is being timed.
	lastRan time.Time
}

// A batchState says whether the client is in the middle of a batch, and who has to answer the Sync that ends it.
type batchState uint8

const (
	// noBatch means that the client has sent no request since its last batch ended.
	noBatch batchState = iota
	// localBatch means that the upstream has no part of the batch left to finish, so catproxy can answer the Sync.
	localBatch
	// upstreamBatch means that the upstream has been sent a part of the batch, and needs the Sync.
	upstreamBatch
)

// A flowState says what the upstream will do with the next message that it is sent.
type flowState uint8

const (
	// serving means that the upstream acts on the next message as usual.
	serving flowState = iota
	// skipping means that a request has failed, and the upstream ignores the rest of its batch.
	skipping
	// copying means that the upstream is reading the data of a COPY FROM STDIN.
	copying
)

// New returns the Machine of a connection that has sent no statement yet.
func New(config Config) *Machine {
	m := &Machine{
		config:   config,
		rules:    rulesOf(config.Traits),
		progress: make(chan struct{}, 1),
	}
	m.statements.unnamed.current = undefined
	m.portals.unnamed.current = undefined
	m.history.settings.inMemory = startsInMemory.MatchString(config.Options)
	m.keepAlive.lastSent = config.Now()
	m.followReadyStatus(config.Status)
	return m
}

// An Output has the messages that a Machine asks its caller to write, in order.
// They are valid until the next call that takes an Output.
type Output struct {
	Upstream [][]byte
	Client   [][]byte
}

// Reset empties the Output so that it can be used again.
func (o *Output) Reset() {
	clear(o.Upstream)
	clear(o.Client)
	o.Upstream = o.Upstream[:0]
	o.Client = o.Client[:0]
}

// Idle reports whether the connection can end without the client losing anything.
func (m *Machine) Idle() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	allAnswered := m.batch == noBatch && m.queue.len() == 0
	nothingHeldBack := m.exchange.empty() && m.parts == nil
	return allAnswered && nothingHeldBack && m.transactionState() == NoTransaction
}

// AtRest returns the connection's Status, and reports whether everything that the client has sent has been answered.
// If it has, [Machine.Run] may be called although no Question is open.
func (m *Machine) AtRest() (Status, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	atRest := m.batch == noBatch && m.quiet() && m.exchange.empty()
	return m.status(), atRest
}

// Close is called when the connection has ended. It gives up the requests whose replies will never be read, so that
// the catalog hears the end of every change that was announced.
func (m *Machine) Close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for m.queue.len() > 0 {
		m.dequeue()
	}
}
