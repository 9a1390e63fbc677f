package session

import "github.com/catproxy/catproxy/internal/wire"

// A Delivery says what the caller has to do with a message from the upstream.
// If neither Pass nor Keep is set, the caller discards the message.
type Delivery struct {
	// Before has messages to write to the client first, whether or not this one is passed on.
	Before []byte
	// Pass is set if the message has to be written to the client.
	Pass bool
	// Keep is set if the message has to be given to [Machine.Keep]. Only [Machine.DeliveryOf] sets it.
	Keep bool
}

// Reply takes a whole message from the upstream, or several rows at once, and says where it goes.
//
// The caller must keep other goroutines from writing to the client until it has followed the Delivery. As soon as the
// Machine has seen a reply it may answer the next request, and that answer must not overtake the reply.
//
// A FATAL error must not be given to Reply. It would end the current request, and a read that was cut short could
// then pass for a complete one.
func (m *Machine) Reply(msg []byte) Delivery {
	m.mu.Lock()
	defer m.mu.Unlock()
	delivery := m.deliveryOf(msg[0], len(msg))
	if delivery.Keep {
		m.recording.add(msg)
		delivery.Keep = false
	}
	m.applyReply(msg)
	return delivery
}

// DeliveryOf says where a message from the upstream goes that is too long to be given to [Machine.Reply].
// The caller follows the Delivery, and then calls [Machine.Streamed].
func (m *Machine) DeliveryOf(kind byte, size int) Delivery {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.deliveryOf(kind, size)
}

// Keep records the next bytes of a long message from the upstream, whose Delivery has Keep set.
func (m *Machine) Keep(chunk []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.recording.add(chunk)
}

// Streamed tells the Machine that all of a long message from the upstream has come.
//
// It must not be called sooner. The upstream may hold the message's end back until it gets a Flush, and the Machine
// sends no Flush for a request that it takes for answered.
func (m *Machine) Streamed(kind byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	withoutBody := []byte{kind, 0, 0, 0, 4}
	m.applyReply(withoutBody)
}

// deliveryOf decides where a message of the given type and size goes, which comes in reply to the oldest request.
func (m *Machine) deliveryOf(kind byte, size int) Delivery {
	r := m.queue.head()
	if r == nil {
		return Delivery{Pass: true}
	}
	unprompted := kind == wire.NotificationResponse || kind == wire.ParameterStatus
	switch {
	case unprompted && r.origin != relayed:
		// The message is meant for the client, and only happens to come amid the replies to a request of catproxy's.
		return Delivery{Pass: true}
	case kind == wire.ReadyForQuery && m.parts != nil && r.origin != own:
		// The client has sent one Query, so it gets only one ReadyForQuery, after the last part.
		return Delivery{}
	case kind == wire.RowDescription && r.executesDescribedPortal():
		// catproxy has answered the client's Describe. duckgres has not seen it, and so volunteers a second
		// description, which the client does not expect.
		return Delivery{}
	case r.recorded:
		return m.deliveryOfRecorded(r, kind, size)
	case kind == wire.ErrorResponse && r.overLimit:
		return Delivery{Before: m.tooManyStatements()}
	case r.origin == onBehalf:
		return Delivery{Pass: kind == wire.ErrorResponse}
	}
	return Delivery{Pass: true}
}

// executesDescribedPortal reports whether the request is the Execute of a catalog read whose columns the client has
// already been told.
func (r *request) executesDescribedPortal() bool {
	return r.kind == wire.Execute && r.def.portal != nil && r.def.portal.described
}
