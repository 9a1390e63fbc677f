package catalog

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/catproxy/catproxy/internal/duckerr"
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/rewrite"
)

// This file runs a statement over the light source. Outside a transaction that is
//
//	BEGIN, CREATE MACRO, the statement, ROLLBACK
//
// and inside the client's it is
//
//	CREATE MACRO, the statement, DROP MACRO
//
// Either way the macro is never committed. If the connection ends in between, the upstream
// rolls it back.

// lightRefusal says why no statement of that reach takes the light source, on any connection.
func (s *Service) lightRefusal(reach rewrite.Reach) reason.Reason {
	switch {
	case !s.opts.Light:
		return reason.LightOff
	case !reach.ReadOnly:
		return reason.MayWrite
	case reach.Details:
		return reason.InexactColumn
	}
	return ""
}

// whyNotLight says why a statement that scans cannot take the light source now, if it cannot.
func (t *task) whyNotLight(reach rewrite.Reach, call wire.Call) reason.Reason {
	if why := t.lightRefusal(reach); why != "" {
		return why
	}
	switch survey := t.view.survey; {
	case t.halted != "":
		return t.halted
	case !t.can.light || survey == nil || survey.Redefines:
		return reason.LightUnavailable
	case (reach.RowCounts || reach.Comments) && !t.can.facts:
		return reason.InexactColumn
	case reach.Comments && !reach.LakeOnly && survey.HasLeftovers && t.can.workers,
		reach.Comments && !reach.LakeOnly && (t.HasObjects || t.Private) && t.RanWideDDL:
		return reason.InexactColumn // a table outside the lake may have a comment
	case !t.inTransaction() && t.HasCursor:
		return reason.OpenCursor
	case !t.inTransaction():
		return ""
	case reach.RowCounts:
		return reason.InexactColumn
	case !reach.Steady || !steadyArguments(reach, call) || reach.NamesAreKeys && t.view.collates:
		return reason.MayFail
	}
	return ""
}

var (
	integerTypes   = []uint32{pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.OIDOID}
	textArrayTypes = []uint32{pgtype.TextArrayOID, pgtype.VarcharArrayOID, pgtype.NameArrayOID}
	smallInteger   = regexp.MustCompile(`^\d{1,9}$`)
)

// steadyArguments reports whether the arguments are what [rewrite.Reach.Steady] assumes.
func steadyArguments(reach rewrite.Reach, call wire.Call) bool {
	for i, value := range call.Params {
		isText, isNumber := isPlainText(call, i), slices.Contains(reach.Numbers, i+1)
		switch {
		case value == nil:
		case isNumber && (slices.Contains(integerTypes, call.Type(i)) || isText && smallInteger.Match(value)):
		case !isNumber && (isText || slices.Contains(textArrayTypes, call.Type(i))):
		default:
			return false
		}
	}
	return true
}

// overLight runs a statement that scans over the light source. Without a result it says
// why not, and in a transaction the task may have failed.
func (t *task) overLight(purpose Purpose, reach rewrite.Reach, call wire.Call, limit int) (*wire.Result, reason.Reason) {
	why := t.whyNotLight(reach, call)
	if why == "" && !t.escalated() { // the worker that was surveyed may not be the one that will run it
		t.moveToStandardWorker()
		why = t.whyNotLight(reach, call)
	}
	if why != "" {
		return nil, why
	}
	source := ducklake.Light{RowCounts: reach.RowCounts, Comments: reach.Comments}
	var reply wire.Reply
	if !t.inTransaction() {
		reply = t.inOwnTransaction(purpose, source, call, limit)
	} else if why = t.fitToTransaction(&source, reach); why == "" {
		reply = t.inClientTransaction(purpose, source, call, limit)
	}
	switch {
	case t.halted != "":
		return nil, t.halted
	case why != "":
		return nil, why
	case errors.Is(reply.Err, wire.ErrTooLarge):
		return nil, reason.TooLarge
	case reply.Err != nil:
		t.rejected = duckerr.Refused(reply.Err)
		return nil, reason.LightFailed
	}
	return reply.Result, ""
}

// inOwnTransaction is for a connection that has no transaction. Any failure is harmless there.
func (t *task) inOwnTransaction(purpose Purpose, source ducklake.Light, call wire.Call, limit int) wire.Reply {
	if !t.mayRun() {
		return wire.Reply{Err: errNotRun}
	}
	calls := []wire.Call{begin}
	if source.RowCounts || source.Comments {
		// The lake is pinned first, so that the metadata tables are sure to have its snapshot.
		replies := t.send(purpose, smallResult, begin, wire.Call{SQL: ducklake.CurrentSnapshot})
		var snapshot int64
		err := firstError(replies)
		if err == nil {
			snapshot, err = ducklake.ParseID(replies[1].Result)
		}
		if err != nil {
			t.rollBack(replies[0].Err)
			return wire.Reply{Err: cmp.Or(t.ran(purpose, firstError(replies)), err)}
		}
		calls, source.Facts = nil, t.metadata.Facts(snapshot)
	}
	calls = append(calls, wire.Call{SQL: source.Create()}, call)
	own := len(calls) - 1
	if call.Manner != wire.Extended { // an error in it may go unreported, but aborts the transaction
		calls = append(calls, wire.Call{SQL: "SELECT 1"})
	}

	replies := t.sendDescribing(purpose, limit, own, append(calls, rollback)...)
	if replies[len(calls)].Err != nil {
		var beginErr error
		if calls[0].SQL == begin.SQL {
			beginErr = replies[0].Err
		}
		t.rollBack(beginErr)
	}
	switch err := firstError(replies[:len(calls)]); {
	case duckerr.AlreadyAborted(err):
		return wire.Reply{Err: wire.ErrIrregular}
	case purpose == ForLight && t.failure == nil && t.wouldFailAlike(replies[own].Err):
		t.failure, t.partial = err, replies[own].Partial
		return replies[own]
	case err != nil:
		return wire.Reply{Err: t.ran(purpose, err)}
	}
	return replies[own]
}

