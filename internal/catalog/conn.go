package catalog

import (
	"bytes"
	"cmp"
	"log/slog"
	"time"

	"github.com/catproxy/catproxy/internal/catalog/ahead"
	"github.com/catproxy/catproxy/internal/catalog/answers"
	"github.com/catproxy/catproxy/internal/catalog/describe"
	"github.com/catproxy/catproxy/internal/catalog/facts"
	"github.com/catproxy/catproxy/internal/catalog/knowledge"
	"github.com/catproxy/catproxy/internal/catalog/request"
	"github.com/catproxy/catproxy/internal/catalog/route"
	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/outcome"
	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/rewrite"
)

// An Identity says whose connection it is. The upstream has authenticated it.
type Identity struct {
	Tenant, Database, User string
	// Options are the other startup parameters that may change answers.
	Options string
}

// Login returns a text that is equal for the connections of one tenant, database and user.
func (id Identity) Login() string { return answers.Join(id.Tenant, id.Database, id.User) }

// A Conn decides the catalog reads of one connection. It is not safe for concurrent use, except for
// Unasked, NoteEnded and the methods that announce changes.
type Conn struct {
	*knowledge.ChangeFeed
	*parts
	traits *dialect.Traits
	// One of these two is nil. The other has the steps for the connection's upstream.
	duckgres *duckgresConn
	postgres *postgresConn

	// last is the latest short text that has been planned. Clients often send the same one again.
	last route.Text
	// read spares each question an allocation.
	read request.Read
}

// parts are what the steps for either upstream work with.
type parts struct {
	service   *Service
	asker     facts.Asker
	changes   *knowledge.ChangeFeed
	log       *slog.Logger
	run       *runner.Runner
	store     *answers.Store
	describer *describe.Describer
	ahead     *ahead.Engine
}

// NewConn returns the Conn for a client that has just logged in. It runs nothing yet.
// The caller has to close it.
func (s *Service) NewConn(id Identity, traits *dialect.Traits, link runner.Link, log *slog.Logger) *Conn {
	p := &parts{
		service: s,
		asker: facts.Asker{
			Tenant:     answers.Join(id.Tenant, id.Database),
			User:       id.User,
			Options:    id.Options,
			Connection: s.connections.Add(1),
		},
		changes: s.registry.NewChangeFeed(tenantOf(id, traits)),
		log:     log,
		run:     runner.New(link, log, s.cache.Now),
	}
	p.store = answers.NewStore(s.cache, p.run)
	p.describer = &describe.Describer{Run: p.run, Store: p.store}
	p.ahead = &ahead.Engine{Store: p.store, Describer: p.describer, Log: log, Plan: s.plans.of}

	c := &Conn{ChangeFeed: p.changes, parts: p, traits: traits}
	if traits.Lake {
		c.duckgres = newDuckgresConn(p)
	} else {
		c.postgres = &postgresConn{parts: p}
	}
	return c
}

// allOfPostgres is the one tenant of all connections to PostgreSQL, whose DDL can reach across databases.
// No client can choose this name.
var allOfPostgres = knowledge.TenantName{Server: "\x00", Database: "\x00"}

// tenantOf returns the tenant whose changes a connection makes, and has to see.
func tenantOf(id Identity, traits *dialect.Traits) knowledge.TenantName {
	if !traits.Lake {
		return allOfPostgres
	}
	return knowledge.TenantName{Server: id.Tenant, Database: id.Database}
}

// PlanOf returns the plan of SQL that mentions the catalog. It also says why the answer is never cached,
// if it is not, and whether the session should ask [Conn.Decide] about the statement.
func (c *Conn) PlanOf(sql []byte, effect rewrite.Effect) (plan *planner.Plan, whyUncached reason.Reason, asks bool) {
	text := c.textOf(sql, effect)
	whyUncached, asks = text.Judge(&c.service.flags, c.traits)
	return text.Plan, whyUncached, asks
}

// longestKeptText bounds the memory that an idle connection spends on its last text.
const longestKeptText = 4 << 10

