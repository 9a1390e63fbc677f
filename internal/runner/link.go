package runner

import (
	"time"

	"github.com/catproxy/catproxy/internal/wire"
)

// A Purpose says why catproxy runs a statement of its own. It is also a metric's label.
type Purpose string

// The purposes.
const (
	ForAbilities  Purpose = "capability"
	ForSettings   Purpose = "settings"
	ForSurvey     Purpose = "survey"
	ForGeneration Purpose = "generation"
	ForAudit      Purpose = "audit"
	ForDescribe   Purpose = "describe"
	ForProbe      Purpose = "probe"
	ForListing    Purpose = "listing"
	ForLight      Purpose = "light"
	ForChanges    Purpose = "changes"
	ForComments   Purpose = "comments"
	ForCursor     Purpose = "cursor"
	ForMove       Purpose = "move"
	ForCleanup    Purpose = "cleanup"
	ForCancel     Purpose = "cancel"
	ForClosing    Purpose = "closing"
	// ForTiming marks a read that is sent with its scan, to measure how long that takes.
	ForTiming Purpose = "timing"
)

// Comment returns the SQL comment that marks a statement as catproxy's own, so that the upstream's log shows who sent
// it and why.
func (p Purpose) Comment() string { return "/* catproxy:" + string(p) + " */ " }

// A Link is a client's upstream connection while it has nothing else to do.
type Link interface {
	// Run runs statements of catproxy's own in one round trip, and returns a reply for each.
	// The rows of each may have limit bytes. The errors are [wire.ServerError],
	// [wire.ErrTooLarge], [wire.ErrIrregular] and [wire.ErrSkipped]. Any other means that
	// the connection has ended.
	Run(purpose Purpose, limit int, calls ...wire.Call) []wire.Reply
	// Deliver sends the client its earlier replies. Once other connections wait
	// for this one, it must not be held up by a client that is slow to take them.
	Deliver()
	// Wait waits until done is closed. It reports false if the timeout or a cancel from the client came first.
	Wait(done <-chan struct{}, timeout time.Duration) bool
	// Pause waits for the given time, even if the client asks to cancel its statement.
	Pause(time.Duration)
	// Canceled reports whether the client has asked to cancel its statement.
	Canceled() bool
}
