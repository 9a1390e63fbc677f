package session

import (
	"slices"
	"strings"

	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/sqltext"
	"github.com/catproxy/catproxy/rewrite"
)

// A deferredRead is a catalog read that duckgres stores when it is given it, and runs later. A cursor's query runs when
// the cursor is opened, and the query of a PREPARE runs at each EXECUTE.
type deferredRead struct {
	// name is the name that PREPARE has given the read. It is empty for a cursor's read.
	name string
	// declaration is the text of a cursor's DECLARE up to its query. It is empty for the read of a PREPARE.
	declaration string
	plan        *planner.Plan
	// whyUncached says why the read's answer is never cached. It is empty if the answer may be cached.
	whyUncached reason.Reason
	// wanted is set if the catalog wants a Question before the read runs.
	wanted bool
}

// deferredReads is what a connection remembers so that it can report a stored catalog read when that runs.
type deferredReads struct {
	// expected is set once the client has sent a statement that stores a catalog read. Until then, no FETCH or EXECUTE
	// needs to be timed.
	expected bool
	// prepared has the latest catalog reads that PREPARE has stored, oldest first.
	prepared []*deferredRead
	// resumed is the stored read that the upstream has run last. It is cleared once it has been reported.
	resumed *deferredRead
}

// followPrepared remembers the catalog read in a PREPARE, or notes that an EXECUTE has run one.
// It ignores any other statement.
func (m *Machine) followPrepared(st step, end ending) {
	isPrepareOrExecute := (st.defers || st.resumes) && !st.namesCursor
	if !isPrepareOrExecute {
		return
	}
	words := sqltext.Split(st.text)
	if len(words) < 2 {
		return
	}
	name := nameOf(words[1], st.text)
	if st.resumes {
		m.deferred.resume(name)
		return
	}

	_, query := cutAfter(st.text, "as")
	if query == "" || !end.succeeded() {
		return
	}
	read := m.planDeferred(query)
	read.name = name
	m.deferred.addPrepared(read)
}

// addPrepared remembers the read of a PREPARE. If there are maxDeferred already, the oldest is forgotten.
func (d *deferredReads) addPrepared(read *deferredRead) {
	if len(d.prepared) >= maxDeferred {
		d.prepared = d.prepared[1:]
	}
	d.prepared = append(d.prepared, read)
}

// resume notes that EXECUTE has run the prepared read of the given name. If the name was used twice, the later counts.
func (d *deferredReads) resume(name string) {
	for _, read := range slices.Backward(d.prepared) {
		if read.name == name {
			d.resumed = read
			return
		}
	}
}

// planCursorRead returns the catalog read that a DECLARE statement stores.
func (m *Machine) planCursorRead(declare string) *deferredRead {
	declaration, query := cutAfter(declare, "for")
	// duckgres puts the unquoted names of every cursor's query in lower case, which decides the names of its columns.
	// It may not do so when the same query is run by itself, so the plan is made from a text in lower case.
	read := m.planDeferred(foldCase(query))
	read.declaration = declaration
	// duckgres drops the arguments of a DECLARE, so a query with parameters can only fail. That is left to duckgres.
	if read.wanted && hasParameters(query) {
		read.wanted = false
	}
	return read
}

// planDeferred has the catalog plan the query of a DECLARE or PREPARE.
func (m *Machine) planDeferred(query string) *deferredRead {
	sql := []byte(query)
	effect := new(rewrite.Scanner).Scan(sql, nil)
	plan, whyUncached, wanted := m.config.Catalog.PlanOf(sql, effect)
	return &deferredRead{plan: plan, whyUncached: whyUncached, wanted: wanted}
}

func hasParameters(sql string) bool {
	isParameter := func(word sqltext.Word) bool { return word.Kind == sqltext.Param }
	return slices.ContainsFunc(sqltext.Split(sql), isParameter)
}

// cutAfter splits a statement after the first occurrence of a keyword. If the keyword is missing, rest is empty.
func cutAfter(sql, keyword string) (head, rest string) {
	for _, word := range sqltext.Split(sql) {
		if word.Is(keyword) {
			return sql[:word.End] + " ", strings.TrimSpace(sql[word.End:])
		}
	}
	return sql, ""
}

// foldCase returns sql with its keywords and unquoted names in lower case.
func foldCase(sql string) string {
	folded := []byte(sql)
	for _, word := range sqltext.Split(sql) {
		if word.Kind == sqltext.Bare {
			copy(folded[word.Start:word.End], word.Name)
		}
	}
	return string(folded)
}
