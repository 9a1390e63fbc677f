package catalog

import (
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/rewrite"
)

// probe answers a read without the relations that fetch statistics. It finds the
// names by the first probe that will do, and has the upstream run the client's
// statement over them. The result, if any, belongs to t.gen.
func (t *task) probe() *wire.Result {
	// Outside a transaction a probe may fail, and the client's statement then says why.
	if !t.traits.Lake || !t.Plan.Probeable() || !t.isWellFormed() || t.inTransaction() && (!t.Plan.Total || !t.isPlain()) {
		return nil
	}
	canLookUp := t.canLookUp(t.Plan)
	relation, canLimit0 := t.limit0()
	if t.expired || !canLookUp && !canLimit0 {
		return nil
	}
	described := t.description()
	if described == nil {
		return nil
	}
	run := func(sql string) (*wire.Result, error) {
		call := t.Call
		call.SQL = sql
		result, err := t.run(ForProbe, call, maxAnswer)
		if err != nil {
			return nil, err
		}
		if !sameTypes(result.Description, described.Description) {
			return nil, wire.ErrIrregular
		}
		result.Description = described.Description
		return result, nil
	}

	if canLookUp {
		if result, err := t.lookUp(t.Plan, !t.view.collates && t.asksOrdinaryName(), run); err == nil || t.expired {
			return result
		}
	}
	if canLimit0 {
		// Without a survey, nothing says what an earlier session has left on a worker.
		names, err := relation.Find(t.can.workers && t.view.survey == nil,
			func(call wire.Call) (*wire.Result, error) { return t.run(ForProbe, call, smallResult) })
		if err != nil {
			return nil
		}
		// Find takes several statements, so across a change it may be true of neither side.
		if result, err := run(t.Plan.Substitute(ducklake.StandIn{Names: names, Ordinary: true}.Query)); err == nil && t.stillHolds() {
			return result
		}
	}
	return nil
}

// imitates reports whether the stand-ins give what the upstream's own views would give
// to plan. If the definitions cannot be read, that is assumed only of the names and
// kinds of tables, which the upstream's other views confirm.
func (t *task) imitates(plan *rewrite.Plan) bool {
	if t.view.survey == nil {
		return plan.KeysOnly
	}
	known := plan.Probeable()
	_ = plan.Substitute(func(source rewrite.Source) string {
		known = known && t.view.survey.Knows(source)
		return ""
	})
	return known
}

// canLookUp reports whether plan can run over the metadata tables.
func (t *task) canLookUp(plan *rewrite.Plan) bool {
	snapshot, versioned := t.gen.Snapshot()
	return t.can.lookup && t.view.survey != nil && versioned && t.imitates(plan) && (!t.inTransaction() || t.transactionHas(snapshot))
}

// lookUp has run run plan over the metadata tables, as of t.gen's snapshot. ordinary is
// as in [ducklake.StandIn].
func (t *task) lookUp(plan *rewrite.Plan, ordinary bool, run func(sql string) (*wire.Result, error)) (*wire.Result, error) {
	snapshot, _ := t.gen.Snapshot()
	standIn := ducklake.StandIn{Names: t.metadata.Names(snapshot), InMemory: t.view.survey.InMemory, Ordinary: ordinary}
	if !plan.NamesOnly {
		t.surveyInTransaction()
	}
	result, err := run(plan.Substitute(standIn.Query))
	switch {
	case err != nil:
		return nil, err
	// A relation beside the stand-ins is read as of now, not of the snapshot.
	case !t.inTransaction() && !t.lakeKeeps(snapshot), !plan.NamesOnly && !t.stillHolds():
		return nil, errOvertaken
	}
	return result, nil
}

// limit0 returns the one relation that the read is about, if it can be probed
// with a statement that may fail.
func (t *task) limit0() (ducklake.Relation, bool) {
	if !t.allows(ProbeLimit0) || t.inTransaction() || t.HasObjects || t.view.collates || !t.imitates(t.Plan) {
		return ducklake.Relation{}, false
	}
	relation, ok := t.onlyRelation()
	return relation, ok && (t.view.survey == nil || !t.view.survey.Holds(relation))
}

func (r *read) onlyRelation() (ducklake.Relation, bool) {
	source, _ := r.Plan.OnlySource()
	names, ok := r.names()
	if !ok || !r.Plan.Total || source != rewrite.Tables && source != rewrite.PGTables {
		return ducklake.Relation{}, false
	}
	schemas := named(r.Plan.Question, names, rewrite.SchemaKey)
	if len(schemas) == 0 {
		return ducklake.Relation{}, false
	}
	relation := ducklake.Relation{Schema: schemas[0], Name: named(r.Plan.Question, names, rewrite.TableKey)[0]}
	return relation, relation.Probeable()
}

// asksOrdinaryName reports whether the read keeps only rows of one name, which
// duckgres neither hides nor invents.
func (r *read) asksOrdinaryName() bool {
	_, single := r.Plan.OnlySource()
	names, ok := r.names()
	return ok && single && !ducklake.Special(named(r.Plan.Question, names, rewrite.TableKey)[0])
}
