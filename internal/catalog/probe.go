package catalog

import (
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/rewrite"
)

// A probe answers a read without the relations that fetch statistics. It finds the names
// in another way, and has the upstream run the client's statement over them.

// probe tries those that run only outside a transaction, where they may fail and the
// client's statement then says why. The result, if any, belongs to t.gen.
func (t *task) probe() *wire.Result {
	if !t.traits.Lake || t.inTransaction() || !t.Plan.Probeable() || !t.isWellFormed() {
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

	if canLookUp {
		result, err := t.lookUp(ForProbe, t.Plan, !t.view.collates && t.asksOrdinaryName(), t.Call, maxAnswer)
		// A relation beside the stand-ins is read as of now, not of the snapshot.
		if result = describedAs(described, result, err); result != nil && (t.Plan.NamesOnly || t.stillHolds()) {
			return result
		}
	}
	if canLimit0 && !t.expired {
		// Without a survey, nothing says what an earlier session has left on a worker.
		names, err := relation.Find(t.can.workers && t.view.survey == nil,
			func(call wire.Call) (*wire.Result, error) { return t.run(ForProbe, call, smallResult) })
		if err != nil {
			return nil
		}
		result, err := t.run(ForProbe, substituted(t.Call, t.Plan, ducklake.StandIn{Names: names, Ordinary: true}), maxAnswer)
		// Find takes several statements, so across a change it may be true of neither side.
		if result = describedAs(described, result, err); result != nil && t.stillHolds() {
			return result
		}
	}
	return nil
}

// probeListedNames is the probe for a connection without the light source. It reads the
// names as of now, the transaction's own DDL included.
func (t *task) probeListedNames() *wire.Result {
	if !t.scans() || t.Refusal != "" || !t.isWellFormed() || t.inTransaction() && !t.isPlain() || !t.canUseListedNames(t.Plan) {
		return nil
	}
	described := t.description()
	if described == nil {
		return nil
	}
	result, err := t.run(ForProbe, substituted(t.Call, t.Plan, ducklake.StandIn{Names: ducklake.ListedNames}), maxAnswer)
	return describedAs(described, result, err)
}

func (t *task) canUseListedNames(plan *rewrite.Plan) bool {
	if t.opts.Probe != ProbeAuto || t.Private || t.view.collates || !t.imitates(plan) || t.inTransaction() && !plan.Total {
		return false
	}
	lakeOnly := false // pg_tables leaves out the memory catalog, which those names include
	eachSource(plan, func(source rewrite.Source) { lakeOnly = lakeOnly || source == rewrite.PGTables })
	switch {
	case !lakeOnly:
		return true
	case t.view.survey != nil && !t.view.survey.Partial:
		return !t.view.survey.HasLeftovers
	case !t.can.workers:
		return true
	}
	result, err := t.query(ForProbe, ducklake.MayListMemoryTables)
	return err == nil && result.Count == 0
}

func substituted(call wire.Call, plan *rewrite.Plan, standIn ducklake.StandIn) wire.Call {
	call.SQL = plan.Substitute(standIn.Query)
	return call
}

// describedAs returns a probe's result under the description of the client's statement, or
// nil if it has failed or does not fit.
func describedAs(described, result *wire.Result, err error) *wire.Result {
	if err != nil || !sameTypes(result.Description, described.Description) {
		return nil
	}
	result.Description = described.Description
	return result
}

func eachSource(plan *rewrite.Plan, visit func(rewrite.Source)) {
	_ = plan.Substitute(func(source rewrite.Source) string {
		visit(source)
		return ""
	})
}

// hasStandIns reports whether plan is Probeable with the stand-ins that there are.
func hasStandIns(plan *rewrite.Plan) bool {
	all := plan.Probeable()
	eachSource(plan, func(source rewrite.Source) { all = all && ducklake.HasStandIn(source) })
	return all
}

// imitates reports whether the stand-ins give what the upstream's own views would give
// to plan. If the definitions cannot be read, that is assumed only of the names and
// kinds of tables, which the upstream's other views confirm, and of columns that have been checked.
func (t *task) imitates(plan *rewrite.Plan) bool {
	known := plan.Probeable()
	eachSource(plan, func(source rewrite.Source) {
		if t.view.survey == nil {
			known = known && (plan.KeysOnly || t.can.constants && source == rewrite.Tables)
		} else {
			known = known && t.view.survey.Knows(source)
		}
	})
	return known
}

// canLookUp reports whether plan can run over the metadata tables.
func (t *task) canLookUp(plan *rewrite.Plan) bool {
	_, versioned := t.gen.Snapshot()
	return t.can.lookup && !t.inTransaction() && t.view.survey != nil && versioned && t.imitates(plan)
}

// lookUp runs plan over the metadata tables, as of t.gen's snapshot. ordinary is as in
// [ducklake.StandIn].
func (t *task) lookUp(purpose Purpose, plan *rewrite.Plan, ordinary bool, call wire.Call, limit int) (*wire.Result, error) {
	snapshot, _ := t.gen.Snapshot()
	standIn := ducklake.StandIn{Names: t.metadata.Names(snapshot), InMemory: t.view.survey.InMemory, Ordinary: ordinary}
	return t.runAtSnapshot(purpose, substituted(call, plan, standIn), limit, snapshot)
}

// limit0 returns the one relation that the read is about, if it can be probed
// with a statement that may fail.
func (t *task) limit0() (ducklake.Relation, bool) {
	if !t.allows(ProbeLimit0) || t.inTransaction() || t.HasObjects || t.view.collates || !t.imitates(t.Plan) {
		return ducklake.Relation{}, false
	}
	relation, ok := t.onlyRelation()
	return relation, ok && (t.view.survey == nil || !t.view.survey.MayHold(relation))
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
