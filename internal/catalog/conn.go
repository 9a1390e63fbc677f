package catalog

import (
	"cmp"
	"log/slog"
	"time"

	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/rewrite"
	"github.com/catproxy/catproxy/snapshotcache"
)

// A Purpose says why catproxy runs a statement of its own.
type Purpose string

// The purposes.
const (
	ForAbilities  Purpose = "capability"
	ForSettings   Purpose = "settings"
	ForSurvey     Purpose = "survey"
	ForGeneration Purpose = "generation"
	ForDescribe   Purpose = "describe"
	ForProbe      Purpose = "probe"
	ForListing    Purpose = "listing"
	ForLight      Purpose = "light"
	ForChanges    Purpose = "changes"
	ForComments   Purpose = "comments"
	ForCleanup    Purpose = "cleanup"
	ForCancel     Purpose = "cancel"
	ForClosing    Purpose = "closing"
)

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
	// Wait waits for done, and reports whether that came before the timeout or a cancel.
	Wait(done <-chan struct{}, timeout time.Duration) bool
	// Pause waits for that long, cancel or not.
	Pause(time.Duration)
	// Canceled reports whether the client has asked to cancel its statement.
	Canceled() bool
}

// An Identity says whose connection it is. The upstream has authenticated it.
type Identity struct {
	Tenant, Database, User string
	// Options are the other startup parameters that may change answers.
	Options string
}

// Login returns a text that is equal for connections of one tenant, database and user.
func (id Identity) Login() string { return string(appendTexts(nil, id.Tenant, id.Database, id.User)) }

// A Conn decides the catalog reads of one connection. Only the methods of its
// Service are safe for concurrent use.
type Conn struct {
	*Service
	link   Link
	traits *dialect.Traits
	log    *slog.Logger
	login  *login
	number uint64
	prefix string // of its cache keys

	scratch  []byte
	settings askedSettings
	worker   surveyedWorker
	pin      pin
	landmark landmark
	stretch  stretch
	// asked is set once it has decided a question. Until then catproxy has only relayed the connection.
	asked bool
	// learnt says when learn has last run.
	learnt confirmation
	// ranOwnTransaction is set once a BEGIN of catproxy's has run.
	ranOwnTransaction bool
	// ownAbilities are those that it has found after making objects of its own, which may
	// not hold for the login's other connections.
	ownAbilities abilities
	// cheapReads counts those that have been passed through as such.
	cheapReads int
	// comparedDuring is the watcher's uptime in which this connection has last compared
	// it with the upstream. It does not try again before nextProof.
	comparedDuring *ducklake.Uptime
	nextProof      time.Time
	walks          map[uint64]*walk
	lastHit        struct {
		key string
		gen snapshotcache.Generation
	}
}

// NewConn returns the Conn for a client that has just logged in. It runs nothing yet.
func (s *Service) NewConn(id Identity, traits *dialect.Traits, link Link, log *slog.Logger) *Conn {
	name := id.Login()
	return &Conn{
		Service: s, link: link, traits: traits, log: log,
		login: s.loginOf(name), number: s.conns.Add(1), prefix: string(appendTexts(nil, name, id.Options)),
	}
}

// PlanOf returns the plan of SQL that mentions the catalog, why its answer is never kept if
// it is not, and whether there is anything to decide about it.
func (c *Conn) PlanOf(sql []byte, effect rewrite.Effect) (plan *rewrite.Plan, why reason.Reason, asks bool) {
	var bypass bool
	c.scratch, bypass = rewrite.Normalize(c.scratch[:0], sql)
	plan = c.plan(string(c.scratch))
	why = refusal(plan, effect, bypass, c.traits)
	return plan, why, why == "" || mayTakeLight(plan, effect, why, c.traits) && c.lightRefusal(plan.Reach) == ""
}

func refusal(plan *rewrite.Plan, effect rewrite.Effect, bypass bool, traits *dialect.Traits) reason.Reason {
	switch {
	case bypass:
		return reason.Bypassed
	case plan.Refusal != "":
		return reason.Reason(plan.Refusal)
	case effect.Has(traits.Changes): // the server may read the text otherwise than the parser did
		return reason.Reason(rewrite.Unsupported)
	case plan.DuckDBOnly && !traits.Lake:
		return reason.Reason(rewrite.NotCatalog)
	case plan.Reach.Ambiguous && traits.Lake:
		return reason.AmbiguousName
	}
	return ""
}

// mayTakeLight reports whether the light source is any concern of a statement that has been refused.
func mayTakeLight(plan *rewrite.Plan, effect rewrite.Effect, why reason.Reason, traits *dialect.Traits) bool {
	const harmless = rewrite.MentionsCatalog | rewrite.Opaque | rewrite.Several
	return traits.Lake && plan.Reach.Scans && why != reason.Bypassed && effect&^harmless == 0
}

// Unasked returns the report of a statement that has gone upstream without being decided.
// Unlike the other methods of a Conn, it is safe for concurrent use.
func (c *Conn) Unasked(passed session.Passed) Report {
	report := Report{Reason: passed.Reason, Scans: c.traits.Lake && passed.Plan != nil && passed.Plan.Reach.Scans}
	switch unread := passed.Reason == reason.Reason(rewrite.Unparsed) || passed.Reason == reason.Reason(rewrite.TooComplex); {
	case !report.Scans:
	case unread || passed.Reason == reason.Bypassed:
		report.BuiltIn = passed.Reason
	default:
		report.BuiltIn = cmp.Or(c.lightRefusal(passed.Plan.Reach), passed.Reason)
	}
	return report
}
