package knowledge

import (
	"errors"
	"time"

	"github.com/catproxy/catproxy/internal/catalog/answers"
	"github.com/catproxy/catproxy/internal/catalog/facts"
	"github.com/catproxy/catproxy/internal/catalog/request"
	"github.com/catproxy/catproxy/internal/catalog/route"
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/internal/wire"
)

// This file knows what a connection's DuckDB instance holds beside the lake.
//
// In control-plane mode that instance is a worker. Earlier sessions have used it, and others may be using
// it now. What they leave there shows in its catalog, so answers are shared only between workers that look alike.
//
// A survey lists all that an instance holds, and is slow. A fingerprint is a cheap digest of the same. It
// tells whether the instance has changed, and finds a survey that another connection has taken.
// On a control plane, a connection goes through these stages:
//
//  1. Its first read takes the full fingerprint, and with that finds a survey in the cache, or takes one.
//  2. For --max-staleness, or until a change is announced, it trusts that survey.
//  3. Then a short fingerprint rides with its next statement. If that is the same, it is back at 2.
//  4. Otherwise it takes a new survey.
//
// Standalone duckgres gives each connection a new instance. No fingerprint is needed there, and one survey
// serves all of a login's connections.

type workerState struct {
	survey facts.Fact[*ducklake.Survey]
	// fingerprint is the instance's when the survey was taken or tried. It is empty if none has been read.
	fingerprint string
	// checked says when the survey was last found to hold.
	checked checkTime
}

// A checkTime says when and where a worker is checked.
type checkTime struct {
	instance    session.Worker
	transaction runner.TransactionID
	turn        uint64
	// followsOwnDDL is set if the check sees DDL of its transaction, which may yet be rolled back.
	followsOwnDDL bool
	// made is the moment of the check.
	made session.Moment
	// sees is the moment up to which the check sees all changes. In a transaction that is the
	// transaction's start, and otherwise the same as made.
	sees session.Moment
}

// A workerCheck is a read of the fingerprint that is due. A nil one stands for none.
type workerCheck struct {
	at     checkTime
	isFull bool
	// fingerprint is empty until it has been read.
	fingerprint string
}

// rideWith runs a query of one row. If the fingerprint is still to be read, it becomes one more column of that row.
func (w *workerCheck) rideWith(run *runner.Runner, purpose runner.Purpose, query string) (*wire.Result, error) {
	if w == nil || w.fingerprint != "" {
		return run.Query(purpose, query)
	}
	result, err := run.Query(purpose, ducklake.WithFingerprint(query, w.isFull))
	if err == nil {
		w.fingerprint = ducklake.Fingerprint(result)
	}
	return result, err
}

// instanceFor returns a value that changes whenever a read may run on another DuckDB instance than the last.
func (c *Conn) instanceFor(r *request.Read, can *facts.Abilities) session.Worker {
	if c.run.HasMoved() {
		return session.LastWorker
	}
	return can.WorkerFor(r)
}

// checkTimeNow returns the checkTime of a check that begins now.
func (c *Conn) checkTimeNow(r *request.Read, can *facts.Abilities) checkTime {
	now := c.changes.now()
	at := checkTime{
		instance:      c.instanceFor(r, can),
		transaction:   c.run.Transaction(),
		turn:          c.run.Turns(),
		followsOwnDDL: r.FollowsOwnDDL(),
		made:          now,
		sees:          now,
	}
	if r.InTransaction() {
		at.sees = r.Before
	}
	return at
}

// stillServes reports whether the last check can stand for one at a later time. It cannot once it is
// maxAge old, or once a change has been announced that may have reached the worker.
func (w *workerState) stillServes(later *checkTime, maxAge time.Duration) bool {
	last := &w.checked
	isSameTransaction := last.transaction == later.transaction
	if last.instance != later.instance || last.followsOwnDDL && !isSameTransaction {
		return false
	}
	since := last.sees
	if isSameTransaction {
		// What that transaction could not see then, it cannot see now either.
		since = last.made
	}
	now := later.made
	// DDL on a name without a catalog reaches what sessions have left. So if they have left anything, any DDL counts.
	hasLeftovers := w.survey.IsKnown() && w.survey.Value.HasLeftovers
	mayHaveChanged := since.InWorkers != now.InWorkers || hasLeftovers && since.Ended != now.Ended
	return !mayHaveChanged && now.Time.Sub(since.Time) < maxAge
}

