package proxy

// A queue holds requests in order. It reuses its storage, so steady traffic
// allocates nothing.
type queue struct {
	items []request
	next  int // index of the oldest
}

// keptRequests is the most storage that an empty queue holds on to.
const keptRequests = 256

func (q *queue) len() int { return len(q.items) - q.next }

// head returns the oldest request, or nil. It is valid until the next push or pop.
func (q *queue) head() *request {
	if q.len() == 0 {
		return nil
	}
	return &q.items[q.next]
}

func (q *queue) push(r *request) {
	if len(q.items) == cap(q.items) && q.next >= len(q.items)/2 {
		n := copy(q.items, q.items[q.next:])
		clear(q.items[n:])
		q.items, q.next = q.items[:n], 0
	}
	q.items = append(q.items, *r)
}

func (q *queue) pop() {
	q.items[q.next] = request{}
	if q.next++; q.next < len(q.items) {
		return
	}
	if q.items, q.next = q.items[:0], 0; cap(q.items) > keptRequests {
		q.items = nil
	}
}
