package answers

import (
	"bytes"
	"slices"

	"github.com/catproxy/catproxy/internal/outcome"
	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/wire"
)

// Rows are a statement's result as the cache keeps it.
type Rows struct {
	// Result is nil if there is none.
	Result *wire.Result
	// HasOneOrder is set if the statement is known to allow these rows in no other order.
	HasOneOrder bool
}

// Size returns an estimate of the bytes that the rows keep alive.
func (r Rows) Size() int {
	// Tiny answers were measured to cost this much beyond their bytes, when each new one evicts another.
	const slack = 128
	return r.Result.Size() + slack
}

// An Answer is a result that catproxy can serve. The zero value is no answer.
type Answer struct {
	Rows
	// Outcome says where it has come from.
	Outcome outcome.Outcome
	// Source is where the cache keeps the read for many tables that the answer was taken from, if it was.
	Source Slot
}

// Found reports whether there is an answer.
func (a *Answer) Found() bool { return a.Result != nil }

// Compare judges catproxy's rows by the upstream's. The order of the rows counts only as far as the
// statement decides it: even ORDER BY leaves the order of tied rows open.
func Compare(plan *planner.Plan, own Rows, actual *wire.Result) outcome.Verdict {
	if !SameInAnyOrder(own.Result, actual) {
		return outcome.Mismatch
	}
	if bytes.Equal(own.Result.Rows, actual.Rows) {
		return outcome.Agree
	}
	sortColumns, showsAllSortKeys := plan.ShownSortColumns()
	ownSortValues := valuesIn(own.Result, sortColumns)
	actualSortValues := valuesIn(actual, sortColumns)
	if own.HasOneOrder || !slices.EqualFunc(ownSortValues, actualSortValues, wire.SameValue) {
		return outcome.Mismatch
	}
	if !showsAllSortKeys {
		// The rows may be tied in a sort key that the result does not show, or they may be out of order.
		return outcome.NotCompared
	}
	return outcome.Agree
}

// valuesIn returns the values of some of a result's columns, row after row.
func valuesIn(result *wire.Result, columns []int) [][]byte {
	var picked [][]byte
	for row := range wire.Messages(result.Rows) {
		values, _ := wire.Values(nil, row)
		for _, column := range columns {
			if column < len(values) {
				picked = append(picked, values[column])
			}
		}
	}
	return picked
}

// SameInAnyOrder reports whether two results differ in nothing but the order of their rows.
// The descriptions count only if the actual result has one.
func SameInAnyOrder(own, actual *wire.Result) bool {
	if own == nil || actual == nil {
		return own == actual
	}
	if actual.Description != nil && !bytes.Equal(own.Description, actual.Description) {
		return false
	}
	return bytes.Equal(own.Complete, actual.Complete) &&
		slices.EqualFunc(sortedRows(own), sortedRows(actual), bytes.Equal) &&
		SameInAnyOrder(own.Next, actual.Next)
}

func sortedRows(result *wire.Result) [][]byte {
	return slices.SortedFunc(wire.Messages(result.Rows), bytes.Compare)
}
