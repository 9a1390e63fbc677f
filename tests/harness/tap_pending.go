package harness

import (
	"slices"
	"strings"
	"sync"
)

// lastReplies maps a request's type byte to those of the replies that complete it.
var lastReplies = map[byte]string{
	'P': "1E", 'B': "2E", 'C': "3E", 'D': "TnE", 'E': "CIsE", 'Q': "Z", 'S': "Z", 'F': "Z",
}

// pending is the queue of requests that the server has yet to answer. It tells
// which statement of a pipeline a reply belongs to.
type pending struct {
	mu       sync.Mutex
	loggedIn bool
	queue    []request
}

type request struct {
	kind byte
	hold *Hold
}

func (p *pending) push(kind byte, hold *Hold) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, answered := lastReplies[kind]; answered {
		p.queue = append(p.queue, request{kind: kind, hold: hold})
	}
	// At the end of COPY data it is clear that the server ignored any Sync since the COPY.
	for (kind == 'c' || kind == 'f') && len(p.queue) > 1 && p.queue[len(p.queue)-1].kind == 'S' {
		p.queue = p.queue[:len(p.queue)-1]
	}
}

// answer returns the hold on the request that a reply belongs to, if any, and
// whether the reply completes that request.
func (p *pending) answer(kind byte) (*Hold, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.loggedIn {
		p.loggedIn = kind == 'Z'
		return nil, false
	}
	if kind == 'Z' { // Whatever waits before its Sync was skipped after an error.
		if i := slices.IndexFunc(p.queue, func(r request) bool { return lastReplies[r.kind] == "Z" }); i > 0 {
			p.queue = p.queue[i:]
		}
	}
	if len(p.queue) == 0 {
		return nil, false
	}
	head := p.queue[0]
	complete := strings.IndexByte(lastReplies[head.kind], kind) >= 0
	if complete {
		p.queue = p.queue[1:]
	}
	return head.hold, complete
}
