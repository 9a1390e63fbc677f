package session

import (
	"bytes"
	"encoding/binary"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/rewrite"
)

// Next is what the caller of [Machine.Request] does once it has written the Output.
type Next uint8

// The next steps.
const (
	// Done means that the message has been dealt with, and is to be discarded.
	Done Next = iota
	// Wait means that the message has to be offered again, after Progress.
	Wait
	// Stream means that the message is to be copied upstream.
	Stream
	// ScanAndStream means that the message is to be copied upstream and its SQL
	// scanned on the way. [Machine.Scanned] must be called before its last byte goes.
	ScanAndStream
	// Ask means that the message is to be discarded, and that the catalog has to
	// decide [Machine.Question] before the next one is offered.
	Ask
	// AskFirst means that the catalog has to decide [Machine.Question], which is about
	// earlier messages, and that the message has to be offered again.
	AskFirst
)

var (
	flushMessage = wire.Encode(&pgproto3.Flush{})
	syncMessage  = wire.Encode(&pgproto3.Sync{})
)

// isRequest reports whether messages of that type get a reply that depends on their body.
func isRequest(kind byte) bool {
	switch kind {
	case wire.Query, wire.Parse, wire.Bind, wire.Describe, wire.Execute, wire.Close, wire.FunctionCall:
		return true
	}
	return false
}

// NeededOf returns how many bytes of a client's message Request has to be given.
func NeededOf(kind byte, size int) int {
	if isRequest(kind) {
		return min(size, wire.MaxWhole)
	}
	return wire.HeaderSize
}

// Request takes the client's next message, of size bytes. msg is as much of it as
// [NeededOf] says.
func (m *Machine) Request(msg []byte, size int, out *Output) Next {
	m.mu.Lock()
	defer m.mu.Unlock()
	whole := len(msg) == size
	if !m.exchange.empty() {
		if whole && m.continuesExchange(msg) {
			return m.hold(msg, out)
		}
		if m.waitForSlot(m.usedBy(m.exchange.first()), out) {
			return Wait
		}
		if next, asking := m.askAboutHeldDescribe(out); asking {
			return next
		}
		m.release(false, nil, out)
	}
	if m.queue.full() && m.flow != copying && m.waitBelow(m.queue.len()/2+1, out) {
		return Wait
	}

	switch kind := msg[0]; {
	case isRequest(kind) && m.skips(kind):
		return Done
	case isRequest(kind) && whole:
		return m.wholeRequest(msg, out)
	case isRequest(kind):
		return m.longRequest(msg, out)
	case kind == wire.Sync:
		return m.sync(size, out)
	case kind == wire.Flush && m.batch == localBatch:
		return Done
	case kind == wire.CopyDone, kind == wire.CopyFail:
		if m.waitForCopy(out) {
			return Wait
		}
		if m.flow == copying {
			m.flow, m.unflushed = serving, m.batch == upstreamBatch
		}
	}
	return Stream
}

func (m *Machine) wholeRequest(msg []byte, out *Output) Next {
	switch msg[0] {
	case wire.Query:
		return m.query(msg, out)
	case wire.Parse:
		return m.parse(msg, out)
	case wire.Bind:
		if def := m.usedBy(msg).expected(); def.statement.asks() && m.mayBindHere(msg) {
			m.exchange.begin(def.Script, msg)
			return Done
		}
	}
	used := m.usedBy(msg)
	if m.waitForSlot(used, out) {
		return Wait
	}
	if m.answerFromPortal(used, msg, out) {
		return Done
	}
	if next, asking := m.askAbout(msg, used, used.expected(), out); asking {
		return next
	}
	r := m.relay(msg, out)
	switch {
	case r.kind == wire.Execute:
		r.stopwatch = m.startTiming(m.reportPassed(r.def.Script))
	case r.opens != nil && m.deferred.expected:
		r.stopwatch = m.startTiming(m.reportResumed)
	}
	m.send(&r, msg, out)
	return Done
}

