package session

import "testing"

func TestQueueKeepsOrderInBoundedStorage(t *testing.T) {
	var q queue
	// The requests are numbered through their kind, so that their order can be checked.
	var in, out byte
	push := func() {
		q.push(&request{kind: in})
		in++
	}
	pop := func() {
		got := q.head().kind
		if got != out {
			t.Fatalf("got request %d, want %d", got, out)
		}
		q.pop()
		out++
	}
	const backlog = 1000
	for range backlog {
		push()
	}
	// In a long pipeline the queue never runs empty, so its storage has to be reused while it is in use.
	for range 100 * backlog {
		push()
		pop()
	}
	if cap(q.items) > 4*backlog {
		t.Errorf("room for %d requests holds %d", cap(q.items), q.len())
	}
	for range backlog {
		pop()
	}
	if q.head() != nil || cap(q.items) > keptWhenEmpty {
		t.Errorf("%d requests are left, and room for %d", q.len(), cap(q.items))
	}
}
