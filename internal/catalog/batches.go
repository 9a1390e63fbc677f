package catalog

import (
	"errors"
	"slices"
	"time"

	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/walk"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/snapshotcache"
)

// This file serves a connection that sends one statement about one table after another. From the
// fourth table on, a miss reads a batch: that table, and those that the client may ask about next.
// Each of their answers is kept by itself, until the client's own read finds it.

// A keptAhead is an answer that a batch has read before anyone has asked for it.
type keptAhead struct {
	// The result is nil for a table that is read by itself. Later batches then leave it out.
	keptResult
	span
	readAt time.Time
	// needsDescription is set if the columns are named after the values, so that it has none.
	needsDescription bool
}

// valuesOf returns those of a read's variables, if a batch can answer it.
func (c *Conn) valuesOf(r *read, p *place) ([]string, bool) {
	isShared := p.unshared == "" && p.gen.Valid() && p.slot.gen.Valid()
	if !c.upstream.limits().namesOnly || c.isForListings(r) || r.isOwn || !isShared || p.collates {
		return nil, false
	}
	// In binary, a value's encoding can depend on its column's name, which a batch keeps only if it is unique.
	if !r.Plan.Describable && slices.Contains(r.ResultFormats, 1) {
		return nil, false
	}
	return r.variables()
}

// countTowardsBatch counts a hit towards its walk, until that is past the single questions.
func (c *Conn) countTowardsBatch(r *read, p *place) {
	if r.Plan.Batchable == nil || !r.isWellFormed() || c.walks.Find(r.walkID()).PastSingles() {
		return
	}
	if values, ok := c.valuesOf(r, p); ok {
		c.walks.Ask(r.walkID(), values, c.now())
	}
}

// aheadFor returns what a batch has found for some values, where that is kept, and whether it holds in a place.
func (c *Conn) aheadFor(key string, values []string, p *place) (kept keptAhead, at slot, holds bool) {
	at = slot{c.homeOf(p), aheadKey(key, values)}
	kept, found := c.store.get(at).(keptAhead)
	return kept, at, found && c.serves(kept.span, p)
}

// fromBatch counts a read towards its walk, and returns its answer if a batch has read it.
func (c *Conn) fromBatch(r *read, p *place) answer {
	values, ok := c.valuesOf(r, p)
	if !ok {
		return answer{}
	}
	c.walks.Ask(r.walkID(), values, c.now())
	kept, at, holds := c.aheadFor(c.store.batchKey(r, p), values, p)
	if !holds || kept.Result == nil {
		return answer{}
	}
	if kept.needsDescription {
		described := c.describer.describe(r, p)
		if described == nil {
			return answer{}
		}
		kept.Result = new(*kept.Result)
		kept.Description = described.Description
	}
	// From now on it is a hit, so that the walk counts only tables that are new. It lives no longer for that.
	if left := at.gen.Lifetime() - c.now().Sub(kept.readAt); left > 0 {
		c.store.put(slot{p.slot.gen.Within(left), p.slot.key}, kept.keptResult)
	}
	return answer{result: kept.Result, outcome: Listed, source: at, hasOneOrder: kept.hasOneOrder}
}

// changedTables counts a walk's questions about tables that DDL has touched since they were last read.
type changedTables struct {
	gen   snapshotcache.Generation
	count int
}

// in returns the count for one generation.
func (t changedTables) in(gen snapshotcache.Generation) int {
	if !t.gen.Same(gen) {
		return 0
	}
	return t.count
}

// A batchRead is a batch that is about to be read for a client's read.
type batchRead struct {
	key     string
	walk    *walk.Walk[changedTables]
	control *control
	// keys has the values for each of its tables: the control's, the read's own, and those that are foreseen.
	keys [][]string
}

// readBatch reads a batch for a read that is past the single questions, and returns its answer.
func (c *Conn) readBatch(r *read, p *place) answer {
	values, ok := c.valuesOf(r, p)
	if !ok {
		return answer{}
	}
	b := batchRead{key: c.store.batchKey(r, p), walk: c.walks.Find(r.walkID())}
	if !b.walk.PastSingles() || c.isPaused(b.key) {
		return answer{}
	}
	b.control = c.controlFor(b.key, p)
	if b.control == nil {
		return answer{} // This read by itself will be the control.
	}
	if !walk.MayBeBatched(r.Plan.Batchable, b.control.Result) {
		return answer{}
	}
	claim, _ := c.store.claim(r, slot{p.gen, b.key + readingSuffix})
	defer claim.release()
	kept, _, holds := c.aheadFor(b.key, values, p)
	if holds {
		return c.fromBatch(r, p)
	}
	// DDL seldom touches more than a few tables, and the answers about the others still hold.
	if wasRead := kept.from.Valid(); wasRead && p.scope.Narrow() {
		b.walk.Extra = changedTables{gen: p.gen, count: b.walk.Extra.in(p.gen) + 1}
		if b.walk.Extra.count <= walk.Singles {
			return answer{}
		}
	}

	b.walk.NoteSingle(b.control.took)
	foreseen := c.foreseeKeys(r, p, b, values)
	if len(foreseen) == 0 {
		return answer{}
	}
	b.keys = append([][]string{b.control.values, values}, foreseen...)
	if err := c.runBatch(r, p, b); err != nil {
		c.log.Debug("a batch has failed", "sqlstate", wire.SQLState(err), "disagrees", errors.Is(err, errDisagrees))
		c.pause(r, b.key, c.pauseAfter(err))
		c.walks.End(r.walkID()) // So it is tried again, but not for every table.
		return answer{}
	}
	return c.fromBatch(r, p)
}

