package catalog

import (
	"errors"
	"time"

	"github.com/catproxy/catproxy/internal/catalog/ahead"
	"github.com/catproxy/catproxy/internal/catalog/answers"
	"github.com/catproxy/catproxy/internal/catalog/request"
	"github.com/catproxy/catproxy/internal/catalog/route"
	"github.com/catproxy/catproxy/internal/wire"
)

// duckgresAhead runs the statements of package ahead for one read of the client's.
type duckgresAhead struct {
	*duckgresConn
	// single is the route of the client's read.
	single *route.Route
}

var errWouldScan = errors.New("the read for many tables could not be spared its scan")

// routeOf routes a statement for many tables, by the facts that the client's read has found.
func (c duckgresAhead) routeOf(many *request.Read) route.Route {
	return c.knowledge.Examine(route.Choose(many, c.single.Facts))
}

// ReadMany implements [ahead.Upstream].
func (c duckgresAhead) ReadMany(many *request.Read, singlesScan bool) (*wire.Result, ahead.Span, error) {
	rt := c.routeOf(many)
	result, readIn, err := c.runMany(&rt, singlesScan)
	if err != nil {
		return nil, ahead.Span{}, err
	}
	if !c.knowledge.FindNumberingKept(c.single) {
		return nil, ahead.Span{}, ahead.ErrOvertaken
	}
	if readIn == nil {
		readIn = new(c.knowledge.Recheck(c.single))
	}
	place := c.single.Place()
	if readIn.Audience != place.Audience || c.single.MayHaveTornJoins(readIn.Generation) {
		return nil, ahead.Span{}, ahead.ErrOvertaken
	}
	span := ahead.Span{From: place.Generation, To: readIn.Generation, TablesOnly: !rt.AheadServesViews(c.single)}
	return result, span, nil
}

// runMany runs a statement for many tables in one of its ways, or else as it is written. readIn may be nil.
func (c duckgresAhead) runMany(rt *route.Route, singlesScan bool) (_ *wire.Result, readIn *answers.Place, _ error) {
	if !rt.IsWorthRunningAhead(singlesScan) {
		return nil, nil, errWouldScan
	}
	attempt := c.ways.Try(rt)
	if attempt.Result != nil || attempt.Err != nil {
		return attempt.Result, attempt.ReadIn, attempt.Err
	}
	if rt.Read.Scans && (!singlesScan || attempt.MayWorkLater) {
		return nil, nil, errWouldScan
	}
	reply := c.ways.RunAsWritten(rt)
	if reply.Err != nil {
		return nil, nil, reply.Err
	}
	return reply.Result, nil, nil
}

// FindBatchSafe implements [ahead.BatchUpstream].
func (c duckgresAhead) FindBatchSafe(batch *request.Read) bool {
	if !batch.InTransaction() {
		return true
	}
	rt := c.routeOf(batch)
	return rt.MayRunBatch() && c.describer.FindAccepted(batch)
}

// Fetch implements [ahead.BatchUpstream]. The read takes the steps of a client's, but is never forwarded.
func (c duckgresAhead) Fetch(own *request.Read) *wire.Result {
	rt := c.knowledge.Locate(own)
	found, _ := c.findKept(&rt)
	if found.Found() {
		return found.Result
	}
	rt = c.knowledge.Examine(rt)
	attempt := c.ways.Try(&rt)
	result := attempt.Result
	if rt.ScanIsCheap {
		result = c.ways.RunAsWritten(&rt).Result
	}
	if result != nil {
		// This only guesses which tables come next, so it needs no check of the OIDs.
		c.keep(&rt, placeToKeep(&rt), answers.Answer{Rows: answers.Rows{Result: result}}, attempt.ReadIn, time.Time{})
	}
	return result
}
