package catalog

import (
	"errors"
	"strings"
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
// workers look alike. A worker's fingerprint tells whether it has changed, and finds the survey
// that any connection of the login has taken of it.
//
// Standalone duckgres gives each connection a new instance, so one survey serves the login.
type worker struct {
	*connection

	// survey is nil if the login may not take one, or the instance holds too much.
	survey *ducklake.Survey
	// fingerprint is that of the instance when the survey was taken or tried. It is the full one if there is a survey.
	fingerprint string
	checked     lastCheck
}

// A lastCheck says when a survey was last found to hold.
type lastCheck struct {
	instance    session.Worker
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
	began lastCheck
	// full is set if the connection's temporary objects may not be those that it had at the last check.
	full        bool
	fingerprint string
}

// rideWith runs a query of one row. c may be nil.
func (c *workerCheck) rideWith(run *runner.Runner, purpose runner.Purpose, query string) (*wire.Result, error) {
	if c == nil || c.fingerprint != "" {
		return run.Query(purpose, query)
	}
	result, err := run.Query(purpose, ducklake.WithFingerprint(query, c.full))
	if err == nil {
		c.fingerprint = ducklake.Fingerprint(result)
	}
	return result, err
}

// instance differs whenever the read may run on another DuckDB instance than the last.
func (w *worker) instance(r *read, can abilities) session.Worker {
	if w.run.HasMoved() {
		return session.LastWorker
	}
	return workerOf(r, can)
}

// workerOf returns the worker on which the client's statement would run.
func workerOf(r *read, can abilities) session.Worker {
	if !can.workers || r.inTransaction() || r.Plan != nil && r.Plan.Reach.Moves {
		return session.LastWorker
	}
	return r.Worker
}

// checkNow returns the lastCheck of one that begins now.
func (w *worker) checkNow(r *read, can abilities) lastCheck {
	now := session.Moment{Time: w.service.now(), Changes: w.service.Changes()}
	c := lastCheck{
		instance:    w.instance(r, can),
		transaction: w.run.Transaction(),
		turn:        w.run.Turns(),
		afterDDL:    r.Transaction == session.Changed,
		seen:        now,
		included:    now,
	}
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
	mayHaveChanged := since.InWorkers != now.InWorkers || leftovers && since.Ended != now.Ended
	return last.instance == next.instance && !mayHaveChanged && now.Time.Sub(since.Time) < maxAge
}

// begin returns a check if the survey may be out of date, which the caller has to pass to finish.
func (w *worker) begin(r *read, can abilities, afresh bool) (*workerCheck, error) {
	next, limits := w.checkNow(r, can), w.service.opts.Cache
	switch {
	case can.kind < withoutMetadata:
		w.survey, w.fingerprint, w.checked = nil, "", lastCheck{}
	case can.workers && (afresh || !w.holdsAt(next, limits.MaxStaleness)),
		r.Private && !w.holdsAt(next, limits.MaxAge):
		return w.check(r, next), nil
	case !can.workers && !r.Private && next.seen.Time.Sub(w.checked.seen.Time) >= max(limits.MaxAge, retryAfter):
		return nil, w.adopt(r, &workerCheck{began: next})
	}
	return nil, nil
}

func (w *worker) check(r *read, next lastCheck) *workerCheck {
	return &workerCheck{began: next, full: w.fingerprint == "" || w.checked.instance != next.instance || r.Private}
}

// finish finds another survey if the check finds the last one out of date.
func (w *worker) finish(r *read, check *workerCheck) error {
	if check.fingerprint == "" {
		if _, err := check.rideWith(w.run, runner.ForSurvey, "SELECT 1"); err != nil {
			return err
		}
	}
	if shared, _, _ := strings.Cut(w.fingerprint, "/"); check.fingerprint != w.fingerprint && check.fingerprint != shared {
		return w.adopt(r, check)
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
	err := w.finish(r, w.check(r, w.checkNow(r, can)))
	return err == nil && w.survey != nil && w.survey.Key == survey.Key
}

// adopt finds the survey of an instance with the check's fingerprint, or without one that of a new
// standalone instance. If the login has none, it takes one. Only a full fingerprint finds any.
func (w *worker) adopt(r *read, check *workerCheck) error {
	w.survey, w.fingerprint, w.checked = nil, "", lastCheck{}
	at := slot{w.service.cache.Constant(), w.store.surveyKey(check.fingerprint)}
	survey, found := w.store.get(at).(*ducklake.Survey)
	if !found {
		var err error
		if survey, err = w.take(r); err != nil {
			return err
		}
	}
	w.survey, w.fingerprint, w.checked = survey, check.fingerprint, check.began
	if found || survey == nil {
		return nil
	}
	if check.fingerprint != "" { // The instance may have changed since the check.
		w.fingerprint, at.key = survey.Fingerprint, w.store.surveyKey(survey.Fingerprint)
	} else if r.HasObjects {
		return nil
	}
	w.store.put(at, survey)
	return nil
}

// take surveys the instance. It returns nil if that cannot be done while the instance stays as it is.
func (w *worker) take(r *read) (survey *ducklake.Survey, err error) {
	result, err := w.run.Query(runner.ForSurvey, ducklake.SurveyQuery)
	if err == nil {
		survey, err = ducklake.ParseSurvey(result)
	}
	switch {
	case errors.Is(err, wire.ErrTooLarge), errors.Is(err, ducklake.ErrNoSurvey):
		w.noteLoss(lostWorker, err.Error())
		return nil, nil
	case err == nil && !r.Private:
		w.noteLosses(survey)
	}
	return survey, err
}
