package session

import (
	"slices"
	"strings"

	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/sqltext"
	"github.com/catproxy/catproxy/rewrite"
)

// This file plans the catalog reads that duckgres runs later than it is given them: a cursor's when
// it is opened, and a statement that PREPARE has named at each EXECUTE.

// A deferredRead is one of those.
type deferredRead struct {
	// name is set for a PREPARE, and declaration for a cursor.
	name        string
	declaration string
	plan        *planner.Plan
	whyUncached reason.Reason
	wanted      bool
}

// deferredReads are what a connection keeps in order to count such reads.
type deferredReads struct {
	// expected is set once the client has sent a statement that makes one.
	expected bool
	prepared []*deferredRead
	// resumed is the last one that a message has run, until it has been counted.
	resumed *deferredRead
}

// followPrepared applies one of the client's statements, if it is a PREPARE or an EXECUTE.
func (m *Machine) followPrepared(st step, o outcome) {
	if st.namesCursor || !st.defers && !st.resumes {
		return
	}
	words := sqltext.Split(st.text)
	if len(words) < 2 {
		return
	}
	d, name := &m.deferred, nameOf(words[1], st.text)
	if st.resumes {
		d.resume(name)
		return
	}
	_, query := cutAfter(st.text, "as")
	if query == "" || o.err != nil || o.unsure {
		return
	}
	read := m.planDeferred(query)
	read.name = name
	d.prepared = append(d.prepared[max(len(d.prepared)+1-maxDeferred, 0):], read)
}

func (d *deferredReads) resume(name string) {
	for _, read := range slices.Backward(d.prepared) {
		if read.name == name {
			d.resumed = read
			return
		}
	}
}

// cursorReadIn returns the read that a DECLARE keeps.
func (m *Machine) cursorReadIn(declare string) *deferredRead {
	head, query := cutAfter(declare, "for")
	read := m.planDeferred(foldCase(query))
	read.declaration = head
	// duckgres drops the arguments of a DECLARE, so a query with parameters can only fail.
	isParameter := func(word sqltext.Word) bool { return word.Kind == sqltext.Param }
	read.wanted = read.wanted && !slices.ContainsFunc(sqltext.Split(query), isParameter)
	return read
}

func (m *Machine) planDeferred(query string) *deferredRead {
	read, sql := &deferredRead{}, []byte(query)
	read.plan, read.whyUncached, read.wanted = m.config.Catalog.PlanOf(sql, new(rewrite.Scanner).Scan(sql, nil))
	return read
}

// cutAfter splits a statement after the first occurrence of a keyword. Without one, the rest is empty.
func cutAfter(sql, keyword string) (head, rest string) {
	for _, word := range sqltext.Split(sql) {
		if word.Is(keyword) {
			return sql[:word.End] + " ", strings.TrimSpace(sql[word.End:])
		}
	}
	return sql, ""
}

// foldCase puts unquoted names in lower case. duckgres does so in every cursor's query, which decides
// the names of its columns. It leaves their case in a plain query that needs no translation.
func foldCase(sql string) string {
	folded := []byte(sql)
	for _, word := range sqltext.Split(sql) {
		if word.Kind == sqltext.Bare {
			copy(folded[word.Start:word.End], word.Name)
		}
	}
	return string(folded)
}

func nameOf(word sqltext.Word, sql string) string {
	if word.Kind == sqltext.Quoted {
		return word.Spelling(sql)
	}
	return word.Name
}
