package route

import (
	"slices"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/catproxy/catproxy/internal/planner"
)

// A Form is how a statement about one table is asked about many. Package ahead carries it out.
type Form uint8

const (
	// NoForm has each table read by itself.
	NoForm Form = iota
	// Listing asks about all tables at once. It also answers for tables that do not exist, but costs
	// the same however few tables the client asks about.
	Listing
	// Batch asks about the tables that the client is likely to come to next.
	Batch
)

// FormOf returns the form that suits a statement on duckgres. There, only a listing of names is cheap.
func FormOf(plan *planner.Plan) Form {
	switch {
	case plan.Listable != nil && plan.NamesOnly:
		return Listing
	case plan.Batchable != nil:
		return Batch
	}
	return NoForm
}

// Form returns the form of a read for many tables that may have this read's answer.
func (rt *Route) Form() Form {
	r := rt.Read
	// The answers are told apart by their names, byte for byte. With a collation the upstream would match more.
	if !rt.UsesShared || !r.IsClients() || !rt.Seen().Generation.Valid() || rt.collates() {
		return NoForm
	}
	form := FormOf(r.Plan)
	// In binary, duckgres may encode a value by its column's name, and a batch renames columns of one name.
	if form == Batch && !r.Plan.Describable && slices.Contains(r.ResultFormats, pgtype.BinaryFormatCode) {
		return NoForm
	}
	return form
}

// MayReadAhead reports whether a miss of this read may start a read for many tables.
func (rt *Route) MayReadAhead() bool {
	r := rt.Read
	form := rt.Form()
	switch {
	case form == NoForm || rt.Keep != KeepShared:
		return false
	case !r.InTransaction():
		return true
	case form == Listing:
		return r.Plan.CannotFail
	}
	// DuckDB may be unable to plan a batch. That must not abort the transaction.
	survey, isSurveyed := rt.Survey()
	return isSurveyed && !survey.AnyErrorAborts
}

// MayRunBatch is for the route of a batch. It reports whether the batch is sure not to fail the
// client's transaction, provided that DuckDB can plan it.
func (rt *Route) MayRunBatch() bool {
	r := rt.Read
	if !r.InTransaction() {
		return true
	}
	// Such a statement fails if two relations have one name. Only OverLight checks for that beforehand.
	reliesOnUniqueNames := r.Plan.Reach.NamesAreKeys || len(r.UniqueNames()) > 0
	return r.IsSteady() && (!reliesOnUniqueNames || rt.Allows(OverLight))
}

// IsWorthRunningAhead is for the route of a read for many tables. One that has to scan is worth it
// only if the reads of single tables have to scan too.
func (rt *Route) IsWorthRunningAhead(singlesScan bool) bool {
	return !rt.Read.Scans || len(rt.Ways) > 0 || singlesScan
}
