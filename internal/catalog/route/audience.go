package route

import (
	"time"

	"github.com/catproxy/catproxy/internal/catalog/answers"
	"github.com/catproxy/catproxy/internal/planner"
)

// This file is the one place that says who may share an answer on duckgres, and for how long.
// A mistake here is a leak. Each rule only adds to the audience's fields, so no rule can undo another.

// Place returns where a shared answer to the read belongs. It is the zero Place for a direct route.
func (rt *Route) Place() answers.Place {
	if rt.IsDirect {
		return answers.Place{}
	}
	seen := rt.Seen()
	return answers.Place{
		Audience:   answers.Audience{Context: rt.context(), Rows: rt.privateRows()},
		Generation: seen.Generation,
		Lifetime:   rt.lifetime(),
		Footprint:  seen.Footprint,
		Log:        seen.Log,
		Since:      seen.Since,
		Began:      seen.Began,
	}
}

// TransactionLifetime is how long an open transaction is served before a statement has to reach its worker.
// A worker rolls back, in silence, a transaction that it hears nothing of for ten minutes.
const TransactionLifetime = 5 * time.Second

// TransactionPlace returns where an answer belongs that is kept by KeepForTransaction.
func (rt *Route) TransactionPlace() answers.Place {
	place := rt.Place()
	place.Lifetime = min(place.Lifetime, TransactionLifetime)
	private := &place.Audience.Rows
	private.Connection = rt.Facts.Asker.Connection
	private.Transaction = rt.Read.TransactionNumber + 1 // The first has the number 0, which stands for none here.
	private.Statements = rt.Read.Statements
	private.Changes.InWorkers = rt.Seen().Changes.InWorkers
	return place
}

// context returns all that decides how duckgres understands the statement.
func (rt *Route) context() answers.Context {
	asker := rt.Facts.Asker
	seen := rt.Seen()
	context := answers.ContextOf(asker)
	context.Lake = seen.Lake
	context.Settings = rt.Read.SettingsKey
	context.InlinesArguments = rt.Can().InlinesArguments
	if rt.mayDependOnUser() {
		context.User = asker.User
	}
	if survey, isSurveyed := rt.Survey(); isSurveyed {
		context.Worker = survey.Key
	}
	if rt.hasUnknownWorker() || rt.hasAccessPolicy() {
		context.UnknownWorker.Connection = asker.Connection
		context.UnknownWorker.Instance = seen.Instance
		context.UnknownWorker.Changes.InWorkers = seen.Changes.InWorkers
	}
	if rt.workerMayChangeUnseen() {
		context.UnknownWorker.Changes.Ended = seen.Changes.Ended
	}
	return context
}

// privateRows ties the answer to its connection if its rows may be true for no other.
func (rt *Route) privateRows() answers.Private {
	var private answers.Private
	connection := rt.Facts.Asker.Connection
	seen := rt.Seen()
	if rt.showsAttachedDatabase() {
		// Nothing follows the versions of that database, so any DDL may have changed it.
		private.Connection = connection
		private.Changes = seen.Changes
	}
	if rt.mayShowUnauditedView() {
		private.Connection = connection
	}
	if rt.Read.UsesOIDs() && seen.Pin.Catalog != 0 {
		// An OID may not be stale at all. A client takes it to its next statement, where it would mean
		// another table or none. So the answer belongs to the very catalog that the instance has loaded.
		private.Connection = connection
		private.Instance = seen.Instance
		private.LoadedCatalog = seen.Pin.Catalog
		private.Changes.InWorkers = seen.Changes.InWorkers
		if rt.mayHaveTablesOutsideLake() {
			private.Changes.Ended = seen.Changes.Ended
		}
	}
	return private
}

// lifetime returns how long the answer may be kept. If it can change in a way that catproxy would not
// notice, that is only --max-staleness.
func (rt *Route) lifetime() time.Duration {
	flags := rt.Facts.Flags
	mayCallUnauditedMacro := !rt.Can().CanReadMetadata && rt.Read.UsesHideableNames()
	mayShowViewOverFiles := rt.mayShowUnauditedView() && !rt.Seen().IsIsolated
	if rt.workerMayChangeUnseen() || rt.showsAttachedDatabase() || mayShowViewOverFiles || mayCallUnauditedMacro {
		return min(flags.MaxAge, flags.MaxStaleness)
	}
	return flags.MaxAge
}

// mayDependOnUser reports whether another login of the same lake might get another answer.
func (rt *Route) mayDependOnUser() bool {
	survey, isSurveyed := rt.Survey()
	return !rt.Can().CanReadMetadata || rt.Read.Plan.ShowsUser || !isSurveyed || survey.MayShowUser
}

// hasAccessPolicy reports whether duckgres filters the catalog for this login. It fixes the rules when a session
// begins, so two sessions of one login can have different ones.
func (rt *Route) hasAccessPolicy() bool { return !rt.Can().CanUseDuckDB }

// workerMayChangeUnseen reports whether something outside the lake may change the answer, and nothing would show it.
func (rt *Route) workerMayChangeUnseen() bool {
	if rt.hasAccessPolicy() {
		// Only duckgres's Kubernetes backend has such logins. It gives a worker one session at a time, and the
		// policy keeps that session to the lake. But an earlier one may have attached a database that others change.
		// Only the lists of tables and columns are known to leave such a database out.
		reach := &rt.Read.Plan.Reach
		return rt.hasUnknownWorker() && (reach.Catalogs == planner.AllCatalogs || reach.Cheap())
	}
	return rt.hasUnknownWorker()
}

// hasUnknownWorker reports whether nothing says what the connection's worker holds.
func (rt *Route) hasUnknownWorker() bool {
	_, isSurveyed := rt.Survey()
	return rt.Can().HasWorkers && !isSurveyed
}

// showsAttachedDatabase reports whether the answer may list the contents of a database beside the lake.
func (rt *Route) showsAttachedDatabase() bool {
	survey, isSurveyed := rt.Survey()
	return isSurveyed && survey.Attached && rt.Read.Plan.Reach.Catalogs == planner.AllCatalogs
}

// AheadServesViews is for the route of a read for many tables. It reports whether the rows about views may be
// served for as long as those about tables. single is the route of the client's read, which has set that time.
func (rt *Route) AheadServesViews(single *Route) bool {
	isKeptForLong := single.Seen().IsIsolated
	if rt.mayShowUnauditedView() && isKeptForLong {
		return false
	}
	return rt.WhyUncached == ""
}

// mayShowUnauditedView reports whether the answer may list the columns of a view of which nothing says
// whether it reads files. Such a view's columns change without DDL, and differ between instances.
func (rt *Route) mayShowUnauditedView() bool {
	return !rt.Can().CanReadMetadata && rt.Read.Plan.Reach.Columns
}

// mayHaveTablesOutsideLake reports whether DDL can change OIDs on the instance without changing the lake.
func (rt *Route) mayHaveTablesOutsideLake() bool {
	survey, isSurveyed := rt.Survey()
	return !isSurveyed || survey.HasLeftovers || survey.Attached
}
