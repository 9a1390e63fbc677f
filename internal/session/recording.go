package session

import (
	"errors"
	"slices"

	"github.com/catproxy/catproxy/internal/wire"
)

// A recording collects replies instead of passing them to the client. They are the replies to catproxy's own
// statements, or to a client's read whose answer is to be cached.
type recording struct {
	// messages are the replies that have been collected and not taken yet.
	messages []byte
	// limit is how many bytes of replies may be collected for one statement.
	limit int
	// overflowed is set once the replies to the current statement have exceeded the limit.
	overflowed bool
	// overflowToReport is set when the replies to a client's read exceed the limit, and is cleared when
	// [Machine.Settled] has told the caller.
	overflowToReport bool

	// calls counts the statements that the last [Machine.Run] was given.
	calls int
	// ended has a reply for each of catproxy's own statements that is over.
	ended []wire.Reply
}

// Recorded returns the upstream's answer to the read that [Machine.Record] has sent.
// The caller has to write messages to the client, whether the answer is a result or an error.
func (m *Machine) Recorded() (reply wire.Reply, messages []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	reply, messages = m.recording.take()
	m.recording = recording{}
	return reply, messages
}

// deliveryOfRecorded decides where a reply to a recorded request goes. It is recorded as long as it fits within the
// limit.
func (m *Machine) deliveryOfRecorded(r *request, kind byte, size int) Delivery {
	rec := &m.recording
	if !rec.overflowed && len(rec.messages)+size <= rec.limit {
		return Delivery{Keep: true}
	}
	if r.origin == own {
		return rec.deliveryBeyondLimit(kind)
	}

	// The client needs its answer however large it is. It gets what has been recorded, and the rest streams to it.
	if rec.overflowed {
		return Delivery{Pass: true}
	}
	recorded := rec.messages
	rec.overflow()
	rec.overflowToReport = true
	m.wake()
	return Delivery{Before: recorded, Pass: true}
}

// deliveryBeyondLimit decides about a reply to one of catproxy's own statements that exceeds the limit.
// Rows are dropped. Other messages are still recorded, since they tell whether the statement has failed.
func (rec *recording) deliveryBeyondLimit(kind byte) Delivery {
	isRow := kind == wire.DataRow || kind == wire.CopyData
	if !isRow {
		return Delivery{Keep: true}
	}
	if !rec.overflowed {
		rec.overflow()
	}
	return Delivery{}
}

// overflow gives up the replies that have been collected for the current statement.
func (rec *recording) overflow() {
	rec.overflowed = true
	rec.messages = nil
}

// add records a message, or a part of one.
func (rec *recording) add(b []byte) {
	if len(rec.messages)+len(b) > cap(rec.messages) {
		// The buffer is doubled, up to the limit. append grows a large buffer in smaller steps, which would leave five
		// times the size of the answer as garbage.
		doubling := min(len(rec.messages), rec.limit-len(rec.messages))
		rec.messages = slices.Grow(rec.messages, max(len(b), doubling))
	}
	rec.messages = append(rec.messages, b...)
}

// take removes the collected messages from the recording. It returns the result or error in them, and the messages.
func (rec *recording) take() (wire.Reply, []byte) {
	messages := rec.messages
	overflowed := rec.overflowed
	rec.messages = nil
	rec.overflowed = false

	result, err := wire.ParseResult(messages)
	if _, failed := errors.AsType[*wire.ServerError](err); failed {
		return wire.Reply{Err: err, Partial: result}, messages
	}
	if overflowed {
		return wire.Reply{Err: wire.ErrTooLarge}, nil
	}
	return wire.Reply{Result: result, Err: err}, messages
}

// endCall turns the collected messages into the reply to the statement of catproxy's own that has just ended.
// A statement that got no reply at all was skipped after an earlier error.
func (rec *recording) endCall() {
	reply, messages := rec.take()
	if len(messages) == 0 && reply.Err == nil {
		reply = wire.Reply{Err: wire.ErrSkipped}
	}
	rec.ended = append(rec.ended, reply)
}
