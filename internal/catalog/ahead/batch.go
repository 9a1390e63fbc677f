package ahead

import (
	"bytes"
	"errors"
	"slices"
	"time"

	"github.com/catproxy/catproxy/internal/catalog/answers"
	"github.com/catproxy/catproxy/internal/catalog/request"
	"github.com/catproxy/catproxy/internal/catalog/route"
	"github.com/catproxy/catproxy/internal/outcome"
	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/wire"
)

// batch is the form that runs the client's statement once for each of some tables, all in one statement.
// Each table's answer is kept by itself, until the client's own read finds it.
type batch struct{}

// A batched is what a batch has found for one table.
type batched struct {
	// Rows has no Result for a table that has to be read by itself. Later batches then leave it out.
	answers.Rows
	span   Span
	readAt time.Time
	// lacksDescription is set if a column is named after the values, so that the reference's description will not do.
	lacksDescription bool
}

var (
	errDisagrees = errors.Join(planner.ErrNoBatch, errors.New("its answer differs inside a batch"))
	errUnsafe    = errors.New("the batch might fail the client's transaction")
)

func (batch) template(r *request.Read) *planner.Template {
	if r.Plan.Batchable == nil {
		return nil
	}
	return &r.Plan.Batchable.Template
}

func (batch) count(s *step) { s.addToWalk() }

// batchedSlot returns where a batch keeps the answer for some values. Its answers have the messages of
// one reference, so they serve only reads that are sent in the same manner.
func (s *step) batchedSlot(values []string) answers.Slot {
	parts := append([]string{s.key(), answers.Manner(s.read)}, values...)
	return s.lastingSlot(answers.Key(answers.KindBatched, parts...))
}

func (batch) find(s *step) (found answers.Answer, isCovered bool) {
	at := s.batchedSlot(s.values)
	kept, isKept := s.Store.Get(at).(batched)
	if !isKept || !kept.span.serves(&s.place) {
		return answers.Answer{}, false
	}
	rows := kept.Rows
	if rows.Result == nil {
		return answers.Answer{}, true
	}
	if kept.lacksDescription {
		described := s.Describer.Describe(s.read, &s.place)
		if described == nil {
			return answers.Answer{}, true
		}
		rows.Result = new(*rows.Result)
		rows.Result.Description = described.Description
	}

	// From now on this read is a plain hit. It expires when the batch's answer would have.
	lifeLeft := at.Generation.Lifetime() - s.Store.Cache.Now().Sub(kept.readAt)
	if lifeLeft > 0 {
		own := s.Store.AnswerSlot(s.read, &s.place)
		own.Generation = own.Generation.Within(lifeLeft)
		s.Store.Put(own, rows)
	}
	return answers.Answer{Rows: rows, Outcome: outcome.Listed, Source: at}, true
}

// prepare is false without a reference. The step is then read by itself, and becomes the reference.
func (batch) prepare(s *step) bool {
	ref := s.findReference()
	return ref != nil && MayBeBatched(s.read.Plan.Batchable, ref.Result)
}

func (batch) read(s *step, anyUpstream Upstream) (pause time.Duration, err error) {
	upstream, canBatch := anyUpstream.(BatchUpstream)
	ref := s.findReference()
	if !canBatch || ref == nil {
		return 0, nil
	}
	areFew := s.noteChangedTable()
	if areFew {
		return 0, nil
	}
	s.walk().noteSingle(ref.took)
	next := s.guessNext(ref, listTables(s, upstream))
	if len(next) == 0 {
		return 0, nil
	}
	// The batch asks about the reference's table first, then about the step's own.
	return s.runBatch(upstream, ref, append([][]string{ref.values, s.values}, next...))
}

// noteChangedTable counts a step whose batched answer has been ended by DDL on its table. It reports whether
// this generation has had at most Singles such steps. Those few are read by themselves, since the batch's
// other answers still hold.
func (s *step) noteChangedTable() (areFew bool) {
	_, wasBatched := s.Store.Get(s.batchedSlot(s.values)).(batched)
	if !wasBatched || !s.place.Footprint.Narrow() {
		return false
	}
	changed := &s.walk().changed
	changed.add(s.place.Generation)
	return changed.areFew(s.place.Generation)
}

// The statements that list the tables, as a client would come to know them.
const (
	tableNames = "SELECT table_schema, table_name, '' AS oid FROM information_schema.tables"
	tableOIDs  = "SELECT n.nspname, c.relname, c.oid FROM pg_catalog.pg_class c " +
		"JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace"
)

// listTables returns the tables that a walk may come to, with their OIDs if it goes by those.
func listTables(s *step, upstream BatchUpstream) []table {
	sql := tableNames
	isOID := func(key planner.Key) bool { return key.Role == planner.OIDKey }
	if s.read.Plan.UsesOIDs && slices.ContainsFunc(s.template.Keys, isOID) {
		sql = tableOIDs
	}
	listed := upstream.Fetch(s.read.Derive(request.Own, s.Plan(sql), nil, s.Store.Cache.EntryLimit()))
	if listed == nil {
		return nil
	}
	var tables []table
	for _, row := range listed.Text() {
		if len(row) == 3 {
			tables = append(tables, table{schema: row[0], name: row[1], oid: row[2]})
		}
	}
	return tables
}

