package proxy

import (
	"slices"

	"github.com/catproxy/catproxy/internal/wire"
)

// reply handles the upstream's next message.
func (s *session) reply(kind byte, size int) error {
	if kind == wire.DataRow || kind == wire.CopyData {
		return s.rows(kind, size)
	}
	msg, err := s.peekReply(min(size, wire.MaxWhole))
	if err != nil {
		return err
	}
	if wire.IsFatal(msg) { // it ends no request, or a read that it cut short would pass for a whole one
		return s.passFatal(size)
	}
	to := s.pipeline.route(kind)
	switch {
	case to.recording != nil && s.keeps(to.recording, kind, size):
		start := len(to.recording.messages)
		if err := s.record(to.recording, size); err != nil {
			return err
		}
		s.pipeline.replied(kind, wire.Body(to.recording.messages[start:]))
		return nil
	case to.drop && to.replacement == nil:
		s.pipeline.replied(kind, wire.Body(msg))
		return s.fromUpstream.Discard(size)
	}

	// The lock is taken first: once the pipeline has heard of a reply, the request
	// goroutine may write the next one.
	s.clientMu.Lock()
	defer s.clientMu.Unlock()
	if kind == wire.RowDescription {
		// Only once it is all here, for the end of a long one may come only on a Flush.
		defer s.pipeline.replied(kind, nil)
	} else {
		s.pipeline.replied(kind, wire.Body(msg))
	}
	if to.replacement != nil {
		s.toClient.Write(to.replacement)
		return s.fromUpstream.Discard(size)
	}
	return s.passReply(size)
}

// rows handles result or COPY data, which changes no state.
func (s *session) rows(kind byte, size int) error {
	if rec := s.pipeline.route(kind).recording; rec != nil {
		if s.keeps(rec, kind, size) {
			return s.record(rec, size)
		}
		if rec.giveUp == nil {
			return s.fromUpstream.Discard(size)
		}
	}
	s.clientMu.Lock()
	defer s.clientMu.Unlock()
	if s.mute || s.fromUpstream.Buffered() < size {
		return s.passReply(size)
	}
	s.toClient.Write(s.fromUpstream.Run(kind))
	return s.toClient.Err()
}

// A recording takes replies that the request goroutine wants to see. It is the
// reply goroutine's until the pipeline has settled.
type recording struct {
	messages []byte
	limit    int
	overflow bool
	// giveUp is set if the replies are the client's. On overflow it is called, and
	// they stream to the client after all. Otherwise the rows are dropped.
	giveUp func()
}

// keeps reports whether the next message is to be recorded.
func (s *session) keeps(rec *recording, kind byte, size int) bool {
	if rec.giveUp == nil && kind != wire.DataRow {
		return true
	}
	if !rec.overflow && len(rec.messages)+size > rec.limit {
		rec.overflow = true
		if rec.giveUp != nil {
			rec.giveUp() // first, for this client may be slow to read
			s.clientMu.Lock()
			defer s.clientMu.Unlock()
			s.toClient.Write(rec.messages)
		}
		rec.messages = nil
	}
	return !rec.overflow
}

func (s *session) record(rec *recording, size int) error {
	if len(rec.messages)+size > cap(rec.messages) { // append's smaller steps leave five times the answer as garbage
		rec.messages = slices.Grow(rec.messages, max(size, min(len(rec.messages), rec.limit-len(rec.messages))))
	}
	for size > 0 {
		chunk, err := s.fromUpstream.Chunk(size)
		if err != nil {
			return err
		}
		rec.messages, size = append(rec.messages, chunk...), size-len(chunk)
	}
	return nil
}