// usedBy returns the slot that a Bind, Describe or Execute reads, or else nil.
func (m *Machine) usedBy(msg []byte) *slot {
	switch body := wire.Body(msg); msg[0] {
	case wire.Bind:
		_, rest := wire.CString(body)
		name, _ := wire.CString(rest)
		return m.find(&m.statements, name)
	case wire.Describe:
		// The upstream says what is wrong with a malformed one.
		if kind, name := wire.Target(body); (kind == wire.Statement || kind == wire.Portal) && len(body) == len(name)+2 {
			return m.find(m.namesOf(kind), name)
		}
	case wire.Execute:
		name, _ := wire.CString(body)
		return m.find(&m.portals, name)
	}
	return nil
}

// waitForSlot is waitForAll if what a slot stands for depends on replies that have not come.
func (m *Machine) waitForSlot(s *slot, out *Output) bool { return !m.certain(s) && m.waitForAll(out) }

// relay returns the request for a message without SQL that goes upstream, which may
// first have to catch up. It needs only the message's start.
func (m *Machine) relay(msg []byte, out *Output) request {
	used := m.usedBy(msg)
	if used != nil && used.upstreamBehind && used.redefining == 0 {
		m.catchUp(used, msg, out)
	}
	r := m.requestFor(msg, used)
	whole := len(msg) == 1+int(binary.BigEndian.Uint32(msg[1:]))
	if r.kind == wire.Bind && m.rules.portalsRerun && r.def.statement.asks() && whole && m.hasRoomFor(len(msg)) {
		*r.def.portal = portal{bound: bytes.Clone(msg), size: len(msg)}
	}
	return r
}

// requestFor returns the request for a message without SQL, which reads the slot used.
func (m *Machine) requestFor(msg []byte, used *slot) request {
	r := request{kind: msg[0], def: used.expected()}
	switch body := wire.Body(msg); r.kind {
	case wire.Bind:
		name, _ := wire.CString(body)
		if r.slot = m.findOrAdd(&m.portals, name); r.def.mentionsCatalog {
			r.def.portal = &portal{}
		}
	case wire.Describe:
		r.opens = m.commandRunBy(msg, r.def)
	case wire.Execute:
		r.slot = used
	case wire.Close:
		kind, name := wire.Target(body)
		r.slot = m.find(m.namesOf(kind), name)
	case wire.FunctionCall:
		r.def = definition{Script: Script{effect: rewrite.Opaque}}
	}
	return r
}

func (m *Machine) query(msg []byte, out *Output) Next {
	if m.parts != nil {
		return m.queryInParts(msg, out)
	}
	sql, wellFormed := sqlOf(msg)
	script := m.scriptOf(sql)
	switch {
	case !wellFormed, m.batch == upstreamBatch: // In a batch that is open upstream a Query also ends what came before.
		m.sendQuery(msg, script, out)
		return Done
	case script.isSeparable() && m.config.Traits.Lake && m.flow == serving:
		return m.queryInParts(msg, out)
	}
	return m.wholeQuery(msg, script, out)
}

func (m *Machine) wholeQuery(msg []byte, script Script, out *Output) Next {
	if next, asking := m.askAbout(msg, nil, definition{Script: script}, out); asking {
		return next
	}
	m.sendQuery(msg, script, out)
	return Done
}

func (m *Machine) sendQuery(msg []byte, script Script, out *Output) {
	m.send(&request{kind: wire.Query, def: definition{Script: script}, stopwatch: m.startTiming(m.reportPassed(script))}, msg, out)
}

