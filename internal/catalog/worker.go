package catalog

import (
	"fmt"
	"time"

	"github.com/catproxy/catproxy/internal/ducklake"
)

// In control-plane mode a connection's DuckDB instance is a worker, which earlier
// sessions have used and others may be using. What they leave there shows in its
// catalog, so answers are shared only between connections whose workers look alike.

// A surveyedWorker is what is known of the worker behind one connection.
type surveyedWorker struct {
	survey  *ducklake.Survey
	expires time.Time
	// The survey was taken with the connection in this state.
	escalated   bool
	transaction uint64 // 0 outside one
	// It was taken after so many of the announced changes, and is sure to include so many.
	// The two differ for a transaction, which may not see those since its start.
	changesSeen, changesIncluded uint64
}

// transactionID is 0 outside a transaction, and differs from one to the next.
func (t *task) transactionID() uint64 {
	if !t.inTransaction() {
		return 0
	}
	return t.TransactionNumber
}

// viewWorker adds the connection's worker to the view. It reports false on a fault.
func (t *task) viewWorker() bool {
	w, changes, transaction := &t.worker, t.workerChanges.Load(), t.transactionID()
	if t.can.survey == nil { // there is no telling, so the connection shares with none
		t.view.worker = fmt.Sprint(t.number, changes, t.Escalated)
		return true
	}
	current := w.changesIncluded == changes || w.transaction == transaction && w.changesSeen == changes
	if w.survey == nil || !current || w.escalated != t.Escalated || !t.now().Before(w.expires) {
		if t.survey() != nil {
			return false
		}
	}
	t.view.survey, t.view.worker, t.view.collates = w.survey, w.survey.Key, t.Collates || w.survey.Collates
	return true
}

// survey finds out afresh what the connection's DuckDB instance holds.
func (t *task) survey() error {
	w, changes, began := &t.worker, t.workerChanges.Load(), t.now()
	w.survey = nil
	result, err := t.query(ForSurvey, ducklake.SurveyQuery)
	if err == nil {
		w.survey, err = ducklake.ParseSurvey(result)
	}
	w.expires, w.escalated, w.transaction = began.Add(t.opts.Cache.MaxAge), t.Escalated, t.transactionID()
	if w.changesSeen, w.changesIncluded = changes, changes; t.inTransaction() {
		w.changesIncluded = t.WorkerChangesBefore
	}
	return err
}

func (t *task) surveysWorker() bool { return t.can.workers && t.can.survey != nil }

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
	if !t.surveysWorker() {
		return true
	}
	if !t.inTransaction() {
		_ = t.survey()
	}
	return t.worker.survey != nil && t.worker.survey.Key == t.view.worker
}
