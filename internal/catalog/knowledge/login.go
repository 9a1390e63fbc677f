package knowledge

import (
	"sync/atomic"
	"time"

	"github.com/catproxy/catproxy/internal/catalog/facts"
)

// A login is what the connections of one tenant, database and user share.
type login struct {
	// lake is the login's own, since nothing says that two logins see the same one.
	lake  *lake
	state guarded[loginState]
	// active is when it has last connected or confirmed a generation, in Unix nanoseconds.
	active atomic.Int64
}

type loginState struct {
	// can is Known once a check has succeeded.
	can facts.Fact[facts.Abilities]
	// nextCheck is when the login is to be checked, or checked again.
	nextCheck time.Time
	// lastCheckFailed is set if the last check could not tell what the login may run.
	lastCheckFailed bool
	// losses have each been logged once.
	losses []Loss
}

func newLogin(lake *lake, now time.Time) *login {
	l := &login{lake: lake}
	l.noteActivity(now)
	return l
}

func (l *login) noteActivity(now time.Time) { l.active.Store(now.UnixNano()) }

func (l *login) lastActive() time.Time { return time.Unix(0, l.active.Load()) }
