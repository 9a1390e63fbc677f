// Package ahead serves a connection that sends one statement about one table after another. That is a walk.
//
// The first three tables of a walk are read one by one. From the fourth on, a miss reads the answers about
// many tables in one statement, and keeps them until the client asks. That statement has one of two forms:
//
//	listing.go  asks about all tables. It is cut up by name, so it also answers for tables that do not exist.
//	batch.go    asks about the tables that the client is likely to come to next.
//
// engine.go takes both through the same steps, and walk.go counts the tables.
//
// Invariants:
//
//   - A guess can only cost time. An answer is kept under the very values that it was read for.
//   - What was read while DDL committed serves only the tables that this DDL has not touched.
package ahead

import (
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/catproxy/catproxy/internal/catalog/answers"
	"github.com/catproxy/catproxy/internal/catalog/describe"
	"github.com/catproxy/catproxy/internal/catalog/request"
	"github.com/catproxy/catproxy/internal/catalog/route"
	"github.com/catproxy/catproxy/internal/duckerr"
	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/wire"
)

// An Upstream runs catproxy's statements in the circumstances of one read of the client's.
type Upstream interface {
	// ReadMany runs a listing or a batch. singlesScan says that the reads of single tables have to scan.
	ReadMany(many *request.Read, singlesScan bool) (*wire.Result, Span, error)
}

// A BatchUpstream can also run batches.
type BatchUpstream interface {
	Upstream
	// Fetch returns the result of a catalog read of catproxy's own, or nil if that would be slow.
	Fetch(own *request.Read) *wire.Result
	// FindBatchSafe reports whether a batch is sure not to fail the client's transaction.
	FindBatchSafe(batch *request.Read) bool
}

// An Engine reads ahead for one connection. It is not safe for concurrent use.
type Engine struct {
	Store     *answers.Store
	Describer *describe.Describer
	Log       *slog.Logger
	// Plan returns the plan of a statement of catproxy's own.
	Plan func(sql string) *planner.Plan

	walks walks
	// lastHit is the last cached answer that has been counted.
	lastHit answers.Slot
}

// A form is a way to ask about many tables. The two are listing and batch.
type form interface {
	// template returns the statement without the values that say which table it is about. It
	// returns nil if the form cannot answer the read.
	template(*request.Read) *planner.Template
	// count adds a step to its walk.
	count(*step)
	// find returns the step's answer, if the cache has it. isCovered says that another read for
	// many tables would not help, whether or not there is an answer.
	find(*step) (found answers.Answer, isCovered bool)
	// prepare reports whether a read for many tables can be made for a step now.
	prepare(*step) bool
	// read makes that read, and keeps its answers. It returns how long to wait before the next.
	read(*step, Upstream) (pause time.Duration, err error)
}

func formOf(chosen route.Form) form {
	switch chosen {
	case route.Listing:
		return listing{}
	case route.Batch:
		return batch{}
	}
	return nil
}

// A step is one read of a walk.
type step struct {
	*Engine
	form     form
	read     *request.Read
	place    answers.Place
	template *planner.Template
	// values has that of each of the template's keys.
	values []string
	walkID walkID
	// walkKey is empty until key has been called.
	walkKey string
}

// stepOf returns a read as a step of a walk. It returns nil if the chosen form, a listing or a batch, cannot
// answer that read. place is nil if the step is only to be counted.
func (e *Engine) stepOf(r *request.Read, place *answers.Place, chosen route.Form) *step {
	f := formOf(chosen)
	if f == nil {
		return nil
	}
	template := f.template(r)
	if template == nil {
		return nil
	}
	values, ok := r.KeyValues(template)
	if !ok {
		return nil
	}
	s := &step{Engine: e, form: f, read: r, template: template, values: values, walkID: walkIDOf(r, template)}
	if place != nil {
		s.place = *place
	}
	return s
}

// key is the same for all steps of a walk, on any connection that may share their answers.
func (s *step) key() string {
	if s.walkKey == "" {
		s.walkKey = s.Store.WalkKey(s.read, &s.place, s.template)
	}
	return s.walkKey
}

// walk returns the step's walk, or nil if it has none yet.
func (s *step) walk() *walk { return s.walks.find(s.walkID) }

// addToWalk counts the step's table, and returns its walk.
func (s *step) addToWalk() *walk {
	table := s.values
	isColumn := func(key planner.Key) bool { return key.Role == planner.ColumnKey }
	if slices.ContainsFunc(s.template.Keys, isColumn) {
		// To ask about many columns of one table is no walk.
		table = nil
		for i, key := range s.template.Keys {
			if !isColumn(key) {
				table = append(table, s.values[i])
			}
		}
	}
	return s.walks.add(s.walkID, table, s.Store.Cache.Now())
}

