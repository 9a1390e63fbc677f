package catalog

import (
	"errors"
	"log/slog"
	"time"

	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/internal/wire"
)

// A worker knows what one connection's DuckDB instance holds beside the lake.
//
// In control-plane mode earlier sessions have used that instance, and others may be using it. What
// they leave there shows in its catalog, so answers are shared only between connections whose
// workers look alike. A worker is surveyed once. After that its fingerprint tells whether it has changed.
//
// Standalone duckgres gives each connection a new instance, so one survey serves the login.
type worker struct {
	service *Service
	login   *login
	log     *slog.Logger
	run     *runner.Runner

	// survey is nil if the login may not take one, or the instance holds too much.
	survey *ducklake.Survey
	// surveyed is zero until the connection has taken a survey of its own.
	surveyed time.Time
	checked  lastCheck
}

// A lastCheck says when a survey was last found to hold.
type lastCheck struct {
	escalated   bool
	transaction runner.TransactionID
	turn        uint64
	// afterDDL is set if it has seen DDL of its transaction's, which may yet be rolled back.
	afterDDL bool
	// It was made at seen, and has seen all that had happened by included. The two differ for
	// a transaction, which may not see what has happened since its start.
	seen, included session.Moment
}

// A workerCheck is a read of the fingerprint that is due. It rides with another statement if there is one.
type workerCheck struct {
	began       lastCheck
	fingerprint string
}

// rideWith runs a query of one row. c may be nil.
func (c *workerCheck) rideWith(run *runner.Runner, purpose runner.Purpose, query string) (*wire.Result, error) {
	if c == nil || c.fingerprint != "" {
		return run.Query(purpose, query)
	}
	result, err := run.Query(purpose, ducklake.WithFingerprint(query))
	if err == nil {
		c.fingerprint = ducklake.Fingerprint(result)
	}
	return result, err
}

// escalated reports whether the connection is sure to stay on its instance. With the exploratory
// tier, a control plane moves it at the first statement that is not a plain read.
func (w *worker) escalated(r *read, can abilities) bool {
	return !can.workers || r.Escalated || w.run.HasBegun()
}

// checkNow returns the lastCheck of one that begins now.
func (w *worker) checkNow(r *read, can abilities) lastCheck {
	now := session.Moment{Time: w.service.now(), Changes: w.service.Changes()}
	c := lastCheck{escalated: w.escalated(r, can), transaction: w.run.Transaction(), turn: w.run.Turns(), seen: now, included: now}
	c.afterDDL = r.Transaction == session.Changed
	if r.inTransaction() {
		c.included = r.Before
	}
	return c
}

// holdsAt reports whether the last check still serves when another could begin. It does not once
// a change has been announced that may have reached the worker, or once it is maxAge old.
func (w *worker) holdsAt(next lastCheck, maxAge time.Duration) bool {
	last, now := &w.checked, next.seen
	since := last.included
	if last.transaction == next.transaction {
		since = last.seen
	} else if last.afterDDL {
		return false
	}
	// A name without a catalog reaches what sessions have left, so if there is any such thing, any DDL can.
	leftovers := w.survey != nil && w.survey.HasLeftovers
	return last.escalated == next.escalated && since.InWorkers == now.InWorkers && (since.Ended == now.Ended || !leftovers) &&
		now.Time.Sub(since.Time) < maxAge
}

// isCurrent reports whether a hit would have to run nothing on the worker's account.
func (w *worker) isCurrent(r *read, can abilities) bool {
	return !can.workers || can.kind < withoutMetadata ||
		!w.surveyed.IsZero() && w.holdsAt(w.checkNow(r, can), w.service.opts.Cache.MaxStaleness)
}

// begin makes sure that there is a survey, if there can be one. It returns a check if that may be
// out of date, which the caller has to pass to finish.
func (w *worker) begin(r *read, can abilities, afresh bool) (*workerCheck, error) {
	if can.kind < withoutMetadata {
		w.survey, w.surveyed = nil, time.Time{}
		return nil, nil
	}
	if !can.workers && !r.Private {
		return nil, w.useLoginsSurvey(r, can)
	}
	next, limits := w.checkNow(r, can), w.service.opts.Cache
	switch {
	case w.surveyed.IsZero(),
		w.survey == nil && next.seen.Time.Sub(w.surveyed) >= limits.MaxAge,
		r.Private && !w.holdsAt(next, limits.MaxAge): // The fingerprint leaves out its temporary macros.
		return nil, w.take(r, can)
	case w.survey != nil && can.workers && (afresh || !w.holdsAt(next, limits.MaxStaleness)):
		return &workerCheck{began: next}, nil
	}
	return nil, nil
}

// finish takes a new survey if the check finds the last one out of date.
func (w *worker) finish(r *read, can abilities, check *workerCheck) error {
	if check.fingerprint == "" {
		if _, err := check.rideWith(w.run, runner.ForSurvey, "SELECT 1"); err != nil {
			return err
		}
	}
	if check.fingerprint != w.survey.Fingerprint {
		return w.take(r, can)
	}
	w.checked = check.began
	return nil
}

// confirmSurvey reports whether the open transaction finds the worker as a survey has it. It asks for
// each read, since a worker's settings are no part of a transaction's snapshot.
func (w *worker) confirmSurvey(r *read, can abilities, survey *ducklake.Survey) bool {
	if !can.workers || survey == nil || w.checked.turn == w.run.Turns() {
		return true
	}
	err := w.finish(r, can, &workerCheck{began: w.checkNow(r, can)})
	return err == nil && w.survey != nil && w.survey.Key == survey.Key
}

func (w *worker) useLoginsSurvey(r *read, can abilities) error {
	known, maxAge := w.login.load(), max(w.service.opts.Cache.MaxAge, retryAfter)
	switch now := w.service.now(); {
	case now.Sub(known.surveyed) < maxAge:
		w.survey = known.freshSurvey
		return nil
	case now.Sub(w.surveyed) < maxAge:
		return nil
	}
	err := w.take(r, can)
	if err == nil && !r.HasObjects {
		w.login.update(func(known *knowledge) { known.freshSurvey, known.surveyed = w.survey, w.surveyed })
	}
	return err
}

// take surveys the instance.
func (w *worker) take(r *read, can abilities) error {
	w.survey, w.surveyed, w.checked = nil, time.Time{}, w.checkNow(r, can)
	result, err := w.run.Query(runner.ForSurvey, ducklake.SurveyQuery)
	if err == nil {
		w.survey, err = ducklake.ParseSurvey(result)
	}
	if err != nil && !errors.Is(err, wire.ErrTooLarge) && !errors.Is(err, ducklake.ErrNoSurvey) {
		return err
	}
	w.surveyed = w.checked.seen.Time
	switch {
	case err != nil:
		w.warnOnce("a DuckDB instance cannot be surveyed, so its connections get neither the lookup nor the light source", "cause", err.Error())
	case r.Private:
	case len(w.survey.Unknown()) > 0:
		w.warnOnce("duckgres defines some catalog views otherwise than the releases that catproxy knows, "+
			"so reads of them are not probed", "views", w.survey.Unknown())
	case !w.survey.AllowsLight:
		w.warnOnce("DuckDB's duckdb_tables() has other columns than catproxy knows, so the light source is not used")
	}
	return nil
}

// warnOnce logs a lost ability, unless the login's connections have done so.
func (w *worker) warnOnce(message string, args ...any) {
	if _, said := w.login.warnings.LoadOrStore(message, true); !said {
		w.log.Warn(message, args...)
	}
}
