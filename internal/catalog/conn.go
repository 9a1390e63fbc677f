package catalog

import (
	"log/slog"
	"time"

	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/reason"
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
	ForExpiry     Purpose = "expiry"
	ForCancel     Purpose = "cancel"
)

// A Link is a client's upstream connection while it has nothing else to do.
//
// Its errors are [wire.ServerError], [wire.ErrTooLarge] and [wire.ErrIrregular]. Any
// other means that the connection has ended.
type Link interface {
	// Run runs a statement of catproxy's own, whose rows may have limit bytes.
	Run(purpose Purpose, call wire.Call, limit int) (*wire.Result, error)
	// Describe describes one. If the call has arguments, it is bound to them first.
	Describe(purpose Purpose, call wire.Call) (*wire.Result, error)
	// Deliver sends the client its earlier replies. Once other connections wait
	// for this one, it must not be held up by a client that is slow to take them.
	Deliver()
	// Wait waits for done, and reports whether that came before the timeout or a cancel.
	Wait(done <-chan struct{}, timeout time.Duration) bool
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
	l, ok := s.logins.Get(name)
	if !ok {
		l = &login{lake: s.cache.NewLake()}
		if earlier, raced, _ := s.logins.PeekOrAdd(name, l); raced {
			l = earlier
		}
	}
	return &Conn{
		Service: s, link: link, traits: traits, log: log,
		login: l, number: s.conns.Add(1), prefix: string(appendTexts(nil, name, id.Options)),
	}
}

// PlanOf returns the plan of SQL that mentions the catalog, and why it always passes
// through, if it does.
func (c *Conn) PlanOf(sql []byte, effect rewrite.Effect) (*rewrite.Plan, reason.Reason) {
	var bypass bool
	c.scratch, bypass = rewrite.Normalize(c.scratch[:0], sql)
	plan := c.plan(string(c.scratch))
	return plan, refusal(plan, effect, bypass, c.traits)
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
	case plan.UsesOIDs && traits.Lake:
		return reason.PrivateOIDs
	}
	return ""
}
