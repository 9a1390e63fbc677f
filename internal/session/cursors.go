package session

import (
	"bytes"
	"strconv"

	"github.com/catproxy/catproxy/internal/wire"
)

// This file follows a connection's cursors on duckgres. DECLARE only stores a query there. The first FETCH, MOVE or
// Describe opens the cursor, which runs that query. From then until the cursor's rows run out, other statements can
// hang. COMMIT and ROLLBACK close all cursors, even those declared WITH HOLD.
//
// The tag in each CommandComplete says what has happened, and the statement's text says to which cursor. In doubt, a
// cursor is taken to exist and to have rows left, so that catproxy runs nothing that could close it or hang.

// A cursor is what is known of one cursor that the client has declared.
type cursor struct {
	// read is the cursor's query if that is a catalog read. It is nil once the cursor has been opened, or may have been
	// closed.
	read *deferredRead
	// hasRowsLeft is set from when the cursor is opened until a FETCH or MOVE has reached its end.
	hasRowsLeft bool
}

// cursors are all the cursors that a connection may have.
type cursors struct {
	named map[string]*cursor
	// unfollowed counts the cursors that are missing from named, because their name could not be read or there were
	// too many.
	unfollowed int
}

func (cs *cursors) count() int { return len(cs.named) + cs.unfollowed }

// haveRowsLeft reports whether any cursor may have been opened and not read to its end.
func (cs *cursors) haveRowsLeft() bool {
	for _, c := range cs.named {
		if c.hasRowsLeft {
			return true
		}
	}
	return cs.unfollowed > 0
}

// countReads returns how many cursors hold a catalog read that has yet to run.
func (cs *cursors) countReads() int {
	count := 0
	for _, c := range cs.named {
		if c.read != nil {
			count++
		}
	}
	return count
}

// forgetReads keeps the catalog from being asked about any of the cursors. It is called when one of them may have been
// closed or replaced. The catalog answers by declaring the cursor again, which would bring the old one back.
func (cs *cursors) forgetReads() {
	for _, c := range cs.named {
		c.read = nil
	}
}

// followCursors updates the cursors for a client's statement that has succeeded.
// body is that of the statement's CommandComplete, and r is the request that the statement belongs to.
func (m *Machine) followCursors(r *request, body []byte) {
	tag, _ := wire.CString(body)
	verb, rowCount, _ := bytes.Cut(tag, []byte(" "))
	st := r.def.singleStep(m.queue.replied.steps)
	switch string(verb) {
	case "COMMIT", "ROLLBACK":
		m.cursors = cursors{}
	case "DECLARE":
		m.cursorDeclared(st)
	case "CLOSE":
		m.cursors.closed(cursorCommandIn(st.text))
	case "FETCH":
		m.cursorAdvanced(cursorCommandIn(st.text), rowCount)
	case "MOVE":
		m.cursorAdvanced(cursorCommandIn(st.text), rowCount)
		m.noteSilentFailure() // duckgres does not report an error in one of the rows that MOVE passes over.
	}
}

// cursorDeclared applies a DECLARE that has succeeded. It replaces any cursor of the same name.
func (m *Machine) cursorDeclared(st step) {
	cs := &m.cursors
	name := cursorCommandIn(st.text).name
	delete(cs.named, name)
	if name == "" {
		cs.forgetReads() // The name could not be read, so any cursor may have been replaced.
	}
	if name == "" || len(cs.named) == maxCursors {
		cs.unfollowed++
		return
	}

	c := &cursor{}
	if st.defers && cs.countReads() < maxDeferred {
		c.read = m.planCursorRead(st.text)
	}
	if cs.named == nil {
		cs.named = map[string]*cursor{}
	}
	cs.named[name] = c
}

// closed applies a CLOSE that has succeeded.
func (cs *cursors) closed(command cursorCommand) {
	switch {
	case command.all:
		*cs = cursors{}
	case command.name == "":
		cs.forgetReads() // The name could not be read, so any cursor may have been closed.
	case cs.named[command.name] == nil:
		cs.unfollowed = max(cs.unfollowed-1, 0)
	default:
		delete(cs.named, command.name)
	}
}

