package catalog

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/walk"
	"github.com/catproxy/catproxy/internal/wire"
)

// This file serves a connection that sends any statement about one table after another. From the
// fourth table on, a miss reads a batch: that table, and those that the client may ask about next.
// Each of their answers is kept by itself, until the client's own read finds it.

// A keptAhead is an answer that a batch has read before anyone has asked for it.
type keptAhead struct {
	keptResult
	span
	readAt time.Time
	// needsDescription is set if the columns are named after the values, so that it has none.
	needsDescription bool
}

// A control is an earlier answer of the walk. Every batch asks for it again, and is used only if it
// agrees. So a statement that duckgres translates otherwise inside a batch is read table by table.
type control struct {
	values []string
	place  place
	// scanned is set if the last read by itself has not been spared its scan.
	scanned bool
}

// valuesOf returns those of a read's variables, if a batch can answer it.
func (c *Conn) valuesOf(r *read, p *place) ([]string, bool) {
	if !c.upstream.limits().namesOnly || c.isForListings(r) || r.isOwn || p.unshared != "" || !p.gen.Valid() || !p.slot.gen.Valid() || p.collates {
		return nil, false
	}
	// In binary, a value's encoding can depend on its column's name, which a batch keeps only if it is unique.
	if !r.Plan.Describable && slices.Contains(r.ResultFormats, 1) {
		return nil, false
	}
	return r.variables()
}

// fromBatch counts a read towards its walk, and returns its answer if a batch has read it.
func (c *Conn) fromBatch(r *read, p *place) answer {
	values, ok := c.valuesOf(r, p)
	if !ok {
		return answer{}
	}
	w := c.walks.Ask(r.Plan.Template.Shape, values, c.now())
	at := slot{c.homeOf(p), aheadKey(c.store.batchKey(r, p), values)}
	kept, found := c.store.get(at).(keptAhead)
	if !found || !c.serves(kept.span, p) {
		return answer{}
	}
	result := kept.Result
	if kept.needsDescription {
		described := c.describer.describe(r, p)
		if described == nil {
			return answer{}
		}
		result = &wire.Result{Description: described.Description, Rows: result.Rows, Count: result.Count, Complete: result.Complete}
	}
	// From now on it is a hit, so that the walk counts only tables that are new. It lives no longer for that.
	if left := at.gen.Lifetime() - c.now().Sub(kept.readAt); left > 0 {
		c.store.put(slot{p.slot.gen.Within(left), p.slot.key}, keptResult{result})
	}
	w.Extra.values, w.Extra.place = values, *p
	return answer{result: result, outcome: Listed, source: at}
}

// noteSingle takes a miss that was read by itself, and whose answer has been kept.
func (c *Conn) noteSingle(r *read, p *place, outcome Outcome) {
	if values, ok := c.valuesOf(r, p); ok {
		if w := c.walks.Find(r.Plan.Template.Shape); w != nil {
			w.NoteSingle(c.now().Sub(r.began))
			w.Extra = control{values: values, place: *p, scanned: outcome.Forwards()}
		}
	}
}

// readBatch reads a batch for a read that is past the single questions, and returns its answer.
func (c *Conn) readBatch(r *read, p *place) answer {
	values, ok := c.valuesOf(r, p)
	if !ok {
		return answer{}
	}
	w, key := c.walks.Find(r.Plan.Template.Shape), c.store.batchKey(r, p)
	if w == nil || !w.PastSingles() || !w.IsTimed() || c.isPaused(key) {
		return answer{}
	}
	earlier, found := c.store.get(w.Extra.place.slot).(keptResult)
	if was := &w.Extra.place; !found || was.visibility != p.visibility || !c.serves(span{from: p.gen, to: p.gen}, was) {
		return answer{} // This read by itself will be the next control.
	}
	claim, waited := c.store.claim(r, slot{p.gen, key + readingSuffix})
	defer claim.release()
	if waited {
		if found := c.fromBatch(r, p); found.result != nil {
			return found
		}
	}

	keys := c.chooseKeys(r, p, w, key, values)
	if len(keys) <= 2 { // That is only the control and the read itself.
		return answer{}
	}
	if err := c.runBatch(r, p, w, key, keys, earlier.Result); err != nil {
		c.log.Debug("a batch has failed", "sqlstate", wire.SQLState(err), "disagrees", errors.Is(err, errDisagrees))
		c.pause(r, key, c.pauseAfter(err))
		c.walks.End(r.Plan.Template.Shape)
		return answer{}
	}
	return c.fromBatch(r, p)
}

// The statements that list the tables, as a client would learn them.
const (
	tableNames = "SELECT table_schema, table_name, '' AS oid FROM information_schema.tables"
	tableOIDs  = "SELECT n.nspname, c.relname, c.oid FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace"
)

