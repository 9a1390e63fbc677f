package catalog

import (
	"cmp"

	"github.com/catproxy/catproxy/internal/catalog/ahead"
	"github.com/catproxy/catproxy/internal/catalog/answers"
	"github.com/catproxy/catproxy/internal/catalog/request"
	"github.com/catproxy/catproxy/internal/catalog/route"
	"github.com/catproxy/catproxy/internal/outcome"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/wire"
)

// A postgresConn takes the reads of one connection to PostgreSQL through their steps.
//
// PostgreSQL has no scan to avoid, so there are no ways. It has no version of its catalog either, so
// any possible DDL begins a new generation. An answer that DDL has overtaken is then kept where nobody
// looks, and needs no check after it has been read.
type postgresConn struct {
	*parts
	settings postgresSettings
}

// decide takes a read through the steps of a hit: find its place, and look it up.
func (c *postgresConn) decide(r *request.Read) Decision {
	// The turn never has Simple set, because a Query would drop the client's unnamed statement.
	c.run.Start(runner.Turn{
		Transaction: transactionOf(&r.Status),
		Watching:    c.service.opts.Shadow,
		HasCursor:   r.HasCursor,
	})
	d := c.answer(r)
	c.failIfStopped(&d)
	return d
}

func (c *postgresConn) answer(r *request.Read) Decision {
	place, whyUncached := c.findPlace(r)
	if whyUncached != "" {
		return Decision{
			Report:      outcome.Report{WhyUncached: cmp.Or(c.run.Halted(), whyUncached)},
			FoundChange: whyUncached == reason.ChangedInTransaction && !r.FollowsOwnDDL(),
		}
	}
	found := c.lookUp(r, &place, formOnPostgres(r))
	if found.Found() {
		return c.serve(r, &place, found)
	}
	return c.answerMiss(r, place)
}

// findPlace returns where the read's answer belongs, or says why it is not cached.
func (c *postgresConn) findPlace(r *request.Read) (answers.Place, reason.Reason) {
	why := route.WhyNeverShared(r)
	if why != "" {
		return answers.Place{}, why
	}
	why = c.findSettings(r)
	if why != "" {
		return answers.Place{}, why
	}
	generation := c.changes.Counted()
	switch {
	case c.settings.mayHideCatalog:
		return answers.Place{}, reason.PrivateState
	case c.settings.readsSnapshot && r.InTransaction():
		return answers.Place{}, reason.SnapshotUnknown
	case !generation.Valid():
		return answers.Place{}, reason.NoGeneration
	case c.service.flags.CacheIsOff:
		return answers.Place{}, reason.CacheOff
	}
	context := answers.ContextOf(&c.asker)
	context.User = c.asker.User // Logins share nothing, since each sees only what its privileges allow.
	context.Settings = c.settings.key
	return answers.Place{
		Audience:   answers.Audience{Context: context},
		Generation: generation,
		Since:      generation,
		Lifetime:   c.service.flags.MaxAge,
	}, ""
}

// answerMiss takes a read through the steps of a miss, until one of them has the answer.
func (c *postgresConn) answerMiss(r *request.Read, place answers.Place) (d Decision) {
	form := formOnPostgres(r)
	slot := c.store.AnswerSlot(r, &place)

	// Wait for a connection that is reading the same answer.
	claim, waited := c.store.Claim(r, slot)
	defer releaseUnlessRecorded(claim, &d)
	if waited {
		found := c.lookUp(r, &place, form)
		if found.Found() {
			return c.serve(r, &place, found)
		}
	}

	// Read all tables at once, if the client is going from one to the next. A listing can time out,
	// which would abort a transaction.
	if !r.InTransaction() {
		found := c.ahead.Read(r, &place, form, postgresAhead{c.run, ahead.SpanAt(place.Generation)})
		if found.Found() {
			return c.serve(r, &place, found)
		}
	}

	// Let the upstream answer, and keep what it says.
	d.WhyUncached = c.run.Halted()
	c.record(&d, claim, func(result *wire.Result) {
		if result.Size() <= c.store.Cache.AnswerLimit() {
			c.store.Put(slot, answers.Rows{Result: result})
		}
	})
	return d
}

// serve returns the decision for an answer from the cache.
func (c *postgresConn) serve(r *request.Read, place *answers.Place, answer answers.Answer) Decision {
	report := outcome.Report{Outcome: answer.Outcome}
	if !c.drawComparison() {
		return Decision{Action: Serve, Result: answer.Result, Report: report}
	}
	// Without a version to go by, the catalog may always have changed.
	mayHaveChanged := func(bool) bool { return true }
	slot := c.store.AnswerSlot(r, place)
	return c.forwardToCompare(report, comparison{read: r, own: answer, slot: slot, findChanged: mayHaveChanged})
}

// maxNameLength is the longest name that PostgreSQL compares without cutting it short.
const maxNameLength = 63

// formOnPostgres returns the form in which a read is asked about many tables. Every listing is cheap
// on PostgreSQL, so there are no batches.
func formOnPostgres(r *request.Read) route.Form {
	listable := r.Plan.Listable
	if listable == nil || !r.IsWellFormed() {
		return route.NoForm
	}
	for _, key := range listable.Keys {
		length := len(key.Literal)
		if key.Param > 0 {
			length = len(r.Params[key.Param-1])
		}
		if length > maxNameLength {
			// The listing would have the name as PostgreSQL has cut it, and not as the client writes it.
			return route.NoForm
		}
	}
	return route.Listing
}

// postgresAhead runs a listing for one read of the client's.
type postgresAhead struct {
	run  *runner.Runner
	span ahead.Span
}

// listingTimeouts last until the end of the listing's transaction. A listing must not wait for a lock on a
// table that the client has not asked about, and the client's own timeout was not meant for it.
var listingTimeouts = wire.Call{SQL: "SELECT WHERE pg_catalog.set_config('lock_timeout', '20ms', true) IS NULL " +
	"OR pg_catalog.set_config('statement_timeout', '0', true) IS NULL"}

// ReadMany implements [ahead.Upstream].
func (p postgresAhead) ReadMany(listing *request.Read, _ bool) (*wire.Result, ahead.Span, error) {
	reply := p.run.Run(runner.ForListing, listing.Limit, listingTimeouts, listing.WithSQL(listing.Plan.SQL))
	return reply.Result, p.span, reply.Err
}