// guessNext returns the values that the client may send after the step's, and that no batch has answered yet.
func (s *step) guessNext(ref *reference, tables []table) [][]string {
	isAmbiguous := ambiguityIn(s.template.Keys, tables)
	if isAmbiguous(s.values) {
		return nil
	}
	w := s.walk()
	isTaken := map[string]bool{s.batchedSlot(ref.values).Key: true}
	for _, values := range w.recent {
		isTaken[s.batchedSlot(values).Key] = true
	}
	// Whether an older answer still holds is known only once the client asks for it. While few have
	// turned out not to, the others are taken to hold.
	olderAnswersHold := s.place.Footprint.Narrow() && w.changed.areFew(s.place.Generation)
	wanted := w.nextBatchSize(s.Store.Cache.EntryLimit()) - 1 // The step's own table is one of the batch's.

	var next [][]string
	for values := range guessValues(s.template.Keys, w.recent, tables) {
		at := s.batchedSlot(values)
		kept, isKept := s.Store.Get(at).(batched)
		isAnswered := isKept && (olderAnswersHold || kept.span.To.Same(s.place.Generation))
		if isTaken[at.Key] || isAnswered || isAmbiguous(values) {
			continue
		}
		isTaken[at.Key] = true
		next = append(next, values)
		if len(next) >= wanted {
			break
		}
	}
	return next
}

// runBatch reads the answers for some rows of values, and keeps them. The first row is the reference's.
func (s *step) runBatch(upstream BatchUpstream, ref *reference, rows [][]string) (pause time.Duration, err error) {
	many, layout, err := batchOf(s.read, rows, s.Store.Cache.EntryLimit())
	if err != nil {
		return 0, err
	}
	if !upstream.FindBatchSafe(many) {
		return 0, errUnsafe
	}
	began := s.Store.Cache.Now()
	result, span, err := upstream.ReadMany(many, ref.hasScanned)
	if err != nil {
		return 0, err
	}
	took := s.Store.Cache.Now().Sub(began)
	results, err := split(result.Rows, len(rows), layout)
	if err != nil {
		return 0, err
	}

	switch {
	case !span.serves(&ref.place):
		return 0, ErrOvertaken
	case results[0] == nil:
		// The reference's rows have a tie, so it can show nothing. Another table's rows may have none.
		s.Store.Remove(s.referenceSlot())
		return pauseFactor * took, nil
	case !ref.agreesWith(results[0], layout.AnyOrder):
		return 0, errDisagrees
	}

	for i, result := range results {
		if result != nil && !ref.vouchesFor(result) {
			continue
		}
		if result != nil {
			result.Description = ref.Result.Description
		}
		s.Store.Put(s.batchedSlot(rows[i]), batched{
			Rows:             answers.Rows{Result: result, HasOneOrder: !layout.AnyOrder},
			span:             span,
			readAt:           began,
			lacksDescription: ref.namesAColumnAfterValues(),
		})
	}
	hasPaid := s.walk().noteBatch(len(rows)-1, len(result.Rows), took)
	if !hasPaid {
		return pauseFactor * took, nil
	}
	return 0, nil
}

// batchOf returns the read that runs r's statement for each of some rows of values, and how to split its result.
func batchOf(r *request.Read, rows [][]string, limit int) (*request.Read, planner.Layout, error) {
	varying, varyingValues := varyingKeys(rows)
	statement, err := r.Plan.Batch(varying)
	if err != nil {
		return nil, planner.Layout{}, err
	}
	many := r.Derive(request.Ahead, statement.For(varyingValues), statement.Params, limit)
	many.ResultFormats = withTextColumns(r.ResultFormats, statement.Extra)
	return many, statement.Layout, nil
}

// SampleBatch is for shadow mode and catproxy explain, which run no batch. It returns one for a read, in which
// every key varies, and reports whether its route would let it run. The facts of single must be complete.
func SampleBatch(single *route.Route) (sql string, wouldRun bool) {
	keys := len(single.Read.Plan.Batchable.Keys)
	rows := [][]string{slices.Repeat([]string{"1"}, keys), slices.Repeat([]string{"2"}, keys)}
	many, _, err := batchOf(single.Read, rows, 0)
	if err != nil {
		return "", false
	}
	rt := route.Choose(many, single.Facts)
	singlesScan := single.FirstWay() == route.NoWay
	return many.Plan.SQL, rt.MayRunBatch() && rt.IsWorthRunningAhead(singlesScan)
}

// varyingKeys returns the indexes of the keys whose values differ between some rows, and those rows
// without the other keys.
func varyingKeys(rows [][]string) (varying []int, varyingValues [][]string) {
	varyingValues = make([][]string, len(rows))
	for key, first := range rows[0] {
		differs := slices.ContainsFunc(rows, func(values []string) bool { return values[key] != first })
		if !differs {
			continue
		}
		varying = append(varying, key)
		for row, values := range rows {
			varyingValues[row] = append(varyingValues[row], values[key])
		}
	}
	return varying, varyingValues
}

// MayBeBatched reports whether a batch could give an answer like this one. It cannot put different rows into
// the order that they have directly, unless the statement says what that order is.
func MayBeBatched(statement *planner.Batchable, answer *wire.Result) bool {
	if !statement.IsUnsorted {
		return true
	}
	differentRows := slices.CompactFunc(slices.Collect(wire.Messages(answer.Rows)), bytes.Equal)
	return len(differentRows) <= 1
}