// wouldFailAlike reports whether the built-in would give the read the same error, after its scan.
func (t *task) wouldFailAlike(err error) bool {
	return !t.opts.Shadow && t.Plan.Reach.Steady && steadyArguments(t.Plan.Reach, t.Call) && t.Refusal != reason.Reason(rewrite.NotCatalog) && // as several statements are
		strings.HasPrefix(duckerr.Message(err), "Conversion Error:")
}

// sendDescribing is send for calls of which the one at own is the read. If that may fail as it
// runs, it is described first: the client expects a description before such an error.
func (t *task) sendDescribing(purpose Purpose, limit, own int, calls ...wire.Call) []wire.Reply {
	if purpose != ForLight || !t.Described || t.Simple || t.Plan.Total || !t.Plan.Reach.Steady || runsToBeDescribed(t.Plan) {
		return t.send(purpose, limit, calls...)
	}
	replies := t.send(purpose, limit, slices.Insert(calls, own, describing(calls[own]))...)
	if t.describedAs = t.inResultFormats(replies[own].Result, nil); endsBatch(replies[own].Err) {
		replies[own+1].Err = replies[own].Err
	}
	return slices.Delete(replies, own, own+1)
}

// fitToTransaction completes a source for the client's transaction, or says why it cannot serve there.
func (t *task) fitToTransaction(source *ducklake.Light, reach rewrite.Reach) reason.Reason {
	if source.Comments {
		comments := t.commentsInTransaction()
		if comments == nil {
			return reason.InexactColumn
		}
		source.Facts, source.Sparse = comments.Facts, true
	}
	if source.Began = t.pinned().sight.Began; source.Began == 0 {
		return reason.SnapshotUnknown
	}
	var counts []wire.Call // of names that have to be unique
	if reach.NamesAreKeys {
		counts = append(counts, wire.Call{SQL: ducklake.CountSchemaNames})
	}
	if len(reach.Unique) > 0 {
		counts = append(counts, ducklake.CountNamed(reach.Unique))
	}
	for _, count := range counts {
		result, err := t.run(ForLight, count, smallResult)
		if err != nil {
			return reason.LightFailed
		}
		if most, err := ducklake.ParseID(result); err != nil || most > 1 {
			return reason.MayFail
		}
	}
	return ""
}

// inClientTransaction is for a statement that fails over the light source only if it would
// fail without it. The client then gets that error.
func (t *task) inClientTransaction(purpose Purpose, source ducklake.Light, call wire.Call, limit int) wire.Reply {
	if !t.mayRun() {
		return wire.Reply{Err: errNotRun}
	}
	drop := wire.Call{SQL: ducklake.DropLight}
	replies := t.sendDescribing(purpose, limit, 1, wire.Call{SQL: source.Create()}, call, drop)
	created, own, dropped := replies[0], replies[1], replies[2]
	if dropped.Err != nil && !duckerr.AlreadyAborted(firstError(replies)) {
		t.insist(drop, duckerr.AlreadyAborted) // an aborted transaction can only be rolled back
	}
	if created.Err != nil {
		return wire.Reply{Err: t.ran(purpose, created.Err)}
	}
	for _, reply := range []wire.Reply{own, dropped} {
		if server, failed := errors.AsType[*wire.ServerError](reply.Err); failed && t.failure == nil {
			t.failure = server
		}
	}
	if purpose == ForLight {
		t.partial = own.Partial
	}
	return wire.Reply{Result: own.Result, Err: t.ran(purpose, firstError(replies))}
}

// fromLight answers the read over the light source. Without a result, t.builtIn says why not.
func (t *task) fromLight() *wire.Result {
	if !t.scans() {
		return nil
	}
	call := t.Call
	if call.SQL = t.Plan.SQL; t.Simple { // only then does duckgres heed a cancel, and give each statement's result
		call.Manner = wire.Simple
	}
	// A worker learns a query's columns by running it, in full unless it can add LIMIT 0. An
	// error would quote the changed text, so this is only for a statement that has none.
	if t.can.workers && t.Plan.Reach.Bracketed && t.Refusal == "" && t.Plan.Total && t.isPlain() {
		call.SQL = "WITH catproxy_once AS (SELECT 1) " + call.SQL
	}
	result, why := t.overLight(ForLight, t.Plan.Reach, call, maxAnswer)
	t.builtIn = why
	return result
}

// scans reports whether the upstream would fetch every table's statistics for the read.
func (t *task) scans() bool { return t.traits.Lake && t.Plan.Reach.Scans }
