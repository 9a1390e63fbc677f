package proxy

import (
	"errors"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/catproxy/catproxy/internal/catalog"
	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/wire"
)

// ownName names catproxy's own statement and portal, so that the client's
// unnamed ones are left alone.
const ownName = "catproxy.own"

const queryCanceled = "57014"

// A link lends a settled session to the catalog for one read. It is the
// [catalog.Link].
type link struct {
	session *session
	held    *exchange

	// forwarded holds the replies to the client's own messages, once they have gone up.
	forwarded *recording
	// failure is an error that the client must get as its statement's.
	failure *wire.ServerError
	// broken is set if the connection has ended.
	broken error
}

func (l *link) begin(held *exchange) {
	*l = link{session: l.session, held: held}
	select {
	case <-l.session.canceled: // meant for an earlier statement
	default:
	}
}

// Deliver implements [catalog.Link].
func (l *link) Deliver() {
	if l.broken == nil {
		l.broken = l.session.flushClient()
	}
}

var errStopped = errors.New("the read has been canceled or has failed")

// stopped reports whether the read is over, as it is after a cancel request.
func (l *link) stopped() bool {
	select {
	case passedOn := <-l.session.canceled:
		l.cancel(passedOn)
	default:
	}
	return l.broken != nil || l.failure != nil
}

// inTransaction reports whether an error would have consequences for the
// client's other statements.
func (l *link) inTransaction() bool {
	s := l.session
	return s.pipeline.state.Transaction() != dialect.None || s.batchOpen && s.traits.AtomicBatches
}

// cancel fails the read. In a transaction the upstream has to see an error too,
// or a COMMIT would keep what the client has been told is lost.
func (l *link) cancel(passedOn <-chan struct{}) {
	if l.broken != nil || l.failure != nil || l.forwarded != nil {
		return
	}
	<-passedOn // or the request could kill the statement that the client sends next
	if l.inTransaction() {
		_, _ = l.own(0, l.call(wire.Call{SQL: "SELECT catproxy_statement_canceled"})...)
	}
	l.failure = wire.ParseError(wire.Error(queryCanceled, "canceling statement due to user request"))
}

func (l *link) call(c wire.Call) []pgproto3.Message {
	var setup []pgproto3.Message
	if c.Setup != "" {
		setup = append(l.call(wire.Call{SQL: c.Setup}), &pgproto3.Close{ObjectType: wire.Statement, Name: ownName})
	}
	return append(setup,
		&pgproto3.Parse{Name: ownName, Query: c.SQL, ParameterOIDs: c.Types},
		&pgproto3.Bind{
			DestinationPortal: ownName, PreparedStatement: ownName,
			ParameterFormatCodes: c.ParamFormats, Parameters: c.Params, ResultFormatCodes: c.ResultFormats,
		},
		&pgproto3.Execute{Portal: ownName},
		&pgproto3.Close{ObjectType: wire.Portal, Name: ownName},
	)
}

// Run implements [catalog.Link].
func (l *link) Run(call wire.Call, limit int) (*wire.Result, error) {
	if l.stopped() {
		return nil, errStopped
	}
	return l.own(limit, l.call(call)...)
}

// Describe implements [catalog.Link].
func (l *link) Describe(sql string, types []uint32) (*wire.Result, error) {
	if l.stopped() {
		return nil, errStopped
	}
	return l.own(0,
		&pgproto3.Parse{Name: ownName, Query: sql, ParameterOIDs: types},
		&pgproto3.Describe{ObjectType: wire.Statement, Name: ownName})
}

// own sends messages of catproxy's own, and waits for their replies.
func (l *link) own(limit int, messages ...pgproto3.Message) (*wire.Result, error) {
	s, inTransaction := l.session, l.inTransaction()
	closeOwn := &pgproto3.Close{ObjectType: wire.Statement, Name: ownName}
	messages = append([]pgproto3.Message{closeOwn}, append(messages, closeOwn)...) // an error skips the last one
	if !s.batchOpen || !s.traits.AtomicBatches {                                   // else a Sync would commit for the client
		messages = append(messages, &pgproto3.Sync{})
	}
	rec := &recording{limit: limit}
	for _, m := range messages {
		msg := wire.Encode(m)
		s.send(&request{kind: msg[0], own: true, recording: rec}, msg)
	}
	result, err := l.wait(rec)
	if server, ok := errors.AsType[*wire.ServerError](err); ok && (inTransaction || server.Code == queryCanceled) {
		l.failure = server
	}
	return result, err
}

// Forward implements [catalog.Link].
func (l *link) Forward(limit int, giveUp func()) (*wire.Result, error) {
	if l.stopped() {
		return nil, errStopped
	}
	l.forwarded = &recording{limit: limit, giveUp: giveUp}
	if l.broken = l.session.release(l.held, l.forwarded); l.broken != nil {
		return nil, l.broken
	}
	result, err := l.wait(l.forwarded)
	if err == nil && result.Complete == nil { // it was skipped
		return nil, wire.ErrIrregular
	}
	return result, err
}

func (l *link) wait(rec *recording) (*wire.Result, error) {
	if l.broken = l.session.settle(); l.broken != nil {
		return nil, l.broken
	}
	result, err := wire.ParseResult(rec.messages)
	if _, failed := errors.AsType[*wire.ServerError](err); rec.overflow && !failed {
		return nil, catalog.ErrTooLarge
	}
	return result, err
}

// Wait implements [catalog.Link].
func (l *link) Wait(done <-chan struct{}, timeout time.Duration) bool {
	s := l.session
	if l.stopped() {
		return false
	}
	timer := time.NewTimer(timeout)
	defer timer.Stop()
	select {
	case <-done:
		return true
	case <-timer.C:
	case passedOn := <-s.canceled:
		l.cancel(passedOn)
	case <-s.ctx.Done():
		l.broken = s.ctx.Err()
	}
	return false
}
