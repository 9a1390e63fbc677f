package route

import (
	"slices"

	"github.com/catproxy/catproxy/internal/catalog/facts"
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/planner"
)

// A probe answers a read of the tables' names. It finds those names without the scan, and then runs the
// client's statement over them. This file says which probes are open to a read.

// mayProbe has the conditions that all probes share.
func (rt *Route) mayProbe() bool {
	r := rt.Read
	sources := r.Plan.Sources()
	lacksStandIn := func(source planner.Source) bool { return !ducklake.HasStandIn(source) }
	if len(sources) == 0 || slices.ContainsFunc(sources, lacksStandIn) {
		return false
	}
	if !r.WantsRows() || r.WhyUncached != "" || !r.HasStableTypes() || !r.IsWellFormed() {
		return false
	}
	if r.Private || rt.mayMeanUsersObject() {
		return false
	}
	// Outside a transaction a probe may fail. The client's own statement then runs, and says why.
	return !r.InTransaction() || r.Plan.CannotFail && r.IsPlain()
}

// mayLookUp reports whether ByLookup is open. The metadata tables lack the transaction's own DDL.
func (rt *Route) mayLookUp() bool {
	probe := rt.Facts.Flags.Probe
	isChosen := probe == facts.ProbeAuto || probe == facts.ProbeLookup
	return isChosen && rt.TrustsMetadata() && !rt.SeesOwnDDL() && rt.mayProbe() && rt.MayInline()
}

// LookupSource returns the list of tables over which ByLookup runs the read. For an existence check,
// that list has only the table in question.
func (rt *Route) LookupSource() ducklake.Light {
	r := rt.Read
	survey, _ := rt.Survey()
	source := ducklake.Light{Version: rt.Version(), InMemory: survey.InMemory, MustNotFail: r.InTransaction()}
	if r.IsExistenceCheck() && !rt.collates() {
		source.Only, _ = r.NameOf(planner.TableKey)
	}
	return source
}

// maySelectNothing reports whether ByLimit0 is open. That probe works by failing, so it is never for a transaction.
func (rt *Route) maySelectNothing() bool {
	probe := rt.Facts.Flags.Probe
	isChosen := probe == facts.ProbeLimit0 || probe == facts.ProbeAuto && !rt.Can().CanReadMetadata
	if !isChosen || rt.Read.InTransaction() || !rt.mayGoByColumns() || !rt.trustsStandIns() {
		return false
	}
	relation, isAboutOne := rt.OnlyRelation()
	if !isAboutOne {
		return false
	}
	// The probe looks only in the lake, but the catalog also lists the tables in the instance's memory.
	survey, isSurveyed := rt.Survey()
	return !isSurveyed || !survey.MayHold(relation)
}

// OnlyRelation returns the one table that an existence check asks about. It reports false if the read is
// none, or if to select from that name would not tell whether the table exists.
func (rt *Route) OnlyRelation() (ducklake.Relation, bool) {
	r := rt.Read
	if !r.IsExistenceCheck() || !r.Plan.CannotFail {
		return ducklake.Relation{}, false
	}
	schema, hasSchema := r.NameOf(planner.SchemaKey)
	table, _ := r.NameOf(planner.TableKey)
	relation := ducklake.Relation{Schema: schema, Name: table}
	return relation, hasSchema && relation.Probeable()
}

// mayListNames reports whether OverListedNames is open. That probe makes DuckDB work out the columns of
// every view, so it is only for a login that cannot look names up.
func (rt *Route) mayListNames() bool {
	isChosen := rt.Facts.Flags.Probe == facts.ProbeAuto && !rt.Can().CanReadMetadata
	if !isChosen || !rt.mayGoByColumns() {
		return false
	}
	_, isSurveyed := rt.Survey()
	return rt.MayInline() || !isSurveyed && rt.trustsStandIns()
}

// mayGoByColumns has the conditions of the two probes that take names from information_schema.columns.
func (rt *Route) mayGoByColumns() bool {
	r := rt.Read
	if r.SeesOwnObjects() || rt.collates() || !rt.mayProbe() {
		return false
	}
	// information_schema.columns has the tables that sessions have left on a worker, but pg_tables does not.
	survey, isSurveyed := rt.Survey()
	mayHaveLeftovers := rt.hasUnknownWorker() || isSurveyed && survey.HasLeftovers
	return !mayHaveLeftovers || !slices.Contains(r.Plan.Sources(), planner.PGTables)
}

// trustsStandIns reports whether catproxy's imitations of information_schema.tables and pg_tables give
// the read what duckgres's own views would. Those views change between releases. So only the tables'
// names and kinds are trusted, and the columns that the login's check has compared.
func (rt *Route) trustsStandIns() bool {
	plan := rt.Read.Plan
	return plan.KeysOnly || rt.Can().HasUsualTables && !slices.Contains(plan.Sources(), planner.PGTables)
}
