package stats

import (
	"hash/maphash"
	"maps"
)

// maxStatements bounds the table to 8 MiB of text, since the planner labels no statement that is longer than 60 KiB.
const maxStatements = 128

// A statementID is a hash of a statement's whole text. Its seed is random, so no client can choose a collision.
type statementID uint64

var statementSeed = maphash.MakeSeed()

func identify(text string) statementID { return statementID(maphash.String(statementSeed, text)) }

// A Statement is one statement's text, without literals, and its reads since it entered the table.
type Statement struct {
	ID   uint64 // the same for as long as the process runs
	Text string // empty for all those whose text was not kept
	Tally
	Causes map[string]Cause // by the one reason that has cost each read most
	Direct Estimate         // as of the latest read
}

// A Cause is some reads of one statement, and the part of it that has cost them time.
type Cause struct {
	Reads   uint64
	Culprit string
}

// statementTable keeps the costliest statements, by the Space-Saving algorithm (Metwally, Agrawal and El Abbadi).
// A newcomer to a full table replaces the lightest entry and inherits its weight. So a statement that is cheap each
// time but frequent works its way in, while one-off statements only replace each other.
type statementTable struct {
	slots   map[statementID]int
	entries [maxStatements]Statement
	weights [maxStatements]Seconds
}

func (t *statementTable) add(id statementID, r rating, direct Estimate) {
	slot, ok := t.slots[id]
	if !ok {
		slot = t.admit(id, r.Statement)
	}
	entry := &t.entries[slot]
	entry.add(r)
	entry.Direct = direct
	if why := r.cause(); why != "" {
		cause := Cause{Reads: entry.Causes[why].Reads + 1}
		if why == r.WhyScanned || why == r.WhyUncached {
			cause.Culprit = r.Culprit
		}
		entry.Causes[why] = cause
	}
	t.weights[slot].add(r.Took)
	t.weights[slot].add(r.gain)
}

func (t *statementTable) admit(id statementID, text string) int {
	if t.slots == nil {
		t.slots = make(map[statementID]int, maxStatements)
	}
	slot := len(t.slots)
	if slot == maxStatements {
		slot = t.lightest()
		delete(t.slots, statementID(t.entries[slot].ID))
	}
	t.slots[id] = slot
	t.entries[slot] = Statement{ID: uint64(id), Text: text, Causes: map[string]Cause{}}
	return slot
}

func (t *statementTable) lightest() (slot int) {
	for i := range t.weights {
		if t.weights[i] < t.weights[slot] {
			slot = i
		}
	}
	return slot
}

func (t *statementTable) clone() []Statement {
	all := make([]Statement, len(t.slots))
	for i := range all {
		all[i] = t.entries[i]
		all[i].Causes = maps.Clone(all[i].Causes)
	}
	return all
}
