package catalog

import (
	"math/rand/v2"

	"github.com/catproxy/catproxy/internal/catalog/answers"
	"github.com/catproxy/catproxy/internal/catalog/request"
	"github.com/catproxy/catproxy/internal/duckerr"
	"github.com/catproxy/catproxy/internal/outcome"
	"github.com/catproxy/catproxy/internal/wire"
)

// In shadow mode, and for the share of reads that --verify names, the client gets the upstream's answer
// although catproxy has one. This file compares the two.

// A comparison is an answer of catproxy's that waits for the upstream's.
type comparison struct {
	read *request.Read
	own  answers.Answer
	// slot is where the answer is kept. It is the zero Slot if the answer is not kept.
	slot answers.Slot
	// findChanged reports whether the catalog may have changed between the two answers. failed says that
	// the upstream's is an error, after which no statement may be run.
	findChanged func(failed bool) bool
}

// drawComparison decides by chance whether to compare the next answer.
func (p *parts) drawComparison() bool {
	opts := &p.service.opts
	return opts.Shadow || opts.Verify > 0 && rand.Float64() < opts.Verify
}

// forwardToCompare returns the decision that has the upstream answer a read which catproxy has answered.
func (p *parts) forwardToCompare(report outcome.Report, c comparison) Decision {
	finish := func(report outcome.Report, reply wire.Reply) outcome.Report {
		report.Verdict = p.compare(&c, reply)
		return report
	}
	return Decision{
		Report:      report,
		RecordLimit: request.MaxAnswer,
		recording:   &recording{finish: finish, isComparison: true},
	}
}

// compare judges catproxy's answer by the upstream's reply. An answer that differs is dropped from the cache.
func (p *parts) compare(c *comparison, actual wire.Reply) outcome.Verdict {
	failed := actual.Err != nil
	if failed && !duckerr.Refused(actual.Err) {
		// It was a cancel or a fault, or there were too many rows to compare.
		return outcome.NotCompared
	}
	if !failed {
		verdict := answers.Compare(c.read.Plan, c.own.Rows, actual.Result)
		if verdict != outcome.Mismatch {
			return verdict
		}
	}
	if !c.slot.Generation.Valid() {
		// An answer that is not kept may differ from one run to the next, as one with now() does.
		return outcome.NotCompared
	}

	p.store.Remove(c.slot)
	p.store.Remove(c.own.Source)
	// A table that was dropped meanwhile can explain an error, but not that of a read of names.
	isExplainable := !failed || !c.read.Plan.NamesOnly
	if isExplainable && c.findChanged(failed) {
		return outcome.Stale
	}
	p.log.Error("catproxy's answer differs from the upstream's", "statement", c.read.ShortLabel(),
		"source", c.own.Outcome.String(), "rows", c.own.Result.Count, "sqlstate", wire.SQLState(actual.Err))
	return outcome.Mismatch
}
