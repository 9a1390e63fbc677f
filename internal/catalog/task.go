package catalog

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"github.com/catproxy/catproxy/internal/duckerr"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/scope"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/snapshotcache"
)

// A task is one question on its way to a decision.
type task struct {
	*Conn
	read

	can   abilities
	view  view
	gen   snapshotcache.Generation
	scope scope.Read
	// Its answer is kept under this key and generation, the first that is known to give the same one as gen.
	key       string
	keptUnder snapshotcache.Generation

	// failure is an error that the client must get as its own statement's. After one,
	// nothing more runs.
	failure error
	// describedAs is the statement's description, if it has been learnt in case of that, and partial
	// what the statement has sent before it.
	describedAs, partial *wire.Result
	// halted says why nothing more may run, although the client's statement may.
	halted reason.Reason
	// expired is set if t.gen's snapshot has turned out to be gone.
	expired bool
	// lastTry is set once the read has been tried again for that.
	lastTry bool
	// moved is set if the connection has left the worker that key names.
	moved bool
	// builtIn says why the read does not take the light source.
	builtIn reason.Reason
	// rejected is set if the upstream has refused the statement, and will do so again without scanning.
	rejected bool

	claim     claim        // on key
	ownAnswer *wire.Result // catproxy's answer, if the upstream's is to be compared with it
	cutFrom   *listing     // if the answer was
}

// inTransaction reports whether an error would have consequences for the client's
// other statements.
func (t *task) inTransaction() bool { return t.Transaction != session.NoTransaction }

// inSnapshot reports whether the read is part of a transaction that reads a snapshot.
func (t *task) inSnapshot() bool { return t.inTransaction() && t.view.isolated }

const queryCanceled = "57014"

var (
	errCanceled = wire.ParseError(wire.Error(queryCanceled, "canceling statement due to user request"))
	errNotRun   = errors.New("the statement was not run")
)

// smallResult bounds the results that catproxy reads for itself.
const smallResult = 256 << 10

func (t *task) query(purpose Purpose, sql string) (*wire.Result, error) {
	return t.run(purpose, wire.Call{SQL: sql}, smallResult)
}

func (t *task) run(purpose Purpose, call wire.Call, limit int) (*wire.Result, error) {
	if !t.mayRun() {
		return nil, errNotRun
	}
	reply := t.link.Run(purpose, limit, call)[0]
	return reply.Result, t.ran(purpose, reply.Err)
}

// onlyWatches reports whether the task may neither run nor fail anything. In a
// transaction any failure would be the client's, which shadow mode must not cause.
func (t *task) onlyWatches() bool { return t.opts.Shadow && t.inTransaction() }

// mayRun reports whether a statement of catproxy's own may go upstream.
func (t *task) mayRun() bool {
	if t.onlyWatches() {
		t.halted = reason.ShadowTransaction
	}
	return t.halted == "" && !t.stopped()
}

// ran decides whether the client must hear of err, and returns it.
func (t *task) ran(purpose Purpose, err error) error {
	server, fromServer := errors.AsType[*wire.ServerError](err)
	switch {
	case t.failure != nil:
	case duckerr.AlreadyAborted(err): // unknown to the session, and the client's statement will say so too
		t.halted = reason.FailedTransaction
	case fromServer:
		// The message is left out: it quotes the statement, and with it the client's literals.
		t.log.Debug("a statement of catproxy's own failed", "purpose", purpose, "sqlstate", server.Code)
		// The cancel may have come by way of another replica.
		canceled := server.Code == queryCanceled && !strings.Contains(server.Message, "statement timeout")
		if canceled || t.inTransaction() {
			t.failure = server
		}
	case endsBatch(err) && !errors.Is(err, wire.ErrSkipped):
		t.failure = err
	}
	return err
}

// stopped reports whether the question is over, as it is after a cancel request.
func (t *task) stopped() bool {
	if t.failure == nil && !t.onlyWatches() && t.link.Canceled() {
		t.failure = errCanceled
	}
	return t.failure != nil
}

// fail returns the decision of a task that has stopped.
func (t *task) fail(why reason.Reason) Decision {
	// The upstream has to see an error too, or a COMMIT would keep what the client has
	// been told is lost. On duckgres it takes one that is raised at run time.
	if errors.Is(t.failure, errCanceled) && t.inTransaction() {
		t.link.Run(ForCancel, 0, wire.Call{SQL: "SELECT CAST('catproxy: statement canceled' AS integer)"})
	}
	return Decision{Action: Fail, Err: t.failure, Result: t.describedAs, Partial: t.partial, Report: Report{Reason: cmp.Or(why, reason.NotAResult)}}
}

// A claim is the duty to read one cache entry, for which other connections may be
// waiting. The zero value is none.
type claim struct {
	cache *snapshotcache.Cache
	gen   snapshotcache.Generation
	key   string
	done  func() // nil if nobody can be waiting
}

// getOrClaim returns the value under key, after waiting for any other connection that
// is reading it. If there is none, the caller reads it and releases the claim.
func (t *task) getOrClaim(g snapshotcache.Generation, key string) (snapshotcache.Value, claim) {
	if value, ok := t.cache.Get(g, key); ok {
		return value, claim{}
	}
	t.link.Deliver()
	loaded, done := t.cache.Join(g, key)
	if loaded != nil {
		// One wait only: behind a read that fails, a queue would go one by one.
		t.link.Wait(loaded, t.patience())
		if value, ok := t.cache.Get(g, key); ok {
			return value, claim{}
		}
	}
	return nil, claim{t.cache, g, key, done}
}

// patience is how long the task may wait for another connection's read.
func (t *task) patience() time.Duration {
	switch {
	case t.onlyWatches():
		return 0
	case t.Topic == session.Preparation: // the other may be waiting for a worker, and a BEGIN should not
		return time.Second
	}
	return maxWait
}

func (c claim) store(value snapshotcache.Value) { c.cache.Put(c.gen, c.key, value) }

func (c claim) release() {
	if c.done != nil {
		c.done()
	}
}

// shared returns the value under key. If no other connection has read it, it calls
// read, and stores the result unless that is nil.
func shared[V interface {
	comparable
	snapshotcache.Value
}](t *task, g snapshotcache.Generation, key string, read func() V) V {
	cached, claim := t.getOrClaim(g, key)
	defer claim.release()
	var none V
	value, found := cached.(V)
	if !found {
		if value = read(); value != none {
			claim.store(value)
		}
	}
	return value
}
