package session

import "github.com/catproxy/catproxy/internal/wire"

// Forward answers the Question by sending the held messages upstream as the client wrote them.
// Unless done is nil, it is called at the read's last reply, under the Machine's mutex.
func (m *Machine) Forward(done func(Run), out *Output) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch m.exchange.question.Topic {
	case Preparation:
		// The text may have a catalog read after its BEGIN. The catalog was not asked about that read.
		done = m.passedReporter(m.exchange.script)
	case Opening:
		// The caller counts the cursor's read through done. It is forgotten here so that it is not counted twice.
		m.exchange.question.cursor.read = nil
	}
	m.forwardExchange(done, out)
}

// Record answers the Question by sending the held messages upstream, and records the replies so that they can be
// cached. The caller waits for [Machine.Settled], and then takes them from [Machine.Recorded].
// If they grow beyond limit bytes, they stream to the client instead.
func (m *Machine) Record(limit int, out *Output) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.recording = recording{limit: limit}
	for msg := range wire.Messages(m.exchange.messages) {
		r := m.requestForHeld(msg, out)
		r.recorded = true
		m.send(&r, msg, out)
	}
	m.exchange.endForwarded()
}

// forwardExchange sends the held messages upstream, whose replies go to the client.
// Unless done is nil, it is called at the last reply to the message that runs the read.
func (m *Machine) forwardExchange(done func(Run), out *Output) {
	for msg := range wire.Messages(m.exchange.messages) {
		r := m.requestForHeld(msg, out)
		if r.runs() || r.opens != nil {
			r.stopwatch = m.startTiming(done)
		}
		m.send(&r, msg, out)
	}
	m.exchange.endForwarded()
}

// requestForHeld returns the request for a message of the exchange that is about to go upstream.
func (m *Machine) requestForHeld(msg []byte, out *Output) request {
	if hasSQL(msg) {
		return m.requestWithSQL(msg)
	}
	return m.prepareToRelay(msg, out)
}

// requestWithSQL returns the request for the exchange's Query, or for its Parse, which is always an unnamed one.
func (m *Machine) requestWithSQL(msg []byte) request {
	if msg[0] == wire.Parse {
		return m.parseRequest(nil, m.exchange.script)
	}
	return request{kind: wire.Query, def: definition{Script: m.exchange.script}}
}
