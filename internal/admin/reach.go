package admin

import (
	"context"
	"fmt"
	"sync"
	"time"
)

const (
	checkTimeout = 5 * time.Second
	// patience is how long a check may hold up a page or a scrape.
	patience = 500 * time.Millisecond
)

var errNoAnswer = fmt.Errorf("no answer within %s", checkTimeout)

// Reachability is what is known of whether the upstream answers.
type Reachability struct {
	State string    // "up", "down", or "" if nothing has tried it yet
	Cause string    // why it is down
	At    time.Time // when that was last seen
	Since time.Time // when it was first seen
	// Asked is when the check began that is still unanswered, if there is one.
	Asked time.Time
}

// A Reach keeps track of whether the upstream answers. It learns that from clients' logins, and
// checks for itself only when someone looks. It is safe for concurrent use.
type Reach struct {
	ping    func(context.Context) error
	created time.Time

	mu      sync.Mutex
	latest  Reachability
	checked chan struct{} // closed when the check of latest.Asked ends
}

// NewReach returns a Reach that checks with ping, whose errors are shown to operators.
func NewReach(ping func(context.Context) error) *Reach {
	return &Reach{ping: ping, created: time.Now()}
}

// Note records that the upstream has just answered, or why it has not.
func (r *Reach) Note(err error) {
	now := time.Now()
	state := "up"
	cause := ""
	if err != nil {
		state = "down"
		cause = err.Error()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if state != r.latest.State {
		r.latest.Since = now
	}
	r.latest.State = state
	r.latest.Cause = cause
	r.latest.At = now
}

// Latest returns what is known, without asking the upstream.
func (r *Reach) Latest() Reachability {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.latest
}

// Check asks the upstream now, and waits for its answer.
func (r *Reach) Check(ctx context.Context) error {
	bounded, cancel := context.WithTimeoutCause(ctx, checkTimeout, errNoAnswer)
	defer cancel()
	err := r.ping(bounded)
	// If the caller has given up, the error says nothing of the upstream.
	if ctx.Err() == nil {
		r.Note(err)
	}
	return err
}

// refresh has the upstream checked unless something was heard within maxAge. It waits only for
// a prompt answer, and leaves the check to go on.
func (r *Reach) refresh(maxAge time.Duration) {
	r.mu.Lock()
	if r.latest.Asked.IsZero() && time.Since(r.latest.At) >= maxAge {
		r.latest.Asked = time.Now()
		r.checked = make(chan struct{})
		go r.checkInBackground()
	}
	asked := r.latest.Asked
	checked := r.checked
	r.mu.Unlock()
	if !asked.IsZero() {
		select {
		case <-checked:
		case <-time.After(patience - time.Since(asked)):
		}
	}
}

func (r *Reach) checkInBackground() {
	_ = r.Check(context.Background()) // Check has noted the error.
	r.mu.Lock()
	defer r.mu.Unlock()
	r.latest.Asked = time.Time{}
	close(r.checked)
}
