package session

import (
	"crypto/sha256"

	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/rewrite"
)

// This file follows what the names of prepared statements and portals stand for. A Bind or Execute carries only a name,
// so this is the only way to know that it runs DDL, or a read that the catalog can answer.

// A definition is what the name of a prepared statement or portal stands for.
type definition struct {
	Script
	// portal is set if the name is that of a portal whose statement mentions the catalog.
	portal *portal
}

// undefined is the definition of a name that no Parse or Bind is known to have defined. The upstream may know the name
// all the same, as a cursor or from PREPARE, so running it may have any effect.
var undefined = definition{Script: Script{effect: rewrite.Unknown | rewrite.Copies}}

// markDescribed notes that the client has been sent a description of the statement or portal.
func (def definition) markDescribed() {
	if def.statement != nil {
		def.statement.described = true
	}
	if def.portal != nil {
		def.portal.described = true
	}
}

// A slot holds what is known about one name of a prepared statement or portal.
type slot struct {
	// table is the table that the slot is in. It is nil for the unnamed statement and portal, which are never removed.
	table *names
	// key is the slot's key in its table.
	key string

	// current is what the name stands for according to the replies so far.
	current definition
	// requested is what the latest queued Parse, Bind or Close will make the name stand for, unless that request fails
	// or is skipped.
	requested definition
	// pending counts the queued requests that point to the slot. It is not removed while there are any.
	pending int
	// redefining counts the queued requests that would change what the name stands for.
	redefining int
	// requestedInBatch is the number of the batch that the latest Parse, Bind or Close of the name was sent in.
	requestedInBatch uint64

	// upstreamBehind is set if the name got its current meaning from a request that was answered locally.
	// The upstream has to catch up before it is sent a message that uses the name.
	upstreamBehind bool
	// suspendedUpstream is set while duckgres has a portal of this name that has stopped at an Execute's row limit.
	suspendedUpstream bool
	// deallocated is set once the client has dropped the statement with SQL. duckgres keeps it all the same, so it is
	// followed until its room is needed.
	deallocated bool
}

// names is a table of slots. A connection has one for its prepared statements and one for its portals.
type names struct {
	unnamed slot
	named   map[string]*slot
}

// namesOf returns the table that a Describe or Close refers to, given the kind of object that it names.
func (m *Machine) namesOf(kind byte) *names {
	if kind == wire.Statement {
		return &m.statements
	}
	return &m.portals
}

// key returns the map key for a name. Names that the upstream takes for the same get the same key. A long name is
// replaced by its digest, so that a client cannot fill the memory with names.
func (m *Machine) key(name []byte) []byte {
	if m.rules.nameLength > 0 {
		name = name[:min(len(name), m.rules.nameLength)]
	}
	if len(name) <= maxKeyLength {
		return name
	}
	digest := sha256.Sum256(name)
	return digest[:]
}

// find returns the slot of a name, or nil if the name is not followed.
func (m *Machine) find(table *names, name []byte) *slot {
	if len(name) == 0 {
		return &table.unnamed
	}
	return table.named[string(m.key(name))]
}

// findOrAdd returns the slot of a name, and adds an undefined one if there is none.
func (m *Machine) findOrAdd(table *names, name []byte) *slot {
	found := m.find(table, name)
	if found != nil {
		return found
	}
	if table == &m.portals && len(table.named) >= maxPortals {
		// A portal that the upstream has still works once it is forgotten. A local one would be lost.
		existsUpstream := func(s *slot) bool { return !s.upstreamBehind }
		m.forget(table, existsUpstream)
	}
	if table.named == nil {
		table.named = map[string]*slot{}
	}
	s := &slot{table: table, key: string(m.key(name)), current: undefined}
	table.named[s.key] = s
	return s
}

// expected returns what the name will stand for when the upstream reaches the next request, provided that all queued
// requests succeed. s may be nil.
func (s *slot) expected() definition {
	switch {
	case s == nil:
		return undefined
	case s.redefining > 0:
		return s.requested
	}
	return s.current
}

// certain reports whether the next request can rely on [slot.expected], whichever of the queued requests fail.
// s may be nil.
func (m *Machine) certain(s *slot) bool {
	switch {
	case s == nil:
		return true
	case m.queue.prepares > 0:
		// A queued PREPARE or DEALLOCATE may change any name.
		return false
	case s.redefining > 0:
		// If a Parse or Bind fails, the rest of its batch is skipped. A later batch would see the old definition.
		return s.requestedInBatch == m.batchNumber
	}
	// If the upstream has to catch up on the name, what it must be sent depends on all the requests before.
	return !s.upstreamBehind
}

// define changes what a name stands for. onlyLocally is set if the upstream has not seen that change.
func (m *Machine) define(s *slot, def definition, onlyLocally bool) {
	m.retain(def)
	m.release(s.current)
	s.current = def
	s.upstreamBehind = onlyLocally
	s.deallocated = false
	if !onlyLocally {
		s.suspendedUpstream = false // The upstream has replaced or closed the portal that was suspended.
	}
	s.tidy()
}

// retain adds the memory of a definition to keptBytes, because one more name stands for it.
// A statement is counted once, however many portals are bound to it.
func (m *Machine) retain(def definition) {
	st := def.statement
	if st != nil {
		st.users++
		if st.users == 1 {
			m.keptBytes += st.size
		}
	}
	if def.portal != nil {
		m.keptBytes += def.portal.size
	}
}

// release takes the memory of a definition off keptBytes, because a name has stopped standing for it.
// A statement stays counted as long as another name uses it.
func (m *Machine) release(def definition) {
	st := def.statement
	if st != nil {
		st.users--
		if st.users == 0 {
			m.keptBytes -= st.size
		}
	}
	if def.portal != nil {
		m.keptBytes -= def.portal.size
	}
}

// hasRoomFor reports whether the connection's statements and portals may keep so many more bytes alive.
func (m *Machine) hasRoomFor(bytes int) bool { return m.keptBytes+bytes <= maxKeptBytes }

// tidy frees what the slot no longer needs, and removes it from its table if it holds no information.
func (s *slot) tidy() {
	if s.redefining == 0 {
		s.requested = definition{}
	}
	if s.table == nil {
		return
	}
	unused := s.current == undefined && s.pending == 0
	upstreamAgrees := !s.upstreamBehind && !s.suspendedUpstream
	if unused && upstreamAgrees {
		delete(s.table.named, s.key)
	}
}

// forget makes all names in a table undefined whose slots match. It leaves the unnamed slot alone.
func (m *Machine) forget(table *names, match func(*slot) bool) {
	for _, s := range table.named {
		if match(s) {
			m.define(s, undefined, false)
		}
	}
}

// makeRoomForStatement reports whether a prepared statement of the given name fits within [Config.MaxStatements].
// At the limit, it first forgets the statements that the client has deallocated.
func (m *Machine) makeRoomForStatement(name []byte) bool {
	if m.find(&m.statements, name) != nil {
		return true
	}
	if len(m.statements.named) >= m.config.MaxStatements {
		m.forget(&m.statements, func(s *slot) bool { return s.deallocated })
	}
	return len(m.statements.named) < m.config.MaxStatements
}
