package knowledge

import (
	"sync/atomic"
	"time"

	"github.com/catproxy/catproxy/internal/catalog/facts"
)

// A login is what the connections of one tenant, database and user share.
type login struct {
	// own is its lake for as long as it has not proved to see one that other logins see too.
	own   *lake
	state guarded[loginState]
	// active is when it has last connected or confirmed a generation, in Unix nanoseconds.
	active atomic.Int64
}

type loginState struct {
	// can is Known once a check has succeeded.
	can facts.Fact[facts.Abilities]
	// lake is the one that this check has found.
	lake *lake
	// nextCheck is when the login is to be checked, or checked again.
	nextCheck time.Time
	// lastCheckFailed is set if the last check could not tell what the login may run.
	lastCheckFailed bool
}

func newLogin(own *lake, now time.Time) *login {
	l := &login{own: own}
	l.state.update(func(state *loginState) { state.lake = own })
	l.noteActivity(now)
	return l
}

func (l *login) noteActivity(now time.Time) { l.active.Store(now.UnixNano()) }

func (l *login) lastActive() time.Time { return time.Unix(0, l.active.Load()) }