// NoteUncached counts a read for which the cache is not asked. It reports whether the read is past the
// first tables of a walk.
func (e *Engine) NoteUncached(r *request.Read, chosen route.Form) bool {
	s := e.stepOf(r, nil, chosen)
	return s != nil && s.addToWalk().isPastSingles()
}

// NoteHit counts a read whose answer was in the cache. Connections that walk side by side share their
// answers, and so would otherwise never reach their fourth table.
func (e *Engine) NoteHit(r *request.Read, place *answers.Place, chosen route.Form, hit answers.Slot) {
	if chosen == route.NoForm || e.lastHit.Key == hit.Key && e.lastHit.Generation.Same(place.Generation) {
		return
	}
	e.lastHit = answers.Slot{Generation: place.Generation, Key: hit.Key}
	s := e.stepOf(r, place, chosen)
	// Once batches have begun, the count sets their size. Only tables that had to be read may add to it.
	if s == nil || chosen == route.Batch && s.walk().isPastSingles() {
		return
	}
	s.form.count(s)
}

// Find counts a read that has missed the cache, and returns its answer if that has been read ahead.
func (e *Engine) Find(r *request.Read, place *answers.Place, chosen route.Form) answers.Answer {
	s := e.stepOf(r, place, chosen)
	if s == nil {
		return answers.Answer{}
	}
	s.form.count(s)
	found, _ := s.form.find(s)
	return found
}

// Read reads many tables at once if the walk is past its first tables, and returns the answer to r.
// Without an answer, the caller reads that table by itself.
func (e *Engine) Read(r *request.Read, place *answers.Place, chosen route.Form, upstream Upstream) answers.Answer {
	s := e.stepOf(r, place, chosen)
	if s == nil || !s.walk().isPastSingles() || s.isPaused() || !s.form.prepare(s) {
		return answers.Answer{}
	}
	reading := answers.Slot{Generation: place.Generation, Key: answers.Key(answers.KindReading, s.key())}
	claim, waited := e.Store.Claim(r, reading)
	defer claim.Release()
	found, isCovered := s.form.find(s)
	if isCovered {
		return found
	}
	if waited && (s.isPaused() || !s.form.prepare(s)) {
		return answers.Answer{}
	}

	pause, err := s.form.read(s, upstream)
	if err != nil {
		e.Log.Debug("a read for many tables has failed", "sqlstate", wire.SQLState(err),
			"disagrees", errors.Is(err, errDisagrees))
		pause = s.pauseAfter(err)
		// The walk begins again. So a passing fault leads to another try, but not for every table.
		e.walks.end(s.walkID)
	}
	s.pause(pause)
	found, _ = s.form.find(s)
	return found
}

// pauseFactor sets the pause after a read for many tables that was slower than single reads would
// have been. The pause is that many times the read's duration.
const pauseFactor = 20

// pauseAfter returns how long the statement is read table by table, after a read for many tables has failed.
func (s *step) pauseAfter(err error) time.Duration {
	const lockTimeout = "55P03"
	wouldFailAgain := errors.Is(err, wire.ErrTooLarge) || errors.Is(err, planner.ErrNoBatch) ||
		duckerr.Refused(err) || duckerr.BadValue(err)
	switch {
	case wouldFailAgain:
		return s.Store.Cache.Options.MaxAge
	case wire.SQLState(err) == lockTimeout:
		return s.Store.Cache.Options.MaxStaleness
	}
	return 0
}

func (s *step) pauseSlot() answers.Slot {
	return s.Store.Constant(answers.Key(answers.KindPause, s.key()))
}

func (s *step) isPaused() bool { return s.Store.IsMarked(s.pauseSlot()) }

// pause has all connections read the step's statement table by table for some time.
func (s *step) pause(length time.Duration) {
	if length <= 0 {
		return
	}
	s.Log.Info("reading many tables at once did not pay; the statement is read table by table for now",
		"statement", s.read.ShortLabel())
	at := s.pauseSlot()
	at.Generation = at.Generation.Within(length)
	s.Store.Mark(at)
}

// withTextColumns returns the result formats of a statement that has more columns than the client's.
// Those are text, which has the same bytes in either format.
func withTextColumns(formats []int16, more int) []int16 {
	if len(formats) <= 1 {
		// One format stands for all columns.
		return formats
	}
	return slices.Concat(formats, make([]int16, more))
}
