package catalog

import (
	"errors"
	"fmt"
	"time"

	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/internal/wire"
)

// In control-plane mode a connection's DuckDB instance is a worker, which earlier
// sessions have used and others may be using. What they leave there shows in its
// catalog, so answers are shared only between connections whose workers look alike.

// A surveyedWorker is what is known of the worker behind one connection.
type surveyedWorker struct {
	survey *ducklake.Survey // nil if the worker holds too much to be surveyed
	// expires is zero if there has been no survey, or the last has failed.
	expires time.Time
	// The survey was taken with the connection in this state.
	escalated   bool
	transaction uint64 // 0 outside one
	// It was taken after these changes, and is sure to include these. The two differ for
	// a transaction, which may not see those since its start.
	seen, included session.Changes
}

// unchanged reports whether nothing that was announced between two counts can have
// changed the worker. A name without a catalog reaches what sessions have left there, so
// if there is any such thing, any DDL can.
func (w *surveyedWorker) unchanged(before, now session.Changes) bool {
	return before.InWorkers == now.InWorkers && (before.Ended == now.Ended || w.survey == nil || !w.survey.HasLeftovers)
}

// transactionID is 0 outside a transaction, and differs from one to the next.
func (t *task) transactionID() uint64 {
	if !t.inTransaction() {
		return 0
	}
	return t.TransactionNumber
}

// readsOutline reports whether a partial survey will do for the read. Without the lookup and
// the light source it would be left to the probes that have to know a worker's tables.
func (t *task) readsOutline() bool {
	return t.can.workers && t.can.lookup && t.can.light && t.scans() && t.Plan.Reach.Outline
}

// needsSurvey reports whether the login may take a survey, and the last one will not do.
func (t *task) needsSurvey() bool {
	w, changes := &t.worker, t.Changes()
	current := w.unchanged(w.included, changes) || w.transaction == t.transactionID() && w.unchanged(w.seen, changes)
	tooLittle := w.survey != nil && w.survey.Partial && !t.readsOutline()
	return t.can.survey != nil && (!current || tooLittle || w.escalated != t.escalated() || !t.now().Before(w.expires))
}

// viewWorker adds the connection's worker to the view. It reports false on a fault.
func (t *task) viewWorker() bool {
	w, changes := &t.worker, t.Changes()
	if t.can.survey != nil {
		if t.needsSurvey() && t.survey() != nil {
			return false
		}
		t.view.survey = w.survey
	}
	if t.view.survey == nil { // there is no telling, so the connection shares with none
		t.view.worker = fmt.Sprint(t.number, changes.InWorkers, t.escalated())
		return true
	}
	t.view.worker, t.view.collates = w.survey.Key, t.Collates || w.survey.Collates
	if t.readsOutline() {
		t.view.worker = w.survey.OutlineKey
	}
	return true
}

// survey finds out afresh what the connection's DuckDB instance holds.
func (t *task) survey() error {
	changes := t.Changes()
	next := surveyedWorker{
		expires: t.now().Add(t.opts.Cache.MaxAge), escalated: t.escalated(), transaction: t.transactionID(),
		seen: changes, included: changes,
	}
	if t.inTransaction() {
		next.included = t.ChangesBefore
	}
	query := ducklake.SurveyQuery
	switch {
	case !t.can.workers && !t.Private: // standalone duckgres gives each connection a new instance
		query = ducklake.FreshSurveyQuery
	case t.readsOutline():
		query = ducklake.PartialSurveyQuery
	}
	result, err := t.query(ForSurvey, query)
	if err == nil {
		next.survey, err = ducklake.ParseSurvey(query, result)
	}
	if err != nil && !errors.Is(err, wire.ErrTooLarge) {
		t.worker = surveyedWorker{}
		return err
	}
	t.worker = next
	return nil
}

// surveysWorker reports whether the read's answer is kept only after another survey. One that
// shows nothing but the lake does without, as a probe's does: a survey can cost more than it.
func (t *task) surveysWorker() bool {
	return t.can.workers && t.view.survey != nil && (!t.scans() || !t.Plan.Reach.LakeOnly)
}

// surveyInTransaction prepares for sameWorker. A statement after the client's could
// fail its transaction too late to tell it. One before will do, since a transaction
// sees the worker's catalogs as it first found them.
func (t *task) surveyInTransaction() {
	if t.surveysWorker() && t.inTransaction() && t.worker.transaction != t.transactionID() {
		_ = t.survey() // sameWorker is then false
	}
}

// sameWorker reports whether the worker still looks as the view says. Another session
// may have changed it behind catproxy's back, and then its answer must not spread.
func (t *task) sameWorker() bool {
	if t.moved || !t.surveysWorker() {
		return !t.moved
	}
	if !t.inTransaction() {
		_ = t.survey()
	}
	return t.worker.survey != nil && t.worker.survey.Key == t.view.worker
}
