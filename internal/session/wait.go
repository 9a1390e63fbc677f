package session

// A Machine never blocks. If it needs replies before it can go on, it tells its caller to wait. It wakes the caller
// through the Progress channel when they have come.

// Progress returns the channel on which to wait when the Machine has asked for a wait. The channel gets a token when
// it is worth repeating the call that asked.
func (m *Machine) Progress() <-chan struct{} { return m.progress }

// Settled reports whether every reply has come. If not, the caller writes out, waits for Progress and asks again.
//
// overflowed is set, once, if the replies to a [Machine.Record] have turned out too large to record. They then stream
// to the client, and the caller asks again without waiting.
func (m *Machine) Settled(out *Output) (settled, overflowed bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.recording.overflowToReport {
		m.recording.overflowToReport = false
		return false, true
	}
	if m.queue.len() == 0 {
		return true, false
	}
	m.waitForAll(out)
	return false, false
}

// quiet reports whether the upstream has answered everything and would act on the next message.
func (m *Machine) quiet() bool { return m.queue.len() == 0 && m.flow == serving }

// repliesAreDue reports whether there are replies that can be waited for. During a COPY there are none, although the
// queue is not empty, because the upstream will not reply until the client has sent the rest of its data.
func (m *Machine) repliesAreDue() bool { return m.queue.len() > 0 && m.flow != copying }

// mustWaitToUse reports whether what a name stands for depends on replies that are still to come. s may be nil.
func (m *Machine) mustWaitToUse(s *slot) bool { return !m.certain(s) && m.repliesAreDue() }

// copyMayStart reports whether the upstream has been sent a statement that may be a COPY, and has neither finished it
// nor asked for its data yet.
func (m *Machine) copyMayStart() bool { return m.queue.copies > 0 && m.flow != copying }

// waitForAll arranges for the caller to be woken when every request has been answered. It returns Wait.
func (m *Machine) waitForAll(out *Output) Next { return m.waitBelow(1, out) }

// waitForOldest arranges for the caller to be woken when the oldest request has been answered. It returns Wait.
func (m *Machine) waitForOldest(out *Output) Next { return m.waitBelow(m.queue.len(), out) }

// waitBelow arranges for the caller to be woken when the queue has fewer than length requests. It returns Wait.
func (m *Machine) waitBelow(length int, out *Output) Next {
	m.wakeBelow = length
	if m.unflushed {
		// Without a Flush the upstream may hold its replies until the client's Sync, which is not read during the wait.
		m.unflushed = false
		out.Upstream = append(out.Upstream, flushMessage)
	}
	return Wait
}

// wake ends the caller's wait, if it is waiting.
func (m *Machine) wake() {
	if m.wakeBelow == 0 {
		return
	}
	m.wakeBelow = 0
	select {
	case m.progress <- struct{}{}:
	default:
	}
}
