package stats

import (
	"strings"
	"unicode/utf8"
)

const (
	maxStatements      = 128
	maxStatementLength = 4096
)

// A Statement is one statement's text, without literals, and its reads since it entered the table.
type Statement struct {
	Text      string
	Truncated bool
	Tally
}

// statementTable keeps the costliest statements, by the Space-Saving algorithm (Metwally, Agrawal and El Abbadi).
// A newcomer to a full table replaces the lightest entry and inherits its weight. So a statement that is cheap each
// time but frequent works its way in, while one-off statements only replace each other.
type statementTable struct {
	slots   map[string]int
	entries [maxStatements]Statement
	weights [maxStatements]Seconds
}

func (t *statementTable) add(read Read) {
	text := truncate(read.Statement)
	slot, ok := t.slots[text]
	if !ok {
		slot = t.admit(text, len(text) < len(read.Statement))
	}
	t.entries[slot].add(read)
	t.weights[slot].add(read.Took)
	t.weights[slot].add(read.Saved)
}

func (t *statementTable) admit(text string, truncated bool) int {
	if t.slots == nil {
		t.slots = make(map[string]int, maxStatements)
	}
	slot := len(t.slots)
	if slot == maxStatements {
		slot = t.lightest()
		delete(t.slots, t.entries[slot].Text)
	}
	if truncated {
		text = strings.Clone(text) // or it would keep the whole statement alive
	}
	t.slots[text] = slot
	t.entries[slot] = Statement{Text: text, Truncated: truncated}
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

func truncate(s string) string {
	if len(s) <= maxStatementLength {
		return s
	}
	end := maxStatementLength
	for end > maxStatementLength-utf8.UTFMax && !utf8.RuneStart(s[end]) {
		end--
	}
	return s[:end]
}