func (m *Machine) parse(msg []byte, out *Output) Next {
	name, rest := wire.CString(wire.Body(msg))
	if next, over := m.refuseOverLimit(name, out); over {
		return next
	}
	sql, _ := wire.CString(rest)
	script := m.fit(name, m.scriptOf(sql))
	if st := script.statement; st.asks() {
		var parse pgproto3.Parse
		if parse.Decode(wire.Body(msg)) != nil || script.effect.Has(rewrite.Copies) {
			st.whyUncached, st.wanted = reason.MessageOrder, false
		} else if st.plan.Stats {
			parse.Query = m.config.StatsQuery()
			msg = wire.Encode(&parse)
		}
		st.types = parse.ParameterOIDs
		st.size += 4 * len(st.types)
	}
	// A named statement always goes upstream, which says whether the name is free.
	if len(name) == 0 && script.statement.asks() {
		m.exchange.begin(script, msg)
		return Done
	}
	r := m.parseRequest(name, script)
	m.send(&r, msg, out)
	return Done
}

// fit returns the script of a Parse, or only its effect if there is no room for more.
func (m *Machine) fit(name []byte, script Script) Script {
	size := script.size()
	if len(name) == 0 {
		size -= reservedForUnnamed
	}
	if !m.hasRoomFor(size) {
		return script.effectOnly()
	}
	return script
}

func (m *Machine) parseRequest(name []byte, script Script) request {
	r := request{kind: wire.Parse, def: definition{Script: script}}
	if m.findRoomFor(name) {
		r.slot = m.findOrAdd(&m.statements, name)
	}
	return r
}

var refusedMessage = wire.Encode(&pgproto3.Describe{ObjectType: wire.Statement, Name: "catproxy.refused"})

// refuseOverLimit fails a Parse beyond MaxStatements. The upstream is sent a message that
// it is sure to reject, so that its transaction ends as the client thinks it does.
func (m *Machine) refuseOverLimit(name []byte, out *Output) (next Next, over bool) {
	if m.config.NeverRefuse || m.findRoomFor(name) {
		return Done, false
	}
	if m.waitForAll(out) { // a Close may be on its way
		return Wait, true
	}
	m.send(&request{kind: wire.Describe, refused: true}, refusedMessage, out)
	return Done, true
}

// longRequest takes a message of which only the start can be held.
func (m *Machine) longRequest(start []byte, out *Output) Next {
	m.takeOwedSnapshot(start[0], 0, out)
	switch start[0] {
	case wire.Query:
		return ScanAndStream
	case wire.Parse:
		name, _ := wire.CString(wire.Body(start))
		if next, over := m.refuseOverLimit(name, out); over {
			return next
		}
		return ScanAndStream
	}
	if m.waitForSlot(m.usedBy(start), out) {
		return Wait
	}
	r := m.relay(start, out)
	m.enqueue(&r)
	return Stream
}

// Scanned takes the script of a Query or Parse for which Request has said
// ScanAndStream. name is that of a Parse's statement.
func (m *Machine) Scanned(kind byte, name []byte, script Script) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.needsPlan(script) {
		script = script.planned(nil, reason.TooComplex, false)
	}
	r := request{kind: kind, def: definition{Script: script}}
	if kind == wire.Parse {
		r = m.parseRequest(name, m.fit(name, script))
	} else {
		r.stopwatch = m.startTiming(m.reportPassed(script))
	}
	m.enqueue(&r)
}

func (m *Machine) sync(size int, out *Output) Next {
	// The upstream ignores a Sync during COPY FROM STDIN, but answers it if the COPY
	// has just failed. Dropping it leaves no doubt about which replies will come.
	switch {
	case m.waitForCopy(out):
		return Wait
	case m.flow == copying:
		return Done
	case m.batch != localBatch || size != len(syncMessage):
		m.enqueue(&request{kind: wire.Sync})
		return Stream
	case m.waitForAll(out):
		return Wait
	}
	m.enqueue(&request{kind: wire.Sync, origin: local})
	m.readyHere(out)
	return Done
}

// waitForCopy is waitBelow for the next reply, if a COPY has been sent that is neither over nor
// reading data yet.
func (m *Machine) waitForCopy(out *Output) bool {
	return m.queue.copies > 0 && m.flow != copying && m.waitBelow(m.queue.len(), out)
}
