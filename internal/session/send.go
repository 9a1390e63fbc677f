package session

import "github.com/catproxy/catproxy/rewrite"

// This file has the bookkeeping that is done when a request joins the queue, and when it leaves.

// skips reports whether the upstream is sure to ignore a message of the given type, because of an earlier error.
func (m *Machine) skips(kind byte) bool { return m.flow == skipping && !m.rules.endsSkipping(kind) }

// send queues a request and adds its message to the Output. If the upstream would skip the message, it is dropped.
func (m *Machine) send(r *request, msg []byte, out *Output) {
	if r.origin == relayed {
		m.takeOwedSnapshot(r.kind, r.def.effect, out)
	}
	queued := m.enqueue(r)
	if queued {
		out.Upstream = append(out.Upstream, msg)
	}
}

// enqueue adds a request to the queue. If the upstream would skip the request, it is left out and the result is false.
func (m *Machine) enqueue(r *request) (queued bool) {
	if m.skips(r.kind) {
		if r.slot != nil {
			r.slot.tidy() // The slot may have been added just for this request.
		}
		return false
	}
	if m.flow == skipping {
		m.flow = serving
	}

	m.announceChange(r)
	if r.def.effect.Has(rewrite.Begins) {
		m.noteMomentBeforeBegin()
	}
	if r.def.defers && m.config.Traits.Lake {
		m.deferred.expected = true
	}
	if r.slot != nil {
		r.slot.pending++
	}
	if r.redefines() {
		r.slot.requested = r.def
		r.slot.requestedInBatch = m.batchNumber
		r.slot.redefining++
	}

	m.followBatch(r)
	if r.origin != local {
		m.unflushed = !r.endsBatch()
		m.keepAlive.sent = true
	}
	m.queue.push(r)
	return true
}

// followBatch notes that a request which is about to be queued begins, continues or ends a batch.
func (m *Machine) followBatch(r *request) {
	switch {
	case r.endsBatch():
		m.batch = noBatch
		m.batchNumber++
		if m.transaction.phase != inside {
			// The implicit transaction ends with its batch, so it no longer needs a snapshot.
			m.owesSnapshot = false
		}
	case r.origin != local:
		m.batch = upstreamBatch
	case m.batch == noBatch:
		m.batch = localBatch
	}
}

// dequeue takes the oldest request off the queue, whether it has run or not.
func (m *Machine) dequeue() {
	r := m.queue.head()
	if r.redefines() {
		r.slot.redefining--
	}
	if r.slot != nil {
		r.slot.pending--
		r.slot.tidy()
	}
	if r.announced {
		m.announceEndOfChange(r)
	}
	if r.endsCall {
		m.recording.endCall()
	}
	delaysTimedRead := m.queue.stopwatches > 0 && r.runs()
	if r.stopwatch != nil || delaysTimedRead {
		m.stopTiming(r)
	}

	m.queue.pop()
	if m.queue.len() < m.wakeBelow {
		m.wake()
	}
}
