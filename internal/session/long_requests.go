package session

import (
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/wire"
)

// This file takes the requests that are longer than [wire.MaxWhole]. They are never in memory as a whole, so they
// always go upstream.

// takeLongRequest takes the start of a client's request that is too long to hold.
func (m *Machine) takeLongRequest(start []byte, out *Output) Next {
	const effectNotKnownYet = 0
	m.takeOwedSnapshot(start[0], effectNotKnownYet, out)

	switch start[0] {
	case wire.Query:
		return ScanAndStream
	case wire.Parse:
		name, _ := wire.CString(wire.Body(start))
		admitted := m.admitParse(name)
		if !admitted {
			return m.failParseOverLimit(out)
		}
		return ScanAndStream
	}

	if m.mustWaitToUse(m.usedBy(start)) {
		return m.waitForAll(out)
	}
	r := m.prepareToRelay(start, out)
	m.enqueue(&r)
	return Stream
}

// Scanned takes the script of a Query or Parse for which [Machine.Request] has returned ScanAndStream.
// For a Parse, name is the name of the prepared statement.
func (m *Machine) Scanned(kind byte, name []byte, script Script) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.needsPlan(script) {
		// The text is gone and cannot be planned. It gets a reason instead, so that it is counted as an uncached read.
		script = script.withPlan(nil, reason.TooComplex, false)
	}
	if kind == wire.Parse {
		r := m.parseRequest(name, m.fitInMemory(name, script))
		m.enqueue(&r)
		return
	}
	r := request{kind: kind, def: definition{Script: script}}
	r.stopwatch = m.startTiming(m.passedReporter(script))
	m.enqueue(&r)
}
