package session

import (
	"bytes"
	"strconv"

	"github.com/catproxy/catproxy/internal/wire"
)

// This file follows a connection's cursors on duckgres. DECLARE only stores a query there. The first
// FETCH, MOVE or Describe opens the cursor, which runs that query. From then until the cursor's rows
// run out, other statements can hang. COMMIT and ROLLBACK close all cursors, even those WITH HOLD.
//
// The upstream's tags say what has happened, and the statements' texts to which cursor. In doubt, a
// cursor is taken to exist and to have rows left.

type cursor struct {
	// read is set for a cursor over the catalog, as long as it surely exists and has not been opened.
	read *deferredRead
	// hasRowsLeft is set from its opening until a FETCH or MOVE has come to its end.
	hasRowsLeft bool
}

type cursors struct {
	named map[string]*cursor
	// unfollowed counts those that have been declared and are not in named.
	unfollowed int
}

func (cs *cursors) count() int { return len(cs.named) + cs.unfollowed }

func (cs *cursors) haveRowsLeft() bool {
	for _, c := range cs.named {
		if c.hasRowsLeft {
			return true
		}
	}
	return cs.unfollowed > 0
}

func (cs *cursors) countReads() (n int) {
	for _, c := range cs.named {
		if c.read != nil {
			n++
		}
	}
	return n
}

// forgetReads is for when any cursor may have been closed or replaced. To fill one would bring it back.
func (cs *cursors) forgetReads() {
	for _, c := range cs.named {
		c.read = nil
	}
}

// followCursors takes the body of the CommandComplete for the next statement of a client's request.
func (m *Machine) followCursors(r *request, body []byte) {
	tag, _ := wire.CString(body)
	verb, rows, _ := bytes.Cut(tag, []byte(" "))
	st := r.def.singleStep(m.queue.replied.steps)
	switch string(verb) {
	case "COMMIT", "ROLLBACK":
		m.cursors = cursors{}
	case "DECLARE":
		m.cursorDeclared(st)
	case "CLOSE":
		m.cursors.closed(cursorCommandIn(st.text))
	case "FETCH", "MOVE":
		command := cursorCommandIn(st.text)
		taken, err := strconv.Atoi(string(rows))
		reachedEnd := err == nil && taken < command.count
		m.cursorOpened(command.name)
		if c := m.cursors.named[command.name]; c != nil {
			c.hasRowsLeft = c.hasRowsLeft && !reachedEnd
		}
		if string(verb) == "MOVE" { // It does not report an error among the rows.
			m.mayHaveFailedSilently()
		}
	}
}

func (m *Machine) cursorDeclared(st step) {
	cs, name := &m.cursors, cursorCommandIn(st.text).name
	delete(cs.named, name)
	if name == "" {
		cs.forgetReads()
	}
	if name == "" || len(cs.named) == maxCursors {
		cs.unfollowed++
		return
	}
	c := &cursor{}
	if st.defers && cs.countReads() < maxDeferred {
		c.read = m.cursorReadIn(st.text)
	}
	if cs.named == nil {
		cs.named = map[string]*cursor{}
	}
	cs.named[name] = c
}

func (cs *cursors) closed(command cursorCommand) {
	switch {
	case command.all:
		*cs = cursors{}
	case command.name == "":
		cs.forgetReads()
	case cs.named[command.name] == nil:
		cs.unfollowed = max(cs.unfollowed-1, 0)
	default:
		delete(cs.named, command.name)
	}
}

// cursorOpened notes that a cursor's query has been started. An empty name stands for any cursor.
func (m *Machine) cursorOpened(name string) {
	for each, c := range m.cursors.named {
		if name != "" && name != each {
			continue
		}
		if c.read != nil {
			m.deferred.resumed = c.read
		}
		c.read, c.hasRowsLeft = nil, true
	}
}

// followCursorsAfterFailure applies a statement that has failed, or may have. err is nil if that is not known.
func (m *Machine) followCursorsAfterFailure(st step, err error) {
	const noSuchCursor = "34000"
	if st.effect.Has(mayEnd) { // duckgres closes the cursors first, but not for END or ABORT.
		m.cursors.forgetReads()
	}
	if !st.namesCursor {
		return
	}
	command := cursorCommandIn(st.text)
	switch {
	case wire.SQLState(err) == noSuchCursor:
		delete(m.cursors.named, command.name)
	case command.fetches() && command.direction != scrolling:
		m.cursorOpened(command.name)
	}
}

// commandRunBy returns the FETCH or MOVE that a message runs or describes, or nil. Like those
// statements, a Describe of a cursor's name opens that cursor. def is what the message uses.
func (m *Machine) commandRunBy(msg []byte, def definition) *cursorCommand {
	describes := msg[0] == wire.Describe
	switch {
	case !m.rules.lazyCursors, !describes && msg[0] != wire.Query && msg[0] != wire.Execute:
		return nil
	case describes && def == undefined:
		kind, name := wire.Target(wire.Body(msg))
		if kind != wire.Portal || len(name) == 0 {
			return nil
		}
		return &cursorCommand{name: string(name), direction: forward}
	case !def.namesCursor || !def.resumes || def.effect != 0:
		return nil
	}
	command := cursorCommandIn(def.step(0).text)
	if describes && command.verb == "move" { // It has no columns to find out.
		return nil
	}
	return &command
}

// cursorToFill returns the cursor that a message is sure to open, if the catalog may put other rows in it.
func (m *Machine) cursorToFill(msg []byte, def definition) *cursor {
	command := m.commandRunBy(msg, def)
	if command == nil || command.direction != forward {
		return nil
	}
	c := m.cursors.named[command.name]
	if c == nil || c.read == nil || !c.read.wanted {
		return nil
	}
	return c
}

// opening returns the Question about a cursor that is to be filled.
func (c *cursor) opening() Question {
	return Question{
		Topic: Opening, Plan: c.read.plan, WhyUncached: c.read.whyUncached, Simple: true, Described: true,
		Declaration: c.read.declaration, cursor: c,
	}
}
