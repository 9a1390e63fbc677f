package ways

import (
	"strings"

	"github.com/catproxy/catproxy/internal/catalog/answers"
	"github.com/catproxy/catproxy/internal/catalog/describe"
	"github.com/catproxy/catproxy/internal/catalog/request"
	"github.com/catproxy/catproxy/internal/catalog/route"
	"github.com/catproxy/catproxy/internal/duckerr"
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/wire"
)

// This file runs a statement unchanged, while a temporary macro hides DuckDB's duckdb_tables(). In the
// client's transaction the steps are:
//
//	CREATE MACRO, the statement, DROP MACRO
//
// A statement that cannot take the source into its text, such as a COPY, gets a transaction of catproxy's own:
//
//	BEGIN, the pin, CREATE MACRO, the statement, ROLLBACK
//
// Either way the macro is never committed. If the connection ends in between, the upstream rolls it back.

// overMacroInClientsTransaction gives the client the statement's error, if it has one. The route has made
// sure that it fails over the light source only if it would fail without it.
func (c *Conn) overMacroInClientsTransaction(rt *route.Route) Attempt {
	r := rt.Read
	survey, _ := rt.Survey()
	// A statement that duckgres cannot even plan fails at once, without a scan. It is not worth a macro.
	canTellBeforehand := r.WantsRows() && r.IsClients() && r.Plan.Outline != nil && !survey.AnyErrorAborts
	if canTellBeforehand && !c.Describer.FindShapeAccepted(r, new(rt.Place())) {
		return trouble(reason.LightFailed)
	}
	return c.overMacro(rt)
}

func (c *Conn) overMacroInOwnTransaction(rt *route.Route) Attempt {
	r := rt.Read
	attempt := trouble(reason.LightFailed)
	c.Run.InOwnTransaction(r.Purpose(runner.ForLight), func() {
		// The transaction may get a later snapshot than the route was chosen for. If the result is to be
		// kept, the worker is checked here too, which spares a check afterwards.
		isKept := rt.Keep != route.KeepNowhere || !r.IsClients()
		inner := c.Knowledge.RouteAgain(*rt, isKept)
		if !inner.Allows(route.OverLight) {
			attempt.WhyScanned = inner.Forwarded().WhyScanned
			return
		}
		attempt = c.overMacro(&inner)
		attempt.ReadIn = new(inner.Place())
		outer := rt.Seen().Generation
		if !answers.IsVersioned(outer) {
			// A generation that only counts DDL cannot be compared with the transaction's. It needs no
			// comparison either: if DDL has come since, the answer is kept where nobody looks.
			attempt.ReadIn.Generation = outer
		}
	})
	if c.wouldFailAlike(r, attempt.Err) {
		c.Run.Fail(attempt.Err)
	}
	return attempt
}

// wouldFailAlike reports whether the client's own statement is sure to end in the same error, after its scan.
func (c *Conn) wouldFailAlike(r *request.Read, err error) bool {
	// A text with several statements gives the results of the first ones before its error.
	mayHaveSeveral := r.WhyUncached == reason.NotCatalog
	if !r.WantsRows() || !r.IsClients() || c.InShadow || mayHaveSeveral || !r.IsSteady() {
		return false
	}
	return duckerr.BadValue(err) && strings.HasPrefix(duckerr.Message(err), "Conversion Error:")
}

var findsNothing = wire.Call{SQL: "SELECT 1 WHERE false"}

// overMacro runs the read in the transaction that is open, whether that is the client's or catproxy's.
func (c *Conn) overMacro(rt *route.Route) Attempt {
	r := rt.Read
	pin := rt.Seen().Pin
	if pin.Began == 0 {
		return trouble(reason.SnapshotUnknown)
	}
	// A worker that is busy with unread rows turns statements down. It would turn down the macro's DROP too.
	if r.HasRowsPending && c.findRow(r, findsNothing) {
		return failure(reason.OpenCursor)
	}
	source, why := c.findSource(rt)
	if why != "" {
		return withoutSource(r, why)
	}
	macro := source.Macro()
	if r.InTransaction() {
		macro = source.MacroFor(pin)
	}

	attempt := trouble(reason.LightFailed)
	c.withMacro(r, macro, func() { attempt = c.runUnderMacro(rt) })
	return attempt
}

func (c *Conn) withMacro(r *request.Read, macro ducklake.Macro, do func()) {
	c.Run.With(r.Purpose(runner.ForLight), macro.Create, macro.Drop, do)
}

// runUnderMacro runs the read while the light source's macro exists.
func (c *Conn) runUnderMacro(rt *route.Route) Attempt {
	r := rt.Read
	// This check reads the list of tables, so it has had to wait for the macro.
	unique := r.UniqueNames()
	if r.InTransaction() && len(unique) > 0 && c.findRow(r, ducklake.RelationsOfOneName(unique)) {
		return failure(reason.MayFail)
	}
	if !r.Plan.Reach.Functions {
		return c.runUnchanged(rt)
	}
	// The statement lists functions, and must not find the macro among them.
	attempt := trouble(reason.LightFailed)
	c.withMacro(r, ducklake.HideMacros, func() { attempt = c.runUnchanged(rt) })
	return attempt
}

// runUnchanged runs the read's own text.
func (c *Conn) runUnchanged(rt *route.Route) Attempt {
	r := rt.Read
	purpose := r.Purpose(runner.ForLight)
	call := callUnderMacro(rt)

	// If the statement fails as it runs, a client of the extended protocol expects its description before the error.
	var described *wire.Result
	mayFailAsItRuns := !r.Plan.CannotFail && r.Plan.Reach.Steady
	if r.Described && !r.Simple && mayFailAsItRuns && !r.RunsToBeDescribed() {
		described = describe.InResultFormats(r, c.Run.Run(purpose, r.Limit, describe.Call(call)).Result)
	}

	reply := c.Run.Run(r.MainPurpose(runner.ForLight), r.Limit, call)
	if reply.Err != nil {
		if duckerr.AlreadyAborted(reply.Err) && r.InTransaction() {
			// The macro has just been created, so an earlier statement of this very text has aborted the transaction.
			c.Run.Fail(reply.Err)
		}
		return Attempt{WhyScanned: whyFailed(reply.Err), Err: reply.Err, Described: described, Partial: reply.Partial}
	}

	// duckgres can swallow the error of a Describe, or of one statement among several. Such an error has
	// aborted the transaction, so the next statement fails.
	mayHaveSwallowedError := call.Manner != wire.Extended && !r.InTransaction()
	if mayHaveSwallowedError && c.Run.Run(purpose, runner.SmallResult, wire.Call{SQL: "SELECT 1"}).Err != nil {
		return Attempt{WhyScanned: reason.LightFailed, MayWorkLater: true, Described: described}
	}
	return Attempt{Result: reply.Result}
}

// callUnderMacro returns the call for a read that runs while the macro exists.
func callUnderMacro(rt *route.Route) wire.Call {
	r := rt.Read
	call := r.AsWritten()
	if !r.WantsRows() {
		return describe.Call(call)
	}
	// A worker learns a query's columns by running it. It adds LIMIT 0 for that, but not to a query that
	// duckgres has put in parentheses. An unused WITH in front spares that query its second full run.
	// An error would quote the changed text, so this is only for a statement that cannot fail.
	cannotFail := r.WhyUncached == "" && r.Plan.CannotFail && r.IsPlain()
	if rt.Can().HasWorkers && r.Plan.Reach.Bracketed && cannotFail {
		call.SQL = "WITH catproxy_once AS (SELECT 1) " + call.SQL
		call.Verbatim = false
	}
	return call
}