func (c *Conn) textOf(sql []byte, effect rewrite.Effect) route.Text {
	if c.last.Plan != nil && c.last.Effect == effect && bytes.Equal(c.last.SQL, sql) {
		return c.last
	}
	normalized, bypass := rewrite.Normalize(make([]byte, 0, len(sql)), sql)
	text := route.Text{SQL: sql, Plan: c.service.plans.of(string(normalized)), Effect: effect, Bypass: bypass}
	if len(sql) <= longestKeptText {
		// The caller's buffer is used again for the next message.
		c.last = text
		c.last.SQL = bytes.Clone(sql)
	}
	return text
}

// Decide says what is to become of a question. It may run statements over the link.
// The Decision has to be carried out before the next call.
func (c *Conn) Decide(q session.Question) Decision {
	c.read = request.Of(q, c.traits)
	if c.duckgres != nil {
		return c.duckgres.decide(&c.read)
	}
	return c.postgres.decide(&c.read)
}

// WantsPreparation reports whether there is anything to find out before a transaction begins.
func (c *Conn) WantsPreparation() bool { return c.duckgres != nil && c.duckgres.wantsPreparation() }

// WantsPreparationForDDL reports whether there is anything to find out before DDL outside a transaction.
func (c *Conn) WantsPreparationForDDL() bool {
	return c.duckgres != nil && c.duckgres.knowledge.OtherTenantsWantProof()
}

// WantsParts reports whether the session should take apart a text that mixes catalog reads with other statements.
// It should not for a login that may have an access policy, because that judges a text as a whole.
func (c *Conn) WantsParts() bool {
	return c.duckgres != nil && !c.service.opts.Shadow && c.duckgres.knowledge.Abilities().Value.CanUseDuckDB
}

// ClaimTiming is called when the client has ended an idle connection. It reports whether the connection is to
// time the lake's scan before it goes. The caller must then call TimeScan.
func (c *Conn) ClaimTiming(status session.Status) bool {
	return c.duckgres != nil && c.duckgres.claimTiming(&status)
}

// TimeScan returns how long a scan takes on the connection's lake. It usually takes as long as two scans, and reports
// false if it has failed.
func (c *Conn) TimeScan(status session.Status) (outcome.ScanTiming, bool) {
	return c.duckgres.timeScan(status)
}

// Leave is called when the client has ended an idle connection, before the upstream is told.
func (c *Conn) Leave(status session.Status) {
	if c.duckgres != nil {
		c.duckgres.checkForOtherTenants(&status)
		c.duckgres.spareClosingScan(&status)
	}
}

// NoteEnded takes the final report of each read. direct is how long the upstream has taken for the
// client's own statement, or 0 if it has not run that.
func (c *Conn) NoteEnded(report *outcome.Report, direct time.Duration) {
	if c.duckgres != nil && report.Scans {
		c.duckgres.noteScan(report, direct)
	}
}

// Unasked returns the report of a statement that has gone upstream without a call of Decide.
func (c *Conn) Unasked(passed session.Passed) outcome.Report {
	report := outcome.Report{WhyUncached: passed.Reason}
	// A text that is too complex has no plan, so only its words can tell.
	seemsToScan := c.traits.Lake && passed.Reason == reason.TooComplex && passed.ListsTables
	report.Scans = request.Scans(passed.Plan, c.traits) || seemsToScan
	if !report.Scans {
		return report
	}
	if c.service.opts.Shadow && passed.Plan != nil && passed.Plan.Separable {
		// Mode on would have taken the text apart.
		return untried(true)
	}
	report.WhyScanned = route.WhyScannedWithoutRoute(&c.service.flags, passed.Plan, passed.Reason)
	return report
}

// transactionOf returns the value for [runner.Turn.Transaction].
func transactionOf(status *session.Status) uint64 {
	if status.Transaction == session.NoTransaction {
		return 0
	}
	return status.TransactionNumber + 1
}

// failIfStopped turns a decision into a failure if the runner has met a cancel, or an error that the client must get.
func (p *parts) failIfStopped(d *Decision) {
	if !p.run.Stopped() {
		return
	}
	d.Release()
	failed := Decision{Action: Fail, Err: p.run.Failure()}
	failed.WhyUncached = cmp.Or(d.WhyUncached, reason.NotAResult)
	if d.Action == Forward {
		// What the statement has sent before its error still goes to the client.
		failed.Result = d.Result
		failed.Partial = d.Partial
	}
	*d = failed
}
