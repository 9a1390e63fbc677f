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

// A probe answers a read without the relations that fetch statistics. It finds the names in
// another way, and has the upstream run the client's statement over stand-ins that are made of them.

func refusalUnless(open bool) reason.Reason {
	if open {
		return ""
	}
	return notProbeable
}

// mayProbe has the conditions that all probes share. Outside a transaction one may fail, and the
// client's statement then says why.
func mayProbe(r *read, p *place) bool {
	return r.Topic == session.Read && r.Refusal == "" && r.hasStableTypes() && !r.Private && !p.hidden && imitates(r.Plan, p) &&
		r.isWellFormed() && (!r.inTransaction() || r.Plan.CannotFail && r.isPlain())
}

// imitates reports whether the stand-ins give what the upstream's own views would give
// to plan. If the definitions cannot be read, that is assumed only of the names and
// kinds of tables, which the upstream's other views confirm, and of columns that have been checked.
func imitates(plan *planner.Plan, p *place) bool {
	sources := plan.Sources()
	return len(sources) > 0 && !slices.ContainsFunc(sources, func(source planner.Source) bool {
		if p.survey != nil {
			return !p.survey.Knows(source)
		}
		return !plan.KeysOnly && (!p.can.usualTables || source != planner.Tables)
	})
}

// refusesLookup judges the probe that reads the names from the metadata tables.
func refusesLookup(r *read, p *place) reason.Reason {
	return refusalUnless(p.opts.allows(ProbeLookup) && p.trustsMetadata() && p.survey != nil && !p.seesOwnDDL && mayProbe(r, p))
}

func (l *lakeConn) byLookup(r *read, p *place) attempt {
	if !l.snapshots.reachPin(p.can) {
		return attempt{}
	}
	return l.verifyProbe(r, p, l.overStandIn(r, p, lookupStandIn(r, p)))
}

func lookupStandIn(r *read, p *place) ducklake.StandIn {
	var only string
	names, ok := r.names()
	if ok = ok && r.isExistenceCheck() && !p.collates; ok {
		only, _ = named(r.Plan.TableQuestion, names, planner.TableKey)
	}
	return ducklake.StandIn{Names: p.version().Names(only), InMemory: p.survey.InMemory, Ordinary: ok && !ducklake.Special(only)}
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
	return refusalUnless(ok && (p.survey == nil || !p.survey.MayHold(relation)))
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
	return l.verifyProbe(r, p, l.overStandIn(r, p, ducklake.StandIn{Names: names, Ordinary: true}))
}

func onlyRelation(r *read) (ducklake.Relation, bool) {
	source, _ := r.Plan.OnlySource()
	names, ok := r.names()
	if !ok || !r.Plan.CannotFail || !ducklake.HasStandIn(source) {
		return ducklake.Relation{}, false
	}
	schema, hasSchema := named(r.Plan.TableQuestion, names, planner.SchemaKey)
	table, _ := named(r.Plan.TableQuestion, names, planner.TableKey)
	relation := ducklake.Relation{Schema: schema, Name: table}
	return relation, hasSchema && relation.Probeable()
}

// refusesListedNames judges the probe that takes all names from the lake's columns and views.
func refusesListedNames(r *read, p *place) reason.Reason {
	return refusalUnless(p.opts.Probe == ProbeAuto && p.can.kind < withMetadata && mayListColumns(r, p))
}

func (l *lakeConn) overListedNames(r *read, p *place) attempt {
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
	statement := func() wire.Reply {
		return l.run.Run(r.mainPurpose(runner.ForProbe), r.limit, r.withSQL(r.Plan.Substitute(standIn.Query)))
	}
	var reply wire.Reply
	if standIn.Names.FromMetadata() {
		reply = l.metadata.read(p.can, statement)
	} else {
		reply = statement()
	}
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

// verifyProbe returns an attempt only if nothing has changed since the read was located. It is for a
// probe that reads one thing after another, or rows that expiry may delete. Across a change, its
// result may be true of neither side.
func (l *lakeConn) verifyProbe(r *read, p *place, a attempt) attempt {
	if a.result == nil {
		return a
	}
	if a.state = new(l.recheck(r, p)); !l.holds(p, *a.state) {
		return attempt{}
	}
	return a
}
