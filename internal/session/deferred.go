package session

import (
	"slices"

	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/sqltext"
	"github.com/catproxy/catproxy/rewrite"
)

// This file follows the catalog reads that duckgres runs later than it is given them: a cursor's
// at its first FETCH, and a statement that PREPARE has named at each EXECUTE.

// A deferredRead is one of those.
type deferredRead struct {
	name     string
	isCursor bool
	// opening is its statement up to the query.
	opening string
	plan    *planner.Plan
	refusal reason.Reason
	wanted  bool
}

// deferredReads are a connection's. Only justDeclared is ever acted on. The others are for the figures.
type deferredReads struct {
	// expected is set once the client has sent a statement that makes one.
	expected bool
	all      []*deferredRead
	// justDeclared is set while the last statement has been the DECLARE of a cursor, which is then surely unread.
	justDeclared *deferredRead
	// resumed is the last one that a statement has run, until it has been counted.
	resumed *deferredRead
}

// maxDeferred bounds their number. Each keeps a plan of at most a few hundred kilobytes.
const maxDeferred = 8

// followDeferred applies one of the client's statements.
func (m *Machine) followDeferred(st step, o outcome) {
	d := &m.deferred
	d.justDeclared = nil
	switch {
	case st.resumes:
		if read := d.find(st.text); read != nil {
			if d.resumed = read; read.isCursor {
				d.forget(read)
			}
		}
	case st.defers && o.err == nil && !o.unsure:
		if read := m.deferredIn(st.text); read != nil {
			d.all = append(d.all[max(len(d.all)+1-maxDeferred, 0):], read)
			if read.isCursor {
				d.justDeclared = read
			}
		}
	}
}

// deferredIn returns the read that a DECLARE or PREPARE keeps, or nil.
func (m *Machine) deferredIn(sql string) *deferredRead {
	words := sqltext.Split(sql)
	isCursor := len(words) > 0 && words[0].Is("declare")
	before := slices.IndexFunc(words, func(w sqltext.Word) bool { return isCursor && w.Is("for") || !isCursor && w.Is("as") })
	if before < 2 || before+1 == len(words) {
		return nil
	}
	start := words[before+1].Start
	read, query := &deferredRead{name: nameOf(words[1], sql), isCursor: isCursor, opening: sql[:start]}, []byte(sql[start:])
	read.plan, read.refusal, read.wanted = m.config.Catalog.PlanOf(query, new(rewrite.Scanner).Scan(query, nil))
	return read
}

func nameOf(word sqltext.Word, sql string) string {
	if word.Kind == sqltext.Quoted {
		return word.Spelling(sql)
	}
	return word.Name
}

func (d *deferredReads) forget(read *deferredRead) {
	d.all = slices.DeleteFunc(d.all, func(other *deferredRead) bool { return other == read })
}

// find returns the read that a FETCH, MOVE or EXECUTE runs, or nil.
func (d *deferredReads) find(sql string) *deferredRead {
	words := sqltext.Split(sql)
	if len(d.all) == 0 || len(words) < 2 {
		return nil
	}
	isCursor, word := !words[0].Is("execute"), words[1]
	if isCursor {
		word = words[len(words)-1]
	}
	for _, read := range slices.Backward(d.all) {
		if read.isCursor == isCursor && read.name == nameOf(word, sql) {
			return read
		}
	}
	return nil
}

// opens returns the cursor that a Query is about to open, if the catalog may still put other rows in it.
func (d *deferredReads) opens(s Script) *deferredRead {
	read := d.justDeclared
	if read == nil || !read.wanted || read.plan.Params > 0 || !s.resumes || s.effect != 0 || d.find(s.step(0).text) != read {
		return nil
	}
	return read
}
