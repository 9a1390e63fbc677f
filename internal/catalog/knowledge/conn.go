package knowledge

import (
	"log/slog"
	"time"

	"github.com/catproxy/catproxy/internal/catalog/answers"
	"github.com/catproxy/catproxy/internal/catalog/facts"
	"github.com/catproxy/catproxy/internal/catalog/request"
	"github.com/catproxy/catproxy/internal/catalog/route"
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/runner"
)

// A Client is what a Conn needs of its connection.
type Client struct {
	Asker   facts.Asker
	Changes *ChangeFeed
	Run     *runner.Runner
	Store   *answers.Store
	Log     *slog.Logger
	// NoteWalk counts a read, and reports whether the connection is sending it about one table after another.
	NoteWalk func(*request.Read) bool
}

// A Conn finds the facts for the reads of one connection. It is not safe for concurrent use.
type Conn struct {
	asker    facts.Asker
	run      *runner.Runner
	store    *answers.Store
	log      *slog.Logger
	noteWalk func(*request.Read) bool

	registry *Registry
	flags    *facts.Flags
	changes  *ChangeFeed
	tenant   *tenant
	login    *login
	// lake is the one that the connection is taken to see. seesOtherLake is set once a read has shown otherwise.
	lake          *lake
	seesOtherLake bool

	// Each of these belongs to the file of its name.
	follow    followState
	metadata  metadataState
	scans     scansState
	snapshots snapshotsState
	trust     trustState
	worker    workerState
}

// NewConn returns the Conn for a client that has just logged in. It runs nothing yet.
func (reg *Registry) NewConn(client Client) *Conn {
	login := reg.loginOf(client.Changes.tenant, client.Asker.User)
	return &Conn{
		asker:    client.Asker,
		tenant:   client.Changes.tenant,
		run:      client.Run,
		store:    client.Store,
		log:      client.Log,
		noteWalk: client.NoteWalk,
		registry: reg,
		flags:    reg.opts.Flags,
		changes:  client.Changes,
		login:    login,
		lake:     login.state.load().lake,
	}
}

func (c *Conn) now() time.Time { return c.store.Cache.Now() }

// retryAfter is the pause between attempts that keep failing.
const retryAfter = 2 * time.Second

// lastingAge is how long a fact is trusted that seldom changes. A tiny --max-age must not make every read ask again.
func (c *Conn) lastingAge() time.Duration { return max(c.flags.MaxAge, retryAfter) }

// Locate routes a read far enough to look into the cache. It runs no statement that only a miss needs.
// A hit can do without the audit, because its answer passed the audit of the same generation when it was kept.
func (c *Conn) Locate(r *request.Read) route.Route {
	known := facts.Facts{Flags: c.flags, Asker: &c.asker}
	for {
		rt := route.Choose(r, known)
		switch rt.Needs {
		case route.NeedsIsRepeat:
			known.IsRepeat = facts.Of(c.NoteRepeat(r))
		case route.NeedsCan:
			c.addAbilities(r, &known)
		case route.NeedsSeen:
			known.Seen = c.observe(r, rt.Can(), observing{followsChanges: rt.WhyUncached == ""})
			if c.run.Denied() {
				// The login could run these statements when it was checked, so its access rules have changed.
				c.forgetAbilities()
				known.Seen = facts.Without[facts.Observation](facts.Failed)
			}
		default:
			return rt
		}
	}
}

// addAbilities fetches what the login may run, and the facts that come with that.
func (c *Conn) addAbilities(r *request.Read, known *facts.Facts) {
	known.Can = c.FindAbilities(r)
	known.Tables = c.estimateTables(&known.Can.Value)
	known.ScanSpeedup = c.ScanSpeedup(r)
}

// CostFacts returns just the facts that say what a scan costs.
func (c *Conn) CostFacts(r *request.Read) facts.Facts {
	known := facts.Facts{Flags: c.flags}
	c.addAbilities(r, &known)
	return known
}

// Examine completes the route of a read that the cache has missed.
func (c *Conn) Examine(rt route.Route) route.Route {
	r := rt.Read
	for {
		known := rt.Facts
		switch rt.Needs {
		case route.NeedsWorkerIsUnchanged:
			known.WorkerIsUnchanged = facts.Of(c.confirmWorker(&rt))
			if !known.WorkerIsUnchanged.Value {
				known.Seen = c.observe(r, rt.Can(), observing{})
			}
		case route.NeedsAudit:
			known.Audit = c.findAudit(&rt)
		default:
			return rt
		}
		rt = route.Choose(r, known)
	}
}

// RouteAgain routes a read anew, by what the connection sees now. With afresh it asks the upstream
// even if it has lately done so.
func (c *Conn) RouteAgain(rt route.Route, afresh bool) route.Route {
	known := rt.Facts
	known.Seen = c.observe(rt.Read, rt.Can(), observing{afresh: afresh, followsChanges: rt.WhyUncached == ""})
	known.Audit = facts.Without[*ducklake.Audit](facts.NotFetched)
	return c.Examine(route.Choose(rt.Read, known))
}

// RouteContended routes a read anew after DDL has overtaken it. The attempt has just confirmed the generation.
func (c *Conn) RouteContended(rt route.Route) route.Route {
	rt.Facts.IsContended = true
	return c.RouteAgain(rt, false)
}

// Recheck returns the place that a read would have now, after its answer has been read. If that is
// another than before, the answer may belong to neither.
func (c *Conn) Recheck(rt *route.Route) answers.Place {
	if rt.Read.InTransaction() {
		// The transaction's snapshot cannot change, and its worker has been checked before the read.
		return rt.Place()
	}
	known := rt.Facts
	known.Seen = c.observe(rt.Read, rt.Can(), observing{afresh: true, followsChanges: rt.WhyUncached == ""})
	now := route.Choose(rt.Read, known)
	return now.Place()
}

// LakeID returns the number of the lake that the connection is taken to see, as in [facts.Observation].
func (c *Conn) LakeID() uint64 {
	c.followLogin()
	return c.lake.id
}

// NoteRepeat remembers a cheap read. It reports whether a login of the same lake has sent that read
// before, or the connection sends it about one table after another.
func (c *Conn) NoteRepeat(r *request.Read) bool {
	sighting := c.store.Constant(c.store.SightingKey(r, c.LakeID(), c.asker.Options))
	if c.store.IsMarked(sighting) {
		return true
	}
	c.store.Mark(sighting)
	return c.noteWalk(r)
}