// cursorAdvanced applies a FETCH or MOVE that has succeeded. rowCount is the number in its tag.
// The cursor is known to be at its end only if the statement got fewer rows than it asked for.
func (m *Machine) cursorAdvanced(command cursorCommand, rowCount []byte) {
	m.cursorOpened(command.name)
	taken, err := strconv.Atoi(string(rowCount))
	reachedEnd := err == nil && taken < command.count
	c := m.cursors.named[command.name]
	if c != nil && reachedEnd {
		c.hasRowsLeft = false
	}
}

// cursorOpened notes that the upstream has started a cursor's query.
// If name is empty because it could not be read, every cursor is taken for opened.
func (m *Machine) cursorOpened(name string) {
	for candidate, c := range m.cursors.named {
		if name != "" && name != candidate {
			continue
		}
		if c.read != nil {
			m.deferred.resumed = c.read
		}
		c.read = nil
		c.hasRowsLeft = true
	}
}

// followCursorsAfterFailure updates the cursors for a statement that has failed, or may have.
// err is nil if it is not known whether the statement has failed.
func (m *Machine) followCursorsAfterFailure(st step, err error) {
	const noSuchCursor = "34000"
	if st.effect.Has(mayEndTransaction) {
		// duckgres closes all cursors before it tries a COMMIT or ROLLBACK, but not before an END or ABORT.
		// So they may or may not exist now.
		m.cursors.forgetReads()
	}
	if !st.namesCursor {
		return
	}
	command := cursorCommandIn(st.text)
	switch {
	case wire.SQLState(err) == noSuchCursor:
		delete(m.cursors.named, command.name)
	case command.isFetchOrMove() && command.direction != scrolling:
		m.cursorOpened(command.name) // The statement may have opened the cursor before it failed.
	}
}

// cursorCommandRunBy returns the FETCH or MOVE with which a message may open a cursor on duckgres, or else nil.
// def is what the message runs or describes.
func (m *Machine) cursorCommandRunBy(msg []byte, def definition) *cursorCommand {
	describes := msg[0] == wire.Describe
	runs := msg[0] == wire.Query || msg[0] == wire.Execute
	if !m.rules.lazyCursors || (!describes && !runs) {
		return nil
	}
	if describes && def == undefined {
		return commandForUnknownPortal(msg)
	}
	isLoneFetchOrMove := def.namesCursor && def.resumes && def.effect == 0
	if !isLoneFetchOrMove {
		return nil
	}
	command := cursorCommandIn(def.step(0).text)
	if describes && command.verb == "move" {
		return nil // MOVE returns no columns, so duckgres need not open the cursor to describe it.
	}
	return &command
}

// commandForUnknownPortal returns what a Describe of a name that no Bind has defined amounts to. The name may be that
// of a cursor, which duckgres then opens as it would for a FETCH of no rows. It returns nil if no cursor can be meant.
func commandForUnknownPortal(describe []byte) *cursorCommand {
	kind, name := wire.Target(wire.Body(describe))
	if kind != wire.Portal || len(name) == 0 {
		return nil
	}
	return &cursorCommand{name: string(name), direction: forward}
}

// cursorToFill returns the cursor that a message is sure to open, if the catalog wants to supply that cursor's rows.
// Otherwise it returns nil. def is what the message runs or describes.
func (m *Machine) cursorToFill(msg []byte, def definition) *cursor {
	command := m.cursorCommandRunBy(msg, def)
	if command == nil || command.direction != forward {
		return nil
	}
	c := m.cursors.named[command.name]
	if c == nil || c.read == nil || !c.read.wanted {
		return nil
	}
	return c
}

// openingQuestion returns the Question to ask before the cursor is opened. The Status is left empty.
func (c *cursor) openingQuestion() Question {
	return Question{
		Topic:       Opening,
		Plan:        c.read.plan,
		WhyUncached: c.read.whyUncached,
		Declaration: c.read.declaration,
		cursor:      c,
		Simple:      true,
		Described:   true,
	}
}
