package stats

import (
	"hash/maphash"
	"maps"
	"strings"
)

// These bound the whole proxy's table to 8 MiB of text. The planner labels no statement that is longer than maxText.
const (
	maxStatements = 128
	maxText       = 64 << 10
)

// A statementID is a hash of a statement's whole text. Its seed is random, so no client can choose a collision.
type statementID uint64

var hashSeed = maphash.MakeSeed()

func identify(text string) statementID { return statementID(maphash.String(hashSeed, text)) }

// A Statement is one statement's text, without literals, and its reads since it entered the table.
type Statement struct {
	ID   uint64 // the same for as long as the process runs
	Text string // empty in the one entry for all statements whose text was not kept
	Cut  bool   // Text is only the beginning
	Tally
	Causes  map[string]Cause // by the one reason that has cost each read most
	Direct  Estimate         // as of the latest read whose direct cost was known
	TimedOn string           // the tenant of that read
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
	maxEntries, maxText int

	slots   map[statementID]int
	entries []Statement
	weights []Seconds
}

func newStatementTable(maxEntries, maxText int) *statementTable {
	return &statementTable{maxEntries: maxEntries, maxText: maxText, slots: map[statementID]int{}}
}

func (t *statementTable) add(id statementID, r rating, direct Estimate, tenant string) {
	slot, ok := t.slots[id]
	if !ok {
		slot = t.admit(id, r.Statement)
	}
	entry := &t.entries[slot]
	entry.add(r)
	if direct.Basis != Unmeasured {
		entry.Direct = direct
		entry.TimedOn = tenant
	}
	why := r.cause()
	if why != "" {
		cause := Cause{Reads: entry.Causes[why].Reads + 1}
		if why == r.WhyScanned || why == r.WhyUncached {
			cause.Culprit = r.Culprit
		}
		entry.Causes[why] = cause
	}
	t.weights[slot].add(r.Took)
	t.weights[slot].add(r.gain)
}

// settle rates reads of a statement that have been awaiting a timing, if the statement is still in the table.
func (t *statementTable) settle(id statementID, s settlement, tenant string) {
	slot, ok := t.slots[id]
	if !ok {
		return
	}
	entry := &t.entries[slot]
	reads := entry.settle(s)
	entry.Direct = s.direct
	entry.TimedOn = tenant
	if s.gain < 0 && reads > 0 {
		entry.Causes[NoGain] = Cause{Reads: entry.Causes[NoGain].Reads + reads}
	}
	t.weights[slot] += Seconds(reads) * Seconds(seconds(s.gain))
}

func (t *statementTable) admit(id statementID, text string) int {
	slot := len(t.entries)
	if slot < t.maxEntries {
		t.entries = append(t.entries, Statement{Causes: map[string]Cause{}})
		t.weights = append(t.weights, 0)
	} else {
		slot = t.lightest()
		delete(t.slots, statementID(t.entries[slot].ID))
	}
	t.slots[id] = slot

	cut := len(text) > t.maxText
	if cut {
		text = strings.Clone(text[:t.maxText]) // or the whole text would stay in memory
	}
	causes := t.entries[slot].Causes
	clear(causes)
	t.entries[slot] = Statement{
		ID: uint64(id), Text: text, Cut: cut, Causes: causes, Direct: Estimate{Basis: Unmeasured},
	}
	return slot
}

// complete gives a statement that was cut its whole text, if this table has that.
func (t *statementTable) complete(s *Statement) {
	slot, ok := t.slots[statementID(s.ID)]
	if ok && s.Cut {
		s.Text, s.Cut = t.entries[slot].Text, t.entries[slot].Cut
	}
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