// The statements that list the tables, as a client would learn them.
const (
	tableNames = "SELECT table_schema, table_name, '' AS oid FROM information_schema.tables"
	tableOIDs  = "SELECT n.nspname, c.relname, c.oid FROM pg_catalog.pg_class c " +
		"JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace"
)

// listTables returns the tables that a walk may come to, with their OIDs if it goes by those.
func (c *Conn) listTables(r *read) (tables []walk.Table) {
	sql := tableNames
	isOID := func(v planner.Key) bool { return v.Role == planner.OIDKey }
	if r.Plan.UsesOIDs && slices.ContainsFunc(r.Plan.Batchable.Keys, isOID) {
		sql = tableOIDs
	}
	listed := c.fetch(c.ownRead(r, c.plan(sql), nil))
	if listed == nil {
		return nil
	}
	for _, row := range listed.Text() {
		if len(row) == 3 {
			tables = append(tables, walk.Table{Schema: row[0], Name: row[1], OID: row[2]})
		}
	}
	return tables
}

// foreseeKeys returns the values that the client may send after its own, and that no batch has answered yet.
func (c *Conn) foreseeKeys(r *read, p *place, b batchRead, own []string) (keys [][]string) {
	variables, tables := r.Plan.Batchable.Keys, c.listTables(r)
	isAmbiguous := walk.Ambiguous(variables, tables)
	if isAmbiguous(own) {
		return nil
	}
	chosen := map[string]bool{aheadKey(b.key, b.control.values): true}
	for _, values := range b.walk.Recent() {
		chosen[aheadKey(b.key, values)] = true
	}
	olderAnswersHold := p.scope.Narrow() && b.walk.Extra.in(p.gen) <= walk.Singles
	size, home := b.walk.NextSize(c.listingLimit()), c.homeOf(p)
	for values := range walk.Foresee(variables, b.walk.Recent(), tables) {
		at := slot{home, aheadKey(b.key, values)}
		kept, found := c.store.get(at).(keptAhead)
		isAnswered := found && (kept.to.Same(p.gen) || olderAnswersHold)
		if chosen[at.key] || isAnswered || isAmbiguous(values) {
			continue
		}
		chosen[at.key] = true
		keys = append(keys, values)
		if len(keys)+1 >= size {
			break
		}
	}
	return keys
}

var (
	errDisagrees = errors.Join(planner.ErrNoBatch, errors.New("its answer differs inside a batch"))
	errUnsafe    = errors.New("the batch might fail the client's transaction")
)

// runBatch reads a batch, and keeps its answers.
func (c *Conn) runBatch(r *read, p *place, b batchRead) error {
	varying, rows := walk.Varying(b.keys)
	batch, err := r.Plan.Batch(varying)
	if err != nil {
		return err
	}
	many := c.ownRead(r, batch.For(rows), batch.Params)
	many.ResultFormats = withTextColumns(r.ResultFormats, batch.Extra)
	if r.inTransaction() && !c.findBatchSafe(many, p) {
		return errUnsafe
	}

	began := c.now()
	result, span, err := c.readMany(r, p, many, b.control.scanned)
	if err != nil {
		return err
	}
	took := c.now().Sub(began)
	answers, err := walk.Split(result.Rows, len(b.keys), batch.Layout)
	switch {
	case err != nil:
		return err
	case !c.serves(span, &b.control.place):
		return errOvertaken
	case answers[0] == nil: // The control has a tie, so it shows nothing. Another table may have none.
		c.cache.Remove(c.homeOf(p), b.key+controlSuffix)
		c.pause(r, b.key, restAfter*took)
		return nil
	case !b.control.agreesWith(answers[0], batch.AnyOrder):
		return errDisagrees
	}
	if !b.walk.NoteBatch(len(b.keys)-1, len(result.Rows), took) {
		c.pause(r, b.key, restAfter*took)
	}

	kept := keptAhead{span: span, readAt: began, needsDescription: b.control.namesAColumnAfterValues()}
	for i, answer := range answers {
		if answer != nil {
			if !b.control.vouchesFor(answer) {
				continue
			}
			answer.Description = b.control.Description
		}
		kept.keptResult = keptResult{Result: answer, hasOneOrder: !batch.AnyOrder}
		c.store.put(slot{c.homeOf(p), aheadKey(b.key, b.keys[i])}, kept)
	}
	return nil
}

// findBatchSafe reports whether a batch cannot fail the client's transaction.
func (c *Conn) findBatchSafe(many *read, p *place) bool {
	// Only the light source makes sure of the names that a statement takes for keys.
	needsLight := many.Plan.Reach.NamesAreKeys || len(many.uniqueNames()) > 0
	if !isSteady(many) || needsLight && (p.small || refusesLight(many, p) != "") {
		return false
	}
	// DuckDB may be unable to plan it.
	return p.survey != nil && !p.survey.AnyErrorAborts && c.describer.findAccepted(many)
}