// chooseKeys returns the values for each of a batch's tables: the control's, the read's own, and those that are foreseen.
func (c *Conn) chooseKeys(r *read, p *place, w *walk.Walk[control], key string, own []string) [][]string {
	variables, sql := r.Plan.Template.Variables, tableNames
	if slices.ContainsFunc(variables, func(v planner.Key) bool { return v.Role == planner.OIDKey }) && r.Plan.UsesOIDs {
		sql = tableOIDs
	}
	var tables []walk.Table
	if listed := c.fetch(c.ownRead(r, c.plan(sql), nil)); listed != nil {
		for _, row := range listed.Text() {
			if len(row) == 3 {
				tables = append(tables, walk.Table{Schema: row[0], Name: row[1], OID: row[2]})
			}
		}
	}
	ambiguous := walk.Ambiguous(tables)
	fails := func(values []string) bool {
		for i, v := range variables {
			if v.Role == planner.RelationKey && ambiguous[values[i]] {
				return true
			}
		}
		return false
	}
	if fails(own) {
		return nil
	}

	keys, size, home := [][]string{w.Extra.values, own}, w.NextSize(c.listingLimit()), c.homeOf(p)
	chosen := map[string]bool{}
	for _, values := range w.Recent() {
		chosen[aheadKey(key, values)] = true
	}
	for values := range walk.Foresee(variables, w.Recent(), tables) {
		at := slot{home, aheadKey(key, values)}
		kept, found := c.store.get(at).(keptAhead)
		// An earlier generation's answer is still good if it has a scope, and the table has not changed.
		if chosen[at.key] || found && (kept.to.Same(p.gen) || p.scope.Narrow()) || fails(values) {
			continue
		}
		if chosen[at.key], keys = true, append(keys, values); len(keys) > size {
			break
		}
	}
	return keys
}

var errDisagrees = errors.Join(planner.ErrNoBatch, errors.New("its answer differs inside a batch"))

// runBatch reads and keeps the answers for some rows of keys. The first row is that of the earlier answer.
func (c *Conn) runBatch(r *read, p *place, w *walk.Walk[control], key string, keys [][]string, earlier *wire.Result) error {
	varying, rows := walk.Varying(keys)
	batch, err := r.Plan.Batch(varying)
	if err != nil {
		return err
	}
	many := c.ownRead(r, batch.For(rows), batch.Params)
	many.ResultFormats = withTextColumns(r.ResultFormats, batch.Extra)
	if r.inTransaction() && !c.findBatchSafe(many, p) {
		return planner.ErrNoBatch
	}

	began := c.now()
	result, span, err := c.readMany(r, p, many, w.Extra.scanned)
	if err != nil {
		return err
	}
	answers, err := walk.Split(result.Rows, len(keys), batch.Extra)
	if err != nil {
		return err
	}
	if !sameAnswer(earlier, answers[0]) {
		if !c.serves(span, &w.Extra.place) {
			return errOvertaken
		}
		return errDisagrees
	}
	if took := c.now().Sub(began); !w.NoteBatch(len(keys)-1, len(result.Rows), took) {
		c.pause(r, key, restAfter*took)
	}

	kept := keptAhead{span: span, readAt: began, needsDescription: namesValue(earlier, rows[0])}
	for i, answer := range answers {
		answer.Description, kept.Result = earlier.Description, answer
		c.store.put(slot{c.homeOf(p), aheadKey(key, keys[i])}, kept)
	}
	return nil
}

// findBatchSafe reports whether a batch cannot fail the client's transaction.
func (c *Conn) findBatchSafe(many *read, p *place) bool {
	// Only the light source makes sure of the names that a statement takes for keys.
	reach := &many.Plan.Reach
	if !isSteady(many) || (reach.NamesAreKeys || len(many.uniqueNames()) > 0) && (p.small || refusesLight(many, p) != "") {
		return false
	}
	// DuckDB may be unable to plan it. duckgres answers a Describe of such a statement without an error.
	if p.survey == nil || p.survey.AnyErrorAborts {
		return false
	}
	described := c.run.Run(runner.ForDescribe, 0, describing(many.withSQL("SELECT * FROM ("+many.Plan.SQL+") AS q LIMIT 0")))
	return described.Err == nil && len(described.Result.Description) > 0
}

// namesValue reports whether a column may be named after one of the values, as duckgres names an expression after its SQL.
func namesValue(result *wire.Result, values []string) bool {
	return slices.ContainsFunc(result.Columns(), func(column pgproto3.FieldDescription) bool {
		isExpression := bytes.ContainsRune(column.Name, '(')
		return isExpression && slices.ContainsFunc(values, func(value string) bool {
			return bytes.Contains(column.Name, []byte(strings.ReplaceAll(value, "'", "''")))
		})
	})
}
