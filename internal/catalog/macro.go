package catalog

import (
	"strings"

	"github.com/catproxy/catproxy/internal/duckerr"
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/internal/wire"
)

// This file runs a statement unchanged, while the light source is a temporary macro. In the client's
// transaction that is
//
//	CREATE MACRO, the statement, DROP MACRO
//
// A statement that cannot take the source into its text, such as a COPY, gets a transaction of catproxy's own:
//
//	BEGIN, the pin, CREATE MACRO, the statement, ROLLBACK
//
// Either way the macro is never committed. If the connection ends in between, the upstream rolls it back.

// overMacroInClientsTransaction gives the client the statement's error, if it has one. It fails over
// the light source only if it would fail without it.
func (l *lakeConn) overMacroInClientsTransaction(r *read, p *place) attempt {
	mayBeDescribed := r.Topic == session.Read && !r.isOwn && r.Plan.Outline != nil && !p.survey.AnyErrorAborts
	if mayBeDescribed && !l.describer.findAcceptedBefore(r, p) {
		return attempt{whyScanned: reason.LightFailed}
	}
	return l.overMacro(r, p)
}

func (l *lakeConn) overMacroInOwnTransaction(r *read, p *place) attempt {
	a := attempt{whyScanned: reason.LightFailed}
	l.run.InOwnTransaction(r.purpose(runner.ForLight), func() {
		// The transaction has a snapshot of its own.
		inner := l.addAudit(r, l.observe(r, *p, p.slot.gen.Valid() || r.isOwn))
		a.whyScanned = refusesLight(r, &inner)
		if a.whyScanned != "" {
			return
		}
		a = l.overMacro(r, &inner)
		if !isVersioned(p.gen) {
			inner.gen = p.gen
		}
		a.state = &inner.state
	})
	if wouldFailAlike(r, p, a.err) {
		l.run.Fail(a.err)
	}
	return a
}

// wouldFailAlike reports whether the built-in would give the read the same error, after its scan.
func wouldFailAlike(r *read, p *place, err error) bool {
	several := r.WhyUncached == reason.NotCatalog
	return r.Topic == session.Read && !r.isOwn && !p.opts.Shadow && isSteady(r) && !several &&
		duckerr.BadValue(err) && strings.HasPrefix(duckerr.Message(err), "Conversion Error:")
}

var findsNothing = wire.Call{SQL: "SELECT 1 WHERE false"}

// overMacro serves both kinds of transaction.
func (l *lakeConn) overMacro(r *read, p *place) attempt {
	switch {
	case p.pin.Began == 0:
		return attempt{whyScanned: reason.SnapshotUnknown}
	case r.HasRowsPending && l.findRow(r, findsNothing): // A busy worker would turn down the macro's DROP too.
		return attempt{whyScanned: reason.OpenCursor}
	}
	source, failed := l.findSource(r, p)
	if failed.whyScanned != "" {
		return failed
	}
	macro := source.Macro()
	if r.inTransaction() {
		macro = source.MacroFor(p.pin)
	}

	a := attempt{whyScanned: reason.LightFailed}
	l.with(r, macro, func() {
		switch unique := r.uniqueNames(); {
		case r.inTransaction() && len(unique) > 0 && l.findRow(r, ducklake.RelationsOfOneName(unique)):
			a.whyScanned = reason.MayFail
		case r.Plan.Reach.Functions:
			l.with(r, ducklake.HideMacros, func() { a = l.runAsWritten(r, p) })
		default:
			a = l.runAsWritten(r, p)
		}
	})
	return a
}

func (l *lakeConn) with(r *read, macro ducklake.Macro, do func()) {
	l.run.With(r.purpose(runner.ForLight), macro.Create, macro.Drop, do)
}

// runAsWritten runs the read's own text.
func (l *lakeConn) runAsWritten(r *read, p *place) attempt {
	purpose, call := r.purpose(runner.ForLight), r.asWritten()
	if r.Topic == session.Description {
		call = describing(call)
	}
	// A worker learns a query's columns by running it, in full unless it can add LIMIT 0. An
	// error would quote the changed text, so this is only for a statement that has none.
	hasNoError := r.WhyUncached == "" && r.Plan.CannotFail && r.isPlain()
	if r.Topic == session.Read && p.can.workers && r.Plan.Reach.Bracketed && hasNoError {
		call.SQL, call.Verbatim = "WITH catproxy_once AS (SELECT 1) "+call.SQL, false
	}

	a := attempt{whyScanned: reason.LightFailed}
	// The client expects a description before an error that comes as the statement runs.
	if r.Described && !r.Simple && !r.Plan.CannotFail && r.Plan.Reach.Steady && !runsToBeDescribed(r.Plan) {
		a.described = inResultFormats(r, l.run.Run(purpose, r.limit, describing(call)).Result, nil)
	}
	reply := l.run.Run(r.mainPurpose(runner.ForLight), r.limit, call)
	if reply.Err == nil && call.Manner != wire.Extended && !r.inTransaction() {
		// duckgres may not have reported an error, but that has then aborted the transaction.
		if l.run.Run(purpose, runner.SmallResult, wire.Call{SQL: "SELECT 1"}).Err != nil {
			return a
		}
	}
	if reply.Err == nil {
		return attempt{answer: answer{result: reply.Result, outcome: Light}}
	}
	a.err, a.partial, a.whyScanned = reply.Err, reply.Partial, whyFailed(reply.Err)
	// The macro has just been created, so an earlier statement of this very text has aborted the transaction.
	if duckerr.AlreadyAborted(reply.Err) && r.inTransaction() {
		l.run.Fail(reply.Err)
	}
	return a
}
