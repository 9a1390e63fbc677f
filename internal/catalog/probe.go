package catalog

import (
	"slices"

	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/internal/wire"
)

// A probe answers a read of the tables' names without the scan. It finds those names in another way.
// Then the client's statement runs over a light source that has them, or, for a login that cannot
// have one, over stand-ins for duckgres's views.

func refusalUnless(open bool) reason.Reason {
	if open {
		return ""
	}
	return notProbeable
}

// mayProbe has the conditions that all probes share. Outside a transaction one may fail, and the
// client's statement then says why.
func mayProbe(r *read, p *place) bool {
	sources := r.Plan.Sources()
	readsNames := len(sources) > 0 && !slices.ContainsFunc(sources, lacksStandIn)
	return readsNames && r.Topic == session.Read && r.WhyUncached == "" && r.hasStableTypes() && !r.Private && !p.hidden &&
		r.isWellFormed() && (!r.inTransaction() || r.Plan.CannotFail && r.isPlain())
}

func lacksStandIn(source planner.Source) bool { return !ducklake.HasStandIn(source) }

// trustsStandIns reports whether they give a plan what the upstream's own views would. That is assumed
// only of the names and kinds of tables, which the upstream's other views confirm, and of columns that
// have been checked.
func trustsStandIns(plan *planner.Plan, p *place) bool {
	return plan.KeysOnly || p.can.usualTables && !slices.Contains(plan.Sources(), planner.PGTables)
}

// refusesLookup judges the probe that reads the names from the metadata tables.
func refusesLookup(r *read, p *place) reason.Reason {
	metadataHasTheNames := p.trustsMetadata() && !p.seesOwnDDL
	return refusalUnless(p.opts.allows(ProbeLookup) && metadataHasTheNames && mayProbe(r, p) && mayInline(r, p))
}

func (l *lakeConn) byLookup(r *read, p *place) attempt {
	if !l.snapshots.reachPin(p.can) {
		return attempt{}
	}
	return l.probeOver(r, p, lookupSource(r, p))
}

// lookupSource returns the light source of a lookup. For an existence check it has just one table.
func lookupSource(r *read, p *place) ducklake.Light {
	source := ducklake.Light{Version: p.version(), InMemory: p.survey.InMemory, MustNotFail: r.inTransaction()}
	if names, ok := r.names(); ok && r.isExistenceCheck() && !p.collates {
		source.Only, _ = named(r.Plan.Listable, names, planner.TableKey)
	}
	return source
}

// probeOver runs a read of names with a light source in its text.
func (l *lakeConn) probeOver(r *read, p *place, source ducklake.Light) attempt {
	if r.inTransaction() && !l.findInliningSafe(r, p) {
		return attempt{}
	}
	return l.runInlined(r, p, source, runner.ForProbe, Probed)
}

// findInliningSafe reports whether a read that cannot fail once it binds is sure to bind with a light source in it.
func (l *lakeConn) findInliningSafe(r *read, p *place) bool {
	if !r.isOwn && l.describer.describe(r, p) == nil {
		return false
	}
	inlining, _ := p.survey.Views.Inline(r.Plan.Outline)
	unexpected := l.findUnexpectedViews(r, p.survey)
	return unexpected != nil && !inlining.Reads(unexpected.names)
}

// mayListColumns has the conditions of the two probes that go by information_schema.columns. That
// binds every view, so they are only for a login that cannot look names up. It also has a worker's
// tables, which pg_tables leaves out.
func mayListColumns(r *read, p *place) bool {
	leftovers := p.survey == nil && p.can.workers || p.survey != nil && p.survey.HasLeftovers
	return !r.seesOwnObjects() && !p.collates && mayProbe(r, p) && (!leftovers || !slices.Contains(r.Plan.Sources(), planner.PGTables))
}

// refusesLimit0 judges the probe that selects nothing from one table, and fails if there is none.
func refusesLimit0(r *read, p *place) reason.Reason {
	chosen := p.opts.Probe == ProbeLimit0 || p.opts.Probe == ProbeAuto && p.can.kind < withMetadata
	if !chosen || r.inTransaction() || !mayListColumns(r, p) {
		return notProbeable
	}
	relation, ok := onlyRelation(r)
	return refusalUnless(ok && trustsStandIns(r.Plan, p) && (p.survey == nil || !p.survey.MayHold(relation)))
}

func (l *lakeConn) byLimit0(r *read, p *place) attempt {
	relation, _ := onlyRelation(r)
	// Without a survey, nothing says what an earlier session has left on a worker.
	names, err := relation.Find(p.can.workers && p.survey == nil, func(call wire.Call) (*wire.Result, error) {
		reply := l.run.Run(runner.ForProbe, runner.SmallResult, call)
		return reply.Result, reply.Err
	})
	if err != nil {
		return attempt{}
	}
	return l.verify(r, p, l.overStandIn(r, p, ducklake.StandIn{Names: names, Ordinary: true}))
}

func onlyRelation(r *read) (ducklake.Relation, bool) {
	source, _ := r.Plan.OnlySource()
	names, ok := r.names()
	if !ok || !r.Plan.CannotFail || !ducklake.HasStandIn(source) {
		return ducklake.Relation{}, false
	}
	schema, hasSchema := named(r.Plan.Listable, names, planner.SchemaKey)
	table, _ := named(r.Plan.Listable, names, planner.TableKey)
	relation := ducklake.Relation{Schema: schema, Name: table}
	return relation, hasSchema && relation.Probeable()
}

// refusesListedNames judges the probe that takes all names from the lake's columns and views.
func refusesListedNames(r *read, p *place) reason.Reason {
	isChosen := p.opts.Probe == ProbeAuto && p.can.kind < withMetadata && mayListColumns(r, p)
	return refusalUnless(isChosen && (mayInline(r, p) || p.survey == nil && trustsStandIns(r.Plan, p)))
}

func (l *lakeConn) overListedNames(r *read, p *place) attempt {
	if mayInline(r, p) {
		return l.probeOver(r, p, ducklake.Light{RealOIDs: true, MustNotFail: r.inTransaction()})
	}
	return l.overStandIn(r, p, ducklake.StandIn{Names: ducklake.ListedNames})
}

// overStandIn runs the read over a stand-in, and gives its rows the description of the client's statement.
func (l *lakeConn) overStandIn(r *read, p *place, standIn ducklake.StandIn) attempt {
	var described *wire.Result
	if !r.isOwn {
		if described = l.describer.describe(r, p); described == nil {
			return attempt{}
		}
	}
	reply := l.run.Run(r.mainPurpose(runner.ForProbe), r.limit, r.withSQL(r.Plan.Substitute(standIn.Query)))
	switch {
	case reply.Err != nil && r.isOwn:
		return attempt{err: reply.Err}
	case reply.Err != nil, described != nil && !sameTypes(reply.Result, described):
		return attempt{}
	case described != nil:
		reply.Result.Description = described.Description
	}
	return attempt{answer: answer{result: reply.Result, outcome: Probed}}
}