// beginWorkerCheck returns a check if the survey may be out of date. The caller lets it ride with a
// statement if it has one, and then passes it to finishWorkerCheck.
func (c *Conn) beginWorkerCheck(r *request.Read, can *facts.Abilities, afresh bool) (*workerCheck, error) {
	if !can.CanUseDuckDB {
		c.worker = workerState{survey: facts.Without[*ducklake.Survey](facts.NotAllowed)}
		return nil, nil
	}
	now := c.checkTimeNow(r, can)
	othersMayHaveChanged := can.HasWorkers && (afresh || !c.worker.stillServes(&now, c.flags.MaxStaleness))
	clientMayHaveChanged := r.Private && !c.worker.stillServes(&now, c.flags.MaxAge)
	if othersMayHaveChanged || clientMayHaveChanged {
		return c.newWorkerCheck(r, now), nil
	}
	isAsNew := !can.HasWorkers && !r.Private
	if isAsNew && now.made.Time.Sub(c.worker.checked.made.Time) >= c.lastingAge() {
		return nil, c.adoptSurvey(r, &workerCheck{at: now})
	}
	return nil, nil
}

// newWorkerCheck returns a full check if the connection's temporary objects may not be those of the last one.
func (c *Conn) newWorkerCheck(r *request.Read, now checkTime) *workerCheck {
	isFirstOnInstance := c.worker.fingerprint == "" || c.worker.checked.instance != now.instance
	return &workerCheck{at: now, isFull: isFirstOnInstance || r.Private}
}

// finishWorkerCheck reads the fingerprint if no statement has done so, and finds another survey if it has changed.
func (c *Conn) finishWorkerCheck(r *request.Read, check *workerCheck) error {
	if check == nil {
		return nil
	}
	if check.fingerprint == "" {
		if _, err := check.rideWith(c.run, runner.ForSurvey, "SELECT 1"); err != nil {
			return err
		}
	}
	if !ducklake.IsSameInstance(c.worker.fingerprint, check.fingerprint) {
		return c.adoptSurvey(r, check)
	}
	c.worker.checked = check.at
	return nil
}

// confirmWorker reports whether the open transaction still finds its worker as a route's survey has it.
// It asks once for each read, since a worker's settings are no part of a transaction's snapshot.
func (c *Conn) confirmWorker(rt *route.Route) bool {
	r := rt.Read
	survey, isSurveyed := rt.Survey()
	if !rt.Can().HasWorkers || !isSurveyed || c.worker.checked.turn == c.run.Turns() {
		return true
	}
	err := c.finishWorkerCheck(r, c.newWorkerCheck(r, c.checkTimeNow(r, rt.Can())))
	return err == nil && c.worker.survey.IsKnown() && c.worker.survey.Value.Key == survey.Key
}

// adoptSurvey finds the survey of an instance that has the check's fingerprint, or else takes one. Surveys
// are kept under their full fingerprints. A check without a fingerprint stands for a new standalone instance.
func (c *Conn) adoptSurvey(r *request.Read, check *workerCheck) error {
	at := c.surveySlot(check.fingerprint)
	if survey, found := c.store.Get(at).(*ducklake.Survey); found {
		c.worker = workerState{survey: facts.Of(survey), fingerprint: check.fingerprint, checked: check.at}
		return nil
	}

	failed := facts.Without[*ducklake.Survey](facts.Failed)
	survey, err := c.takeSurvey(r)
	switch {
	case errors.Is(err, wire.ErrTooLarge), errors.Is(err, ducklake.ErrNoSurvey):
		// It would fail again, so it is not tried until the fingerprint changes.
		c.noteLoss(lostWorker, err.Error())
		c.worker = workerState{survey: failed, fingerprint: check.fingerprint, checked: check.at}
		return nil
	case err != nil:
		c.worker = workerState{survey: failed}
		return err
	}

	c.worker = workerState{survey: facts.Of(survey), checked: check.at}
	if check.fingerprint != "" {
		// The instance may have changed since the check, so the survey's own fingerprint counts.
		c.worker.fingerprint = survey.Fingerprint
		at.Key = c.surveySlot(survey.Fingerprint).Key
	} else if r.HasObjects {
		// With databases attached, this standalone instance is no longer like a new one.
		return nil
	}
	c.store.Put(at, survey)
	return nil
}

func (c *Conn) surveySlot(fingerprint string) answers.Slot {
	user := ""
	if fingerprint == "" {
		// Without a fingerprint, nothing says that another login's instances look the same.
		user = c.asker.User
	}
	return c.store.Constant(c.lake.key(answers.KindSurvey, c.asker.Options, user, fingerprint))
}

func (c *Conn) takeSurvey(r *request.Read) (*ducklake.Survey, error) {
	result, err := c.run.Query(runner.ForSurvey, ducklake.SurveyQuery)
	if err != nil {
		return nil, err
	}
	survey, err := ducklake.ParseSurvey(result)
	if err != nil {
		return nil, err
	}
	if !r.Private {
		// A connection's own objects say nothing about the login's other connections.
		c.noteLossesIn(survey)
	}
	return survey, nil
}
