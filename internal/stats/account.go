package stats

import (
	"cmp"
	"maps"

	"github.com/catproxy/catproxy/internal/outcome"
)

// otherLabel stands for a reason that is not given.
const otherLabel = "other"

// An Account holds the figures of many statements' reads: one login's, one tenant's or the whole proxy's.
type Account struct {
	Tally
	Passed map[string]Histogram // the reads whose outcome is Passed, by reason
	Paid   map[string]Histogram // the reads that ScansPaid counts, by reason
}

// A Histogram sums up some durations. Only the metrics have its buckets.
type Histogram struct {
	Count uint64
	Sum   Seconds
}

// Mean returns the average duration, or 0 if there is none.
func (h Histogram) Mean() Seconds { return h.Sum / Seconds(max(h.Count, 1)) }

func newAccount() Account {
	return Account{Passed: map[string]Histogram{}, Paid: map[string]Histogram{}}
}

func (a *Account) add(r rating) {
	observe := func(byReason map[string]Histogram, reason string) {
		h := byReason[reason]
		h.Count++
		h.Sum.add(r.Took)
		byReason[reason] = h
	}
	a.Tally.add(r)
	if r.Outcome == outcome.Passed {
		observe(a.Passed, cmp.Or(r.WhyUncached, otherLabel))
	}
	switch {
	case !r.Scans || r.answered:
	case r.Outcome.Forwards():
		observe(a.Paid, cmp.Or(r.WhyScanned, r.WhyUncached, otherLabel))
	default:
		observe(a.Paid, Verified)
	}
}

func (a *Account) clone() Account {
	return Account{Tally: a.Tally, Passed: maps.Clone(a.Passed), Paid: maps.Clone(a.Paid)}
}
